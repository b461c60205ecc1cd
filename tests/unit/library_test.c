/* libebb as its host sees it. This program calls the shared library, through include/ebb.h alone. */
#include "ebb.h"

#include <dirent.h>
#include <fenv.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "doc/number.h"
#include "support/test.h"

enum { THREADS = 8, INCREMENTS = 100 };

static const char *folder;

static const char *inside(const char *name) {
    return arena_format(test_arena(), "%s/%s", folder, name);
}

static struct ebb *open_at(const char *path) {
    struct ebb *ebb = NULL;
    assert_int_equal(ebb_open(path, NULL, &ebb, NULL), 0);
    return ebb;
}

static struct slice expect(struct ebb *ebb, int code, struct slice command) {
    struct ebb_reply reply;
    struct ebb_error error = {0};
    int result = ebb_run(ebb, "admin", command.data, command.size, &reply, &error);
    if (result != code || error.code != code) {
        fail_msg("wanted code %d, got %d: %s", code, result, error.message);
    }
    struct slice copy = arena_copy(test_arena(), slice_of(reply.data, reply.size));
    ebb_reply_free(&reply);
    return copy;
}

static struct value run(struct ebb *ebb, struct slice command, const char *field) {
    return document_get(expect(ebb, 0, command), field);
}

static struct value first_batch(struct ebb *ebb, struct slice command) {
    return document_get(run(ebb, command, "cursor").bytes, "firstBatch");
}

static int64_t count(struct ebb *ebb) {
    return number_to_saturated_int64(run(ebb, json("{'count': 'c'}"), "n"));
}

/* The number after `label` in a file of /proc. */
static uint64_t status_field(const char *path, const char *label, int base) {
    struct slice status;
    assert_ok(files_read(path, test_arena(), &status, &err));
    const char *found = strstr(arena_copy_text(test_arena(), status), label);
    return found != NULL ? strtoull(found + strlen(label), NULL, base) : UINT64_MAX; /* The thread has just ended. */
}

TEST(two_directories_are_apart_and_each_has_one_holder_at_a_time) {
    struct ebb *first = open_at(inside("first"));
    struct ebb *second = open_at(inside("second"));
    struct ebb *third = first;
    struct ebb_error error;
    assert_int_equal(ebb_open(inside("first"), NULL, &third, &error), ERROR_DB_PATH_IN_USE);
    assert_null(third);
    assert_non_null(strstr(error.message, "in use"));

    expect(first, 0, json("{'insert': 'c', 'documents': [{}]}"));
    expect(second, 0, json("{'insert': 'c', 'documents': [{}, {}]}"));
    ebb_close(first);
    assert_int_equal(count(second), 2);
    ebb_close(second);
    first = open_at(inside("first"));
    assert_int_equal(count(first), 1);
    ebb_close(first);
}

TEST(a_relative_path_outlasts_a_change_of_directory) {
    assert_int_equal(chdir(folder), 0);
    struct ebb *ebb = open_at("relative");
    assert_int_equal(chdir("/"), 0);
    expect(ebb, 0, json("{'insert': 'c', 'documents': [{}]}"));
    expect(ebb, 0, json("{'fsync': 1}"));
    ebb_close(ebb);
}

TEST(parameters_are_checked_and_take_effect) {
    struct ebb *ebb = NULL;
    struct ebb_options options = {.parameters = (const char *[]){"ttlMonitorSleepSecs=7", "colour=1", NULL}};
    assert_int_equal(ebb_open(inside("options"), &options, &ebb, NULL), ERROR_INVALID_OPTIONS);
    options.parameters = (const char *[]){"ttlMonitorSleepSecs=7", NULL};
    assert_int_equal(ebb_open(inside("options"), &options, &ebb, NULL), 0);
    assert_value(run(ebb, json("{'getParameter': 1, 'ttlMonitorSleepSecs': 1}"), "ttlMonitorSleepSecs"), "7");
    ebb_close(ebb);
}

TEST(bad_input_is_an_error) {
    struct ebb *ebb = NULL;
    assert_int_equal(ebb_open(NULL, NULL, &ebb, NULL), ERROR_BAD_VALUE);
    assert_int_equal(ebb_open("", NULL, &ebb, NULL), ERROR_BAD_VALUE);
    assert_int_equal(ebb_open("/dev/null/data", NULL, &ebb, NULL), ERROR_FILE_NOT_OPEN);
    struct slice ping = json("{'ping': 1}");
    expect(NULL, ERROR_BAD_VALUE, ping);
    ebb_close(NULL);

    ebb = open_at(inside("bad"));
    for (size_t size = 0; size < ping.size; size++) {
        expect(ebb, ERROR_INVALID_BSON, slice_of(ping.data, size));
    }
    expect(ebb, ERROR_BSON_OBJECT_TOO_LARGE, slice_of(ping.data, SIZE_MAX));
    expect(ebb, ERROR_COMMAND_NOT_FOUND, json("{}"));
    assert_int_equal(ebb_run(ebb, "a\xff", ping.data, ping.size, NULL, NULL), ERROR_INVALID_NAMESPACE);
    assert_int_equal(ebb_run(ebb, "a.b", ping.data, ping.size, NULL, NULL), ERROR_INVALID_NAMESPACE);
    expect(ebb, ERROR_ILLEGAL_OPERATION, json("{'shutdown': 1}"));
    struct slice partly =
        expect(ebb, ERROR_DUPLICATE_KEY, json("{'insert': 'c', 'documents': [{'_id': 1}, {'_id': 1}]}"));
    assert_value(document_get(partly, "n"), "1");
    const char *bulk = "'bulkWrite': 1, 'nsInfo': [{'ns': 'shop.c'}], 'ops': [{'insert': 0, 'document': {}}, "
                       "{'insert': 0, 'document': {'_id': 1}}]";
    expect(ebb, 0, json("{%s}", bulk));
    expect(ebb, ERROR_DUPLICATE_KEY, json("{%s}", bulk));
    expect(ebb, ERROR_OPERATION_FAILED, json("{%s, 'cursor': {'batchSize': 1}}", bulk));
    ebb_close(ebb);
}

TEST(a_cursor_goes_on_in_later_calls_and_may_be_left_open) {
    struct ebb *ebb = open_at(inside("cursor"));
    expect(ebb, 0, json("{'insert': 'c', 'documents': [{'_id': 1}, {'_id': 2}, {'_id': 3}]}"));
    int64_t id = document_get(run(ebb, json("{'find': 'c', 'batchSize': 1}"), "cursor").bytes, "id").int64;
    struct slice more = json("{'getMore': {'$numberLong': '%" PRId64 "'}, 'collection': 'c', 'batchSize': 1}", id);
    assert_value(document_get(run(ebb, more, "cursor").bytes, "nextBatch"), "[{'_id': 2}]");
    ebb_close(ebb);
}

TEST(a_transaction_goes_on_in_later_calls_and_may_be_left_open) {
    static const char in[] = "'lsid': {'id': {'$binary': {'base64': 'AAAAAAAAAAAAAAAAAAAAAA==', 'subType': '04'}}}, "
                             "'autocommit': false, 'txnNumber': {'$numberLong': ";
    struct ebb *ebb = open_at(inside("transaction"));
    expect(ebb, 0, json("{'insert': 'c', 'documents': [{}, {}], 'startTransaction': true, %s'1'}}", in));
    assert_int_equal(count(ebb), 0);
    expect(ebb, 0, json("{'commitTransaction': 1, %s'1'}}", in));
    expect(ebb, 0, json("{'insert': 'c', 'documents': [{}], 'startTransaction': true, %s'2'}}", in));
    ebb_close(ebb);
    ebb = open_at(inside("transaction"));
    assert_int_equal(count(ebb), 2);
    ebb_close(ebb);
}

struct incrementer {
    struct ebb *ebb;
    struct slice command;
    atomic_int failures;
};

static void *increment(void *argument) {
    struct incrementer *shared = argument;
    for (int i = 0; i < INCREMENTS; i++) {
        shared->failures += ebb_run(shared->ebb, "admin", shared->command.data, shared->command.size, NULL, NULL) != 0;
    }
    return NULL;
}

TEST(threads_share_a_handle) {
    struct incrementer shared = {open_at(inside("threads")),
                                 json("{'update': 'c', 'updates': [{'q': {'_id': 1}, 'u': {'$inc': {'n': 1}}}]}")};
    expect(shared.ebb, 0, json("{'insert': 'c', 'documents': [{'_id': 1}]}"));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, increment, &shared), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(shared.failures, 0);
    assert_value(first_batch(shared.ebb, json("{'find': 'c'}")), "[{'_id': 1, 'n': 800}]");
    ebb_close(shared.ebb);
}

TEST(the_callers_rounding_changes_no_result) {
    struct slice third =
        json("{'aggregate': 1, 'cursor': {}, 'pipeline': [{'$documents': [{'x': {'$divide': [1, 3]}}]}]}");
    fesetround(FE_UPWARD);
    struct ebb *ebb = open_at(inside("rounding"));
    struct value result = first_batch(ebb, third);
    fesetround(FE_TONEAREST);
    assert_value(result, "[{'x': 0.3333333333333333}]");
    ebb_close(ebb);
}

TEST(no_signal_is_caught_ignored_or_left_to_the_librarys_threads) {
    const char *own = "/proc/thread-self/status";
    uint64_t before[] = {status_field(own, "SigBlk:", 16), status_field(own, "SigIgn:", 16)};
    struct ebb *ebb = open_at(inside("signals"));
    expect(ebb, 0, json("{'insert': 'c', 'documents': [{}]}"));
    expect(ebb, 0, json("{'compact': 'c'}"));
    uint64_t wanted = 1U << (SIGINT - 1) | 1U << (SIGTERM - 1) | 1U << (SIGPIPE - 1) | 1U << (SIGCHLD - 1);
    assert_int_equal(status_field(own, "SigBlk:", 16), before[0]);
    assert_int_equal(status_field(own, "SigIgn:", 16), before[1]);
    assert_int_equal(status_field(own, "SigCgt:", 16) & wanted, 0);

    int others = 0;
    DIR *threads = opendir("/proc/self/task");
    ASSERT(threads != NULL);
    for (struct dirent *entry = readdir(threads); entry != NULL; entry = readdir(threads)) {
        long id = strtol(entry->d_name, NULL, 10);
        if (id > 0 && id != gettid()) {
            const char *path = arena_format(test_arena(), "/proc/self/task/%ld/status", id);
            assert_int_equal(status_field(path, "SigBlk:", 16) & wanted, wanted);
            others++;
        }
    }
    closedir(threads);
    assert_true(others >= 4);
    ebb_close(ebb);
}

static void count_drops(void *context, const char *line) {
    *(int *)context += line[0] == '{' && strstr(line, "dropped \\\"admin.c\\\"") != NULL;
}

TEST(the_log_goes_to_the_host_while_it_asks) {
    struct ebb *ebb = open_at(inside("log"));
    int drops = 0;
    ebb_set_log(count_drops, &drops);
    for (int i = 0; i < 2; i++) {
        expect(ebb, 0, json("{'create': 'c'}"));
        expect(ebb, 0, json("{'drop': 'c'}"));
        ebb_set_log(NULL, NULL);
    }
    assert_int_equal(drops, 1);
    ebb_close(ebb);
}

static void assert_succeeds(pid_t child) {
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(a_forked_child_is_refused_and_not_left_waiting) {
    struct ebb *ebb = open_at(inside("fork"));
    struct slice ping = json("{'ping': 1}");
    pid_t child = fork();
    if (child == 0) {
        _exit(ebb_run(ebb, "admin", ping.data, ping.size, NULL, NULL) != ERROR_ILLEGAL_OPERATION);
    }
    assert_succeeds(child);
    expect(ebb, 0, ping);
    ebb_close(ebb);
}

/* The next test runs this as a program of its own. It returns without closing. */
static int run_out_of_memory(const char *path) {
    struct ebb *ebb = open_at(path);
    expect(ebb, 0, json("{'insert': 'c', 'documents': [{}]}"));
    struct slice greedy = json("{'aggregate': 1, 'cursor': {}, 'pipeline': [{'$documents': [{}]}, "
                               "{'$project': {'n': {'$size': {'$range': [0, 2000000]}}}}]}");
    rlim_t bytes = (status_field("/proc/self/status", "VmData:", 10) + 4 * KIB) * KIB;
    assert_int_equal(setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, bytes}), 0);
    expect(ebb, EBB_HALTED, greedy);
    expect(ebb, EBB_HALTED, json("{'insert': 'c', 'documents': [{}]}"));
    return EXIT_SUCCESS;
}

TEST(a_host_outlives_a_lack_of_memory_in_silence_and_keeps_its_writes) {
#ifdef __SANITIZE_ADDRESS__
    skip(); /* The sanitizer's allocator ends the process itself. */
#endif
    const char *path = inside("memory");
    const char *output = inside("output");
    pid_t child = fork();
    if (child == 0) {
        if (freopen(output, "w", stdout) != NULL && dup2(STDOUT_FILENO, STDERR_FILENO) >= 0) {
            execl("/proc/self/exe", "library_test", path, NULL);
        }
        _exit(EXIT_FAILURE);
    }
    assert_succeeds(child);
    struct stat printed;
    assert_int_equal(stat(output, &printed), 0);
    assert_int_equal(printed.st_size, 0);
    struct ebb *ebb = open_at(path);
    assert_int_equal(count(ebb), 1);
    ebb_close(ebb);
}

int main(int argc, char **argv) {
    if (argc > 1) {
        return run_out_of_memory(argv[1]);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_directories_are_apart_and_each_has_one_holder_at_a_time),
        cmocka_unit_test(a_relative_path_outlasts_a_change_of_directory),
        cmocka_unit_test(parameters_are_checked_and_take_effect),
        cmocka_unit_test(bad_input_is_an_error),
        cmocka_unit_test(a_cursor_goes_on_in_later_calls_and_may_be_left_open),
        cmocka_unit_test(a_transaction_goes_on_in_later_calls_and_may_be_left_open),
        cmocka_unit_test(threads_share_a_handle),
        cmocka_unit_test(the_callers_rounding_changes_no_result),
        cmocka_unit_test(no_signal_is_caught_ignored_or_left_to_the_librarys_threads),
        cmocka_unit_test(the_log_goes_to_the_host_while_it_asks),
        cmocka_unit_test(a_forked_child_is_refused_and_not_left_waiting),
        cmocka_unit_test(a_host_outlives_a_lack_of_memory_in_silence_and_keeps_its_writes),
    };
    folder = test_folder_new();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    test_folder_remove(folder);
    return failures;
}
