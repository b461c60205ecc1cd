#include "base/bytes.h"
#include "data/core/fetch.h"
#include "store/batch.h"
#include "support/test.h"

enum { KEYS = 4000, ABSENT_EVERY = 97 };
static const struct store_table table = {STORE_DOCUMENTS, 2};

/* Each key is its own value. The neighbouring tables have every key, with another value. */
static void fill(struct store *store) {
    struct store_batch *batch = store_batch_new(store);
    for (uint32_t number = 0; number < KEYS; number++) {
        uint8_t bytes[sizeof number];
        store_be32(bytes, number);
        struct slice key = slice_of(bytes, sizeof bytes);
        for (uint32_t id = table.id - 1; id <= table.id + 1; id++) {
            if (id != table.id || number % ABSENT_EVERY != 0) {
                store_batch_put(batch, (struct store_table){table.space, id}, key,
                                id == table.id ? key : slice_from_text("other"));
            }
        }
    }
    assert_ok(store_write(store, batch, &err));
    store_batch_free(batch);
}

/* Mostly short steps one way, with now and then a repeat or a leap. Returns how many fetches were made by a walk. */
static int wander(struct store_view *view, bool backward, uint64_t seed) {
    struct fetcher fetcher = {view, table, backward};
    int walked = 0;
    for (uint32_t i = 0, number = 0; i < 3 * KEYS; i++) {
        uint32_t step = (uint32_t)(random_below(&seed, 200) == 0 ? random_below(&seed, 3) * random_below(&seed, KEYS)
                                                                 : 1 + random_below(&seed, 3));
        number = (backward ? number + 2 * KEYS - step : number + step) % KEYS;
        uint8_t bytes[sizeof number];
        store_be32(bytes, number);
        struct slice key = slice_of(bytes, sizeof bytes);
        struct slice found;
        assert_ok(fetcher_get(&fetcher, key, test_arena(), &found, &err));
        assert_true(number % ABSENT_EVERY == 0 ? found.size == 0 : slice_equal(found, key));
        walked += fetcher.walk != NULL;
    }
    fetcher_close(&fetcher);
    return walked;
}

TEST(walking_finds_what_a_look_up_would) {
    const char *folder = test_folder_new();
    struct store *store = NULL;
    struct directory directory;
    assert_ok(directory_open(folder, &directory, &err) && store_open(&directory, 32 * (size_t)MIB, &store, &err));
    fill(store);
    struct store_view *view = store_snapshot(store);
    assert_true(wander(view, false, 1) > KEYS);
    assert_true(wander(view, true, 2) > KEYS);
    store_view_close(view);
    store_close(store);
    directory_close(&directory);
    test_folder_remove(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(walking_finds_what_a_look_up_would)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
