/* The inspection must never take a sound store for a damaged one, however its last run ended. */
#include "store/batch.h"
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_store_opens_again_whatever_its_last_write_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
