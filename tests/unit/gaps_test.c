/* Scans that leap over deleted keys (store/gaps.h): what they find, and how many keys they step over. */
#include <pthread.h>
#include <stdatomic.h>

#include "base/bytes.h"
#include "store/batch.h"
#include "store/overlay.h"
#include "store/rocks.h"
#include "store/view.h"
#include "support/test.h"

enum { NONE = -1, SKIPS_MAX = 400 };
static const struct store_table table = {STORE_ENTRIES, 2};

static const char *folder;
static struct directory directory;
static struct store *store;

static int set_up(UNUSED void **state) {
    folder = test_folder_new();
    assert_ok(directory_open(folder, &directory, &err) && store_open(&directory, 32 * (size_t)MIB, &store, &err));
    return 0;
}

static int tear_down(UNUSED void **state) {
    store_close(store);
    directory_close(&directory);
    test_folder_remove(folder);
    return 0;
}

static struct slice key_of(int number, uint8_t *bytes) {
    store_be32(bytes, (uint32_t)number);
    return slice_of(bytes, sizeof(uint32_t));
}
#define KEY(number) key_of(number, (uint8_t[sizeof(uint32_t)]){0})

static void stage_run(struct store_batch *batch, int from, int to, bool live) {
    for (int number = from; number < to; number++) {
        if (live) {
            store_batch_put(batch, table, KEY(number), KEY(number));
        } else {
            store_batch_delete(batch, table, KEY(number));
        }
    }
}

static void write_run(int from, int to, bool live) {
    struct store_batch *batch = store_batch_new(store);
    stage_run(batch, from, to, live);
    struct error err;
    ASSERT(store_write(store, batch, &err));
    store_batch_free(batch);
}

static int next_number(struct store_iterator *iterator) {
    struct store_item item;
    struct error err;
    ASSERT(store_next(iterator, &item, &err));
    ASSERT(slice_equal(item.key, item.value));
    return item.key.data != NULL ? (int)load_be32(item.key.data) : NONE;
}

static int first_in(struct store_view *view, bool backward) {
    struct store_iterator *iterator =
        store_iterate(view, (struct store_range){table}, backward ? STORE_BACKWARD : STORE_FORWARD);
    int number = next_number(iterator);
    store_iterator_close(iterator);
    return number;
}

static int first_now(bool backward) {
    struct store_view *view = store_snapshot(store);
    int number = first_in(view, backward);
    store_view_close(view);
    return number;
}

TEST(taking_from_either_end_of_a_queue_costs_the_same_throughout) {
    enum { JOBS = 6000 };
    write_run(0, JOBS, true);
    struct store_view *oldest = store_snapshot(store);
    for (int taken = 0; taken < JOBS / 2; taken++) {
        for (int backward = 0; backward < 2; backward++) {
            int job = backward ? JOBS - 1 - taken : taken;
            uint64_t skipped = rocks_keys_skipped();
            assert_int_equal(first_now(backward), job);
            assert_in_range(rocks_keys_skipped() - skipped, taken > 0, SKIPS_MAX);
            write_run(job, job + 1, false);
        }
    }
    assert_int_equal(first_now(false), NONE);
    assert_int_equal(first_in(oldest, false), 0);
    assert_int_equal(first_in(oldest, true), JOBS - 1);
    store_view_close(oldest);
}

TEST(a_queue_that_keeps_running_empty_stays_cheap) {
    enum { JOBS = 4000 };
    uint64_t skipped = rocks_keys_skipped();
    for (int job = 0; job < JOBS; job++) {
        write_run(job, job + 1, true);
        assert_int_equal(first_now(job % 2), job);
        write_run(job, job + 1, false);
        assert_int_equal(first_now(job % 3), NONE);
    }
    assert_in_range(rocks_keys_skipped() - skipped, JOBS, JOBS * SKIPS_MAX);
}

TEST(a_mass_delete_is_walked_once) {
    enum { KEYS = 20000 };
    write_run(0, KEYS + 1, true);
    assert_ok(store_flush(store, &err));
    write_run(0, KEYS, false);
    uint64_t skipped = rocks_keys_skipped();
    assert_int_equal(first_now(false), KEYS);
    assert_true(rocks_keys_skipped() - skipped >= KEYS);
    write_run(KEYS / 2, KEYS / 2 + 1, true);
    skipped = rocks_keys_skipped();
    assert_int_equal(first_now(false), KEYS / 2);
    write_run(KEYS / 2, KEYS / 2 + 1, false);
    assert_int_equal(first_now(false), KEYS);
    assert_true(rocks_keys_skipped() - skipped <= SKIPS_MAX);
}

enum { MODEL_KEYS = 3000 };

struct model {
    struct store_view *view;
    bool live[MODEL_KEYS];
};

/* A scan of a random range, with some seeks on the way. */
static void check_scan(const struct model *model, uint64_t *seed) {
    bool backward = random_below(seed, 2);
    int lower = random_below(seed, 2) ? 0 : (int)random_below(seed, MODEL_KEYS);
    int upper = random_below(seed, 2) ? MODEL_KEYS : (int)random_below(seed, MODEL_KEYS);
    struct store_iterator *iterator = store_iterate(model->view, (struct store_range){table, KEY(lower), KEY(upper)},
                                                    backward ? STORE_BACKWARD : STORE_FORWARD);
    int step = backward ? -1 : 1;
    for (int at = backward ? upper - 1 : lower; at >= lower && at < upper; at += step) {
        if (model->live[at]) {
            assert_int_equal(next_number(iterator), at);
        }
        if (random_below(seed, MODEL_KEYS) == 0) {
            at = lower + (int)random_below(seed, (uint64_t)(upper - lower));
            store_seek(iterator, KEY(backward ? at : at + 1));
        }
    }
    assert_int_equal(next_number(iterator), NONE);
    assert_int_equal(next_number(iterator), NONE);
    store_iterator_close(iterator);
}

static void change_at_random(struct model *model, struct store_batch *batch, uint64_t *seed) {
    bool live = random_below(seed, 2);
    int from = (int)random_below(seed, MODEL_KEYS);
    int to =
        (int)min_int64(from + 1 + (int64_t)random_below(seed, live && random_below(seed, 8) ? 2 : 400), MODEL_KEYS);
    if (!live && random_below(seed, 20) == 0 && model->view == NULL) {
        store_batch_delete_range(batch, (struct store_range){table, KEY(from), KEY(to)});
    } else {
        stage_run(batch, from, to, live);
    }
    memset(&model->live[from], live, (size_t)(to - from));
}

/* The same through a transaction's private writes. */
static void check_overlay(struct model model, uint64_t *seed) {
    struct store_overlay *overlay = store_overlay_new(model.view, test_arena());
    struct store_batch *batch = store_batch_new(store);
    change_at_random(&model, batch, seed);
    change_at_random(&model, batch, seed);
    store_overlay_apply(overlay, batch);
    store_batch_free(batch);
    model.view = store_overlay_latest(overlay);
    check_scan(&model, seed);
}

TEST(snapshots_of_every_age_find_just_their_keys) {
    static struct model now, past[4];
    uint64_t seed = 1;
    for (int round = 0; round < 400; round++) {
        struct store_batch *batch = store_batch_new(store);
        change_at_random(&now, batch, &seed);
        assert_ok(store_write(store, batch, &err) && (round % 150 != 149 || store_flush(store, &err)));
        store_batch_free(batch);
        for (int age = 0; age < (int)COUNT_OF(past); age++) {
            if (round % (1 << 2 * age) == 0) {
                store_view_close(past[age].view);
                past[age] = now;
                past[age].view = store_snapshot(store);
            }
            check_scan(&past[age], &seed);
        }
        check_overlay(past[round % COUNT_OF(past)], &seed);
    }
    for (size_t age = 0; age < COUNT_OF(past); age++) {
        store_view_close(past[age].view);
    }
}

enum { RACE_KEYS = 1000, RACE_MOVES = 6000 };
static atomic_int movers;

/* Each of two threads keeps one key alive, odd or even, and moves it about in one batch. */
static void *move_about(void *argument) {
    int at = *(int *)argument;
    uint64_t seed = (uint64_t)at;
    for (int move = 0; move < RACE_MOVES; move++) {
        struct store_batch *batch = store_batch_new(store);
        stage_run(batch, at, at + 1, false);
        at = at % 2 + 2 * (int)random_below(&seed, RACE_KEYS / 2);
        stage_run(batch, at, at + 1, true);
        struct error err;
        ASSERT(store_write(store, batch, &err));
        store_batch_free(batch);
    }
    movers--;
    return NULL;
}

static void *scan_while_moving(void *argument) {
    do {
        struct store_view *view = store_snapshot(store);
        struct store_iterator *iterator =
            store_iterate(view, (struct store_range){table}, *(int *)argument ? STORE_BACKWARD : STORE_FORWARD);
        store_view_close(view);
        int first = next_number(iterator);
        int second = next_number(iterator);
        ASSERT(second != NONE && first % 2 != second % 2 && next_number(iterator) == NONE);
        store_iterator_close(iterator);
    } while (movers > 0);
    return NULL;
}

TEST(no_scan_misses_a_key_that_is_put_while_a_gap_is_made) {
    write_run(0, RACE_KEYS, false);
    write_run(0, 2, true);
    static int sides[] = {0, 1};
    pthread_t threads[4];
    movers = 2;
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, i < 2 ? scan_while_moving : move_about, &sides[i % 2]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
    }
}

#define GAPS_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        GAPS_TEST(taking_from_either_end_of_a_queue_costs_the_same_throughout),
        GAPS_TEST(a_queue_that_keeps_running_empty_stays_cheap),
        GAPS_TEST(a_mass_delete_is_walked_once),
        GAPS_TEST(snapshots_of_every_age_find_just_their_keys),
        GAPS_TEST(no_scan_misses_a_key_that_is_put_while_a_gap_is_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
