/* Packed writes, as one member sends them to another. */
#include "store/replay.h"
#include "support/test.h"

static const struct store_table table = {STORE_DOCUMENTS, 2};
static const char *folder;
static struct directory directory;
static struct store *store;

static struct slice pack_put_and_range(void) {
    struct store_batch *batch = store_batch_new(store);
    store_batch_put(batch, table, slice_from_text("key"), slice_from_text("value"));
    store_batch_delete_range(batch, (struct store_range){table, slice_from_text("a"), slice_from_text("b")});
    struct buffer packed = {.arena = test_arena()};
    store_batch_pack(batch, &packed);
    store_batch_free(batch);
    return buffer_slice(&packed);
}

TEST(packed_writes_read_back_in_order) {
    struct slice packed = pack_put_and_range();
    struct store_change change;
    size_t offset = 0;
    assert_true(store_next_change(packed, &offset, &change) && change.kind == STORE_PUT);
    assert_true(change.table.space == table.space && change.table.id == table.id);
    assert_true(slice_equal(change.value, slice_from_text("value")));
    assert_true(store_next_change(packed, &offset, &change) && change.kind == STORE_DELETE_RANGE);
    assert_true(slice_equal(change.key, slice_from_text("a")) && slice_equal(change.value, slice_from_text("b")));
    assert_false(store_next_change(packed, &offset, &change));
}

TEST(packed_writes_are_sound_only_when_whole) {
    struct slice packed = pack_put_and_range();
    for (size_t size = 0; size <= packed.size; size++) {
        assert_int_equal(store_packed_is_sound(slice_of(packed.data, size)), size == 0 || size == packed.size);
    }
}

static int open_store(UNUSED void **state) {
    struct error err;
    folder = test_folder_new();
    return directory_open(folder, &directory, &err) && store_open(&directory, 32 * (size_t)MIB, &store, &err) ? 0 : -1;
}

static int close_store(UNUSED void **state) {
    store_close(store);
    directory_close(&directory);
    test_folder_remove(folder);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packed_writes_read_back_in_order),
        cmocka_unit_test(packed_writes_are_sound_only_when_whole),
    };
    return cmocka_run_group_tests(tests, open_store, close_store);
}
