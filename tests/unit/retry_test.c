#include "data/core/retry.h"

#include "base/clock.h"
#include "doc/builder.h"
#include "support/fixture.h"

static const uint8_t early_session[RETRY_SESSION_SIZE] = {1};
static const uint8_t late_session[RETRY_SESSION_SIZE] = {2};

static void open_retry(struct fixture *f, const uint8_t *session, int64_t number, struct retry_record *out) {
    struct error err;
    assert_true(retry_open(&f->op, f->engine, session, number, out, &err));
}

/* Inserts {_id: id} as that statement of the write. */
static void insert_as(struct fixture *f, const uint8_t *session, int64_t number, size_t statement, int32_t id) {
    struct retry_record retry;
    open_retry(f, session, number, &retry);
    retry.statement = statement;
    struct slice document = document_with(&f->op.arena, document_empty(), "_id", value_int32(id));
    size_t inserted = 0;
    struct error err;
    assert_true(
        write_insert(&f->op, f->collection, (struct write_options){.retry = &retry}, &document, 1, &inserted, &err));
    retry_close(&retry);
}

static bool has_run(struct fixture *f, const uint8_t *session, int64_t number, size_t statement) {
    struct retry_record retry;
    open_retry(f, session, number, &retry);
    bool found = retry_find(&retry, statement) != NULL;
    retry_close(&retry);
    return found;
}

TEST(a_second_try_finds_just_the_statements_that_ran) {
    struct fixture *f = fixture_open(REAPER_HELD, "{}");
    insert_as(f, early_session, 7, 0, 1);
    insert_as(f, early_session, 7, 3, 2);
    fixture_restart_at(f, 0);

    struct retry_record retry;
    open_retry(f, early_session, 7, &retry);
    assert_non_null(retry_find(&retry, 0));
    assert_null(retry_find(&retry, 1));
    assert_non_null(retry_find(&retry, 3));
    assert_int_equal(retry_count_undone(&retry, 1, 9), 2);
    assert_int_equal(retry_count_undone(&retry, 4, 9), 5);
    retry_close(&retry);
    assert_false(has_run(f, early_session, 8, 0));
    assert_false(has_run(f, late_session, 7, 0));
    fixture_close(f);
}

TEST(a_session_keeps_only_its_latest_write) {
    struct fixture *f = fixture_open(REAPER_HELD, "{}");
    insert_as(f, early_session, 7, 3, 1);
    insert_as(f, early_session, 8, 0, 2);

    struct retry_record retry;
    struct error err;
    assert_false(retry_open(&f->op, f->engine, early_session, 7, &retry, &err));
    assert_int_equal(err.code, ERROR_TRANSACTION_TOO_OLD);
    open_retry(f, early_session, 8, &retry);
    assert_int_equal(retry.outdated.size, 0);
    retry_close(&retry);
    fixture_close(f);
}

TEST(pruning_spares_sessions_that_are_recent_or_busy) {
    struct fixture *f = fixture_open(REAPER_HELD, "{}");
    insert_as(f, early_session, 1, 0, 1);
    insert_as(f, late_session, 1, 0, 2);
    clock_set_wall_ms(1000);
    insert_as(f, late_session, 1, 1, 3);

    struct retry_record busy;
    struct error err;
    open_retry(f, early_session, 1, &busy);
    assert_true(retry_prune(&f->op, f->engine, 1000, &err));
    retry_close(&busy);
    assert_true(has_run(f, early_session, 1, 0));

    assert_true(retry_prune(&f->op, f->engine, 1000, &err));
    assert_false(has_run(f, early_session, 1, 0));
    assert_true(has_run(f, late_session, 1, 0));
    fixture_close(f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_try_finds_just_the_statements_that_ran),
        cmocka_unit_test(a_session_keeps_only_its_latest_write),
        cmocka_unit_test(pruning_spares_sessions_that_are_recent_or_busy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
