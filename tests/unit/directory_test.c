#include "store/directory.h"

#include <sys/stat.h>
#include <unistd.h>

#include "support/test.h"

static const char *inside(const char *folder, const char *name) {
    return arena_format(test_arena(), "%s/%s", folder, name);
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    ASSERT(file != NULL);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

static bool open_and_close(const char *path, struct error *err) {
    struct directory directory;
    bool ok = directory_open(path, &directory, err);
    directory_close(&directory);
    return ok;
}

TEST(a_new_directory_is_private_and_has_one_holder_at_a_time) {
    const char *root = test_folder_new();
    const char *path = inside(root, "two/levels");
    struct directory holder;
    assert_ok(directory_open(path, &holder, &err));
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & ACCESSPERMS, S_IRWXU);
    struct disk_state space = disk_report(holder.disk);
    assert_in_range(space.free_bytes, 1, space.total_bytes);

    const char *spill = inside(holder.scratch_path, "spill");
    const char *table = inside(holder.store_path, "table");
    write_file(spill, "");
    write_file(table, "");
    assert_error(open_and_close(path, &err), ERROR_DB_PATH_IN_USE);
    assert_true(exists(spill));

    directory_close(&holder);
    assert_ok(open_and_close(path, &err));
    assert_false(exists(spill));
    assert_true(exists(table));
    test_folder_remove(root);
}

TEST(a_store_of_another_format_or_of_none_is_refused) {
    const char *root = test_folder_new();
    assert_ok(open_and_close(root, &err));
    const char *format = inside(root, "ebb.format");
    write_file(format, "999\n");
    assert_error(open_and_close(root, &err), ERROR_UNSUPPORTED_FORMAT);
    assert_int_equal(unlink(format), 0);
    assert_error(open_and_close(root, &err), ERROR_UNSUPPORTED_FORMAT);
    assert_error(open_and_close(root, &err), ERROR_UNSUPPORTED_FORMAT);
    test_folder_remove(root);
}

TEST(what_cannot_be_a_data_directory_is_refused_untouched) {
    const char *root = test_folder_new();
    write_file(inside(root, "WiredTiger"), "");
    assert_error(open_and_close(root, &err), ERROR_UNSUPPORTED_FORMAT);
    assert_false(exists(inside(root, "ebb.format")));
    assert_error(open_and_close(inside(root, "WiredTiger"), &err), ERROR_FILE_NOT_OPEN);
    assert_error(open_and_close("", &err), ERROR_BAD_VALUE);
    test_folder_remove(root);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_directory_is_private_and_has_one_holder_at_a_time),
        cmocka_unit_test(a_store_of_another_format_or_of_none_is_refused),
        cmocka_unit_test(what_cannot_be_a_data_directory_is_refused_untouched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
