/* What erasure does to readers, and what the clock does to erasure. tests/e2e/erasure.test.js searches the files. */
#include <pthread.h>
#include <unistd.h>

#include "base/clock.h"
#include "data/core/state.h"
#include "doc/number.h"
#include "store/internal.h"
#include "support/served.h"

enum { DOCUMENTS = 5000, ASK_PERIOD_US = 100 };

static atomic_bool is_asking;
static pthread_t asker;

static void *ask_for_every_snapshot(void *store) {
    while (is_asking) {
        ((struct store *)store)->wanted_before_us = clock_steady_us();
        usleep(ASK_PERIOD_US);
    }
    return NULL;
}

static int open_impatient(void **state) {
    struct served *served = *state = served_open();
    fixture_fill(&served->fixture, 0, DOCUMENTS, 0);
    served_run(served, json("{'update': 'c', 'updates': [{'q': {}, 'u': [{'$set': {'n': '$_id'}}], 'multi': true}]}"));
    fixture_index(&served->fixture, "{'key': {'n': 1}, 'name': 'n'}");
    is_asking = true;
    return pthread_create(&asker, NULL, ask_for_every_snapshot, served->fixture.engine->store);
}

static void stop_asking(void) {
    if (atomic_exchange(&is_asking, false)) {
        pthread_join(asker, NULL);
    }
}

static int close_impatient(void **state) {
    stop_asking();
    served_close(*state);
    return 0;
}

static struct value first_of(struct value array) {
    return document_get(array.bytes, "0");
}

/* Of the field "n" in what those stages give. */
static int64_t sum_after(struct served *served, const char *stages) {
    struct slice reply = served_run(
        served, json("{'aggregate': 'c', 'cursor': {}, 'pipeline': [%s, {'$group': {'_id': 0, 'n': {'$sum': '$n'}}}]}",
                     stages));
    struct value row = first_of(document_get(document_get(reply, "cursor").bytes, "firstBatch"));
    return number_to_saturated_int64(document_get(row.bytes, "n"));
}

static const int64_t first_sum = (int64_t)DOCUMENTS * (DOCUMENTS - 1) / 2;

static void a_read_that_renews_its_snapshot_gives_each_document_once(void **state) {
    assert_int_equal(sum_after(*state, "{'$sort': {'user': 1}}"), first_sum);
    assert_int_equal(sum_after(*state, "{'$match': {'n': {'$gte': 0}}}, {'$sort': {'n': -1}}"), first_sum);
    assert_int_equal(sum_after(*state, "{'$lookup': {'from': 'c', 'localField': 'n', 'foreignField': 'n', 'as': 'j'}}, "
                                       "{'$unwind': '$j'}, {'$replaceWith': '$j'}"),
                     first_sum);
    struct slice hurried = served_run(*state, json("{'dbHash': 1}"));
    const char *hash = arena_copy_text(test_arena(), document_get(hurried, "md5").bytes);
    stop_asking();
    assert_true(slice_is(document_get(served_run(*state, json("{'dbHash': 1}")), "md5").bytes, hash));
}

static void a_write_never_meets_its_own_changes_in_a_new_snapshot(void **state) {
    for (int by_id = 0; by_id < 2; by_id++) {
        served_run(*state, json("{'update': 'c', 'updates': [{'q': {'n': {'$lt': 1e6}}, 'u': {'$inc': {'n': %d}}, "
                                "'multi': true, 'hint': {'%s': 1}}]}",
                                DOCUMENTS, by_id ? "_id" : "n"));
    }
    served_run(*state,
               json("{'aggregate': 'c', 'cursor': {}, 'hint': 'n', 'pipeline': [{'$match': {'n': {'$lt': 1e5}}}, "
                    "{'$set': {'n': {'$add': ['$n', %d]}}}, {'$merge': 'c'}]}",
                    DOCUMENTS));
    assert_int_equal(sum_after(*state, "{'$match': {}}"), first_sum + (int64_t)3 * DOCUMENTS * DOCUMENTS);
    struct slice deleted = served_run(*state, json("{'delete': 'c', 'deletes': [{'q': {}, 'limit': 0, 'hint': 'n'}]}"));
    assert_int_equal(number_to_saturated_int64(document_get(deleted, "n")), DOCUMENTS);
}

static void a_unique_index_is_checked_across_snapshots(void **state) {
    struct served *served = *state;
    struct slice unique = json("{'key': {'n': 1, 'at': 1}, 'name': 'unique', 'unique': true}");
    assert_ok(fixture_try_index(&served->fixture, unique, &err));
    fixture_drop_index(&served->fixture, "unique");
    served_run(served,
               json("{'update': 'c', 'updates': [{'q': {'_id': 0}, 'u': {'$set': {'n': %d}}}]}", DOCUMENTS - 1));
    assert_error(fixture_try_index(&served->fixture, unique, &err), ERROR_DUPLICATE_KEY);
}

/* The errors of a validate that has renewed its snapshot. */
static struct value errors_after_renewal(struct served *served) {
    for (;;) {
        struct slice reply = served_run(served, json("{'validate': 'c'}"));
        assert_int_equal(number_to_saturated_int64(document_get(reply, "nrecords")), DOCUMENTS);
        if (!value_is_missing(first_of(document_get(reply, "warnings")))) {
            return document_get(reply, "errors");
        }
    }
}

static void validate_finds_an_extra_entry_across_snapshots(void **state) {
    struct fixture *f = &((struct served *)*state)->fixture;
    assert_value(errors_after_renewal(*state), "[]");
    const struct schema *schema = collection_schema(f->collection);
    struct store_table table = index_table(f->collection, &schema->indexes[1]);
    schema_release(schema);
    struct slice key;
    assert_ok(store_last_key(store_latest(f->engine->store), table, test_arena(), &key, &err));
    struct slice stray = arena_copy(test_arena(), key);
    ((uint8_t *)stray.data)[stray.size - 1] ^= 1;
    struct store_batch *batch = store_batch_new(f->engine->store);
    store_batch_put(batch, table, stray, (struct slice){0});
    assert_ok(store_write(f->engine->store, batch, &err));
    assert_value(errors_after_renewal(*state), "['1 index entries belong to no document in \\\"n\\\"']");
    store_batch_delete(batch, table, stray);
    assert_ok(store_write(f->engine->store, batch, &err));
    store_batch_free(batch);
}

static int64_t erased_through_ms(struct served *served, const char *command) {
    return document_get(served_run(served, json("{'%s': 1, '$db': 'admin'}", command)), "erasedThrough").int64;
}

TEST(no_step_of_the_clock_makes_a_removal_look_erased) {
    struct served *served = served_open();
    fixture_index(&served->fixture, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 3600}");
    fixture_fill(&served->fixture, 0, 2, 0);
    struct slice delete_one = json("{'delete': 'c', 'deletes': [{'q': {}, 'limit': 1}]}");
    clock_set_wall_ms(200000);
    assert_int_equal(erased_through_ms(served, "expiryReport"), 200000);
    clock_set_wall_ms(100000);
    served_run(served, delete_one);
    clock_set_wall_ms(250000);
    assert_in_range(erased_through_ms(served, "expiryReport"), 0, 100000);
    assert_int_equal(erased_through_ms(served, "expiryErase"), 250000);

    served_run(served, delete_one);
    served_restart_at(served, 10000);
    assert_in_range(erased_through_ms(served, "expiryReport"), 0, 10000);
    assert_int_equal(erased_through_ms(served, "expiryErase"), 10000);
    served_close(served);
}

int main(void) {
#define IMPATIENT(test) cmocka_unit_test_setup_teardown(test, open_impatient, close_impatient)
    const struct CMUnitTest tests[] = {
        IMPATIENT(a_read_that_renews_its_snapshot_gives_each_document_once),
        IMPATIENT(a_write_never_meets_its_own_changes_in_a_new_snapshot),
        IMPATIENT(a_unique_index_is_checked_across_snapshots),
        IMPATIENT(validate_finds_an_extra_entry_across_snapshots),
        cmocka_unit_test(no_step_of_the_clock_makes_a_removal_look_erased),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
