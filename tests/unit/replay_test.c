/* Packed writes, as one member sends them to another. */
#include "store/events.h"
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
    struct slice packed = arena_copy(test_arena(), store_batch_pack(batch));
    store_batch_free(batch);
    return packed;
}

static void describe_change(void *text, const struct store_change *change) {
    static const char *const kinds[] = {
        [STORE_PUT] = "put", [STORE_DELETE] = "delete", [STORE_DELETE_RANGE] = "range", [STORE_ADD] = "add"};
    buffer_format(text, "%s %d.%u ", kinds[change->kind], change->table.space, change->table.id);
    if (change->table.space == STORE_HISTORY) {
        buffer_format(text, "%d/%u", (int)load_be64(change->key.data), load_be32(change->key.data + sizeof(uint64_t)));
    } else {
        buffer_add(text, change->key);
    }
    buffer_format(text, " %.*s; ", SLICE_ARGS(change->value));
}

static const char *describe(struct slice packed) {
    struct buffer text = {.arena = test_arena()};
    assert_true(store_packed_is_sound(packed));
    struct store_batch *batch = store_batch_unpack(store, packed);
    store_batch_visit(batch, describe_change, &text);
    store_batch_free(batch);
    return arena_copy_text(test_arena(), buffer_slice(&text));
}

TEST(packed_writes_read_back_in_order) {
    assert_string_equal(describe(pack_put_and_range()), "put 1.2 key value; range 1.2 a b; ");
}

TEST(the_packed_writes_of_data_format_1_are_read) {
    static const char packed[] = "\0\0\0\0\0\0\0\0\4\0\0\0"
                                 "\5\1\5\0\0\0\2k\1v"
                                 "\4\2\5\0\0\0\3k"
                                 "\16\1\5\0\0\0\2a\4\0\0\0\3"
                                 "\2\5\0\0\0\1k\1n";
    assert_string_equal(describe(slice_of(packed, sizeof packed - 1)),
                        "put 1.2 k v; delete 2.3 k ; range 1.2 a ; add 0.1 k n; ");
}

TEST(the_events_of_joined_batches_are_numbered_through) {
    struct store_batch *one = store_batch_new(store);
    struct store_batch *joined = store_batch_new(store);
    store_batch_append(one, slice_from_text("first"));
    store_batch_put(one, table, slice_from_text("k"), slice_from_text("v"));
    store_batch_join(joined, one);
    store_batch_clear(one);
    store_batch_append(one, slice_from_text("second"));
    store_batch_join(joined, one);
    store_batch_stamp(joined, 7);
    assert_string_equal(describe(store_batch_pack(joined)), "put 1.2 k v; put 3.0 7/0 first; put 3.0 7/1 second; ");
    store_batch_free(one);
    store_batch_free(joined);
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
        cmocka_unit_test(the_packed_writes_of_data_format_1_are_read),
        cmocka_unit_test(the_events_of_joined_batches_are_numbered_through),
        cmocka_unit_test(packed_writes_are_sound_only_when_whole),
    };
    return cmocka_run_group_tests(tests, open_store, close_store);
}
