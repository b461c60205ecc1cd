/* The files that a crash or damage can leave of a member's log, and what libraft loads after inspect_log(). */
#include <isa-l/crc.h>
#include <raft.h>
#include <raft/uv.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/files.h"
#include "log/raft/inspect.h"
#include "support/test.h"

enum { WORD = 8, BATCH_SIZE = 5 * WORD, FREE_BYTES = 4096 };

static const char *folder;

static int make_folder(UNUSED void **state) {
    folder = test_folder_new();
    return 0;
}

static int remove_folder(UNUSED void **state) {
    test_folder_remove(folder);
    return 0;
}

static uint64_t checksum(const void *bytes, size_t size) {
    return (uint32_t)~crc32_ieee(UINT32_MAX, bytes, size);
}

static const char *write_file(const char *name, const void *bytes, size_t size) {
    const char *path = arena_format(test_arena(), "%s/%s", folder, name);
    assert_ok(files_replace(path, slice_of(bytes, size), &err));
    return path;
}

/* Each entry is a batch of its own, and holds its index. */
static const char *write_segment(const char *name, uint64_t first, uint64_t last, uint64_t term, size_t free_bytes) {
    size_t size = WORD + (last + 1 - first) * BATCH_SIZE + free_bytes;
    uint64_t *words = arena_zeroed(test_arena(), size);
    words[0] = 1;
    for (uint64_t index = first, *batch = words + 1; index <= last; index++, batch += BATCH_SIZE / WORD) {
        batch[1] = 1;
        batch[2] = term;
        batch[3] = RAFT_COMMAND | (uint64_t)WORD << 32;
        batch[4] = index;
        batch[0] = checksum(batch + 1, 3 * sizeof *batch) | checksum(batch + 4, WORD) << 32;
    }
    return write_file(name, words, size);
}

static const char *closed(unsigned first, unsigned last, uint64_t term) {
    return write_segment(arena_format(test_arena(), "%016u-%016u", first, last), first, last, term, 0);
}

static const char *opened(unsigned number, unsigned first, unsigned last, uint64_t term) {
    return write_segment(arena_format(test_arena(), "open-%u", number), first, last, term, FREE_BYTES);
}

/* libraft keeps a few of these ready. */
static void unused(unsigned number) {
    write_file(arena_format(test_arena(), "open-%u", number), arena_zeroed(test_arena(), FREE_BYTES), FREE_BYTES);
}

/* Returns the path of the file that has the data. */
static const char *snapshot(unsigned index, unsigned term) {
    struct raft_configuration voters;
    struct raft_buffer encoded;
    raft_configuration_init(&voters);
    assert_int_equal(raft_configuration_add(&voters, 1, "a:1", RAFT_VOTER), 0);
    assert_int_equal(raft_configuration_encode(&voters, &encoded), 0);
    uint64_t meta[16] = {1, 0, 1, encoded.len};
    memcpy(meta + 4, encoded.base, encoded.len);
    meta[1] = checksum(meta + 2, 2 * sizeof *meta + encoded.len);
    write_file(arena_format(test_arena(), "snapshot-%u-%u-7.meta", term, index), meta, 4 * sizeof *meta + encoded.len);
    raft_free(encoded.base);
    raft_configuration_close(&voters);
    uint64_t data[] = {index, term};
    return write_file(arena_format(test_arena(), "snapshot-%u-%u-7", term, index), data, sizeof data);
}

static bool inspect(uint64_t stored_index, struct error *err) {
    uint64_t metadata[] = {1, 1, 9, 0};
    write_file("metadata1", metadata, sizeof metadata);
    return inspect_log(folder, stored_index, err);
}

static void free_snapshot(struct raft_snapshot *loaded) {
    if (loaded != NULL) {
        raft_configuration_close(&loaded->configuration);
        raft_free(loaded->bufs[0].base);
        raft_free(loaded->bufs);
        raft_free(loaded);
    }
}

static void assert_entries(struct raft_io *io, uint64_t first, uint64_t last) {
    raft_term term = 0;
    raft_id vote = 0;
    struct raft_snapshot *loaded = NULL;
    raft_index start = 0;
    struct raft_entry *entries = NULL;
    size_t count = 0;
    if (io->load(io, &term, &vote, &loaded, &start, &entries, &count) != 0) {
        fail_msg("%s", io->errmsg);
    }
    assert_int_equal(start, first);
    assert_int_equal(start + count - 1, last);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(load_le64(entries[i].buf.base), start + i);
    }
    for (size_t i = 0; i < count; i++) {
        if (i + 1 == count || entries[i + 1].batch != entries[i].batch) {
            raft_free(entries[i].batch);
        }
    }
    raft_free(entries);
    free_snapshot(loaded);
}

static void assert_loads(uint64_t first, uint64_t last) {
    assert_ok(inspect(last, &err));
    uv_loop_t loop;
    struct raft_uv_transport transport = {.version = 1};
    struct raft_io io = {0};
    assert_int_equal(uv_loop_init(&loop), 0);
    assert_int_equal(raft_uv_tcp_init(&transport, &loop), 0);
    assert_int_equal(raft_uv_init(&io, &loop, folder, &transport), 0);
    raft_uv_set_auto_recovery(&io, false);
    assert_int_equal(io.init(&io, 1, "a:1"), 0);
    assert_entries(&io, first, last);
    io.close(&io, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    raft_uv_close(&io);
    raft_uv_tcp_close(&transport);
    assert_int_equal(uv_loop_close(&loop), 0);
}

static int64_t folder_bytes(void) {
    struct file_list files;
    assert_ok(files_list(folder, test_arena(), &files, &err));
    int64_t bytes = 0;
    for (size_t i = 0; i < files.count; i++) {
        bytes += strcmp(files.items[i].name, "metadata1") != 0 ? files.items[i].size : 0;
    }
    return bytes;
}

static void assert_refused(uint64_t stored_index) {
    int64_t before = folder_bytes();
    assert_error(inspect(stored_index, &err), ERROR_DATA_CORRUPTION_DETECTED);
    assert_int_equal(folder_bytes(), before);
}

TEST(a_log_at_rest_loses_nothing) {
    snapshot(15, 2);
    closed(11, 20, 2);
    closed(21, 30, 3);
    opened(9, 31, 33, 3);
    opened(10, 34, 35, 3);
    unused(11);
    assert_loads(11, 35);
    assert_loads(11, 35);
}

TEST(segments_that_end_before_the_leaders_snapshot_go) {
    closed(1, 10, 1);
    closed(11, 20, 1);
    unused(3);
    snapshot(50, 2);
    assert_loads(51, 50);
    opened(1, 51, 52, 2);
    assert_loads(51, 52);
}

TEST(segments_that_conflict_with_the_leaders_snapshot_go) {
    closed(1, 10, 1);
    closed(11, 20, 3);
    closed(21, 30, 3);
    snapshot(15, 2);
    assert_loads(16, 15);
}

TEST(so_does_the_last_of_them_wherever_it_begins) {
    snapshot(15, 2);
    for (unsigned first = 15; first <= 17; first++) {
        closed(first, 30, 1);
        unused(3);
        assert_loads(16, 15);
    }
}

TEST(half_a_snapshot_replaces_nothing) {
    closed(1, 10, 1);
    assert_int_equal(unlink(snapshot(50, 2)), 0);
    assert_loads(1, 10);
}

TEST(a_segment_that_was_being_shortened_goes_with_all_after_it) {
    closed(1, 10, 1);
    closed(11, 14, 1);
    closed(11, 20, 1);
    closed(21, 30, 1);
    unused(4);
    assert_loads(1, 14);
    closed(21, 30, 1);
    assert_loads(1, 14);
}

TEST(an_open_segment_may_have_a_single_word_free) {
    write_segment("open-1", 1, 5, 1, WORD);
    assert_loads(1, 5);
}

TEST(an_open_segment_may_end_within_its_last_entry) {
    for (unsigned size = 1; size < BATCH_SIZE; size++) {
        assert_int_equal(truncate(opened(1, size, size + 1, 1), WORD + BATCH_SIZE + size), 0);
        assert_loads(1, size);
    }
}

TEST(the_first_write_to_an_open_segment_may_lack_its_start) {
    closed(1, 10, 1);
    uint64_t words[FREE_BYTES] = {[FREE_BYTES - 1] = 7};
    write_file("open-1", words, sizeof words);
    assert_loads(1, 10);
}

TEST(a_gap_is_damage_if_the_store_has_entries_beyond_it) {
    closed(1, 10, 1);
    closed(21, 30, 1);
    assert_refused(11);
}

TEST(a_gap_is_damage_if_entries_were_written_after_it) {
    snapshot(25, 1);
    closed(1, 20, 1);
    opened(1, 31, 50, 1);
    assert_refused(0);
}

TEST(a_torn_segment_is_damage_if_another_has_entries) {
    assert_int_equal(truncate(opened(1, 1, 5, 1), WORD + 5 * BATCH_SIZE - WORD), 0);
    opened(2, 6, 9, 1);
    assert_refused(0);
}

TEST(a_damaged_snapshot_is_not_passed_over) {
    snapshot(10, 1);
    const char *meta = arena_format(test_arena(), "%s.meta", snapshot(20, 1));
    opened(1, 21, 25, 1);
    assert_int_equal(truncate(meta, 4 * sizeof(uint64_t)), 0);
    assert_refused(0);
}

#define IN_NEW_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_NEW_FOLDER(a_log_at_rest_loses_nothing),
        IN_NEW_FOLDER(segments_that_end_before_the_leaders_snapshot_go),
        IN_NEW_FOLDER(segments_that_conflict_with_the_leaders_snapshot_go),
        IN_NEW_FOLDER(so_does_the_last_of_them_wherever_it_begins),
        IN_NEW_FOLDER(half_a_snapshot_replaces_nothing),
        IN_NEW_FOLDER(a_segment_that_was_being_shortened_goes_with_all_after_it),
        IN_NEW_FOLDER(an_open_segment_may_have_a_single_word_free),
        IN_NEW_FOLDER(an_open_segment_may_end_within_its_last_entry),
        IN_NEW_FOLDER(the_first_write_to_an_open_segment_may_lack_its_start),
        IN_NEW_FOLDER(a_gap_is_damage_if_the_store_has_entries_beyond_it),
        IN_NEW_FOLDER(a_gap_is_damage_if_entries_were_written_after_it),
        IN_NEW_FOLDER(a_torn_segment_is_damage_if_another_has_entries),
        IN_NEW_FOLDER(a_damaged_snapshot_is_not_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
