#include "command/core/sessions.h"

#include "base/clock.h"
#include "support/served.h"

TEST(a_session_does_not_time_out_while_an_operation_runs_in_it) {
    static const uint8_t idle[SESSION_ID_SIZE] = {1};
    static const uint8_t busy[SESSION_ID_SIZE] = {2};
    struct served *served = served_open();
    struct sessions *sessions = served->service->sessions;
    struct operations *operations = engine_operations(served->service->engine);
    struct operation *op = &served->client->op;
    assert_ok(sessions_use(sessions, idle, "", &err) && sessions_use(sessions, busy, "", &err));
    int64_t used_us = clock_steady_us();
    while (clock_steady_us() == used_us) {
    }

    operation_begin(op, "getmore", "test.c", (struct slice){0});
    operation_set_session(op, busy);
    sessions_time_out(sessions, operations, used_us);
    assert_int_equal(sessions_count(sessions), 1);

    operation_end(op);
    sessions_time_out(sessions, operations, clock_steady_us());
    assert_int_equal(sessions_count(sessions), 0);
    served_close(served);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_session_does_not_time_out_while_an_operation_runs_in_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
