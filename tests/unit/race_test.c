/* Threads refresh documents at the last moment, read them, and insert among expiring runs, while a fast clock drives
 * the real reaper and the main thread changes indexes. */
#include <sched.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "command/access/login.h"
#include "data/ttl/sweep.h"
#include "doc/builder.h"
#include "doc/key.h"
#include "support/fixture.h"

enum {
    LOGINS = 8,
    LIFETIME_MS = 6,
    TICK_US = 200,
    REFRESHERS = 2,
    BULK_FIRST_ID = 1000,
    BULK_SIZE = 600,
    PAGE_SIZE = 10 * KIB, /* Large enough for its refreshes to be stored as patches. */
    WANTED_OF_EACH = 300, /* The race runs until each outcome has been seen this often. */
};

struct session {
    _Atomic int64_t acknowledged_ms; /* The latest deadline whose write has returned. */
    _Atomic int32_t generation;      /* Grows with each insert, once it has returned. */
};

struct race {
    struct fixture *f;
    struct session logins[LOGINS];
    atomic_bool over;
    _Atomic(const char *) breach;
    atomic_int refreshed;
    atomic_int lapsed;
    atomic_int trusting_scans;
    atomic_int bulk_end;
    atomic_int survivors;
};

struct racer {
    struct race *race;
    void (*act)(struct racer *racer);
    pthread_t thread;
    struct operation op;
    uint64_t seed;
    int number;
    int32_t seen_gone[LOGINS]; /* The last generation that this thread has seen expired. */
};

static void require(struct race *race, bool condition, const char *breach) {
    if (!condition) {
        race->breach = breach;
        race->over = true;
    }
}

/* Every other pair of logins has a page, whose size and middle follow the deadline. The rest are cached. */
static struct slice login_document(struct operation *op, int32_t id, int32_t generation, int64_t deadline_ms) {
    struct builder document = builder_document(&op->arena);
    builder_add(&document, "_id", value_int32(id));
    builder_add(&document, "at", value_date(deadline_ms));
    builder_add(&document, "generation", value_int32(generation));
    if (id / REFRESHERS % 2 == 1) {
        size_t size = PAGE_SIZE + (size_t)(deadline_ms / 16 % 3);
        uint8_t *page = arena_zeroed(&op->arena, size);
        memcpy(page + size / 2, &deadline_ms, sizeof deadline_ms);
        builder_add(&document, "page", value_string(slice_of(page, size)));
    }
    return builder_finish(&document);
}

/* Each login belongs to one refresher, which therefore knows what is stored. */
static void refresh(struct racer *racer) {
    struct race *race = racer->race;
    int32_t id = (int32_t)random_below(&racer->seed, LOGINS / REFRESHERS) * REFRESHERS + racer->number;
    struct session *login = &race->logins[id];
    int64_t before_ms = clock_wall_ms();
    bool mostly_late = race->lapsed > 4 * race->refreshed; /* A loaded machine seldom meets the last moment. */
    if (login->acknowledged_ms - before_ms > (mostly_late ? LIFETIME_MS - 1 : 1)) {
        usleep(TICK_US / 4);
        return;
    }
    int64_t deadline_ms = before_ms + LIFETIME_MS;
    bool matched = false;
    struct error err;
    struct slice document = login_document(&racer->op, id, login->generation, deadline_ms);
    require(race, put_over(&racer->op, race->f->collection, value_int32(id), document, &matched, &err),
            "a refresh failed");
    if (matched) {
        require(race, before_ms < login->acknowledged_ms, "an expired document was refreshed");
        login->acknowledged_ms = deadline_ms;
        race->refreshed++;
        return;
    }
    require(race, clock_wall_ms() >= login->acknowledged_ms, "a live document was missing for a writer");
    document = login_document(&racer->op, id, login->generation + 1, deadline_ms);
    require(race, put_new(&racer->op, race->f->collection, document, &err), "an expired document kept its _id");
    login->generation++;
    login->acknowledged_ms = deadline_ms;
    race->lapsed++;
}

static void read_login(struct racer *racer) {
    struct race *race = racer->race;
    int32_t id = (int32_t)random_below(&racer->seed, LOGINS);
    int64_t acknowledged_ms = race->logins[id].acknowledged_ms;
    int32_t generation = race->logins[id].generation;
    int64_t before_ms = clock_wall_ms();
    struct slice document = {0};
    struct error err;
    require(race, get_by_id(&racer->op, race->f->collection, value_int32(id), &document, &err), "a read failed");
    if (document.size == 0) {
        require(race, clock_wall_ms() >= acknowledged_ms, "a live document was missing for a reader");
        racer->seen_gone[id] = generation;
    } else {
        int64_t deadline_ms = document_get(document, "at").int64;
        generation = document_get(document, "generation").int32;
        require(race, deadline_ms > before_ms, "an expired document was read");
        require(race, deadline_ms >= acknowledged_ms, "a document was read as it was before a refresh");
        require(race, generation > racer->seen_gone[id], "a document came back");
        require(race, slice_equal(document, login_document(&racer->op, id, generation, deadline_ms)),
                "a document was read that nobody wrote");
    }
}

/* What a scan takes on trust from the frontier must be what the document itself says. */
static void scan_logins(struct racer *racer) {
    struct race *race = racer->race;
    struct operation *op = &racer->op;
    struct read read;
    struct error err;
    usleep(TICK_US);
    if (!read_open(op, race->f->collection, READ_SNAPSHOT, &read, &err)) {
        require(race, false, "a scan failed");
        return;
    }
    const struct index *index = schema_index_named(read.schema, slice_from_text("generation"));
    index = index != NULL && index->state == INDEX_READY ? index : NULL;
    /* The logins come first by id, and last by generation. */
    struct scan *scan = scan_open(&read, index, (struct scan_range){.backward = index != NULL});
    scan_forgo_deadlines(scan);
    race->trusting_scans += !read_may_meet_expired(&read);
    struct scan_entry entry = {0};
    bool ok = true;
    for (int i = 0; ok && i < LOGINS && (ok = scan_next(scan, &entry, &err)) && entry.position.size > 0; i++) {
        bool live = false;
        struct slice document = {0};
        ok = scan_values(scan, &live, NULL, &err) && read_record(&read, entry.record, &op->arena, &document, &err);
        require(race, !ok || live == (document.size > 0), "a scan misjudged a document");
    }
    require(race, ok, "a scan failed");
    scan_close(scan);
    read_close(&read);
}

/* Puts a document that never expires between two that are about to go by a range delete. Like them it lacks a
 * generation, so its entry in that index lies among theirs too. */
static void insert_survivor(struct racer *racer) {
    struct race *race = racer->race;
    double id = race->bulk_end - 1 - (double)random_below(&racer->seed, BULK_SIZE) + 1.0 / (race->survivors + 2);
    struct slice document = document_with(&racer->op.arena, document_empty(), "_id", value_double(id));
    struct error err;
    require(race, put_new(&racer->op, race->f->collection, document, &err), "an insert failed");
    race->survivors++;
    usleep(random_below(&racer->seed, 20 * TICK_US));
}

/* From either end, the scan leaps over swept runs while survivors are put into them. It looks each document up,
 * since TSan cannot tell that RocksDB has ordered a scan's reads of a memtable after the writes. */
static void count_survivors(struct racer *racer) {
    struct race *race = racer->race;
    usleep(200 * TICK_US);
    int acknowledged = race->survivors;
    struct read read;
    struct error err;
    if (!read_open(&racer->op, race->f->collection, READ_SNAPSHOT, &read, &err)) {
        require(race, false, "a scan failed");
        return;
    }
    struct scan *scan = scan_open(&read, NULL, (struct scan_range){.backward = random_below(&racer->seed, 2) == 0});
    struct scan_entry entry = {0};
    int found = 0;
    bool ok = true;
    while (ok && (ok = scan_next(scan, &entry, &err)) && entry.position.size > 0) {
        struct slice document = {0};
        ok = read_record(&read, entry.record, &racer->op.arena, &document, &err);
        found += document.size > 0 && value_is_missing(document_get(document, "at"));
    }
    require(race, ok, "a scan failed");
    require(race, !ok || found >= acknowledged, "a scan leapt over a live document");
    scan_close(scan);
    read_close(&read);
}

static void tick(UNUSED struct racer *racer) {
    usleep(TICK_US);
    clock_set_wall_ms(clock_wall_ms() + 1);
}

/* The reaper's thread leaves a gap between passes; this one does not. */
static void sweep(struct racer *racer) {
    struct error err;
    struct fixture *f = racer->race->f;
    require(racer->race, sweep_collection(&racer->op, f->collection, clock_wall_ms(), &err), "a sweep failed");
    usleep(TICK_US);
}

static void *run(void *argument) {
    struct racer *racer = argument;
    operation_attach(&racer->op, engine_operations(racer->race->f->engine), "racer", NULL);
    while (!racer->race->over) {
        racer->act(racer);
        arena_reset(&racer->op.arena);
    }
    operation_detach(&racer->op);
    return NULL;
}

static void stir(struct race *race, int round) {
    struct fixture *f = race->f;
    fixture_fill(f, race->bulk_end, race->bulk_end + BULK_SIZE, clock_wall_ms() + 10 * LIFETIME_MS);
    race->bulk_end += BULK_SIZE;
    if (round % 8 == 2) {
        fixture_index(f, "{'key': {'generation': 1}, 'name': 'generation'}");
    } else if (round % 8 == 5) {
        fixture_stored(f);
        fixture_drop_index(f, "generation");
    }
    usleep(10 * LIFETIME_MS * TICK_US);
}

TEST(refreshes_race_the_reaper_and_no_promise_breaks) {
    static struct race race = {.bulk_end = BULK_FIRST_ID};
    struct fixture *f = race.f = fixture_open(REAPER_RUNNING, "{}");
    fixture_index(f, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 0}");
    struct racer racers[] = {{.act = refresh}, {.act = refresh}, {.act = read_login},  {.act = insert_survivor},
                             {.act = tick},    {.act = sweep},   {.act = scan_logins}, {.act = count_survivors}};
    for (int i = 0; i < (int)COUNT_OF(racers); i++) {
        racers[i].race = &race;
        racers[i].number = i;
        racers[i].seed = (uint64_t)i;
        assert_ok(thread_start(&racers[i].thread, "racer", run, &racers[i], &err));
    }
    enum { ROUNDS_MIN = 100, ROUNDS_MAX = 3000 };
    bool seen_enough = false;
    for (int round = 0; !race.over && round < ROUNDS_MAX && (round < ROUNDS_MIN || !seen_enough); round++) {
        stir(&race, round);
        seen_enough = race.refreshed > WANTED_OF_EACH && race.lapsed > WANTED_OF_EACH && race.trusting_scans > 0 &&
                      expiry_metrics(f->expiry).range_deletes > ROUNDS_MIN;
    }
    race.over = true;
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        pthread_join(racers[i].thread, NULL);
    }
    if (race.breach != NULL) {
        fail_msg("%s", race.breach);
    }
    assert_true(seen_enough);

    clock_set_wall_ms(clock_wall_ms() + 1000);
    assert_ok(sweep_collection(&f->op, f->collection, clock_wall_ms(), &err));
    assert_int_equal(fixture_stored(f), race.survivors);
    fixture_close(f);
}

enum { RIVALS = 4, CONTESTED_KEYS = 400 };

struct rival {
    struct fixture *f;
    pthread_t thread;
    int32_t number;
    int won;
    int failed;
};

/* Every thread wants every pair of keys, half of them in the other order. */
static void *contest_keys(void *argument) {
    struct rival *rival = argument;
    struct operation op;
    operation_attach(&op, engine_operations(rival->f->engine), "rival", NULL);
    for (int32_t key = 0; key < CONTESTED_KEYS; key++) {
        struct builder document = builder_document(&op.arena);
        builder_add(&document, "_id", value_int32(-1 - key * RIVALS - rival->number));
        builder_add(&document, rival->number % 2 == 0 ? "user" : "other", value_int32(key));
        builder_add(&document, rival->number % 2 == 0 ? "other" : "user", value_int32(key ^ rival->number % 2));
        struct error err;
        bool won = put_new(&op, rival->f->collection, builder_finish(&document), &err);
        rival->won += won;
        rival->failed += !won && err.code != ERROR_DUPLICATE_KEY;
    }
    operation_detach(&op);
    return NULL;
}

TEST(writers_that_race_for_unique_keys_get_each_once) {
    struct fixture *f = fixture_open(REAPER_RUNNING, "{}");
    fixture_index(f, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 0}");
    fixture_index(f, "{'key': {'user': 1}, 'name': 'user', 'unique': true}");
    fixture_index(f, "{'key': {'other': 1}, 'name': 'other', 'unique': true, 'sparse': true}");
    fixture_fill(f, 0, 7, 0); /* Expired holders of the first keys. */
    struct rival rivals[RIVALS];
    for (int32_t i = 0; i < RIVALS; i++) {
        rivals[i] = (struct rival){.f = f, .number = i};
        assert_ok(thread_start(&rivals[i].thread, "rival", contest_keys, &rivals[i], &err));
    }
    int won = 0;
    for (size_t i = 0; i < RIVALS; i++) {
        pthread_join(rivals[i].thread, NULL);
        assert_int_equal(rivals[i].failed, 0);
        won += rivals[i].won;
    }
    assert_int_equal(won, CONTESTED_KEYS);
    assert_int_equal(fixture_count(f, "user"), CONTESTED_KEYS);
    fixture_close(f);
}

enum { LIMITERS = 8, WINDOWS = 40, HITS_A_TICK = 25, WINDOW_MS = 4 };

struct limiter {
    struct fixture *f;
    pthread_mutex_t mutex; /* Held to move the clock or to open a window. */
    int64_t hits;
    atomic_int windows;
    atomic_int counted[WINDOWS + LIMITERS];   /* The hits that were acknowledged in each window. */
    _Atomic int64_t sums[WINDOWS + LIMITERS]; /* Of the counts that those hits gave. */
    atomic_int failed;
};

struct hit {
    int32_t window, count;
};

static bool add_hit(void *context, struct slice current, struct arena *arena, struct write_decision *out,
                    UNUSED struct error *err) {
    struct hit *hit = context;
    *hit = (struct hit){document_get(current, "window").int32, document_get(current, "count").int32 + 1};
    *out = (struct write_decision){WRITE_REPLACE, document_with(arena, current, "count", value_int32(hit->count))};
    sched_yield(); /* Lets a queue form. */
    return true;
}

static void open_window(struct limiter *limiter, struct operation *op) {
    pthread_mutex_lock(&limiter->mutex);
    struct builder document = builder_document(&op->arena);
    builder_add(&document, "_id", value_int32(0));
    builder_add(&document, "at", value_date(clock_wall_ms() + WINDOW_MS));
    builder_add(&document, "window", value_int32(limiter->windows));
    builder_add(&document, "count", value_int32(0));
    struct error err;
    bool is_opened = put_new(op, limiter->f->collection, builder_finish(&document), &err);
    limiter->windows += is_opened;
    limiter->failed += !is_opened && err.code != ERROR_DUPLICATE_KEY;
    pthread_mutex_unlock(&limiter->mutex);
}

static void *hit_counter(void *argument) {
    struct limiter *limiter = argument;
    struct operation op;
    operation_attach(&op, engine_operations(limiter->f->engine), "limiter", NULL);
    struct buffer record = {0};
    key_add(&record, value_int32(0), NULL);
    struct slice key = buffer_slice(&record);
    for (; limiter->windows < WINDOWS && limiter->failed == 0; arena_reset(&op.arena)) {
        struct hit hit = {0};
        struct write_result result = {0};
        struct error err;
        limiter->failed += !write_modify(&op, limiter->f->collection, (struct write_options){0}, &key, 1, add_hit, &hit,
                                         &result, &err);
        if (result.modified == 0) {
            open_window(limiter, &op);
            continue;
        }
        limiter->counted[hit.window]++;
        limiter->sums[hit.window] += hit.count;
        pthread_mutex_lock(&limiter->mutex);
        clock_set_wall_ms(++limiter->hits / HITS_A_TICK);
        pthread_mutex_unlock(&limiter->mutex);
    }
    buffer_free(&record);
    operation_detach(&op);
    return NULL;
}

TEST(a_counter_that_many_wait_for_gives_each_count_once_until_it_expires) {
    static struct limiter limiter = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    limiter.f = fixture_open(REAPER_RUNNING, "{}");
    fixture_index(limiter.f, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 0}");
    pthread_t threads[LIMITERS];
    for (size_t i = 0; i < LIMITERS; i++) {
        assert_ok(thread_start(&threads[i], "limiter", hit_counter, &limiter, &err));
    }
    for (size_t i = 0; i < LIMITERS; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(limiter.failed, 0);
    for (size_t window = 0; window < WINDOWS; window++) {
        assert_int_equal(limiter.sums[window], limiter.counted[window] * (limiter.counted[window] + 1) / 2);
    }
    fixture_close(limiter.f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refreshes_race_the_reaper_and_no_promise_breaks),
        cmocka_unit_test(writers_that_race_for_unique_keys_get_each_once),
        cmocka_unit_test(a_counter_that_many_wait_for_gives_each_count_once_until_it_expires),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
