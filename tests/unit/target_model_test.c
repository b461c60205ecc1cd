/* Holds the rules archive, rollUp, cascade and evict against a model, in which a document reaches its targets at the
 * moment that it expires. The server's removals and deliveries come at random times in between, and must end in the
 * same place. EBB_SEED names the first history, and EBB_SEEDS how many. */
#include <inttypes.h>

#include "base/clock.h"
#include "data/rules/deliver.h"
#include "doc/builder.h"
#include "doc/number.h"
#include "support/served.h"

/* Each date ends in the milliseconds of its step, so no two are alike. */
enum { IDS = 12, KEYS = 20, GROUPS = 3, STEPS = 250, SEEDS = 10, START_MS = 100000, FAR_MS = 1000000 };

/* The step that inserted a document is its `serial`. */
struct modelled {
    bool is_live;
    int serial, key;
    int64_t at_ms;  /* For the index that the rules name, */
    int64_t end_ms; /* and for another. INT64_MAX for none. */
};

struct world {
    struct served *served;
    uint64_t first_seed, seed;
    int step;
    int64_t now_ms, transactions;

    int lifetime_s, budget; /* 0 for no budget. */
    bool archives, rolls_up, cascades;
    bool pauses; /* This history pauses removal. The others step the clock back. */
    bool is_paused, is_blocked;

    struct modelled documents[IDS];
    int children[IDS];
    bool is_archived[STEPS];
    struct {
        int64_t count, sum, first_ms, first;
    } groups[GROUPS];
};

#define TEXT(...) arena_format(test_arena(), __VA_ARGS__)
#define REQUIRE(w, condition)                                                                                          \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fail_msg("EBB_SEED=%" PRIu64 ", step %d: %s", (w)->first_seed, (w)->step, #condition);                     \
        }                                                                                                              \
    } while (0)

static int below(struct world *w, int bound) {
    return (int)random_below(&w->seed, (uint64_t)bound);
}

static struct slice run(struct world *w, const char *command) {
    return served_run(w->served, json("%s", command));
}

static struct slice all_of(struct world *w, const char *name) {
    struct slice reply = run(w, TEXT("{'find': '%s', 'batchSize': 1000}", name));
    return document_get(document_get(reply, "cursor").bytes, "firstBatch").bytes;
}

static int64_t number_in(struct value document, const char *name) {
    return value_as_int64(document_get(document.bytes, name));
}

static void hand_to_rules(struct world *w, int id) {
    const struct modelled *document = &w->documents[id];
    w->is_archived[document->serial] = w->archives;
    w->children[id] = w->cascades ? 0 : w->children[id];
    if (w->rolls_up) {
        int at = id % GROUPS;
        if (w->groups[at].count++ == 0 || document->at_ms < w->groups[at].first_ms) {
            w->groups[at].first_ms = document->at_ms;
            w->groups[at].first = document->serial;
        }
        w->groups[at].sum += document->serial;
    }
}

static void expire_model(struct world *w) {
    for (int id = 0; id < IDS; id++) {
        struct modelled *document = &w->documents[id];
        if (document->is_live && document->at_ms <= w->now_ms - (int64_t)w->lifetime_s * 1000) {
            hand_to_rules(w, id);
            document->is_live = false;
        }
        document->is_live &= document->end_ms > w->now_ms;
    }
}

static void evict_model(struct world *w) {
    while (w->budget > 0) {
        int count = 0;
        int first = -1;
        for (int id = 0; id < IDS; id++) {
            const struct modelled *document = &w->documents[id];
            count += document->is_live;
            if (document->is_live && document->at_ms < (first >= 0 ? w->documents[first].at_ms : INT64_MAX)) {
                first = id;
            }
        }
        if (count <= w->budget || first < 0) {
            return;
        }
        hand_to_rules(w, first);
        w->documents[first].is_live = false;
    }
}

static void check_source(struct world *w, bool is_settled) {
    int live = 0;
    FOR_EACH_FIELD (found, all_of(w, "c")) {
        const struct modelled *document = &w->documents[number_in(found.value, "_id")];
        REQUIRE(w, document->is_live && document->serial == number_in(found.value, "serial"));
        live++;
    }
    int children[IDS] = {0};
    FOR_EACH_FIELD (child, all_of(w, "kids")) {
        children[number_in(child.value, "parent")]++;
    }
    for (int id = 0; id < IDS; id++) {
        live -= w->documents[id].is_live;
        REQUIRE(w, children[id] == w->children[id] ||
                       (children[id] > w->children[id] && !is_settled && !w->documents[id].is_live));
    }
    REQUIRE(w, live == 0);
}

static void check_archive(struct world *w, bool is_settled) {
    bool is_there[STEPS] = {0};
    FOR_EACH_FIELD (found, all_of(w, "old")) {
        int64_t serial = number_in(found.value, "serial");
        REQUIRE(w, w->is_archived[serial] && !is_there[serial]);
        is_there[serial] = true;
    }
    REQUIRE(w, !is_settled || w->is_blocked || memcmp(is_there, w->is_archived, sizeof is_there) == 0);
}

static void check_groups(struct world *w, bool is_settled) {
    int64_t missing = 0;
    for (int at = 0; at < GROUPS; at++) {
        missing += w->groups[at].count;
    }
    FOR_EACH_FIELD (found, all_of(w, "sums")) {
        int64_t at = number_in(found.value, "_id");
        missing -= number_in(found.value, "n");
        REQUIRE(w, number_in(found.value, "n") < w->groups[at].count ||
                       (number_in(found.value, "n") == w->groups[at].count &&
                        number_in(found.value, "sum") == w->groups[at].sum &&
                        number_in(found.value, "first") == w->groups[at].first));
    }
    REQUIRE(w, !is_settled || missing == 0);
}

static void check(struct world *w, bool is_settled) {
    check_source(w, is_settled);
    check_archive(w, is_settled);
    check_groups(w, is_settled);
}

static const char *dated(const char *name, int64_t ms) {
    return ms == INT64_MAX ? "" : TEXT(", '%s': {'$date': {'$numberLong': '%" PRId64 "'}}", name, ms);
}

static int64_t any_date(struct world *w) {
    return w->now_ms + (int64_t)(below(w, 9) - 3) * 1000 + w->step;
}

/* Runs the commands in one transaction, again after each conflict. It gives the code of any other failure. */
static int transact(struct world *w, const char *first, const char *second, bool commits) {
    const char *commands[] = {first, second,
                              TEXT("{'%sTransaction': 1, '$db': 'admin'}", commits ? "commit" : "abort")};
    struct error err = {.code = ERROR_WRITE_CONFLICT};
    for (int tries = 0; err.code == ERROR_WRITE_CONFLICT; tries++) {
        REQUIRE(w, tries < 3);
        w->transactions++;
        struct slice reply;
        bool ok = true;
        for (size_t i = 0; ok && i < COUNT_OF(commands); i++) {
            ok = served_try(w->served,
                            served_in_transaction(test_arena(), json("%s", commands[i]), 1, w->transactions, i == 0),
                            &reply, &err);
        }
        err.code = ok ? 0 : err.code;
    }
    return err.code;
}

static const char *child_of(int id) {
    return TEXT("{'insert': 'kids', 'documents': [{'parent': %d}]}", id);
}

/* An expired document may hold the _id or the key. In a transaction the new one comes with a child. */
static void insert(struct world *w) {
    int id = below(w, IDS);
    struct modelled document = {true, w->step, below(w, KEYS), any_date(w), INT64_MAX};
    if (below(w, 5) == 0) {
        document.end_ms = document.at_ms;
        document.at_ms = below(w, 2) == 0 ? INT64_MAX : document.at_ms + FAR_MS;
    }
    bool is_taken = w->documents[id].is_live;
    for (int other = 0; other < IDS; other++) {
        is_taken |= w->documents[other].is_live && w->documents[other].key == document.key;
    }
    const char *command =
        TEXT("{'insert': 'c', 'documents': [{'_id': %d, 'serial': %d, 'key': %d%s%s}]}", id, document.serial,
             document.key, dated("at", document.at_ms), dated("end", document.end_ms));
    int way = below(w, 6);
    struct slice reply;
    struct error err;
    int code = way < 2                                                    ? transact(w, child_of(id), command, way == 0)
               : served_try(w->served, json("%s", command), &reply, &err) ? 0
                                                                          : err.code;
    REQUIRE(w, code == (is_taken ? ERROR_DUPLICATE_KEY : 0));
    if (!is_taken && way != 1) {
        w->documents[id] = document;
        w->children[id] += way == 0;
    }
}

static void change_document(struct world *w) {
    int id = below(w, IDS);
    struct modelled *document = &w->documents[id];
    int way = below(w, 6);
    if (way == 0) {
        run(w, TEXT("{'delete': 'c', 'deletes': [{'q': {'_id': %d}, 'limit': 1}]}", id));
        document->is_live = false;
    } else if (way < 3 && document->end_ms == INT64_MAX) {
        document->at_ms = any_date(w);
        run(w, TEXT("{'update': 'c', 'updates': [{'q': {'_id': %d}, 'u': {'$set': {'n': 1%s}}}]}", id,
                    dated("at", document->at_ms)));
    } else if (document->is_live) {
        run(w, child_of(id));
        w->children[id]++;
    }
}

static void change_rules(struct world *w) {
    w->archives = below(w, 4) > 0;
    w->rolls_up = below(w, 4) > 0;
    w->cascades = below(w, 4) > 0;
    w->budget = below(w, 2) == 0 ? 0 : 2 + below(w, 5);
    const char *rules =
        TEXT("%s%s%s%s", w->archives ? ", {'name': 'cold', 'archive': 'at', 'into': 'old'}" : "",
             w->rolls_up ? ", {'name': 'sums', 'rollUp': 'at', 'into': 'sums', 'group': {'_id': {'$mod': ['$_id', 3]}, "
                           "'n': {'$count': {}}, 'sum': {'$sum': '$serial'}, 'first': {'$first': '$serial'}}}"
                         : "",
             w->cascades ? ", {'name': 'kids', 'cascade': 'at', 'to': 'kids', 'foreignField': 'parent'}" : "",
             w->budget > 0 ? TEXT(", {'name': 'budget', 'evict': 'at', 'maxDocuments': %d}", w->budget) : "");
    run(w, TEXT("{'collMod': 'c', 'purge': true, 'expiryRules': [%s]}", rules + (*rules == ',')));
}

static void change_lifetime(struct world *w) {
    w->lifetime_s = below(w, 3);
    run(w, TEXT("{'collMod': 'c', 'purge': true, 'index': {'name': 'at', 'expireAfterSeconds': %d}}", w->lifetime_s));
}

static void let_time_pass(struct world *w) {
    clock_set_wall_ms(w->now_ms += 1000);
}

static void steer(struct world *w) {
    if (w->pauses) {
        w->is_paused = !w->is_paused;
        run(w, TEXT("{'collMod': 'c', 'index': {'name': 'at', 'removal': {'paused': %s}}}",
                    w->is_paused ? "true" : "false"));
    } else {
        clock_set_wall_ms(w->now_ms -= (int64_t)below(w, 3) * 1000);
    }
}

static void block_archive(struct world *w) {
    w->is_blocked = !w->is_blocked;
    run(w, TEXT("{'collMod': 'old', 'validator': {%s}}", w->is_blocked ? "'serial': {'$mod': [2, 0]}" : ""));
}

/* A build removes the expired documents that it meets. The children's index comes and goes. */
static void rebuild_indexes(struct world *w) {
    run(w, "{'createIndexes': 'c', 'indexes': [{'key': {'serial': 1}, 'name': 'serial'}]}");
    run(w, "{'dropIndexes': 'c', 'index': 'serial'}");
    run(w, below(w, 2) == 0 ? "{'dropIndexes': 'kids', 'index': '*'}"
                            : "{'createIndexes': 'kids', 'indexes': [{'key': {'parent': 1}, 'name': 'parent'}]}");
}

static void reap(struct world *w) {
    fixture_reap(&w->served->fixture);
    if (!w->is_paused) {
        evict_model(w);
    }
}

static void deliver(struct world *w) {
    struct fixture *f = &w->served->fixture;
    assert_ok(deliver_pending(&f->op, f->engine, NULL, &err));
}

static void settle(struct world *w) {
    run(w, "{'expiryPurge': 'c'}");
    evict_model(w);
    check(w, true);
}

static void restart(struct world *w) {
    served_restart_at(w->served, w->now_ms += (int64_t)(below(w, 3) - !w->pauses) * 1000);
}

static void take_step(struct world *w) {
    static const struct {
        void (*act)(struct world *w);
        int weight;
    } acts[] = {{insert, 80}, {change_document, 50}, {let_time_pass, 20},  {reap, 10},
                {deliver, 6}, {settle, 5},           {change_rules, 6},    {change_lifetime, 3},
                {steer, 6},   {block_archive, 3},    {rebuild_indexes, 2}, {restart, 2}};
    int sum = 0;
    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        sum += acts[i].weight;
    }
    size_t chosen = 0;
    for (int draw = below(w, sum); draw >= acts[chosen].weight; chosen++) {
        draw -= acts[chosen].weight;
    }
    acts[chosen].act(w);
    expire_model(w);
    check(w, false);
}

static void run_history(uint64_t seed) {
    struct world w = {.served = served_open(), .first_seed = seed, .seed = seed, .pauses = seed % 2 == 0};
    clock_set_wall_ms(w.now_ms = START_MS);
    run(&w, "{'createIndexes': 'c', 'indexes': [{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 0}, "
            "{'key': {'end': 1}, 'name': 'end', 'expireAfterSeconds': 0}, "
            "{'key': {'key': 1}, 'name': 'key', 'unique': true}]}");
    run(&w, "{'create': 'old'}");
    run(&w, "{'create': 'kids'}");
    change_rules(&w);
    for (; w.step < STEPS; w.step++) {
        take_step(&w);
        arena_reset(&w.served->fixture.op.arena);
    }
    if (w.is_blocked) {
        block_archive(&w);
    }
    settle(&w);
    served_close(w.served);
    arena_reset(test_arena());
}

TEST(each_expired_document_reaches_its_targets_exactly_once) {
    run_seeds(run_history, SEEDS);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_expired_document_reaches_its_targets_exactly_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
