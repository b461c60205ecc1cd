/* Steering, under a replaced clock. model_test.c mixes it with everything else. */
#include "base/clock.h"
#include "data/ddl/names.h"
#include "doc/builder.h"
#include "expiry/reaper.h"
#include "expiry/report.h"
#include "support/fixture.h"

/* Documents dated `at` live 60 seconds. */
static struct fixture *open_steered(const char *collection_options, const char *settings) {
    struct fixture *f = fixture_open(REAPER_HELD, collection_options);
    fixture_index(f, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 60}");
    fixture_steer(f, "at", json("%s", settings));
    return f;
}

static int64_t stored_at(struct fixture *f, int64_t now_ms) {
    clock_set_wall_ms(now_ms);
    fixture_reap(f);
    return fixture_stored(f);
}

static struct index_report report_of(struct fixture *f, struct report_options options) {
    struct report report = {0};
    assert_ok(report_collection(f->expiry, &f->op, f->collection, options, &f->op.arena, &report, &err));
    ASSERT(report.index_count > 0);
    return report.indexes[0];
}

static struct index_report exact_report(struct fixture *f) {
    return report_of(f, (struct report_options){0});
}

static bool insert_dated(struct fixture *f, int32_t id, int64_t ms, struct error *err) {
    return put_new(&f->op, f->collection, document_with(test_arena(), json("{'_id': %d}", id), "at", value_date(ms)),
                   err);
}

TEST(a_pause_hides_on_time_and_removes_nothing_until_it_is_lifted) {
    struct fixture *f = open_steered("{}", "{'paused': true}");
    fixture_fill(f, 0, 10, 0);
    assert_int_equal(stored_at(f, 60000), 10);
    assert_int_equal(fixture_count(f, NULL), 0);
    fixture_restart_at(f, 90000);
    assert_int_equal(stored_at(f, 90000), 10);
    struct index_report report = exact_report(f);
    assert_true(report.hold == HOLD_PAUSED && report.lag_ms == 30000 && report.overdue_ms == 0);
    fixture_steer(f, "at", document_empty());
    assert_int_equal(exact_report(f).overdue_ms, 30000);
    assert_int_equal(stored_at(f, 90000), 0);
    fixture_close(f);
}

TEST(a_cap_allows_its_rate_and_saves_up_a_quarter_of_a_second) {
    struct fixture *f = open_steered("{}", "{'maxPerSecond': 100}");
    fixture_fill(f, 0, 1000, 0);
    assert_int_equal(stored_at(f, 60000), 975);
    assert_int_equal(stored_at(f, 60009), 975);
    for (int64_t tick = 1; tick <= 20; tick++) {
        assert_int_equal(stored_at(f, 60000 + tick * 100), 975 - tick * 10);
    }
    assert_int_equal(exact_report(f).hold, HOLD_RATE);
    clock_set_wall_ms(600000);
    assert_int_equal(exact_report(f).hold, HOLD_NONE); /* The reaper has not come. */
    assert_int_equal(stored_at(f, 600000), 750);
    fixture_steer(f, "at", json("{'maxPerSecond': 1}"));
    assert_int_equal(stored_at(f, 600999), 750);
    assert_int_equal(stored_at(f, 601000), 749);
    fixture_close(f);
}

TEST(in_periodic_mode_a_capped_pass_goes_on_until_it_is_done) {
    struct fixture *f = open_steered("{}", "{'maxPerSecond': 100}");
    struct reaper reaper = {.engine = f->engine};
    int64_t next_ms = 0;
    fixture_configure(f, true, 60);
    fixture_fill(f, 0, 40, 0);
    fixture_fill(f, 40, 45, 1);
    clock_set_wall_ms(60000);
    assert_ok(reaper_pass(&reaper, &f->op, &next_ms, &err));
    assert_int_equal(fixture_count(f, NULL), 20);
    clock_set_wall_ms(61000);
    assert_ok(reaper_resume(&reaper, &f->op, &err));
    assert_int_equal(fixture_count(f, NULL), 5); /* These expired after the pass began. */
    fixture_close(f);
}

TEST(hours_span_midnight_and_follow_their_zone_into_summer) {
    struct fixture *f = open_steered("{}", "{'hours': {'from': '22:00', 'to': '06:00', 'timezone': 'Europe/Berlin'}}");
    int64_t eve_ms = calendar_days(2026, 3, 28) * DAY_MS; /* The night in which UTC+1 becomes UTC+2. */
    const struct {
        int64_t utc_hour;
        int64_t ms;
        bool open;
    } moments[] = {{21, -1, false}, {21, 0, true},   {24, 0, true}, {28, -1, true},
                   {28, 0, false},  {44, -1, false}, {44, 0, true}};
    for (size_t i = 0; i < COUNT_OF(moments); i++) {
        fixture_fill(f, (int32_t)i, (int32_t)i + 1, 0);
        assert_int_equal(stored_at(f, eve_ms + moments[i].utc_hour * HOUR_MS + moments[i].ms) == 0, moments[i].open);
        assert_int_equal(exact_report(f).hold, moments[i].open ? HOLD_NONE : HOLD_HOURS);
    }
    fixture_close(f);
}

TEST(keeping_counts_from_the_deadline_or_from_a_shortening) {
    struct fixture *f = open_steered("{}", "{'keepSeconds': 100}");
    fixture_set_lifetime(f, "at", 1000);
    fixture_fill(f, 0, 1, 0);
    fixture_fill(f, 1, 3, 500000);
    assert_int_equal(stored_at(f, 1050000), 3);
    fixture_set_lifetime(f, "at", 990); /* The first stays expired, and nothing else is touched. */
    assert_int_equal(stored_at(f, 1089999), 3);
    assert_int_equal(stored_at(f, 1090000), 2);

    fixture_set_lifetime(f, "at", 1); /* Their deadline is now long past. */
    assert_int_equal(fixture_count(f, NULL), 0);
    fixture_restart_at(f, 1100000);
    assert_int_equal(stored_at(f, 1189999), 2);
    assert_int_equal(exact_report(f).hold, HOLD_KEEP);
    assert_int_equal(stored_at(f, 1190000), 0);
    fixture_close(f);
}

TEST(only_a_change_that_would_revive_is_refused) {
    struct fixture *f = open_steered("{}", "{'paused': true}");
    fixture_fill(f, 0, 3, 0);
    clock_set_wall_ms(100000);
    fixture_set_lifetime(f, "at", 100);
    assert_error(fixture_try_lifetime(f, "at", value_int32(101), false, &err), ERROR_OPERATION_FAILED);
    assert_error(fixture_try_lifetime(f, "at", value_missing(), false, &err), ERROR_OPERATION_FAILED);
    assert_error(expiry_configure(f->expiry, &f->op, (struct expiry_settings){true, 60}, &err), ERROR_OPERATION_FAILED);
    assert_int_equal(stored_at(f, 100000), 3);
    assert_int_equal(fixture_count(f, NULL), 0);

    fixture_index(f, "{'key': {'at': -1}, 'name': 'twin'}");
    fixture_steer(f, "twin", json("{'paused': true}"));
    fixture_set_lifetime(f, "twin", 0);
    fixture_drop_index(f, "at");
    assert_int_equal(stored_at(f, 100000), 3);
    assert_ok(fixture_try_lifetime(f, "twin", value_missing(), true, &err));
    assert_int_equal(fixture_stored(f), 0);
    fixture_close(f);
}

TEST(index_builds_keep_what_is_held_back) {
    struct fixture *f = open_steered("{}", "{'paused': true}");
    fixture_fill(f, 0, 7, 0);
    fixture_fill(f, 7, 8, 60000); /* It has the user of the first. */
    clock_set_wall_ms(60000);
    fixture_index(f, "{'key': {'user': -1}, 'name': 'user', 'background': true}");
    struct slice unique = json("{'key': {'user': 1}, 'name': 'unique', 'unique': true}");
    assert_error(fixture_try_index(f, unique, &err), ERROR_OPERATION_FAILED);
    fixture_configure(f, false, 0);
    assert_int_equal(fixture_count(f, "user"), 8);
    fixture_configure(f, true, 0);
    assert_int_equal(fixture_purge(f, "at"), 7);
    assert_ok(fixture_try_index(f, unique, &err));
    fixture_close(f);
}

TEST(a_write_displaces_only_the_holders_of_its_keys) {
    struct fixture *f = open_steered("{}", "{'paused': true}");
    fixture_index(f, "{'key': {'user': 1}, 'name': 'user', 'unique': true}");
    fixture_fill(f, 0, 7, 0);
    clock_set_wall_ms(60000);
    fixture_fill(f, 0, 1, 60000);
    fixture_fill(f, 8, 9, 60000);
    assert_int_equal(exact_report(f).displaced, 2);
    fixture_configure(f, false, 0);
    assert_int_equal(fixture_count(f, "user"), 7);
    fixture_close(f);
}

TEST(a_full_capped_collection_gives_up_held_documents_one_by_one_before_live_ones) {
    struct fixture *f = open_steered("{'capped': true, 'size': 100000, 'max': 6}", "{'paused': true}");
    fixture_fill(f, 0, 2, 60000);
    fixture_fill(f, 2, 6, 0);
    clock_set_wall_ms(60000);
    fixture_fill(f, 6, 7, 60000);
    assert_int_equal(fixture_count(f, NULL), 3);
    assert_int_equal(fixture_stored(f), 6);
    assert_int_equal(exact_report(f).displaced, 1);
    fixture_close(f);
}

TEST(a_clock_that_steps_back_neither_revives_nor_removes_what_is_held_back) {
    struct fixture *f = open_steered("{}", "{'paused': true}");
    struct collection *other = NULL;
    fixture_fill(f, 0, 3, 0);
    assert_int_equal(stored_at(f, 500000), 3);
    assert_int_equal(stored_at(f, -10000), 3);
    fixture_restart_at(f, -10000);
    assert_int_equal(stored_at(f, -10000), 3);
    assert_int_equal(fixture_count(f, NULL), 0);

    assert_error(insert_dated(f, 10, 0, &err), ERROR_OPERATION_FAILED);
    assert_ok(insert_dated(f, 11, 1, &err));
    assert_error(fixture_try_lifetime(f, "at", value_int32(30), false, &err), ERROR_OPERATION_FAILED);
    struct slice eager = json("{'key': {'old': 1}, 'name': 'old', 'expireAfterSeconds': 0, 'background': true}");
    assert_ok(put_new(&f->op, f->collection,
                      document_with(test_arena(), json("{'_id': 12}"), "old", value_date(-DAY_MS)), &err));
    assert_error(fixture_try_index(f, eager, &err), ERROR_OPERATION_FAILED);
    struct slice expiring = json("{'clusteredIndex': {'key': {'_id': 1}, 'name': '_id_'}, 'expireAfterSeconds': 0}");
    assert_ok(catalog_ensure(f->engine, "test.other", expiring, &other, NULL, &err));
    assert_ok(put_new(&f->op, other, document_with(test_arena(), document_empty(), "_id", value_date(1)), &err));
    collection_release(other);

    assert_int_equal(fixture_purge(f, "at"), 3);
    assert_ok(insert_dated(f, 10, 0, &err));
    assert_int_equal(fixture_count(f, NULL), 3);
    fixture_close(f);
}

TEST(a_start_in_periodic_mode_shows_nothing_that_was_held_back) {
    struct fixture *f = open_steered("{}", "{'paused': true}");
    fixture_fill(f, 0, 3, 0);
    assert_int_equal(stored_at(f, 60000), 3);
    f->options.settings.sleep_s = 60;
    fixture_restart_at(f, 60000);
    assert_int_equal(stored_at(f, 60000), 3);
    assert_int_equal(fixture_count(f, NULL), 0);
    fixture_configure(f, false, 60);
    fixture_configure(f, true, 60);
    assert_int_equal(fixture_count(f, NULL), 3);
    fixture_close(f);
}

TEST(the_report_counts_both_sides_of_each_boundary) {
    struct fixture *f = open_steered("{}", "{}");
    const int64_t ahead_ms[] = {-5, 0, 1, MINUTE_MS, MINUTE_MS + 1, HOUR_MS, DAY_MS, 7 * DAY_MS, 7 * DAY_MS + 1};
    for (size_t i = 0; i < COUNT_OF(ahead_ms); i++) {
        assert_ok(insert_dated(f, (int32_t)i, ahead_ms[i] - 60000, &err));
    }
    struct index_report report = report_of(f, (struct report_options){.steps = 3, .step_ms = MINUTE_MS});
    assert_true(report.backlog == 2 && report.lag_ms == 5 && report.next_deadline_ms == 1 && !report.estimated);
    assert_memory_equal(report.due, ((int64_t[]){2, 4, 5, 6}), sizeof report.due);
    assert_memory_equal(report.forecast, ((int64_t[]){2, 1, 0}), 3 * sizeof(int64_t));
    fixture_close(f);
}

TEST(a_bounded_report_reads_little_and_estimates_the_rest) {
    struct fixture *f = open_steered("{}", "{'paused': true}");
    fixture_fill(f, 0, 30000, -DAY_MS);
    fixture_fill(f, 30000, 30005, -59000);
    fixture_fill(f, 30005, 90005, 2 * HOUR_MS);
    assert_ok(engine_flush(f->engine, &err));
    f->op.counts.keys_examined = 0;
    struct index_report report = report_of(f, (struct report_options){.entries_max = 100});
    assert_in_range(f->op.counts.keys_examined, 100, 200);
    assert_true(report.estimated && report.lag_ms == DAY_MS - 60000 && report.next_deadline_ms == 1000);
    assert_int_equal(report.due[REPORT_HOUR], 5);
    assert_in_range(report.backlog, 27000, 33000);
    assert_in_range(report.due[REPORT_DAY], 57000, 63000);
    report = exact_report(f);
    assert_true(report.backlog == 30000 && report.due[REPORT_DAY] == 60005 && !report.estimated);
    fixture_close(f);
}

TEST(the_clock_guard_trips_past_its_tolerance_and_counts_on_from_the_old_time) {
    struct fixture *f = open_steered("{}", "{}");
    fixture_fill(f, 0, 1, 300000);
    fixture_fill(f, 1, 2, DAY_MS);
    clock_leap_wall_ms(300000);
    assert_int_equal(report_clock_leap_ms(f->expiry), 0);
    clock_leap_wall_ms(300001);
    assert_int_equal(stored_at(f, 660000), 2);
    assert_int_equal(fixture_count(f, NULL), 2);
    assert_int_equal(stored_at(f, 660001), 1);
    assert_int_equal(report_clock_leap_ms(f->expiry), 300001);
    clock_leap_wall_ms(-1);
    assert_int_equal(report_clock_leap_ms(f->expiry), 0);

    clock_leap_wall_ms(2 * DAY_MS);
    assert_int_equal(stored_at(f, clock_wall_ms()), 1);
    assert_int_equal(expiry_accept_clock(f->expiry), 2 * DAY_MS);
    assert_int_equal(fixture_count(f, NULL), 0);
    fixture_close(f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pause_hides_on_time_and_removes_nothing_until_it_is_lifted),
        cmocka_unit_test(a_cap_allows_its_rate_and_saves_up_a_quarter_of_a_second),
        cmocka_unit_test(in_periodic_mode_a_capped_pass_goes_on_until_it_is_done),
        cmocka_unit_test(hours_span_midnight_and_follow_their_zone_into_summer),
        cmocka_unit_test(keeping_counts_from_the_deadline_or_from_a_shortening),
        cmocka_unit_test(only_a_change_that_would_revive_is_refused),
        cmocka_unit_test(index_builds_keep_what_is_held_back),
        cmocka_unit_test(a_write_displaces_only_the_holders_of_its_keys),
        cmocka_unit_test(a_full_capped_collection_gives_up_held_documents_one_by_one_before_live_ones),
        cmocka_unit_test(a_clock_that_steps_back_neither_revives_nor_removes_what_is_held_back),
        cmocka_unit_test(a_start_in_periodic_mode_shows_nothing_that_was_held_back),
        cmocka_unit_test(the_report_counts_both_sides_of_each_boundary),
        cmocka_unit_test(a_bounded_report_reads_little_and_estimates_the_rest),
        cmocka_unit_test(the_clock_guard_trips_past_its_tolerance_and_counts_on_from_the_old_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
