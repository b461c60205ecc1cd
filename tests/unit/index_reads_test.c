/* Reads that pass over index entries: what they answer while documents expire, and how little they fetch. */
#include "base/budget.h"
#include "base/clock.h"
#include "data/core/commit.h"
#include "doc/key.h"
#include "doc/number.h"
#include "log/log.h"
#include "query/pipeline/pipeline.h"
#include "support/served.h"

enum { DOCUMENTS = 7000, EXPIRING = 700, USERS = 7 };

/* The first tenth expire at 1,000 ms, and the rest much later. */
static struct served *open_users(void) {
    struct served *served = served_open();
    fixture_index(&served->fixture, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 0}");
    fixture_index(&served->fixture, "{'key': {'user': 1, 'at': -1}, 'name': 'user'}");
    fixture_fill(&served->fixture, 0, EXPIRING, 1000);
    fixture_fill(&served->fixture, EXPIRING, DOCUMENTS, 1000000);
    fixture_reap(&served->fixture);
    return served;
}

static struct value batch_of(struct slice reply) {
    struct slice cursor = document_get(reply, "cursor").bytes;
    struct value first = document_get(cursor, "firstBatch");
    return value_is_missing(first) ? document_get(cursor, "nextBatch") : first;
}

static int64_t count_by(struct served *served, struct slice command) {
    return number_to_saturated_int64(document_get(served_run(served, command), "n"));
}

static const char count_users[] = "{'count': 'c', 'query': {'user': {'$gte': 0}}}";

TEST(a_count_fetches_nothing_until_documents_expire_and_then_few) {
    struct served *served = open_users();
    assert_int_equal(count_by(served, json("%s", count_users)), DOCUMENTS);
    assert_int_equal(served_examined(served, count_users).docs_examined, 0);
    clock_set_wall_ms(1000);
    assert_int_equal(count_by(served, json("%s", count_users)), DOCUMENTS - EXPIRING);
    assert_in_range(served_examined(served, count_users).docs_examined, 1, EXPIRING / 10);
    const char *count_all = "{'aggregate': 'c', 'pipeline': [{'$count': 'n'}], 'cursor': {}}";
    assert_value(batch_of(served_run(served, json("%s", count_all))), "[{'n': 6300}]");
    assert_int_equal(served_examined(served, count_all).docs_examined, 0);
    served_close(served);
}

TEST(a_commit_that_has_not_lowered_the_frontier_yet_shows_nothing_expired) {
    struct served *served = open_users();
    struct fixture *f = &served->fixture;
    clock_set_wall_ms(500);
    struct buffer record = {.arena = test_arena()};
    key_add(&record, value_int32(-1), NULL);
    struct rewrite rewrite = {.record = buffer_slice(&record),
                              .after = json("{'_id': -1, 'user': 6, 'at': {'$date': {'$numberLong': '5'}}}")};
    struct commit commit;
    commit_init(&commit, &f->op, f->collection);
    commit.lock.touches_ms = 5;
    assert_ok(commit_begin(&commit, &err));
    assert_ok(rewrite_prepare(&commit, &rewrite, &commit.arena, &err));
    commit_stage(&commit, &rewrite);
    commit_seal(&commit);
    assert_ok(log_commit(f->engine->log, &f->op, commit.batch, &err));
    assert_int_equal(fixture_count(f, "user"), DOCUMENTS);
    assert_int_equal(fixture_count(f, NULL), DOCUMENTS);
    commit_publish(&commit);
    commit_end(&commit);
    assert_int_equal(fixture_stored(f), DOCUMENTS + 1);
    served_close(served);
}

TEST(a_transaction_counts_by_its_own_snapshot_and_writes) {
    struct served *served = open_users();
    struct arena *arena = test_arena();
    clock_set_wall_ms(1000);
    struct slice insert =
        json("{'insert': 'c', 'documents': [{'user': 6}, {'user': 6, 'at': {'$date': {'$numberLong': '5'}}}]}");
    served_run(served, served_in_transaction(arena, insert, 1, 1, true));
    fixture_reap(&served->fixture);
    assert_int_equal(fixture_stored(&served->fixture), DOCUMENTS - EXPIRING);
    struct slice count =
        json("{'aggregate': 'c', 'pipeline': [{'$match': {'user': {'$gte': 0}}}, {'$count': 'n'}], 'cursor': {}}");
    assert_value(batch_of(served_run(served, served_in_transaction(arena, count, 1, 1, false))), "[{'n': 6301}]");
    served_close(served);
}

TEST(a_covered_read_leaves_out_what_expires_between_its_batches) {
    struct served *served = open_users();
    struct slice reply = served_run(
        served, json("{'find': 'c', 'filter': {'user': 0}, 'projection': {'_id': 0, 'user': 1}, 'batchSize': 1}"));
    int64_t id = document_get(document_get(reply, "cursor").bytes, "id").int64;
    clock_set_wall_ms(1000);
    reply = served_run(served, json("{'getMore': {'$numberLong': '%lld'}, 'collection': 'c'}", (long long)id));
    assert_int_equal(document_count(batch_of(reply).bytes), (DOCUMENTS - EXPIRING) / USERS - 1);
    served_close(served);
}

TEST(a_covered_row_that_did_not_fit_its_batch_is_not_taken_for_a_later_document) {
    struct served *served = served_open();
    fixture_index(&served->fixture, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 0}");
    fixture_index(&served->fixture, "{'key': {'user': 1}, 'name': 'user'}");
    fixture_fill(&served->fixture, 0, 3, 1000);
    fixture_reap(&served->fixture);
    /* Each row is made so large that a batch holds one. */
    const char *command = "{'aggregate': 'c', 'cursor': {}, 'pipeline': [{'$match': {'user': {'$gte': 0}}}, "
                          "{'$project': {'_id': 0, 'user': 1, 'pad': {'$range': ['$user', 800000]}}}]}";
    assert_int_equal(served_examined(served, command).docs_examined, 0);
    struct slice reply = served_run(served, json("%s", command));
    assert_int_equal(document_count(batch_of(reply).bytes), 1);
    int64_t id = document_get(document_get(reply, "cursor").bytes, "id").int64;
    clock_set_wall_ms(1000);
    served_run(served, json("{'insert': 'c', 'documents': [{'_id': 1}]}"));
    reply = served_run(served, json("{'getMore': {'$numberLong': '%lld'}, 'collection': 'c'}", (long long)id));
    assert_int_equal(document_count(batch_of(reply).bytes), 0);
    served_close(served);
}

static void check_groups(struct served *served, const char *stages, bool skips) {
    const char *command = arena_format(
        test_arena(), "{'aggregate': 'c', 'pipeline': [%s, {'$sort': {'_id': 1, 'v': 1}}], 'cursor': {}", stages);
    const char *planned = arena_format(test_arena(), "%s}", command);
    struct value scanned = batch_of(served_run(served, json("%s, 'hint': {'$natural': 1}}", command)));
    assert_true(document_count(scanned.bytes) > 1);
    if (!slice_equal(batch_of(served_run(served, json("%s", planned))).bytes, scanned.bytes)) {
        fail_msg("an index changes the answer to %s", stages);
    }
    int64_t keys = served_examined(served, planned).keys_examined;
    if (skips != (keys > 0 && keys < 150)) {
        fail_msg("%s examined %lld keys", stages, (long long)keys);
    }
}

TEST(skipping_through_groups_gives_what_a_scan_gives) {
    struct served *served = open_users();
    served_run(served, json("{'delete': 'c', 'deletes': [{'q': {'_id': {'$gte': 14, '$lt': 6000}}, 'limit': 0}]}"));
    served_run(served, json("{'update': 'c', 'updates': [{'q': {}, 'multi': true, 'u': [{'$set': {'n': '$_id', 'odd': "
                            "{'$mod': ['$_id', 2]}}}]}]}"));
    served_run(served, json("{'insert': 'c', 'documents': [{'n': -1, 'odd': 0}, {'user': null, 'n': -2, 'odd': 0}, "
                            "{'n': -3, 'odd': 0}, {'user': 1, 'n': null}, {'user': 2}, {'user': 9}]}"));
    fixture_index(&served->fixture, "{'key': {'user': 1, 'n': -1}, 'name': 'n'}");
    fixture_index(&served->fixture, "{'key': {'odd': -1, 'user': 1}, 'name': 'odd'}");
    static const char *const skipping[] = {
        "{'$sort': {'user': 1, 'n': -1}}, {'$group': {'_id': '$user', 'v': {'$first': '$$ROOT'}}}",
        "{'$sort': {'user': 1, 'n': -1}}, {'$group': {'_id': '$user', 'v': {'$last': '$_id'}}}",
        "{'$sort': {'user': 1, 'n': 1}}, {'$group': {'_id': {'u': '$user'}, 'v': {'$last': '$n'}}}",
        "{'$sort': {'n': 1}}, {'$group': {'_id': '$user', 'v': {'$first': '$n'}}}",
        "{'$match':{'user':{'$in':[1, null]}}}, {'$sort':{'n':-1}}, {'$group':{'_id':'$user', 'v':{'$last':'$n'}}}",
        "{'$group': {'_id': '$user'}}",
        "{'$group': {'_id': {'u': '$user', 'o': '$odd'}}}",
        "{'$group': {'_id': '$user', 'v': {'$min': '$n'}}}",
        "{'$group': {'_id': '$user', 'v': {'$max': '$n'}}}",
        "{'$group': {'_id': '$user', 'v': {'$top': {'sortBy': {'n': 1}, 'output': '$_id'}}}}",
        "{'$group': {'_id': '$user', 'v': {'$bottom': {'sortBy': {'n': 1}, 'output': '$_id'}}}}",
    };
    for (int64_t now_ms = 0; now_ms <= 1000; now_ms += 1000) {
        clock_set_wall_ms(now_ms);
        for (size_t i = 0; i < COUNT_OF(skipping); i++) {
            check_groups(served, skipping[i], true);
        }
    }
    check_groups(served, "{'$group': {'_id': '$user', 'v': {'$min': '$n'}, 'w': {'$max': '$n'}}}", false);
    check_groups(served,
                 "{'$sort': {'user': 1, 'n': -1}}, {'$skip': 1}, {'$group': {'_id': '$user', 'v': {'$last': '$n'}}}",
                 false);
    served_run(served, json("{'insert': 'c', 'documents': [{'user': [1, 2], 'n': 5}]}"));
    check_groups(served, skipping[0], false);
    served_close(served);
}

/* Those of open_users(), each with three tags. Only those that expire have the tag "early". */
static struct served *open_tagged(void) {
    struct served *served = open_users();
    served_run(served, json("{'update': 'c', 'updates': [{'q': {}, 'multi': true, 'u': [{'$set': {'tags': ['$user', "
                            "{'$add': ['$user', 1]}, {'$cond': [{'$lt': ['$_id', 700]}, 'early', 'all']}]}}]}]}"));
    fixture_index(&served->fixture, "{'key': {'tags': 1, 'at': 1}, 'name': 'tags'}");
    fixture_reap(&served->fixture);
    return served;
}

/* Holds the answer against that of a scan, and returns how many documents it fetched. */
static int64_t fetched_for(struct served *served, const char *fields) {
    struct slice scanned = served_run(served, json("{%s, 'hint': {'$natural': 1}}", fields));
    if (!slice_equal(served_run(served, json("{%s}", fields)), scanned)) {
        fail_msg("an index changes the answer to %s", fields);
    }
    return served_examined(served, arena_format(test_arena(), "{%s}", fields)).docs_examined;
}

TEST(an_index_over_arrays_counts_without_fetching_where_one_element_decides) {
    struct served *served = open_tagged();
    served_run(served, json("{'insert': 'c', 'documents': [{'tags': []}, {'tags': [[1]]}, {'tags': [null, 9]}, {}]}"));
    static const char *const proven[] = {"'count': 'c', 'query': {'tags': 1}",
                                         "'count': 'c', 'query': {'tags': {'$in': [1, 2, 'early']}}",
                                         "'count': 'c', 'query': {'tags': {'$gte': 3}}, 'skip': 9"};
    static const char *const unproven[] = {
        "'count': 'c', 'query': {'tags': null}", "'count': 'c', 'query': {'tags': [1]}",
        "'count': 'c', 'query': {'tags': {'$ne': 1}}", "'count': 'c', 'query': {'tags': {'$all': [1, 2]}}",
        "'count': 'c', 'query': {'tags': {'$gt': 3, '$lt': 3}}"};
    for (int64_t now_ms = 0; now_ms <= 1000; now_ms += 1000) {
        clock_set_wall_ms(now_ms);
        for (size_t i = 0; i < COUNT_OF(proven); i++) {
            assert_in_range(fetched_for(served, proven[i]), 0, now_ms == 0 ? 0 : EXPIRING / 10);
        }
        for (size_t i = 0; i < COUNT_OF(unproven); i++) {
            assert_true(fetched_for(served, unproven[i]) > 0);
        }
    }
    served_close(served);
}

TEST(a_distinct_over_arrays_fetches_a_live_document_for_each_element) {
    struct served *served = open_tagged();
    const char *all = "'distinct': 'c', 'key': 'tags'";
    served_run(served,
               json("{'insert': 'c', 'documents': [{'tags': []}, {}, {'tags': [[1], 1]}, {'tags': [20, 20]}]}"));
    assert_in_range(fetched_for(served, all), 1, 20);
    served_run(served, json("{'insert': 'c', 'documents': [{'tags': [null]}]}"));
    assert_in_range(fetched_for(served, all), 1, 20);
    assert_true(fetched_for(served, "'distinct': 'c', 'key': 'tags', 'query': {'tags': 'all'}") > DOCUMENTS / 2);
    clock_set_wall_ms(1000);
    assert_in_range(fetched_for(served, all), 1, 20 + EXPIRING);
    assert_value(document_get(served_run(served, json("{%s}", all)), "values"),
                 "[null, 0, 1, 2, 3, 4, 5, 6, 7, 20, 'all', [1]]");
    served_close(served);
}

enum { SHUFFLER = 2477 }; /* It shares no factor with DOCUMENTS. */

/* The documents of open_users() in `c`, with their numbers in `n`, and ids in another order. */
static struct served *open_shuffled(void) {
    struct served *served = open_users();
    served_run(served, json("{'aggregate': 'c', 'cursor': {}, 'pipeline': [{'$set': {'n': '$_id', '_id': {'$toString': "
                            "{'$mod': [{'$multiply': ['$_id', %d]}, %d]}}}}, {'$merge': 'c'}]}",
                            SHUFFLER, DOCUMENTS));
    served_run(served, json("{'delete': 'c', 'deletes': [{'q': {'n': null}, 'limit': 0}]}"));
    fixture_index(&served->fixture, "{'key': {'n': 1}, 'name': 'n'}");
    return served;
}

/* Returns the number that the next batch should begin with. */
static int32_t check_run(struct slice reply, int32_t next, int32_t step) {
    FOR_EACH_FIELD (row, batch_of(reply).bytes) {
        assert_int_equal(document_get(row.value.bytes, "n").int32, next);
        next += step;
    }
    return next;
}

TEST(fetching_ahead_keeps_the_order_and_leaves_out_what_expires) {
    struct served *served = open_shuffled();
    served->fixture.engine->memory_bytes = 4 * (size_t)MIB; /* For several windows. */
    struct slice reply = served_run(served, json("{'find': 'c', 'sort': {'n': 1}, 'batchSize': 400}"));
    int64_t id = document_get(document_get(reply, "cursor").bytes, "id").int64;
    assert_int_equal(check_run(reply, 0, 1), 400);
    clock_set_wall_ms(1000);
    reply = served_run(served, json("{'getMore': {'$numberLong': '%lld'}, 'collection': 'c'}", (long long)id));
    assert_int_equal(check_run(reply, EXPIRING, 1), DOCUMENTS);

    struct slice backward = json("{'find': 'c', 'sort': {'n': -1}, 'skip': 5, 'batchSize': 9000}");
    assert_int_equal(check_run(served_run(served, backward), DOCUMENTS - 6, -1), EXPIRING - 1);
    struct slice removal = json("{'delete': 'c', 'deletes': [{'q': {'n': {'$lt': 1000}}, 'limit': 0}]}");
    served_run(served, served_in_transaction(test_arena(), removal, 1, 1, true));
    reply = served_run(served, served_in_transaction(test_arena(), backward, 1, 1, false));
    assert_int_equal(check_run(reply, DOCUMENTS - 6, -1), 999);
    served_close(served);
}

/* The memory that a pipeline holds after 100 rows, of so many that its reader has announced. */
static int64_t memory_for(struct fixture *f, const char *stages, int64_t expected) {
    struct pipeline_spec spec = {
        .engine = f->engine, .database = "test", .collection = "c", .stages = json_value("%s", stages).bytes};
    struct arena arena = {0};
    struct source *source = NULL;
    struct row row = {0};
    assert_ok(pipeline_open(&f->op, &spec, &arena, &source, &err));
    int64_t before = budget_thread_balance();
    source_expect(source, expected);
    for (int i = 0; i < 100; i++) {
        assert_ok(source_next(source, &f->op, &row, &err));
    }
    int64_t taken = budget_thread_balance() - before;
    source_close(source);
    arena_free(&arena);
    return taken;
}

TEST(only_rows_that_will_be_read_are_fetched_ahead) {
    struct served *served = open_shuffled();
    struct fixture *f = &served->fixture;
    assert_true(memory_for(f, "[{'$sort': {'n': 1}}]", INT64_MAX) > (int64_t)DOCUMENTS * 100);
    assert_true(memory_for(f, "[{'$sort': {'n': 1}}]", 100) < (int64_t)64 * KIB);
    const char *limited =
        "[{'$sort': {'n': 1}}, {'$set': {'x': '$n'}}, {'$match': {'x': {'$gt': 5}}}, {'$limit': 100}]";
    assert_true(memory_for(f, limited, INT64_MAX) < (int64_t)64 * KIB);
    served_close(served);
}

TEST(an_unwound_join_remembers_a_match_only_until_its_batch_ends) {
    struct served *served = open_users();
    served_run(served, json("{'delete': 'c', 'deletes': [{'q': {'_id': 3}, 'limit': 1}]}"));
    const char *command =
        "{'aggregate': 'c', 'cursor': {'batchSize': 70}, 'pipeline': [{'$match': {'_id': {'$gte': 700, '$lt': 840}}}, "
        "{'$lookup': {'from': 'c', 'localField': 'user', 'foreignField': '_id', 'as': 'who'}}, "
        "{'$unwind': {'path': '$who', 'preserveNullAndEmptyArrays': true, 'includeArrayIndex': 'place'}}]}";
    int64_t before = served->fixture.op.counts.docs_examined;
    struct slice reply = served_run(served, json("%s", command));
    assert_true(served->fixture.op.counts.docs_examined - before < 90);
    assert_int_equal(document_count(batch_of(reply).bytes), 70);
    FOR_EACH_FIELD (row, batch_of(reply).bytes) {
        struct value user = document_get(row.value.bytes, "user");
        struct value joined = document_get(document_get(row.value.bytes, "who").bytes, "_id");
        assert_true(user.int32 == 3 ? value_is_missing(joined) : value_identical(joined, user));
        assert_value(document_get(row.value.bytes, "place"), user.int32 == 3 ? "null" : "{'$numberLong': '0'}");
    }
    int64_t id = document_get(document_get(reply, "cursor").bytes, "id").int64;
    clock_set_wall_ms(1000);
    reply = served_run(served, json("{'getMore': {'$numberLong': '%lld'}, 'collection': 'c'}", (long long)id));
    assert_int_equal(document_count(batch_of(reply).bytes), 70);
    FOR_EACH_FIELD (row, batch_of(reply).bytes) {
        assert_true(value_is_missing(document_get(row.value.bytes, "who")));
    }
    served_close(served);
}

enum { SAMPLE_SIZE = 10, SAMPLES = 300, BINS = 21 };

/* Adds one sample to the bins, each of which stands for as many live documents. Returns how many it fetched. */
static int64_t draw(struct fixture *f, uint64_t seed, int *bins) {
    struct pipeline_spec spec = {.engine = f->engine,
                                 .database = "test",
                                 .collection = "c",
                                 .sort_memory_bytes = MIB,
                                 .stages = json_value("[{'$sample': {'size': %d}}]", SAMPLE_SIZE).bytes,
                                 .sample_seed = seed};
    struct arena arena = {0};
    struct source *source = NULL;
    struct row row = {0};
    bool drawn[DOCUMENTS] = {0};
    int64_t before = f->op.counts.docs_examined;
    assert_ok(pipeline_open(&f->op, &spec, &arena, &source, &err));
    for (int i = 0; i < SAMPLE_SIZE; i++) {
        assert_ok(source_next(source, &f->op, &row, &err));
        int32_t n = document_get(row.document, "n").int32;
        assert_in_range(n, EXPIRING, DOCUMENTS - 1);
        assert_false(drawn[n]);
        drawn[n] = true;
        bins[(n - EXPIRING) * BINS / (DOCUMENTS - EXPIRING)]++;
    }
    assert_ok(source_next(source, &f->op, &row, &err));
    assert_true(row_is_end(row));
    source_close(source);
    arena_free(&arena);
    return f->op.counts.docs_examined - before;
}

static void check_uniform(struct fixture *f) {
    int bins[BINS] = {0};
    for (uint64_t seed = 1; seed <= SAMPLES; seed++) {
        assert_in_range(draw(f, seed, bins), SAMPLE_SIZE, 2 * SAMPLE_SIZE);
    }
    double expected = (double)SAMPLES * SAMPLE_SIZE / BINS;
    double chi_square = 0;
    for (int i = 0; i < BINS; i++) {
        chi_square += (bins[i] - expected) * (bins[i] - expected) / expected;
    }
    assert_true(chi_square < 45.3); /* With 20 degrees of freedom, one fair draw in 1,000 exceeds this. */
}

TEST(a_sample_is_uniform_however_the_ids_lie) {
    struct served *served = open_users();
    served_run(served,
               json("{'aggregate': 'c', 'cursor': {}, 'pipeline': [{'$set': {'n': '$_id', '_id': {'$cond': [{'$lt': "
                    "['$_id', 6900]}, {'$pow': ['$_id', 4]}, {'$toString': '$_id'}]}}}, {'$merge': 'c'}]}"));
    served_run(served, json("{'delete': 'c', 'deletes': [{'q': {'n': null}, 'limit': 0}]}"));
    clock_set_wall_ms(1000);
    check_uniform(&served->fixture);
    served_close(served);
}

TEST(a_sample_stays_uniform_after_writes) {
    struct served *served = open_users();
    served_run(served, json("{'update': 'c', 'updates': [{'q': {}, 'multi': true, 'u': [{'$set': {'n': '$_id'}}]}]}"));
    served_run(served, json("{'aggregate': 'c', 'cursor': {}, 'pipeline': [{'$match': {'n': {'$gte': 3000, '$lt': "
                            "3300}}}, {'$out': 'aside'}]}"));
    served_run(served, json("{'delete': 'c', 'deletes': [{'q': {'n': {'$gte': 3000, '$lt': 3300}}, 'limit': 0}]}"));
    clock_set_wall_ms(1000);
    draw(&served->fixture, 1, (int[BINS]){0});
    served_run(served, json("{'aggregate': 'aside', 'cursor': {}, 'pipeline': [{'$merge': 'c'}]}"));
    served_run(served, json("{'update': 'c', 'updates': [{'q': {'n': {'$gte': 6700}}, 'multi': true, "
                            "'u': {'$set': {'at': {'$date': {'$numberLong': '5000'}}}}}]}"));
    check_uniform(&served->fixture);
    served_close(served);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_count_fetches_nothing_until_documents_expire_and_then_few),
        cmocka_unit_test(a_commit_that_has_not_lowered_the_frontier_yet_shows_nothing_expired),
        cmocka_unit_test(a_transaction_counts_by_its_own_snapshot_and_writes),
        cmocka_unit_test(a_covered_read_leaves_out_what_expires_between_its_batches),
        cmocka_unit_test(a_covered_row_that_did_not_fit_its_batch_is_not_taken_for_a_later_document),
        cmocka_unit_test(skipping_through_groups_gives_what_a_scan_gives),
        cmocka_unit_test(an_index_over_arrays_counts_without_fetching_where_one_element_decides),
        cmocka_unit_test(a_distinct_over_arrays_fetches_a_live_document_for_each_element),
        cmocka_unit_test(fetching_ahead_keeps_the_order_and_leaves_out_what_expires),
        cmocka_unit_test(only_rows_that_will_be_read_are_fetched_ahead),
        cmocka_unit_test(an_unwound_join_remembers_a_match_only_until_its_batch_ends),
        cmocka_unit_test(a_sample_is_uniform_however_the_ids_lie),
        cmocka_unit_test(a_sample_stays_uniform_after_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
