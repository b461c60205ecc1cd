#include "data/history/history.h"

#include <sched.h>

#include "base/clock.h"
#include "data/core/commit.h"
#include "data/ttl/sweep.h"
#include "doc/update/delta.h"
#include "support/fixture.h"

static struct history_place watch_from_now(struct fixture *f) {
    assert_ok(history_watch(&f->op, f->engine, "test.c", &err));
    return history_place_after(history_time(f->engine));
}

/* Adds the _id of each event of that kind to `ids`, and moves the place to the end. */
static bool read_ids(struct fixture *f, struct history_place *place, enum event_kind kind, struct buffer *ids,
                     struct error *err) {
    struct history_scan *scan = NULL;
    struct history_item item;
    bool ok = history_scan_open(f->engine, "test.c", *place, &scan, err);
    while (ok && (ok = history_scan_next(scan, &f->op, &item, err)) && !item.is_end) {
        if (item.event.kind == kind) {
            *BUFFER_PUSH(ids, int32_t) = item.event.id.int32;
        }
    }
    history_scan_close(scan);
    *place = ok ? item.place : *place;
    return ok;
}

/* The events of that kind after the place must be those of the ids from `first` up to `end`. */
static void assert_events(struct fixture *f, struct history_place place, enum event_kind kind, int32_t first,
                          int32_t end) {
    struct buffer ids = {.arena = test_arena()};
    assert_ok(read_ids(f, &place, kind, &ids, &err));
    assert_int_equal(BUFFER_COUNT(&ids, int32_t), end - first);
    for (size_t i = 0; i < BUFFER_COUNT(&ids, int32_t); i++) {
        assert_int_equal(BUFFER_ITEMS(&ids, int32_t)[i], first + (int32_t)i);
    }
}

static int64_t kept_bytes(struct fixture *f) {
    struct history_size size;
    assert_ok(history_size(f->engine, &size, &err));
    return size.kept_bytes;
}

enum { WRITERS = 4, WRITES = 500 };

struct worker {
    struct fixture *f;
    pthread_t thread;
    int32_t number;
    atomic_bool is_done;
    bool ok;
};

static void *insert_many(void *argument) {
    struct worker *worker = argument;
    struct operation op;
    struct error err;
    operation_attach(&op, engine_operations(worker->f->engine), "writer", NULL);
    worker->ok = true;
    for (int32_t i = 0; worker->ok && i < WRITES; i++) {
        struct value id = value_int32(i * WRITERS + worker->number);
        worker->ok = put_new(&op, worker->f->collection, document_with(&op.arena, document_empty(), "_id", id), &err);
    }
    operation_detach(&op);
    worker->is_done = true;
    return NULL;
}

TEST(a_reader_that_keeps_up_with_concurrent_writers_sees_each_event_once) {
    struct fixture *f = fixture_open(REAPER_HELD, "{}");
    struct history_place place = watch_from_now(f);
    struct worker workers[WRITERS] = {0};
    for (int32_t i = 0; i < WRITERS; i++) {
        workers[i] = (struct worker){.f = f, .number = i};
        pthread_create(&workers[i].thread, NULL, insert_many, &workers[i]);
    }
    struct buffer ids = {.arena = test_arena()};
    for (int32_t i = 0; i < WRITERS; i++) {
        for (bool is_last = false; !is_last; sched_yield()) {
            is_last = workers[i].is_done;
            assert_ok(read_ids(f, &place, EVENT_INSERT, &ids, &err));
        }
        pthread_join(workers[i].thread, NULL);
        assert_true(workers[i].ok);
    }
    int32_t counts[WRITERS] = {0};
    assert_int_equal(BUFFER_COUNT(&ids, int32_t), WRITERS * WRITES);
    for (size_t i = 0; i < BUFFER_COUNT(&ids, int32_t); i++) {
        int32_t id = BUFFER_ITEMS(&ids, int32_t)[i];
        assert_int_equal(id / WRITERS, counts[id % WRITERS]++);
    }
    fixture_close(f);
}

TEST(a_watch_does_not_begin_while_an_unrecorded_write_is_in_flight) {
    struct fixture *f = fixture_open(REAPER_HELD, "{}");
    struct commit write;
    commit_init(&write, &f->op, f->collection);
    assert_ok(commit_begin(&write, &err));
    assert_null(write.recorder);

    struct operation impatient;
    operation_attach(&impatient, engine_operations(f->engine), "watcher", NULL);
    impatient.deadline_us = clock_steady_us() + 20000;
    assert_error(history_watch(&impatient, f->engine, "test", &err), ERROR_MAX_TIME_MS_EXPIRED);
    commit_end(&write);
    operation_detach(&impatient);

    fixture_fill(f, 0, 1, 0);
    assert_int_equal(kept_bytes(f), 0);
    fixture_close(f);
}

TEST(a_clock_that_is_set_back_across_a_restart_keeps_the_order) {
    struct fixture *f = fixture_open(REAPER_HELD, "{}");
    clock_set_wall_ms(9000000);
    struct history_place start = watch_from_now(f);
    fixture_restart_at(f, 5000000);
    fixture_fill(f, 0, 1, 0);
    struct history_place middle = history_place_after(history_time(f->engine));
    assert_ok(history_trim(&f->op, f->engine, (struct history_limits){.age_ms = 1000}, &err));
    fixture_restart_at(f, 1000);
    fixture_fill(f, 1, 2, 0);
    assert_events(f, middle, EVENT_INSERT, 1, 2);
    assert_error(read_ids(f, &start, EVENT_INSERT, &(struct buffer){0}, &err), ERROR_CHANGE_STREAM_HISTORY_LOST);
    fixture_close(f);
}

TEST(an_event_is_kept_for_exactly_its_age) {
    struct fixture *f = fixture_open(REAPER_HELD, "{}");
    const struct history_limits limits = {.bytes = MIB, .age_ms = 60000};
    struct history_place start = watch_from_now(f);
    fixture_fill(f, 0, 3, 0);
    clock_set_wall_ms(59999);
    assert_ok(history_trim(&f->op, f->engine, limits, &err));
    assert_events(f, start, EVENT_INSERT, 0, 3);
    clock_set_wall_ms(60000);
    assert_ok(history_trim(&f->op, f->engine, limits, &err));
    assert_int_equal(kept_bytes(f), 0);
    fixture_close(f);
}

TEST(a_recorded_sweep_keeps_its_range_deletes_and_takes_few_bytes) {
    enum { COUNT = 20000, BYTES_AN_EXPIRY = 8 };
    struct fixture *f = fixture_open(REAPER_HELD, "{}");
    fixture_index(f, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 1}");
    fixture_fill(f, 0, COUNT, 0);
    struct history_place start = watch_from_now(f);
    clock_set_wall_ms(1000);
    fixture_reap(f);
    assert_events(f, start, EVENT_EXPIRE, 0, COUNT);
    assert_true(sweep_totals(f->engine).range_deletes >= 2);
    assert_in_range(kept_bytes(f), 1, COUNT * BYTES_AN_EXPIRY);
    fixture_close(f);
}

TEST(a_description_that_repeats_a_long_path_too_often_is_given_up) {
    struct arena *arena = test_arena();
    struct delta *inner = delta_new(arena);
    struct delta *outer = delta_new(arena);
    struct slice name = slice_of(memset(arena_alloc(arena, MIB), 'x', MIB), MIB);
    delta_add(outer, (struct delta_change){.name = name, .inner = inner});
    for (size_t i = 0; i < 15; i++) {
        delta_add_element(inner, i, value_null(), NULL);
    }
    assert_in_range(delta_describe(outer, arena).size, 15 * MIB, 16 * MIB);
    delta_add_element(inner, 15, value_null(), NULL);
    assert_int_equal(delta_describe(outer, arena).size, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_that_keeps_up_with_concurrent_writers_sees_each_event_once),
        cmocka_unit_test(a_watch_does_not_begin_while_an_unrecorded_write_is_in_flight),
        cmocka_unit_test(a_clock_that_is_set_back_across_a_restart_keeps_the_order),
        cmocka_unit_test(an_event_is_kept_for_exactly_its_age),
        cmocka_unit_test(a_recorded_sweep_keeps_its_range_deletes_and_takes_few_bytes),
        cmocka_unit_test(a_description_that_repeats_a_long_path_too_often_is_given_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
