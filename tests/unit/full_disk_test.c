/* libebb and the store on a small file system that another program fills to the last byte. The file system is a tmpfs
 * in this process's own namespaces. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "doc/number.h"
#include "ebb.h"
#include "store/batch.h"
#include "store/compact.h"
#include "store/erase.h"
#include "store/internal.h"
#include "store/view.h"
#include "support/test.h"

enum { POLL_US = 1000, VALUE_BYTES = 50 * KIB, EXIT_SKIPPED = 77 };

static const char *folder, *data_path, *hog_path, *ballast_path;
static const struct store_table table = {STORE_DOCUMENTS, 1};
static uint8_t value[VALUE_BYTES];
static struct operation op;

static void take_every_byte(void) {
    int hog = open(hog_path, O_WRONLY | O_CREAT | O_APPEND, S_IRUSR | S_IWUSR);
    while (write(hog, value, sizeof value) > 0) {
    }
    assert_int_equal(errno, ENOSPC);
    close(hog);
}

static int64_t ballast_bytes(void) {
    struct stat status;
    assert_int_equal(stat(ballast_path, &status), 0);
    return status.st_size;
}

/* It reserves nothing, so it stands for a write that was admitted just before the disk was filled. */
static bool put(struct store *store, const char *key, struct error *err) {
    struct store_batch *batch = store_batch_new(store);
    store_batch_put(batch, table, slice_from_text(key), slice_of(value, sizeof value));
    bool ok = store_write(store, batch, err);
    store_batch_free(batch);
    return ok;
}

static bool holds(struct store *store, const char *key) {
    struct slice stored;
    assert_ok(store_get(store_latest(store), table, slice_from_text(key), test_arena(), &stored, &err));
    return slice_equal(stored, slice_of(value, sizeof value));
}

static struct store *open_store(const struct directory *directory) {
    struct store *store = NULL;
    assert_ok(store_open(directory, 32 * (size_t)MIB, &store, &err));
    return store;
}

TEST(a_write_that_meets_the_end_of_the_disk_half_way_is_finished_from_the_ballast) {
    struct directory directory;
    assert_ok(directory_open(data_path, &directory, &err));
    struct store *store = open_store(&directory);
    int64_t whole = ballast_bytes();
    assert_ok(put(store, "before", &err)); /* The log's last page has some space left. */
    take_every_byte();
    assert_ok(put(store, "after", &err));
    assert_true(ballast_bytes() < whole);
    store_close(store);
    store = open_store(&directory);
    assert_true(holds(store, "before") && holds(store, "after"));
    store_close(store);
    directory_close(&directory);
}

TEST(after_a_write_has_failed_for_space_the_store_resumes) {
    struct directory directory;
    assert_ok(directory_open(data_path, &directory, &err));
    struct store *store = open_store(&directory);
    assert_ok(put(store, "before", &err));
    assert_int_equal(unlink(ballast_path), 0);
    take_every_byte();
    assert_error(put(store, "refused", &err), ERROR_OUT_OF_DISK_SPACE);
    assert_int_equal(unlink(hog_path), 0);
    assert_ok(put(store, "after", &err) && store_check_health(store, &err));
    store_close(store);
    store = open_store(&directory);
    assert_true(holds(store, "before") && !holds(store, "refused") && holds(store, "after"));
    store_close(store);
    directory_close(&directory);
}

TEST(a_compaction_that_finds_no_space_fails_alone_and_leaves_ballast) {
    struct directory directory;
    assert_ok(directory_open(data_path, &directory, &err));
    struct store *store = open_store(&directory);
    int64_t whole = ballast_bytes();
    for (int64_t bytes = 0; bytes < whole; bytes += VALUE_BYTES) {
        assert_ok(put(store, arena_format(test_arena(), "%" PRId64, bytes), &err));
    }
    struct store_range all = {.table = table};
    assert_ok(store_compact(store, &op, &all, 1, &err));
    assert_int_equal(truncate(ballast_path, whole / 3), 0);
    take_every_byte();
    assert_error(store_compact(store, &op, &all, 1, &err), ERROR_OUT_OF_DISK_SPACE);
    assert_true(ballast_bytes() >= whole / 4 && ballast_bytes() < whole / 3);
    assert_true(disk_pauses_compactions(directory.disk));
    assert_ok(put(store, "after", &err));
    assert_int_equal(unlink(hog_path), 0);
    assert_ok(store_compact(store, &op, &all, 1, &err));
    store_close(store);
    directory_close(&directory);
}

static void put_text(struct store *store, const char *text) {
    struct store_batch *batch = store_batch_new(store);
    store_batch_put(batch, table, slice_from_text("key"), slice_from_text(text));
    assert_ok(store_write(store, batch, &err));
    store_batch_free(batch);
}

static bool is_in_files(const char *path, const char *text) {
    struct file_list files;
    assert_ok(files_list(path, test_arena(), &files, &err));
    bool found = false;
    for (size_t i = 0; i < files.count; i++) {
        const char *file = arena_format(test_arena(), "%s/%s", path, files.items[i].name);
        struct slice bytes;
        struct error err;
        if (!files_read_part(file, 0, (size_t)files.items[i].size, test_arena(), &bytes, &err)) {
            assert_false(files_exist(file));
            return is_in_files(path, text); /* A compaction has replaced it. */
        }
        found |= bytes.size > 0 && memmem(bytes.data, bytes.size, text, strlen(text)) != NULL;
    }
    return found;
}

static bool has_overtaken;

/* Once the round holds no snapshot, merges a newer write with the one that it has yet to push down. */
static bool overtake(void *context, struct store_table chosen) {
    struct store *store = context;
    if (!has_overtaken && chosen.space == table.space &&
        rocks_property(store->rocks, STORE_META, "rocksdb.num-snapshots") == 0) {
        has_overtaken = true;
        put_text(store, "third");
        struct rocks_files files;
        assert_ok(store_flush(store, &err));
        assert_ok(rocks_list_files(store->rocks, table.space, test_arena(), &files, &err));
        assert_in_range(files.items[1].level, 1, files.last_level - 1);
        struct rocks_rewriting job = {files.items[0].name, files.items[1].level};
        assert_ok(rocks_rewrite(store->rocks, table.space, &job, &err) && !job.was_busy);
    }
    return true;
}

/* On a small disk, a few megabytes take more than one level. */
TEST(a_round_of_erasure_lets_go_of_its_snapshot_and_misses_no_overwritten_value) {
    const char *secret = "qX7 kP2 vB9 mZ4 hT6 wN1 cR8";
    struct directory directory;
    assert_ok(directory_open(data_path, &directory, &err));
    struct store *store = open_store(&directory);
    put_text(store, secret);
    for (int i = 0; i < 4 * MIB / VALUE_BYTES; i++) {
        assert_ok(put(store, arena_format(test_arena(), "%d", i), &err));
    }
    assert_ok(store_compact(store, &op, &(struct store_range){.table = table}, 1, &err));
    put_text(store, "second");
    assert_true(is_in_files(directory.store_path, secret));
    _Atomic int64_t rewritten_bytes = 0;
    assert_ok(store_erase(store, &op, &(struct store_erasure){overtake, store, &rewritten_bytes}, &err));
    assert_true(has_overtaken && !is_in_files(directory.store_path, secret));
    store_close(store);
    directory_close(&directory);
}

static atomic_bool is_starving;

/* Stands for one large compaction after another, each of which takes its share of the ballast and then fails. */
static void *starve_compactions(void *disk) {
    while (is_starving) {
        if (!disk_make_space(disk, DISK_TO_REWRITE)) {
            usleep(POLL_US);
        }
    }
    return NULL;
}

TEST(a_flush_waits_for_no_compaction_that_lacks_space) {
    enum { HANG_S = 60 };
    struct directory directory;
    pthread_t starver;
    assert_ok(directory_open(data_path, &directory, &err));
    struct store *store = open_store(&directory);
    take_every_byte();
    is_starving = true;
    assert_int_equal(pthread_create(&starver, NULL, starve_compactions, directory.disk), 0);
    alarm(HANG_S);
    for (bool is_level0_full = false; !is_level0_full;) {
        struct store_batch *batch = store_batch_new(store);
        store_batch_put(batch, table, slice_from_text("same key"), slice_of(value, 1));
        assert_ok(store_write(store, batch, &err));
        store_batch_free(batch);
        is_level0_full = store_flush_would_stall(store, STORE_DOCUMENTS);
        assert_ok(store_flush(store, &err));
    }
    alarm(0);
    is_starving = false;
    pthread_join(starver, NULL);
    assert_int_equal(unlink(hog_path), 0);
    store_close(store);
    directory_close(&directory);
}

static int run(struct ebb *ebb, struct slice command) {
    return ebb_run(ebb, "test", command.data, command.size, NULL, NULL);
}

static int64_t count(struct ebb *ebb) {
    struct slice command = json("{'count': 'c', 'query': {'text': {'$exists': true}}}");
    struct ebb_reply reply;
    assert_int_equal(ebb_run(ebb, "test", command.data, command.size, &reply, NULL), 0);
    int64_t found = number_to_saturated_int64(document_get(slice_of(reply.data, reply.size), "n"));
    ebb_reply_free(&reply);
    return found;
}

struct writer {
    struct ebb *ebb;
    struct slice insert;
    atomic_int inserted;
    int refusal;
};

static void *insert_until_refused(void *argument) {
    struct writer *writer = argument;
    while ((writer->refusal = run(writer->ebb, writer->insert)) == 0) {
        writer->inserted++;
    }
    return NULL;
}

TEST(the_library_refuses_writes_serves_reads_closes_and_opens_on_a_full_disk) {
    struct writer writer = {.insert = json("{'insert': 'c', 'documents': [{'text': '%02000d'}]}", 0)};
    assert_int_equal(ebb_open(data_path, NULL, &writer.ebb, NULL), 0);
    assert_int_equal(run(writer.ebb, writer.insert), 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, insert_until_refused, &writer), 0);
    while (writer.inserted < 100) {
        usleep(POLL_US);
    }
    take_every_byte();
    pthread_join(thread, NULL);
    assert_int_equal(writer.refusal, ERROR_OUT_OF_DISK_SPACE);
    take_every_byte();
    assert_int_equal(run(writer.ebb, json("{'delete': 'c', 'deletes': [{'q': {}, 'limit': 1}]}")), 0);
    take_every_byte();
    ebb_close(writer.ebb); /* Its flush has reserved nothing. */

    take_every_byte();
    assert_int_equal(ebb_open(data_path, NULL, &writer.ebb, NULL), 0);
    assert_int_equal(count(writer.ebb), writer.inserted);
    assert_int_equal(unlink(hog_path), 0);
    assert_int_equal(run(writer.ebb, writer.insert), 0);
    ebb_close(writer.ebb);
}

TEST(with_no_ballast_the_library_fails_to_open_and_loses_nothing) {
    struct ebb *ebb = NULL;
    assert_int_equal(ebb_open(data_path, NULL, &ebb, NULL), 0);
    assert_int_equal(run(ebb, json("{'insert': 'c', 'documents': [{'text': ''}]}")), 0);
    ebb_close(ebb);
    assert_int_equal(unlink(ballast_path), 0);
    take_every_byte();
    assert_int_equal(ebb_open(data_path, NULL, &ebb, NULL), ERROR_OUT_OF_DISK_SPACE);
    assert_int_equal(unlink(hog_path), 0);
    assert_int_equal(ebb_open(data_path, NULL, &ebb, NULL), 0);
    assert_int_equal(count(ebb), 1);
    ebb_close(ebb);
}

static int mount_disk(UNUSED void **state) {
    return mount("tmpfs", folder, "tmpfs", 0, "size=32M");
}

static int unmount_disk(UNUSED void **state) {
    return umount2(folder, MNT_DETACH);
}

/* Runs the program again under unshare(1), since only a process with one thread can enter a user namespace. */
int main(int argc, char **argv) {
    if (argc == 1) {
        if (getenv("CI") == NULL && system("unshare --map-root-user --mount true") != 0) {
            return EXIT_SKIPPED;
        }
        return execlp("unshare", "unshare", "--map-root-user", "--mount", argv[0], "inside", NULL);
    }
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof value; i++) {
        value[i] = (uint8_t)random_below(&seed, 256);
    }
    folder = test_folder_new();
    data_path = arena_format(test_arena(), "%s/data", folder);
    hog_path = arena_format(test_arena(), "%s/hog", folder);
    ballast_path = arena_format(test_arena(), "%s/ballast", data_path);
#define ON_SMALL_DISK(test) cmocka_unit_test_setup_teardown(test, mount_disk, unmount_disk)
    const struct CMUnitTest tests[] = {
        ON_SMALL_DISK(a_write_that_meets_the_end_of_the_disk_half_way_is_finished_from_the_ballast),
        ON_SMALL_DISK(after_a_write_has_failed_for_space_the_store_resumes),
        ON_SMALL_DISK(a_compaction_that_finds_no_space_fails_alone_and_leaves_ballast),
        ON_SMALL_DISK(a_round_of_erasure_lets_go_of_its_snapshot_and_misses_no_overwritten_value),
        ON_SMALL_DISK(a_flush_waits_for_no_compaction_that_lacks_space),
        ON_SMALL_DISK(the_library_refuses_writes_serves_reads_closes_and_opens_on_a_full_disk),
        ON_SMALL_DISK(with_no_ballast_the_library_fails_to_open_and_loses_nothing),
    };
    struct operations *operations = operations_new();
    operation_attach(&op, operations, "test", NULL);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    operation_detach(&op);
    operations_free(operations);
    test_folder_remove(folder);
    return failures;
}
