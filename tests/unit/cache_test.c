/* The cache of documents (store/cache.h) and patches (store/patch.h), against plain copies of what was written. */
#include <pthread.h>

#include "base/bytes.h"
#include "store/cache.h"
#include "store/internal.h"
#include "store/patch.h"
#include "store/replay.h"
#include "support/test.h"

enum { KEYS = 1500, TABLES = 2, LARGE_SIZE = 20 * KIB };

static const char *folder;
static struct directory directory;
static struct store *store;
static struct arena arena;
static uint64_t seed = 1;

static void open_store(void) {
    assert_ok(store_open(&directory, 16 * (size_t)MIB, &store, &err));
}

static int set_up(UNUSED void **state) {
    folder = test_folder_new();
    assert_ok(directory_open(folder, &directory, &err));
    open_store();
    return 0;
}

static int tear_down(UNUSED void **state) {
    store_close(store);
    directory_close(&directory);
    test_folder_remove(folder);
    arena_free(&arena);
    return 0;
}

static size_t below(size_t bound) {
    return random_below(&seed, bound);
}

static struct store_table table_of(size_t number) {
    return (struct store_table){STORE_DOCUMENTS, (uint32_t)number + 1};
}

static struct slice key_of(size_t number, uint8_t *bytes) {
    store_be32(bytes, (uint32_t)number);
    return slice_of(bytes, sizeof(uint32_t));
}
#define KEY(number) key_of(number, (uint8_t[sizeof(uint32_t)]){0})

static struct slice get(struct store_view *view, size_t table, size_t key, struct arena *into) {
    struct slice value;
    struct error err;
    ASSERT(store_get(view, table_of(table), KEY(key), into, &value, &err));
    return value;
}

static void write_and_free(struct store_batch *batch) {
    struct error err;
    ASSERT(store_write(store, batch, &err));
    store_batch_free(batch);
}

/* A version stands for a value, and 0 for none. Some are too large for the cache. */
static struct slice value_of(uint32_t version) {
    size_t size = version % 50 == 0 ? CACHE_VALUE_SIZE_MAX + 4 : 4 + version % 3 * 3000;
    uint8_t *bytes = memset(arena_alloc(&arena, size), (int)version, size);
    store_be32(bytes, version);
    return slice_of(bytes, version == 0 ? 0 : size);
}

struct versions {
    uint32_t of[TABLES][KEYS];
};

static void stage_at_random(struct store_batch *batch, size_t table, struct versions *versions) {
    static uint32_t last;
    size_t key = below(below(2) == 0 ? 8 : KEYS - 8);
    size_t kind = below(2000);
    if (kind == 0) {
        store_batch_delete_range(batch, (struct store_range){table_of(table), KEY(key), KEY(key + 8)});
        memset(&versions->of[table][key], 0, 8 * sizeof(uint32_t));
    } else if (kind < 300) {
        store_batch_delete(batch, table_of(table), KEY(key));
        versions->of[table][key] = 0;
    } else {
        store_batch_put(batch, table_of(table), KEY(key), value_of(versions->of[table][key] = ++last));
    }
}

static void assert_reads(struct store_view *view, const struct versions *versions) {
    for (int read = 0; read < 4; read++) {
        size_t table = below(TABLES);
        size_t key = below(read % 2 == 0 ? 8 : KEYS);
        assert_true(slice_equal(get(view, table, key, &arena), value_of(versions->of[table][key])));
    }
}

TEST(every_view_reads_just_its_values_while_the_cache_goes_round) {
    static struct versions latest, earlier;
    struct store_view *snapshot = store_snapshot(store);
    for (int step = 0; step < 5000; step++, arena_reset(&arena)) {
        struct store_batch *batch = store_batch_new(store);
        size_t table = below(TABLES);
        bool is_mixed = below(4) == 0;
        for (size_t left = below(40) == 0 ? 30 : 1 + below(3); left > 0; left--) {
            stage_at_random(batch, is_mixed ? below(TABLES) : table, &latest);
        }
        write_and_free(batch);
        if (below(3) > 0) {
            assert_reads(store_latest(store), &latest);
            assert_reads(snapshot, &earlier);
        }
        if (below(50) == 0) {
            store_view_close(snapshot);
            snapshot = store_snapshot(store);
            earlier = latest;
        }
    }
    store_view_close(snapshot);
    assert_in_range(cache_usage(store->cache), store_cache_bytes(store->memory_bytes) * 3 / 4,
                    store_cache_bytes(store->memory_bytes));
}

static void put_run(size_t from, size_t to) {
    struct store_batch *batch = store_batch_new(store);
    for (size_t key = from; key < to; key++) {
        store_batch_put(batch, table_of(0), KEY(key), value_of(3));
    }
    write_and_free(batch);
}

TEST(a_load_that_nobody_reads_stays_out_and_a_hot_key_stays_in_place) {
    put_run(0, KEYS);
    assert_int_equal(cache_usage(store->cache), 0);
    get(store_latest(store), 0, 7, &arena);
    size_t usage = cache_usage(store->cache);
    assert_int_not_equal(usage, 0);
    get(store_latest(store), 0, 7, &arena);
    put_run(7, 8);
    assert_int_equal(cache_usage(store->cache), usage);
}

static _Atomic uint32_t acknowledged; /* Keys 0 and 1 have that count or a later one, or are gone. */
static atomic_bool is_over, is_breached;

static uint32_t count_in(struct slice value) {
    return value.size > 0 ? load_be32(value.data) : UINT32_MAX;
}

static void *read_counts(UNUSED void *unused) {
    struct arena own = {0};
    for (; !is_over; arena_reset(&own)) {
        uint32_t least = acknowledged;
        struct store_view *snapshot = store_snapshot(store);
        uint32_t seen = count_in(get(snapshot, 0, 0, &own));
        uint32_t first = count_in(get(store_latest(store), 0, 0, &own));
        uint32_t second = count_in(get(store_latest(store), 0, 1, &own));
        if (first < least || (first != UINT32_MAX && second < first) || (seen != UINT32_MAX && first < seen) ||
            seen < least || count_in(get(snapshot, 0, 1, &own)) != seen) {
            is_breached = true;
        }
        store_view_close(snapshot);
    }
    arena_free(&own);
    return NULL;
}

TEST(no_reader_sees_a_value_older_than_one_that_was_acknowledged_or_seen) {
    pthread_t readers[2];
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        assert_int_equal(pthread_create(&readers[i], NULL, read_counts, NULL), 0);
    }
    for (uint32_t count = 1; count < 10000; count++) {
        struct store_batch *batch = store_batch_new(store);
        for (size_t key = 0; key < 2; key++) {
            if (count % 4 == 0) {
                store_batch_delete(batch, table_of(0), KEY(key));
            } else if (count % 200 == 2) {
                store_batch_delete_range(batch, (struct store_range){table_of(0), KEY(key), KEY(key + 1)});
            } else {
                store_batch_put(batch, table_of(0), KEY(key), KEY(count));
            }
        }
        write_and_free(batch);
        acknowledged = count;
    }
    is_over = true;
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        pthread_join(readers[i], NULL);
    }
    assert_false(is_breached);
}

/* `alphabet` is how many different bytes it has: with few, much looks alike that has moved. */
static struct slice random_bytes(size_t size, size_t alphabet) {
    uint8_t *bytes = arena_alloc(&arena, size);
    for (size_t i = 0; i < size; i++) {
        bytes[i] = (uint8_t)below(alphabet);
    }
    return slice_of(bytes, size);
}

static struct slice spliced(struct slice value, size_t offset, size_t removed, struct slice added) {
    struct buffer out = {.arena = &arena};
    buffer_add(&out, slice_of(value.data, offset));
    buffer_add(&out, added);
    buffer_add(&out, slice_after(value, offset + removed));
    return buffer_slice(&out);
}

/* Some bytes change in place, and perhaps one stretch grows or shrinks. Half of that is at either end. */
static struct slice edited(struct slice value, size_t alphabet) {
    for (size_t edit = below(3) + 1; edit > 0; edit--) {
        size_t removed = below(40);
        size_t offset = below(2) == 0 ? below(2) * (value.size - removed) : below(value.size - removed);
        value = spliced(value, offset, removed, random_bytes(edit == 2 ? below(40) : removed, alphabet));
    }
    return value;
}

/* As a member gets it. Returns whether it was a patch. */
static bool replace_value(struct slice before, struct slice after, struct slice tail) {
    struct store_batch *batch = store_batch_new(store);
    bool is_patch = store_batch_patch(batch, table_of(0), KEY(0), before, after);
    if (!is_patch) {
        store_batch_put_parts(batch, table_of(0), KEY(0), after, tail);
    }
    assert_true(!is_patch || store_batch_size(batch) < LARGE_SIZE / 8);
    write_and_free(store_batch_unpack(store, store_batch_pack(batch)));
    store_batch_free(batch);
    return is_patch;
}

static void assert_holds(struct store_view *view, struct slice value, struct slice tail) {
    value = spliced(value, value.size, 0, tail);
    assert_true(slice_equal(get(view, 0, 0, &arena), value));
    struct store_iterator *iterator =
        store_iterate(view, (struct store_range){table_of(0)}, below(2) == 0 ? STORE_FORWARD : STORE_BACKWARD);
    struct store_item item;
    assert_ok(store_next(iterator, &item, &err));
    assert_true(slice_equal(item.value, value));
    store_iterator_close(iterator);
}

TEST(patches_give_each_view_its_value_through_flushes_and_restarts) {
    enum { EDITS = 150 };
    struct slice tail = slice_from_text("tail");
    for (size_t alphabet = 1; alphabet <= 256; alphabet *= 16, arena_reset(&arena)) {
        struct slice value = random_bytes(LARGE_SIZE, alphabet);
        assert_false(replace_value((struct slice){0}, value, tail));
        int patches = 0;
        for (int edit = 0; edit < EDITS; edit++) {
            struct store_view *snapshot = store_snapshot(store);
            struct slice before = value;
            value = edited(before, 256);
            patches += replace_value(before, value, tail);
            assert_ok(edit % 40 != 0 || store_flush(store, &err));
            assert_holds(snapshot, before, tail);
            assert_holds(store_latest(store), value, tail);
            store_view_close(snapshot);
        }
        assert_in_range(patches, EDITS / 4, EDITS);
        store_close(store);
        open_store();
        assert_holds(store_latest(store), value, tail);
    }
}

TEST(a_chain_of_patches_ends_and_a_damaged_patch_is_refused) {
    struct slice before = random_bytes(LARGE_SIZE, 256);
    struct slice after = spliced(before, LARGE_SIZE - 8, 8, slice_from_text("tomorrow"));
    struct buffer patch = {.arena = &arena};
    int patches = 0;
    for (int edit = 0; edit < 4000; edit++) {
        patch.size = 0;
        patches += patch_make(before, after, &patch);
    }
    assert_in_range(patches, 3700, 3990);
    uint8_t *room = arena_alloc(&arena, LARGE_SIZE + patch.size);
    assert_true(patch_apply(room, &(size_t){LARGE_SIZE}, buffer_slice(&patch)));
    assert_false(patch_apply(room, &(size_t){LARGE_SIZE - 1}, buffer_slice(&patch)));
    for (size_t size = 1; size < patch.size; size++) {
        assert_false(patch_apply(room, &(size_t){LARGE_SIZE}, slice_of(patch.data, size)));
    }
}

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(every_view_reads_just_its_values_while_the_cache_goes_round),
        STORE_TEST(a_load_that_nobody_reads_stays_out_and_a_hot_key_stays_in_place),
        STORE_TEST(no_reader_sees_a_value_older_than_one_that_was_acknowledged_or_seen),
        STORE_TEST(patches_give_each_view_its_value_through_flushes_and_restarts),
        STORE_TEST(a_chain_of_patches_ends_and_a_damaged_patch_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
