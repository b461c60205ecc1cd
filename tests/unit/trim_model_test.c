/* Holds the rules unset, pull and slide against a model: a second collection with the same indexes and no rules, which
 * is kept up to date as a user of MongoDB would do it, by $unset, $pull and deletes. Both get the same random commands,
 * and must answer alike. EBB_SEED names the first history, and EBB_SEEDS how many. */
#include <inttypes.h>

#include "base/clock.h"
#include "doc/builder.h"
#include "support/served.h"

enum { IDS = 14, STEPS = 220, SEEDS = 12, IDLE_S = 8, START_MS = 100000, OFF = -1 };

struct world {
    struct served *served;
    uint64_t first_seed, seed;
    int step;
    int64_t now_ms;
    int ip_s, email_s, codes_s, times_s; /* The seconds of each rule, or OFF. */
    bool slides, has_limit;
    bool pauses; /* This history pauses rules. The others step the clock back. */
    int64_t transactions;
    int fresh; /* Makes tokens that nobody has. */
};

#define TEXT(...) arena_format(test_arena(), __VA_ARGS__)

static const char *const indexes[] = {
    "'key': {'ip': 1}",
    "'key': {'user': 1, 'ip': -1}",
    "'key': {'ip': -1, 'seen': 1}",
    "'key': {'net.agent': 1}, 'sparse': true",
    "'key': {'net': 1}",
    "'key': {'user': 1}, 'partialFilterExpression': {'ip': {'$gt': 1}}",
    "'key': {'user': -1, 'codes.until': 1, 'codes.token': 1}",
    "'key': {'times': 1}",
    "'key': {'codes.0.token': 1}",
    "'key': {'codes.token': 1}, 'unique': true, 'sparse': true",
    "'key': {'email': 1}, 'unique': true, 'partialFilterExpression': {'email': {'$exists': true}}",
};
enum { INDEX_OF_EMAIL = 10 };

static int below(struct world *w, int bound) {
    return (int)random_below(&w->seed, (uint64_t)bound);
}

static const char *date(int64_t ms) {
    return TEXT("{'$date': {'$numberLong': '%" PRId64 "'}}", ms);
}

static struct slice run(struct world *w, const char *command) {
    return served_run(w->served, json("%s", command));
}

/* The command, with the name of a collection in place of each "@". */
static struct slice on(char name, const char *command) {
    char *text = TEXT("%s", command);
    for (char *at = text; (at = strchr(at, '@')) != NULL;) {
        *at = name;
    }
    return json("%s", text);
}

static void update_model(struct world *w, const char *filter, const char *update) {
    run(w, TEXT("{'update': 'm', 'updates': [{'q': %s, 'u': %s, 'multi': true}]}", filter, update));
}

static const char *passed(const struct world *w, int seconds) {
    return TEXT("{'$lte': %s}", date(w->now_ms - (int64_t)seconds * 1000));
}

static void expire_model(struct world *w) {
    if (w->ip_s != OFF) {
        update_model(w, TEXT("{'seen': %s}", passed(w, w->ip_s)), "{'$unset': {'ip': 1, 'net.agent': 1}}");
    }
    if (w->email_s != OFF) {
        update_model(w, TEXT("{'asked': %s}", passed(w, w->email_s)), "{'$unset': {'email': 1, 'asked': 1}}");
    }
    if (w->codes_s != OFF) {
        update_model(w, "{}", TEXT("{'$pull': {'codes': {'until': %s}}}", passed(w, w->codes_s)));
    }
    if (w->times_s != OFF) {
        update_model(w, "{}", TEXT("{'$pull': {'times': %s}}", passed(w, w->times_s)));
    }
    run(w, TEXT("{'delete': 'm', 'deletes': [{'q': {'$or': [{'touched': %s}, {'limit': %s}]}, 'limit': 0}]}",
                passed(w, IDLE_S), w->slides && w->has_limit ? passed(w, 0) : "-1"));
}

/* What a reply says, without the names of collections. */
static struct value answer_of(struct world *w, struct slice command) {
    struct slice reply;
    struct error err;
    if (!served_try(w->served, command, &reply, &err)) {
        if (err.code != ERROR_DUPLICATE_KEY) {
            fail_msg("EBB_SEED=%" PRIu64 ", step %d: %s", w->first_seed, w->step, err.message);
        }
        return value_int32(err.code);
    }
    struct value cursor = document_get(reply, "cursor");
    return value_is_missing(cursor) ? value_document(reply) : value_first_field(cursor).value;
}

static void require_same(struct world *w, const char *command, struct value actual, struct value expected) {
    if (!value_identical(actual, expected)) {
        bson_t shown[2];
        struct value values[] = {actual, expected};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            struct slice wrapped = document_with(test_arena(), document_empty(), i == 0 ? "got" : "model", values[i]);
            assert_true(bson_init_static(&shown[i], wrapped.data, wrapped.size));
        }
        fail_msg("EBB_SEED=%" PRIu64 ", step %d, at %" PRId64 ": %s\n%s\n%s", w->first_seed, w->step, w->now_ms,
                 command, bson_as_relaxed_extended_json(&shown[0], NULL),
                 bson_as_relaxed_extended_json(&shown[1], NULL));
    }
}

static void compare(struct world *w, const char *command) {
    struct value actual = answer_of(w, on('c', command));
    require_same(w, command, actual, answer_of(w, on('m', command)));
}

static const char *soon(struct world *w) {
    return date(w->now_ms + (int64_t)(1 + below(w, 12)) * 250);
}

static const char *any_date(struct world *w) {
    return below(w, 6) == 0 ? date(w->now_ms - (int64_t)below(w, 12) * 250) : soon(w);
}

/* One that has expired already takes no unique key, where the model's would. */
static const char *code(struct world *w) {
    return below(w, 8) == 0 ? TEXT("{'token': %d, 'until': %s}", 100 + ++w->fresh, date(w->now_ms - 1000))
                            : TEXT("{'token': %d, 'until': %s}", below(w, 40), below(w, 9) > 0 ? soon(w) : "'never'");
}

static const char *document(struct world *w, int id) {
    const char *fields = TEXT("'_id': %d, 'user': %d", id, below(w, 4));
    fields = below(w, 5) == 0 ? fields : TEXT("%s, 'ip': %d, 'seen': %s", fields, below(w, 4), any_date(w));
    fields = below(w, 3) == 0 ? fields : TEXT("%s, 'net': {'agent': %d, 'kind': 1}", fields, below(w, 3));
    fields = below(w, 2) == 0 ? fields : TEXT("%s, 'email': %d, 'asked': %s", fields, below(w, 8), soon(w));
    fields = below(w, 3) == 0 ? fields : TEXT("%s, 'codes': [%s, %s]", fields, code(w), code(w));
    fields = below(w, 3) == 0 ? fields : TEXT("%s, 'times': [%s, %s]", fields, any_date(w), any_date(w));
    fields = below(w, 2) == 0 ? fields : TEXT("%s, 'touched': %s", fields, date(w->now_ms));
    return TEXT("{%s%s}", fields, below(w, 5) == 0 ? TEXT(", 'limit': %s", date(w->now_ms + 4000)) : "");
}

static const char *filter(struct world *w) {
    const char *const filters[] = {
        "{}",
        "{'ip': null}",
        "{'ip': {'$exists': false}}",
        "{'ip': {'$gt': 1}}",
        TEXT("{'ip': %d}", below(w, 4)),
        TEXT("{'ip': {'$in': [null, %d]}}", below(w, 4)),
        TEXT("{'ip': %d, 'seen': {'$ne': null}}", below(w, 4)),
        TEXT("{'user': %d}", below(w, 4)),
        TEXT("{'user': %d, 'ip': null}", below(w, 4)),
        TEXT("{'user': %d, 'ip': {'$gte': 2}}", below(w, 4)),
        TEXT("{'user': {'$gte': %d}, 'ip': {'$in': [null, 1]}}", below(w, 4)),
        TEXT("{'user': %d, 'codes.until': null}", below(w, 4)),
        "{'net': {'kind': 1}}",
        "{'net.agent': {'$gte': 0}}",
        "{'codes.token': {'$lt': 20}}",
        "{'codes.0.token': {'$gte': 20}}",
        "{'codes': {'$size': 1}}",
        "{'times': []}",
        TEXT("{'times': {'$lte': %s}}", soon(w)),
        "{'$or': [{'ip': null}, {'codes.token': {'$gte': 30}}]}",
    };
    return filters[below(w, COUNT_OF(filters))];
}

static const char *edit(struct world *w) {
    const char *const edits[] = {
        TEXT("{'$set': {'seen': %s}}", any_date(w)),
        TEXT("{'$set': {'ip': %d}}", below(w, 4)),
        TEXT("{'$set': {'email': %d, 'asked': %s}}", below(w, 8), soon(w)),
        TEXT("{'$push': {'codes': %s}}", code(w)),
        TEXT("{'$addToSet': {'times': %s}}", any_date(w)),
        "{'$pop': {'codes': -1}}",
        "{'$inc': {'ip': 1}}",
        "{'$unset': {'seen': 1}}",
        "[{'$set': {'had': {'$size': {'$ifNull': ['$codes', []]}}}}]",
    };
    return edits[below(w, COUNT_OF(edits))];
}

static const char *write_command(struct world *w) {
    int id = below(w, IDS);
    const char *const commands[] = {
        TEXT("{'insert': '@', 'documents': [%s]}", document(w, id)),
        TEXT("{'update': '@', 'updates': [{'q': {'_id': %d}, 'u': %s, 'upsert': true}]}", id, document(w, id)),
        TEXT("{'update': '@', 'updates': [{'q': {'_id': %d}, 'u': %s}]}", id, edit(w)),
        TEXT("{'findAndModify': '@', 'query': %s, 'sort': {'_id': 1}, 'update': %s}", filter(w), edit(w)),
        TEXT("{'update': '@', 'updates': [{'q': %s, 'u': {'$inc': {'n': 1}}, 'multi': true}]}", filter(w)),
        TEXT("{'delete': '@', 'deletes': [{'q': {'$and': [%s, {'_id': {'$mod': [7, %d]}}]}, 'limit': 0}]}", filter(w),
             id % 7),
    };
    return commands[below(w, COUNT_OF(commands))];
}

/* None of these slides. */
static const char *read_command(struct world *w) {
    const char *hint = TEXT("'hint': 'i%d'", below(w, INDEX_OF_EMAIL));
    const char *query = filter(w);
    int direction = below(w, 2) * 2 - 1;
    const char *const commands[] = {
        TEXT("{'find': '@', 'filter': %s, %s}", query, hint),
        TEXT("{'find': '@', 'filter': %s, 'sort': {'_id': 1}}", query),
        TEXT("{'find': '@', 'filter': %s, 'hint': 'i0', 'sort': {'ip': %d}, 'skip': 2, 'limit': 5, "
             "'projection': {'_id': 0, 'ip': 1}}",
             query, direction),
        TEXT("{'find': '@', 'filter': %s, 'hint': 'i1', 'sort': {'user': %d, 'ip': %d}, "
             "'projection': {'_id': 0, 'user': 1, 'ip': 1}}",
             query, direction, -direction),
        TEXT("{'count': '@', 'query': %s}", query),
        TEXT("{'count': '@', 'query': %s, %s}", query, hint),
        TEXT("{'distinct': '@', 'key': '%s', 'query': %s}", direction > 0 ? "ip" : "codes.token", query),
        TEXT("{'aggregate': '@', 'cursor': {}, 'pipeline': [{'$sort': {'user': 1, 'ip': -1}}, "
             "{'$group': {'_id': '$user', 'ip': {'$%s': '$ip'}}}, {'$sort': {'_id': 1}}]}",
             direction > 0 ? "first" : "last"),
        ("{'aggregate': '@', 'cursor': {}, 'pipeline': [{'$sort': {'_id': 1}}, {'$lookup': {'from': '@', 'as': "
         "'alike', "
         "'localField': 'ip', 'foreignField': 'ip'}}, {'$project': {'n': {'$sum': '$alike._id'}}}]}"),
    };
    return commands[below(w, COUNT_OF(commands))];
}

static void look_up(struct world *w) {
    const char *const keys[] = {
        TEXT("{'_id': %d}", below(w, IDS)),
        TEXT("{'_id': %d, 'ip': null}", below(w, IDS)),
        TEXT("{'_id': {'$in': [%d, %d]}}", below(w, IDS), below(w, IDS)),
        TEXT("{'email': %d}", below(w, 8)),
        TEXT("{'codes': {'$elemMatch': {'token': %d}}}", below(w, 40)),
    };
    const char *key = keys[below(w, COUNT_OF(keys))];
    if (w->slides) {
        update_model(w, TEXT("{'$and': [%s, {'touched': {'$lte': %s}}]}", key, date(w->now_ms - (int64_t)IDLE_S * 100)),
                     TEXT("{'$set': {'touched': %s}}", date(w->now_ms)));
    }
    compare(w, TEXT("{'find': '@', 'filter': %s%s}", key, below(w, 3) == 0 ? ", 'projection': {'email': 1}" : ""));
}

static void move_clock(struct world *w, int64_t by_ms) {
    clock_set_wall_ms(w->now_ms += by_ms);
    expire_model(w);
    compare(w, "{'count': '@', 'query': {'ip': null}}");
}

static const char *rule(const char *name, const char *what, int seconds) {
    return seconds == OFF ? "" : TEXT(", {'name': '%s', %s, 'afterSeconds': %d}", name, what, seconds);
}

static void change_rules(struct world *w) {
    int *seconds[] = {&w->ip_s, &w->email_s, &w->codes_s, &w->times_s};
    for (size_t i = 0; i < COUNT_OF(seconds); i++) {
        *seconds[i] = below(w, 2) == 0 ? *seconds[i] : below(w, 6) == 0 ? OFF : below(w, 2);
    }
    w->slides = below(w, 4) > 0;
    w->has_limit = below(w, 3) > 0;
    const char *rules = TEXT(
        "%s%s%s%s%s", rule("ip", "'unset': ['ip', 'net.agent'], 'at': 'seen'", w->ip_s),
        rule("email", "'unset': ['email', 'asked'], 'at': 'asked'", w->email_s),
        rule("codes", "'pull': 'codes', 'at': 'until'", w->codes_s), rule("times", "'pull': 'times'", w->times_s),
        w->slides ? TEXT(", {'name': 'idle', 'slide': 'idle'%s}", w->has_limit ? ", 'notAfter': 'limit'" : "") : "");
    run(w, TEXT("{'collMod': 'c', 'purge': true, 'expiryRules': [%s]}", rules + (*rules == ',')));
    expire_model(w);
}

static void steer(struct world *w) {
    if (w->pauses && w->ip_s != OFF && w->codes_s != OFF) {
        run(w, TEXT("{'collMod': 'c', 'index': {'name': 'expiryRules.%s', 'removal': {'paused': %s}}}",
                    below(w, 2) == 0 ? "ip" : "codes", below(w, 3) > 0 ? "true" : "false"));
    } else if (!w->pauses) {
        move_clock(w, -(int64_t)below(w, 8) * 250);
        compare(w, "{'find': '@', 'sort': {'_id': 1}}");
    }
}

static void create_index(struct world *w, int number) {
    const char *command = TEXT("{'createIndexes': '@', 'indexes': [{'name': 'i%d', %s}]}", number, indexes[number]);
    served_run(w->served, on('c', command));
    served_run(w->served, on('m', command));
}

static void rebuild_index(struct world *w) {
    int number = below(w, COUNT_OF(indexes));
    run(w, TEXT("{'expiryPurge': 'c'}"));
    run(w, TEXT("{'dropIndexes': 'c', 'index': 'i%d'}", number));
    create_index(w, number);
}

static struct slice in_transaction(struct world *w, struct slice command, bool starts) {
    return served_in_transaction(test_arena(), command, 1, w->transactions, starts);
}

/* The reaper may come before the commit, which must make no difference. */
static void transact(struct world *w) {
    fixture_reap(&w->served->fixture); /* A pinned horizon would fail the transaction. */
    move_clock(w, 500);
    const char *write = write_command(w);
    const char *read = read_command(w);
    while (strstr(read, "'count'") != NULL) { /* A transaction cannot run that. */
        read = read_command(w);
    }
    w->transactions++;
    struct value written = answer_of(w, in_transaction(w, on('c', write), true));
    require_same(w, write, written, answer_of(w, on('m', write)));
    expire_model(w);
    if (written.type != BSON_TYPE_INT32) {
        struct value seen = answer_of(w, in_transaction(w, on('c', read), false));
        require_same(w, read, seen, answer_of(w, on('m', read)));
        if (below(w, 2) == 0) {
            fixture_reap(&w->served->fixture);
        }
        served_run(w->served, in_transaction(w, json("{'commitTransaction': 1, '$db': 'admin'}"), false));
    }
}

/* The rows wait in a sort while the clock moves. */
static void read_in_two_batches(struct world *w) {
    const char *stages = below(w, 2) == 0
                             ? "{'$sort': {'user': 1, '_id': 1}}, {'$project': {'ip': 1, 'codes': 1}}"
                             : "{'$set': {'was': '$ip'}}, {'$sort': {'user': 1, '_id': 1}}, {'$limit': 99}";
    struct slice cursor =
        document_get(run(w, TEXT("{'aggregate': 'c', 'pipeline': [%s], 'cursor': {'batchSize': 1}}", stages)), "cursor")
            .bytes;
    int64_t id = document_get(cursor, "id").int64;
    if (id != 0) {
        int32_t first = document_get(document_at(document_get(cursor, "firstBatch").bytes, 0).bytes, "_id").int32;
        move_clock(w, 750);
        struct value rest = answer_of(w, json("{'getMore': {'$numberLong': '%" PRId64 "'}, 'collection': 'c'}", id));
        const char *again =
            TEXT("{'aggregate': 'm', 'pipeline': [{'$match': {'_id': {'$ne': %d}}}, %s], 'cursor': {}}", first, stages);
        require_same(w, again, rest, answer_of(w, json("%s", again)));
    }
}

static void write_once(struct world *w) {
    compare(w, write_command(w));
    expire_model(w);
}

static void read_once(struct world *w) {
    compare(w, read_command(w));
}

static void let_time_pass(struct world *w) {
    move_clock(w, (int64_t)below(w, 5) * 250);
}

static void reap(struct world *w) {
    fixture_reap(&w->served->fixture);
    if (!w->pauses) { /* Then nothing that has expired is left for the brake to show. */
        run(w, "{'setParameter': 1, 'ttlMonitorEnabled': false, '$db': 'admin'}");
        compare(w, "{'find': '@', 'sort': {'_id': 1}}");
        run(w, "{'setParameter': 1, 'ttlMonitorEnabled': true, '$db': 'admin'}");
    }
}

static void restart(struct world *w) {
    w->now_ms += w->pauses ? 250 : (int64_t)(below(w, 8) - 4) * 250;
    served_restart_at(w->served, w->now_ms);
    move_clock(w, 0);
}

static void take_step(struct world *w) {
    static const struct {
        void (*act)(struct world *w);
        int weight;
    } acts[] = {{write_once, 70},   {read_once, 70}, {let_time_pass, 20}, {look_up, 14},
                {change_rules, 5},  {transact, 5},   {steer, 5},          {read_in_two_batches, 4},
                {rebuild_index, 2}, {reap, 4},       {restart, 1}};
    int sum = 0;
    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        sum += acts[i].weight;
    }
    size_t chosen = 0;
    for (int draw = below(w, sum); draw >= acts[chosen].weight; chosen++) {
        draw -= acts[chosen].weight;
    }
    acts[chosen].act(w);
}

static void run_history(uint64_t seed) {
    struct world w = {.served = served_open(), .first_seed = seed, .seed = seed, .pauses = seed % 2 == 0};
    clock_set_wall_ms(w.now_ms = START_MS);
    run(&w, TEXT("{'createIndexes': 'c', 'indexes': [{'key': {'touched': 1}, 'name': 'idle', "
                 "'expireAfterSeconds': %d}]}",
                 IDLE_S));
    for (int i = 0; i < (int)COUNT_OF(indexes); i++) {
        create_index(&w, i);
    }
    change_rules(&w);
    for (; w.step < STEPS; w.step++) {
        take_step(&w);
        arena_reset(&w.served->fixture.op.arena);
    }
    compare(&w, "{'find': '@', 'sort': {'_id': 1}}");
    served_close(w.served);
    arena_reset(test_arena());
}

TEST(rules_answer_as_a_collection_that_is_cleaned_by_hand) {
    run_seeds(run_history, SEEDS);
}

enum { BACKLOG = 1500 };

/* Both collections get the same documents, of which most are then due, and held back. */
static void load_backlog(struct world *w) {
    static const char rules[] = "{'collMod': 'c', 'expiryRules': [{'name': 'ip', 'unset': ['ip', 'net.agent'], "
                                "'at': 'seen', 'afterSeconds': 0}, {'name': 'times', 'pull': 'times', "
                                "'afterSeconds': 0}, {'name': 'codes', 'pull': 'codes', 'at': 'until', "
                                "'afterSeconds': 0}]}";
    static const int numbers[] = {0, 1, 2, 4, 6, 7};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        create_index(w, numbers[i]);
    }
    run(w, rules);
    const char *insert = "";
    for (int id = 0; id < BACKLOG; id++) {
        insert = TEXT("%s, {'_id': %d, 'user': %d, %s'seen': %s, 'net': {'agent': 1}, 'times': [%s], 'codes': [%s]}",
                      insert, id, id % 5 == 0 ? 2 : below(w, 200), id % 7 == 0 ? "" : TEXT("'ip': %d, ", below(w, 9)),
                      soon(w), soon(w), TEXT("{'token': %d, 'until': %s}", id, soon(w)));
        if (id % 20 == 19) {
            compare(w, TEXT("{'insert': '@', 'documents': [%s]}", insert + 1));
            insert = "";
        }
    }
    move_clock(w, 2000);
}

/* All of a find on one of the collections, in batches that end inside the scan's windows. */
static struct value read_in_batches(struct world *w, char name, const char *options) {
    struct builder all = builder_array(test_arena());
    struct slice command = on(name, TEXT("{'find': '@', 'batchSize': 170, %s}", options));
    for (int64_t id = 1; id != 0;) {
        struct value cursor = document_get(served_run(w->served, command), "cursor");
        FOR_EACH_FIELD (row, value_first_field(cursor).value.bytes) {
            builder_push(&all, row.value);
        }
        id = document_get(cursor.bytes, "id").int64;
        command =
            on(name, TEXT("{'getMore': {'$numberLong': '%" PRId64 "'}, 'collection': '@', 'batchSize': 430}", id));
    }
    return value_array(builder_finish(&all));
}

TEST(a_scan_over_a_backlog_is_right_and_a_short_one_reads_little) {
    static const struct {
        const char *options;
        bool is_cheap;
    } scans[] = {
        {"'filter': {'ip': null}, 'hint': 'i0'", true},
        {"'sort': {'ip': 1}, 'hint': 'i0'", true},
        {"'sort': {'ip': -1}, 'hint': 'i0'", true},
        {"'sort': {'user': 1, 'ip': -1}, 'filter': {'user': {'$gt': 2}}, 'hint': 'i1'", true},
        {"'sort': {'user': -1, 'ip': 1}, 'hint': 'i1'", true},
        {"'filter': {'user': {'$in': [1, 2, 90, 150]}, 'ip': null}, 'hint': 'i1'"},
        {"'filter': {'user': {'$lt': 150}, 'ip': {'$in': [null, 3]}}, 'hint': 'i1'"},
        {"'sort': {'ip': -1, 'seen': 1}, 'hint': 'i2'", true},
        {"'sort': {'ip': 1, 'seen': -1}, 'hint': 'i2'"},
        {"'sort': {'net': 1}, 'hint': 'i4'"},
        {"'sort': {'user': 1}, 'hint': 'i6'"},
        {"'filter': {'times': []}, 'hint': 'i7'", true},
    };
    struct world w = {.served = served_open(), .seed = 1, .email_s = OFF};
    clock_set_wall_ms(w.now_ms = START_MS);
    load_backlog(&w);
    for (size_t i = 0; i < COUNT_OF(scans); i++) {
        const char *options = scans[i].options;
        struct value rows = read_in_batches(&w, 'c', options);
        assert_true(document_count(rows.bytes) > 100);
        require_same(&w, options, rows, read_in_batches(&w, 'm', options));
        struct operation_counts counts = served_examined(w.served, TEXT("{'find': 'c', 'limit': 5, %s}", options));
        assert_in_range(counts.docs_examined, 5, scans[i].is_cheap ? BACKLOG / 3 : INT32_MAX);
    }
    compare(&w, "{'distinct': '@', 'key': 'user', 'query': {'ip': null}}");
    served_close(w.served);
    arena_reset(test_arena());
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(rules_answer_as_a_collection_that_is_cleaned_by_hand),
                                       cmocka_unit_test(a_scan_over_a_backlog_is_right_and_a_short_one_reads_little)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
