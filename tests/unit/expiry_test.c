#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "data/core/bulk.h"
#include "data/schema/frontier.h"
#include "data/ttl/sweep.h"
#include "doc/builder.h"
#include "store/internal.h"
#include "support/fixture.h"

#define DATE(ms) "{'$date': {'$numberLong': '" #ms "'}}"

static struct fixture *open_with_a_minute(void) {
    struct fixture *f = fixture_open(REAPER_HELD, "{}");
    fixture_index(f, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 60}");
    return f;
}

static void insert(struct fixture *f, const char *document) {
    assert_ok(put_new(&f->op, f->collection, json("%s", document), &err));
}

TEST(a_document_is_hidden_at_its_deadline_and_removed_no_sooner) {
    struct fixture *f = open_with_a_minute();
    fixture_fill(f, 0, 1, 0);
    clock_set_wall_ms(59999);
    fixture_reap(f);
    assert_int_equal(fixture_count(f, NULL), 1);
    assert_false(collection_has_backlog(f->collection));

    clock_set_wall_ms(60000);
    assert_int_equal(fixture_count(f, NULL), 0);
    assert_int_equal(fixture_count(f, "at"), 0);
    assert_int_equal(fixture_stored(f), 1);
    assert_true(collection_has_backlog(f->collection));
    fixture_reap(f);
    assert_int_equal(fixture_stored(f), 0);
    assert_false(collection_has_backlog(f->collection));
    fixture_close(f);
}

TEST(a_longer_lifetime_or_a_dropped_index_revives_nothing) {
    struct fixture *f = open_with_a_minute();
    fixture_fill(f, 0, 1, 0);
    fixture_fill(f, 1, 2, 1);
    clock_set_wall_ms(60000);
    fixture_set_lifetime(f, "at", 3600);
    assert_int_equal(fixture_count(f, NULL), 1);
    clock_set_wall_ms(3600001);
    fixture_drop_index(f, "at");
    assert_int_equal(fixture_count(f, NULL), 0);
    fixture_close(f);
}

TEST(a_killed_wait_leaves_the_old_lifetime) {
    struct fixture *f = open_with_a_minute();
    fixture_fill(f, 0, 10, 0);
    clock_set_wall_ms(60000);
    struct alter alter = {0};
    assert_ok(alter_begin(&f->op, f->collection, &alter, &err));
    operation_kill(&f->op, ERROR_INTERRUPTED);
    struct index_edit drop = {.id = alter.schema->indexes[1].id};
    assert_error(alter_apply(&alter, (struct slice){0}, &drop, 1, &err), ERROR_INTERRUPTED);
    alter_end(&alter);
    operation_begin(&f->op, "none", "", (struct slice){0});
    assert_int_equal(fixture_count(f, "at"), 0);
    assert_int_equal(fixture_stored(f), 10);
    fixture_close(f);
}

TEST(a_clock_that_steps_back_revives_nothing_and_takes_nothing_new) {
    struct fixture *f = open_with_a_minute();
    fixture_fill(f, 0, 1, 0);
    clock_set_wall_ms(1000000);
    assert_int_equal(fixture_count(f, NULL), 0);
    clock_set_wall_ms(1000);
    assert_int_equal(fixture_count(f, NULL), 0);
    fixture_fill(f, 1, 3, 1000);
    fixture_reap(f);
    assert_int_equal(fixture_count(f, NULL), 2);
    fixture_close(f);
}

TEST(a_restart_with_an_earlier_clock_or_in_periodic_mode_revives_nothing) {
    struct fixture *f = open_with_a_minute();
    fixture_fill(f, 0, 1, 0);
    clock_set_wall_ms(60000);
    fixture_restart_at(f, 0);
    assert_int_equal(fixture_count(f, NULL), 0);
    f->options.settings.sleep_s = 60;
    fixture_restart_at(f, 0);
    assert_int_equal(fixture_count(f, NULL), 0);
    fixture_close(f);
}

TEST(the_brake_brings_back_what_is_not_yet_removed) {
    struct fixture *f = open_with_a_minute();
    fixture_fill(f, 0, 5, 0);
    clock_set_wall_ms(60000);
    assert_int_equal(fixture_count(f, NULL), 0);
    fixture_configure(f, false, 0);
    fixture_reap(f);
    fixture_set_lifetime(f, "at", 3600);
    fixture_configure(f, true, 0);
    assert_int_equal(fixture_count(f, NULL), 5);
    fixture_close(f);
}

TEST(an_expired_document_holds_neither_its_id_nor_its_unique_keys) {
    struct fixture *f = open_with_a_minute();
    fixture_index(f, "{'key': {'k': 1}, 'name': 'k', 'unique': true}");
    insert(f, "{'_id': 1, 'k': [1, 2], 'at': " DATE(0) "}");
    insert(f, "{'_id': 2, 'k': 3, 'at': " DATE(0) "}");
    assert_error(put_new(&f->op, f->collection, json("{'_id': 3, 'k': 2}"), &err), ERROR_DUPLICATE_KEY);
    clock_set_wall_ms(60000);
    insert(f, "{'_id': 3, 'k': [1, 2]}");
    insert(f, "{'_id': 2, 'k': 4}");
    assert_int_equal(fixture_stored(f), 2);
    assert_int_equal(expiry_metrics(f->expiry).deleted_documents, 2);
    fixture_close(f);
}

TEST(runs_go_by_range_without_reading_and_spare_the_live_documents_among_them) {
    struct fixture *f = open_with_a_minute();
    fixture_fill(f, 0, 3000, 0);
    insert(f, "{'_id': 100.5}");
    insert(f, "{'_id': 700.5, 'at': " DATE(1) "}");
    clock_set_wall_ms(60000);
    fixture_reap(f);
    assert_int_equal(fixture_stored(f), 2);
    struct expiry_metrics metrics = expiry_metrics(f->expiry);
    assert_int_equal(metrics.deleted_documents, 3000);
    assert_int_equal(metrics.examined_documents, 0);
    assert_true(metrics.range_deletes >= 4);
    fixture_close(f);
}

static int64_t step_once(struct fixture *f) {
    const struct schema *schema = collection_schema(f->collection);
    struct sweep_result result = {0};
    assert_ok(
        sweep_step(&f->op, f->collection, schema->indexes[1].id, (struct sweep_order){clock_wall_ms()}, &result, &err));
    schema_release(schema);
    return result.documents;
}

/* The first step takes 512 documents. The second takes the rest, and splits its check for adjacent keys between two
 * cores at the 16,384th. */
TEST(a_long_run_spares_a_live_document_in_either_half_or_between_them) {
    static const double live_ids[] = {600.5, 512 + 16383.5, 512 + 16384.5, 33000.5};
    for (size_t i = 0; i < COUNT_OF(live_ids); i++) {
        struct fixture *f = open_with_a_minute();
        fixture_fill(f, 0, 512 + 32768, 0);
        assert_ok(put_new(&f->op, f->collection, json("{'_id': %.1f}", live_ids[i]), &err));
        clock_set_wall_ms(60000);
        assert_int_equal(step_once(f), 512);
        fixture_seem_quiet(f);
        assert_int_equal(step_once(f), 32768);
        assert_int_equal(fixture_stored(f), 1);
        fixture_close(f);
    }
}

/* Every third is live, so no run forms, and the dates are in another order than the ids. */
static void fill_scattered(struct fixture *f, int32_t count) {
    struct slice *documents = ARENA_ARRAY(test_arena(), struct slice, (size_t)count);
    for (int32_t id = 0; id < count; id++) {
        struct builder document = builder_document(test_arena());
        builder_add(&document, "_id", value_int32(id));
        builder_add(&document, "at", value_date(id % 3 == 0 ? 5000 : id % 997));
        builder_add(&document, "user", value_int32(id % 1009));
        documents[id] = builder_finish(&document);
    }
    size_t inserted = 0;
    assert_ok(
        write_insert(&f->op, f->collection, (struct write_options){0}, documents, (size_t)count, &inserted, &err));
}

/* fixture_close() finds an entry that is left over, or one that a range has taken from a live document. */
TEST(entries_with_equal_fields_go_by_range_and_spare_those_of_live_documents) {
    static const double live_ids[] = {-1, 5000.5, 512 + 16383.5, 30000.5};
    for (size_t i = 0; i < COUNT_OF(live_ids); i++) {
        struct fixture *f = open_with_a_minute();
        fixture_index(f, "{'key': {'user': -1, 'absent': 1}, 'name': 'user'}");
        fixture_fill(f, 0, 512 + 32768, 0);
        assert_ok(
            put_new(&f->op, f->collection, json("{'_id': %f, 'user': [0, 1, 2, 3, 4, 5, 6]}", live_ids[i]), &err));
        insert(f, "{'_id': 1e6, 'user': 3}");
        clock_set_wall_ms(60000);
        fixture_seem_quiet(f);
        assert_int_equal(step_once(f), 512);
        assert_int_equal(step_once(f), 32768);
        assert_true(sweep_totals(f->engine).range_deletes >= 7 + 2);
        assert_int_equal(sweep_totals(f->engine).keys, 2 * (512 + 32768));
        assert_int_equal(fixture_stored(f), 2);
        fixture_close(f);
    }
}

/* Without a gap, each scan would walk the whole run until the next flush. */
TEST(a_scan_from_either_end_learns_to_leap_over_a_swept_run) {
    for (int backward = 0; backward < 2; backward++) {
        struct fixture *f = open_with_a_minute();
        fixture_fill(f, 0, 500, 0);
        clock_set_wall_ms(60000);
        assert_int_equal(step_once(f), 500);
        struct read read = {0};
        assert_ok(read_open(&f->op, f->collection, READ_SNAPSHOT, &read, &err));
        for (size_t i = 0; i < 2; i++) {
            const struct buffer *gaps = &f->engine->store->gaps.lists[i == 0 ? STORE_DOCUMENTS : STORE_ENTRIES];
            assert_int_equal(gaps->size, 0);
            struct scan *scan = scan_open(&read, &read.schema->indexes[i], (struct scan_range){.backward = backward});
            struct scan_entry entry = {0};
            assert_ok(scan_next(scan, &entry, &err));
            assert_int_equal(entry.position.size, 0);
            assert_int_not_equal(gaps->size, 0);
            scan_close(scan);
        }
        read_close(&read);
        fixture_close(f);
    }
}

TEST(a_step_is_smaller_where_its_documents_have_many_entries_that_go_by_range) {
    enum { COUNT = 6000, INDEXES = 8, MEMORY_BYTES = 16 * MIB };
    struct fixture *f = open_with_a_minute();
    for (int i = 0; i < INDEXES; i++) {
        fixture_index(f, arena_format(test_arena(), "{'key': {'absent%d': 1}, 'name': 'absent%d'}", i, i));
    }
    fixture_fill(f, 0, COUNT, 0);
    clock_set_wall_ms(60000);
    fixture_seem_quiet(f);
    f->engine->memory_bytes = MEMORY_BYTES;
    assert_int_equal(step_once(f), 512);
    size_t entry_size_min = 32;
    assert_in_range(step_once(f), 512, bulk_limits(f->engine).bytes / (INDEXES * entry_size_min));
    fixture_close(f);
}

TEST(steps_are_small_after_a_write_and_large_on_a_quiet_server) {
    struct fixture *f = open_with_a_minute();
    fill_scattered(f, 102000);
    fixture_seem_quiet(f);
    fixture_index(f, "{'key': {'user': 1}, 'name': 'user'}");
    clock_set_wall_ms(61000);
    insert(f, "{'_id': -1}");
    assert_int_equal(step_once(f), 512);
    fixture_seem_quiet(f);
    assert_int_equal(step_once(f), 68000 - 512);
    assert_int_equal(fixture_stored(f), 34001);
    assert_int_equal(fixture_count(f, "user"), 34001);
    fixture_close(f);
}

TEST(a_write_dated_behind_the_reaper_is_still_removed) {
    struct fixture *f = open_with_a_minute();
    fixture_fill(f, 0, 600, 5000);
    clock_set_wall_ms(100000);
    fixture_reap(f);
    fixture_fill(f, 600, 1200, 0);
    fixture_reap(f);
    assert_int_equal(fixture_stored(f), 0);
    fixture_close(f);
}

TEST(the_reaper_knows_the_next_deadline_however_far) {
    struct fixture *f = open_with_a_minute();
    fixture_fill(f, 0, 1, 86400000);
    fixture_restart_at(f, 0);
    fixture_reap(f);
    const struct schema *schema = collection_schema(f->collection);
    assert_int_equal(frontier_of_schema(schema), 86460000);
    schema_release(schema);
    fixture_close(f);
}

TEST(only_a_background_build_that_cannot_fail_removes_documents) {
    struct fixture *f = fixture_open(REAPER_HELD, "{}");
    fixture_fill(f, 0, 10, 0);
    clock_set_wall_ms(60000);
    struct slice unique =
        json("{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 1, 'background': true, 'unique': true}");
    assert_error(fixture_try_index(f, unique, &err), ERROR_DUPLICATE_KEY);
    assert_int_equal(fixture_count(f, NULL), 10);

    fixture_index(f, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 1}");
    assert_int_equal(fixture_stored(f), 10);
    fixture_index(f, "{'key': {'at': -1}, 'name': 'back', 'expireAfterSeconds': 1, 'background': true}");
    assert_int_equal(fixture_stored(f), 0);
    fixture_close(f);
}

TEST(a_full_capped_collection_drops_the_expired_before_the_oldest) {
    struct fixture *f = fixture_open(REAPER_HELD, "{'capped': true, 'size': 4096, 'max': 2}");
    fixture_index(f, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 0}");
    insert(f, "{'_id': 1}");
    insert(f, "{'_id': 2, 'at': " DATE(0) "}");
    insert(f, "{'_id': 3}");
    assert_error(put_new(&f->op, f->collection, json("{'_id': 1}"), &err), ERROR_DUPLICATE_KEY);
    insert(f, "{'_id': 4}");
    insert(f, "{'_id': 1}");
    assert_int_equal(fixture_stored(f), 2);
    fixture_close(f);
}

static bool files_hold(const struct fixture *f, const char *text) {
    DIR *files = opendir(arena_format(test_arena(), "%s/store", f->path));
    ASSERT(files != NULL);
    bool found = false;
    for (struct dirent *entry = readdir(files); entry != NULL; entry = readdir(files)) {
        int file = entry->d_type == DT_REG ? openat(dirfd(files), entry->d_name, O_RDONLY) : -1;
        size_t size = file >= 0 ? (size_t)lseek(file, 0, SEEK_END) : 0;
        if (size > 0) {
            void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
            found |= memmem(bytes, size, text, strlen(text)) != NULL;
            munmap(bytes, size);
        }
        if (file >= 0) {
            close(file);
        }
    }
    closedir(files);
    return found;
}

TEST(compacting_leaves_no_byte_of_a_removed_document_even_after_a_restart) {
    struct fixture *f = open_with_a_minute();
    fixture_index(f, "{'key': {'token': 1}, 'name': 'token'}");
    insert(f, "{'_id': 1, 'token': 'Zq8Xw3Vk7Jp', 'at': " DATE(0) "}");
    insert(f, "{'_id': 2, 'token': 'Hm5Tb2Ry9Lc'}");
    assert_ok(engine_flush(f->engine, &err));
    clock_set_wall_ms(60000);
    fixture_reap(f);
    fixture_restart_at(f, 60000);
    assert_true(files_hold(f, "Zq8Xw3Vk7Jp"));
    assert_ok(expiry_compact(f->expiry, &f->op, f->collection, &err));
    assert_true(files_hold(f, "Hm5Tb2Ry9Lc"));
    fixture_restart_at(f, 60000);
    fixture_restart_at(f, 60000);
    assert_false(files_hold(f, "Zq8Xw3Vk7Jp"));
    fixture_close(f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_document_is_hidden_at_its_deadline_and_removed_no_sooner),
        cmocka_unit_test(a_longer_lifetime_or_a_dropped_index_revives_nothing),
        cmocka_unit_test(a_killed_wait_leaves_the_old_lifetime),
        cmocka_unit_test(a_clock_that_steps_back_revives_nothing_and_takes_nothing_new),
        cmocka_unit_test(a_restart_with_an_earlier_clock_or_in_periodic_mode_revives_nothing),
        cmocka_unit_test(the_brake_brings_back_what_is_not_yet_removed),
        cmocka_unit_test(an_expired_document_holds_neither_its_id_nor_its_unique_keys),
        cmocka_unit_test(runs_go_by_range_without_reading_and_spare_the_live_documents_among_them),
        cmocka_unit_test(a_long_run_spares_a_live_document_in_either_half_or_between_them),
        cmocka_unit_test(entries_with_equal_fields_go_by_range_and_spare_those_of_live_documents),
        cmocka_unit_test(a_scan_from_either_end_learns_to_leap_over_a_swept_run),
        cmocka_unit_test(a_step_is_smaller_where_its_documents_have_many_entries_that_go_by_range),
        cmocka_unit_test(steps_are_small_after_a_write_and_large_on_a_quiet_server),
        cmocka_unit_test(a_write_dated_behind_the_reaper_is_still_removed),
        cmocka_unit_test(the_reaper_knows_the_next_deadline_however_far),
        cmocka_unit_test(only_a_background_build_that_cannot_fail_removes_documents),
        cmocka_unit_test(a_full_capped_collection_drops_the_expired_before_the_oldest),
        cmocka_unit_test(compacting_leaves_no_byte_of_a_removed_document_even_after_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
