/* The inspection must never take a sound store for a damaged one, however its last run ended; nor miss a gap between
 * write-ahead logs that are each sound. */
#include "store/inspect.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/internal.h"
#include "support/test.h"

enum last_write { LAST_PUT, LAST_DELETE, LAST_RANGE, LAST_EMPTY_RANGE, LAST_WRITE_COUNT };

static void stage(struct store_batch *batch, enum store_space space, enum last_write last) {
    struct store_table table = {space, 1};
    struct slice key = slice_from_text("k");
    store_batch_put(batch, (struct store_table){STORE_META, 1}, key, key);
    if (last == LAST_PUT) {
        store_batch_put(batch, table, key, key);
    } else if (last == LAST_DELETE) {
        store_batch_delete(batch, table, key);
    } else {
        store_batch_delete_range(batch, (struct store_range){table, key, last == LAST_RANGE ? (struct slice){0} : key});
    }
}

/* Leaves the files as a kill would: closing a store flushes nothing. */
static void run_once(const struct directory *directory, enum store_space space, enum last_write last, bool flushes) {
    struct store *store = NULL;
    assert_ok(store_open(directory, 32 * (size_t)MIB, &store, &err));
    struct store_batch *batch = store_batch_new(store);
    stage(batch, space, last);
    assert_ok(store_write(store, batch, &err) && (!flushes || store_flush(store, &err)));
    store_batch_free(batch);
    store_close(store);

    for (int idle_runs = 0; idle_runs < 2; idle_runs++) {
        assert_ok(store_open(directory, 32 * (size_t)MIB, &store, &err));
        store_close(store);
    }
}

TEST(a_store_opens_again_whatever_its_last_write_was) {
    const char *folder = test_folder_new();
    struct directory directory;
    assert_ok(directory_open(folder, &directory, &err));
    for (int last = 0; last < LAST_WRITE_COUNT; last++) {
        run_once(&directory, STORE_DOCUMENTS, last, false);
        run_once(&directory, STORE_HISTORY, last, true);
    }
    directory_close(&directory);
    test_folder_remove(folder);
}

static void put(struct store *store, enum store_space space, const char *key) {
    struct store_batch *batch = store_batch_new(store);
    store_batch_put(batch, (struct store_table){space, 0}, slice_from_text(key), slice_from_text(key));
    assert_ok(store_write(store, batch, &err));
    store_batch_free(batch);
}

static bool holds(struct rocks *rocks, const char *key) {
    struct buffer full_key = {.arena = test_arena()};
    struct slice value;
    store_set_key(&full_key, (struct store_table){STORE_DOCUMENTS, 0}, slice_from_text(key));
    assert_ok(rocks_get(rocks, NULL, STORE_DOCUMENTS, buffer_slice(&full_key), test_arena(), &value, &err));
    return value.data != NULL;
}

/* Leaves "first" and "second" in one live log and "third" in the next, and cuts the former after `kept` of its two. */
static const char *make_gap(const struct directory *directory, int kept) {
    struct store *store = NULL;
    uint64_t number = 0;
    struct stat after_first;
    assert_ok(store_open(directory, 32 * (size_t)MIB, &store, &err) &&
              store_find_newest_log(directory->store_path, &number, &err));
    const char *log = arena_format(test_arena(), "%s/%06" PRIu64 ".log", directory->store_path, number);
    put(store, STORE_DOCUMENTS, "first");
    assert_int_equal(stat(log, &after_first), 0);
    put(store, STORE_DOCUMENTS, "second");
    put(store, STORE_ENTRIES, "flushed");
    assert_ok(rocks_flush(store->rocks, STORE_ENTRIES, &err));
    put(store, STORE_DOCUMENTS, "third");
    store_close(store);
    assert_int_equal(truncate(log, kept * after_first.st_size), 0);
    return log;
}

TEST(a_gap_between_logs_is_damage_unless_a_loss_of_power_left_it_beyond_the_mark) {
    for (int kept = 0; kept <= 1; kept++) {
        const char *folder = test_folder_new();
        struct directory directory;
        struct sync_mark mark;
        struct error failure;
        assert_ok(directory_open(folder, &directory, &err));
        const char *log = make_gap(&directory, kept);
        struct rocks_config config = store_configure(&directory, 32 * (size_t)MIB, test_arena());
        assert_ok(sync_mark_read(directory.sync_mark_path, &mark, &err));
        assert_false(store_inspect(&config, mark, &failure));
        assert_non_null(strstr(failure.message, log));

        mark.has_rebooted = true;
        assert_error(store_inspect(&config, mark, &err), ERROR_DATA_CORRUPTION_DETECTED);
        mark.sequence = 0;
        mark.has_rebooted = false;
        assert_error(store_inspect(&config, mark, &err), ERROR_DATA_CORRUPTION_DETECTED);

        mark.has_rebooted = true;
        struct rocks *rocks = NULL;
        assert_ok(store_inspect(&config, mark, &err) && rocks_open(&config, &rocks, &err));
        assert_int_equal(holds(rocks, "first"), kept);
        assert_false(holds(rocks, "third"));
        rocks_close(rocks);
        directory_close(&directory);
        test_folder_remove(folder);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_store_opens_again_whatever_its_last_write_was),
        cmocka_unit_test(a_gap_between_logs_is_damage_unless_a_loss_of_power_left_it_beyond_the_mark),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
