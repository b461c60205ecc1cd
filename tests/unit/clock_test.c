/* Clocks that step, and what the horizon keeps over a stop. tests/e2e/clocks.test.js has real crashes and sets. */
#include "base/clock.h"
#include "base/files.h"
#include "data/core/state.h"
#include "data/ddl/names.h"
#include "data/open.h"
#include "data/ttl/lease.h"
#include "doc/builder.h"
#include "expiry/report.h"
#include "support/fixture.h"

#define HOUR INT64_C(3600000)

static struct fixture *open_with_a_minute(void) {
    struct fixture *f = fixture_open(REAPER_HELD, "{}");
    fixture_index(f, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 60}");
    return f;
}

static int64_t leap_after(struct fixture *f, int64_t step_ms) {
    clock_leap_wall_ms(step_ms);
    return report_clock_leap_ms(f->expiry);
}

static void restart(struct fixture *f) {
    clock_guard_watch(engine_clock(f->engine));
    fixture_restart_at(f, clock_wall_ms());
}

static const char *horizon_path(const struct fixture *f) {
    return arena_format(test_arena(), "%s/horizon", f->path);
}

static struct slice horizon_file(const struct fixture *f) {
    struct slice stored;
    assert_ok(files_read(horizon_path(f), test_arena(), &stored, &err));
    assert_true(stored.size > 0);
    return stored;
}

/* Imitates a crash: stops, and then undoes what the stop wrote to the horizon's file. */
static void crash(struct fixture *f, int64_t restart_ms) {
    struct slice stored = horizon_file(f);
    fixture_stop(f);
    assert_ok(files_replace(horizon_path(f), stored, &err));
    clock_set_wall_ms(restart_ms);
    fixture_start(f);
}

TEST(slips_that_are_put_right_are_no_leaps_but_any_other_step_is) {
    struct fixture *f = open_with_a_minute();
    assert_int_equal(leap_after(f, -HOUR), 0);
    assert_int_equal(leap_after(f, -2 * HOUR), 0);
    restart(f);
    assert_int_equal(leap_after(f, HOUR), HOUR);
    assert_int_equal(leap_after(f, HOUR), 0);
    restart(f);
    assert_int_equal(leap_after(f, 2 * HOUR), 2 * HOUR);
    assert_int_equal(leap_after(f, -HOUR), 0);
    assert_int_equal(leap_after(f, HOUR), HOUR);
    assert_int_equal(leap_after(f, -HOUR), 0);

    for (int i = 0; i < 20; i++) {
        assert_int_equal(leap_after(f, -100000), 0);
    }
    assert_int_equal(leap_after(f, 2000000), 0);
    fixture_close(f);
}

TEST(a_step_back_stands_after_a_day_or_once_it_is_accepted) {
    struct fixture *f = open_with_a_minute();
    assert_int_equal(leap_after(f, -HOUR), 0);
    clock_set_wall_ms(clock_wall_ms() + 24 * HOUR);
    assert_int_equal(leap_after(f, HOUR), HOUR);
    assert_int_equal(leap_after(f, -2 * HOUR), 0);
    expiry_accept_clock(f->expiry);
    assert_int_equal(leap_after(f, HOUR), HOUR);
    fixture_close(f);
}

TEST(a_crash_revives_nothing_under_an_earlier_clock_or_in_periodic_mode) {
    for (int64_t sleep_s = 0; sleep_s <= 60; sleep_s += 60) {
        struct fixture *f = open_with_a_minute();
        fixture_steer(f, "at", json("{'paused': true}"));
        fixture_fill(f, 0, 3, 0);
        fixture_fill(f, 3, 4, HOUR);
        lease_renew(f->engine);
        clock_set_wall_ms(60000);
        assert_int_equal(fixture_count(f, NULL), 1);
        f->options.settings.sleep_s = sleep_s;
        crash(f, sleep_s == 0 ? -HOUR : 70000);
        assert_int_equal(fixture_count(f, NULL), 1);

        fixture_reap(f); /* The horizon falls, and leaves the hiding to the collection. */
        assert_int_equal(horizon_pinned_ms(engine_horizon(f->engine)), HORIZON_NONE);
        crash(f, clock_wall_ms());
        assert_int_equal(fixture_count(f, NULL), 1);
        assert_int_equal(fixture_stored(f), 4);
        fixture_close(f);
    }
}

TEST(a_crash_takes_nothing_that_was_written_after_a_step_back_or_under_the_brake) {
    for (int brakes = 0; brakes <= 1; brakes++) {
        struct fixture *f = open_with_a_minute();
        fixture_fill(f, 0, 1, 0);
        clock_set_wall_ms(HOUR);
        assert_int_equal(fixture_count(f, NULL), 0);
        fixture_configure(f, !brakes, 0);
        clock_set_wall_ms(100000);
        fixture_fill(f, 1, 3, 100000);
        f->options.settings.enabled = true;
        crash(f, 100000);
        fixture_reap(f);
        assert_int_equal(fixture_count(f, NULL), 2);
        fixture_close(f);
    }
}

TEST(the_bound_is_written_ahead_of_a_deadline_and_at_no_other_time) {
    struct fixture *f = open_with_a_minute();
    fixture_steer(f, "at", json("{'paused': true}"));
    fixture_fill(f, 0, 1, 0);
    fixture_fill(f, 1, 2, HOUR);
    lease_renew(f->engine);
    struct slice before = horizon_file(f);
    clock_set_wall_ms(59000);
    lease_renew(f->engine);
    assert_int_equal(fixture_count(f, NULL), 2);
    assert_true(slice_equal(before, horizon_file(f)));

    clock_set_wall_ms(59600);
    lease_renew(f->engine);
    struct slice renewed = horizon_file(f);
    assert_false(slice_equal(before, renewed));
    for (int64_t now_ms = 60100; now_ms < HOUR; now_ms *= 2) {
        clock_set_wall_ms(now_ms);
        assert_int_equal(fixture_count(f, NULL), 1);
        lease_renew(f->engine);
    }
    assert_true(slice_equal(renewed, horizon_file(f)));
    fixture_close(f);
}

TEST(a_start_that_fails_keeps_the_saved_horizon) {
    struct fixture *f = open_with_a_minute();
    fixture_fill(f, 0, 1, 0);
    clock_set_wall_ms(60000);
    fixture_stop(f);
    clock_set_wall_ms(0);
    struct engine *engine = NULL;
    assert_ok(engine_open(&(struct engine_options){.path = f->path, .cache_bytes = 1}, &engine, &err));
    engine_close(engine);
    fixture_start(f);
    assert_int_equal(fixture_count(f, NULL), 0);
    assert_int_equal(fixture_stored(f), 1);
    fixture_close(f);
}

static void insert_expiring(struct fixture *f, struct collection *collection, int64_t deadline_ms) {
    struct slice document = document_with(test_arena(), document_empty(), "_id", value_date(deadline_ms));
    assert_ok(put_new(&f->op, collection, document, &err));
}

TEST(a_collection_that_cannot_be_swept_holds_up_no_other) {
    struct fixture *f = open_with_a_minute();
    fixture_index(f, "{'key': {'a': 1}, 'name': 'a', 'collation': {'locale': 'en'}}");
    fixture_fill(f, 0, 1, 0);
    struct schema *schema = (struct schema *)f->collection->schema;
    schema->stale = schema_index_named(schema, slice_from_text("a")); /* As after a rekey that failed. */
    struct collection *other = NULL;
    struct slice expiring = json("{'clusteredIndex': {'key': {'_id': 1}, 'name': '_id_'}, 'expireAfterSeconds': 0}");
    assert_ok(catalog_ensure(f->engine, "test.other", expiring, &other, NULL, &err));
    insert_expiring(f, other, 60000);
    insert_expiring(f, other, 70000);

    clock_set_wall_ms(60000);
    assert_error(expiry_run_pass(f->expiry, &err), ERROR_INCOMPATIBLE_COLLATION_VERSION);
    assert_int_equal(other->documents, 1);
    clock_set_wall_ms(70000);
    struct error again;
    if (!expiry_run_pass(f->expiry, &again)) {
        fixture_reap(f); /* On a slow machine the first rest was over, and a new one has begun. */
    }
    assert_int_equal(other->documents, 0);

    clock_set_wall_ms(0);
    insert_expiring(f, other, 1000); /* The horizon must fall for this. */
    schema->stale = NULL;
    assert_int_equal(fixture_count(f, NULL), 0);
    assert_int_equal(fixture_stored(f), 1);
    collection_release(other);
    fixture_close(f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slips_that_are_put_right_are_no_leaps_but_any_other_step_is),
        cmocka_unit_test(a_step_back_stands_after_a_day_or_once_it_is_accepted),
        cmocka_unit_test(a_crash_revives_nothing_under_an_earlier_clock_or_in_periodic_mode),
        cmocka_unit_test(a_crash_takes_nothing_that_was_written_after_a_step_back_or_under_the_brake),
        cmocka_unit_test(the_bound_is_written_ahead_of_a_deadline_and_at_no_other_time),
        cmocka_unit_test(a_start_that_fails_keeps_the_saved_horizon),
        cmocka_unit_test(a_collection_that_cannot_be_swept_holds_up_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
