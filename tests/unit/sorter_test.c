#include "query/sorter.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "support/test.h"

enum { ROWS = 5000, KEYS = 300, KEY_SIZE = 24 };

static struct operation op;
static struct operations *registry;
static char directory[] = "/tmp/ebb-sorter-XXXXXX";

/* The keys differ only past the prefix that the sorter keeps at hand. */
static bool add_row(struct sorter *sorter, uint32_t key, int32_t number, size_t padding, struct error *err) {
    uint8_t bytes[KEY_SIZE] = {0};
    store_be32(bytes + KEY_SIZE - sizeof key, key);
    struct arena arena = {0};
    struct builder document = builder_document(&arena);
    builder_add(&document, "n", value_int32(number));
    builder_add(&document, "padding", value_string(slice_of(arena_zeroed(&arena, padding + 1), padding)));
    struct row row = {builder_finish(&document), number, slice_of(&key, sizeof key)};
    bool ok = sorter_add(sorter, slice_of(bytes, sizeof bytes), row, err);
    arena_free(&arena);
    return ok;
}

/* Sorts random rows, one of them larger than any buffer, and holds the result against a counting sort. */
static void assert_sorts_stably(int64_t limit, size_t memory_bytes, bool spills) {
    struct sorter *sorter =
        sorter_new((struct sorter_options){.limit = limit, .memory_bytes = memory_bytes, .spill_path = directory});
    uint32_t keys[ROWS];
    uint64_t seed = 7;
    for (int32_t i = 0; i < ROWS; i++) {
        keys[i] = (uint32_t)random_below(&seed, KEYS);
        assert_ok(add_row(sorter, keys[i], i, spills && i == ROWS / 2 ? MIB : 0, &err));
    }
    struct slice key;
    struct row row;
    int64_t left = limit > 0 ? limit : ROWS;
    for (uint32_t expected = 0; expected < KEYS; expected++) {
        for (int32_t i = 0; i < ROWS; i++) {
            if (keys[i] == expected && left-- > 0) {
                assert_ok(sorter_next(sorter, &op, &key, &row, &err));
                assert_int_equal(document_get(row.document, "n").int32, i);
                assert_int_equal(row.deadline_ms, i);
                assert_true(slice_equal(row.record, slice_of(&expected, sizeof expected)));
            }
        }
    }
    assert_ok(sorter_next(sorter, &op, &key, &row, &err));
    assert_true(row_is_end(row));
    assert_int_equal(sorter_has_spilled(sorter), spills);
    sorter_free(sorter);
}

TEST(rows_that_fit_are_sorted_in_memory) {
    assert_sorts_stably(0, MIB, false);
}

TEST(rows_that_do_not_fit_are_merged_from_a_file) {
    assert_sorts_stably(0, 100 * KIB, true);
}

TEST(very_many_runs_are_merged_in_several_passes) {
    assert_sorts_stably(0, 200, true);
}

TEST(a_small_limit_needs_little_memory) {
    assert_sorts_stably(1, 4 * KIB, false);
    assert_sorts_stably(20, 4 * KIB, false);
}

TEST(a_limit_holds_across_runs) {
    assert_sorts_stably(1000, 8 * KIB, true);
}

/* Row i has deadline i, so the first thousand are spares. */
TEST(spares_are_given_but_do_not_count_towards_the_limit) {
    for (size_t memory_bytes = 4 * KIB; memory_bytes <= MIB; memory_bytes *= 256) {
        struct sorter *sorter = sorter_new((struct sorter_options){.limit = 2,
                                                                   .memory_bytes = memory_bytes,
                                                                   .spill_path = directory,
                                                                   .has_spares = true,
                                                                   .spares_until_ms = 999});
        for (int32_t i = 0; i < ROWS; i++) {
            int32_t number = i * 7 % ROWS;
            assert_ok(add_row(sorter, (uint32_t)number, number, 0, &err));
        }
        struct slice key;
        struct row row;
        for (int32_t number = 0; number < 1002; number++) {
            assert_ok(sorter_next(sorter, &op, &key, &row, &err));
            assert_int_equal(row.deadline_ms, number);
        }
        assert_ok(sorter_next(sorter, &op, &key, &row, &err));
        assert_true(row_is_end(row));
        sorter_free(sorter);
    }
}

TEST(without_a_disk_a_full_sorter_fails) {
    struct sorter *sorter = sorter_new((struct sorter_options){.memory_bytes = KIB});
    assert_ok(add_row(sorter, 1, 1, 0, &err));
    assert_error(add_row(sorter, 2, 2, KIB, &err), ERROR_QUERY_EXCEEDED_MEMORY_LIMIT_NO_DISK_USE_ALLOWED);
    sorter_free(sorter);
}

TEST(a_directory_that_is_gone_is_an_error) {
    struct sorter *sorter = sorter_new(
        (struct sorter_options){.memory_bytes = KIB, .spill_path = arena_format(test_arena(), "%s/no", directory)});
    assert_error(add_row(sorter, 1, 1, MIB, &err), ERROR_FILE_NOT_OPEN);
    sorter_free(sorter);
}

static int set_up(UNUSED void **state) {
    registry = operations_new();
    operation_attach(&op, registry, "test", NULL);
    return mkdtemp(directory) != NULL ? 0 : -1;
}

/* Fails if a spill left a file behind. */
static int tear_down(UNUSED void **state) {
    operation_detach(&op);
    operations_free(registry);
    return rmdir(directory);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_that_fit_are_sorted_in_memory),
        cmocka_unit_test(rows_that_do_not_fit_are_merged_from_a_file),
        cmocka_unit_test(very_many_runs_are_merged_in_several_passes),
        cmocka_unit_test(a_small_limit_needs_little_memory),
        cmocka_unit_test(a_limit_holds_across_runs),
        cmocka_unit_test(spares_are_given_but_do_not_count_towards_the_limit),
        cmocka_unit_test(without_a_disk_a_full_sorter_fails),
        cmocka_unit_test(a_directory_that_is_gone_is_an_error),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
