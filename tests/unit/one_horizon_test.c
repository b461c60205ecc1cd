/* What the model cannot see: removal in the middle of a command, how much a write searches, and what pipelines write.
 */
#include "base/clock.h"
#include "doc/number.h"
#include "query/pipeline/pipeline.h"
#include "support/served.h"

enum { DOCUMENTS = 200, FIRST_DEADLINE_MS = 1000 };

/* From FIRST_DEADLINE_MS on, one document expires each millisecond. The clock stands just before that. */
static struct served *open_dying(void) {
    struct served *served = served_open();
    fixture_index(&served->fixture, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 0}");
    for (int32_t id = 0; id < DOCUMENTS; id++) {
        fixture_fill(&served->fixture, id, id + 1, FIRST_DEADLINE_MS + id);
    }
    clock_set_wall_ms(FIRST_DEADLINE_MS - 1);
    return served;
}

static struct slice run_while_time_passes(struct served *served, const char *command) {
    clock_set_ticking(true);
    struct slice reply = served_run(served, json("%s", command));
    clock_set_ticking(false);
    return reply;
}

static int64_t count_of(struct served *served, const char *name) {
    return number_to_saturated_int64(document_get(served_run(served, json("{'count': '%s'}", name)), "n"));
}

TEST(a_join_keeps_what_the_reaper_takes_until_the_batch_ends) {
    struct served *served = open_dying();
    struct fixture *f = &served->fixture;
    served_run(served, json("{'insert': 'keys', 'documents': [{'_id': 1}, {'_id': 2}, {'_id': 3}]}"));
    struct pipeline_spec spec = {
        .engine = f->engine,
        .database = "test",
        .collection = "keys",
        .stages = json_value("[{'$lookup': {'from': 'c', 'localField': '_id', 'foreignField': '_id', 'as': 'j'}}, "
                             "{'$project': {'_id': 0, 'n': {'$size': '$j'}}}]")
                      .bytes,
    };
    struct arena arena = {0};
    struct source *source = NULL;
    struct row row = {0};
    assert_ok(pipeline_open(&f->op, &spec, &arena, &source, &err));
    assert_ok(source_next(source, &f->op, &row, &err));
    clock_set_wall_ms(FIRST_DEADLINE_MS + DOCUMENTS);
    fixture_reap(f);
    assert_int_equal(fixture_stored(f), 0);

    assert_ok(source_next(source, &f->op, &row, &err));
    assert_document(row.document, "{'n': 1}");
    source_pause(source);
    assert_ok(source_next(source, &f->op, &row, &err));
    assert_document(row.document, "{'n': 0}");
    source_close(source);
    arena_free(&arena);
    served_close(served);
}

TEST(a_write_whose_candidate_expires_takes_the_next_without_sorting_again) {
    struct served *served = open_dying();
    served_run(served, json("{'update': 'c', 'updates': [{'q': {}, 'u': [{'$set': {'n': '$_id'}}], 'multi': true}]}"));
    served_run(
        served,
        json("{'update': 'c', 'updates': [{'q': {'n': {'$gte': 30}}, 'u': {'$unset': {'at': 1}}, 'multi': true}]}"));
    served_run(served, json("{'profile': 2}"));
    clock_set_wall_ms(FIRST_DEADLINE_MS);
    struct slice reply = run_while_time_passes(
        served, "{'findAndModify': 'c', 'sort': {'n': 1}, 'update': {'$set': {'at': null}}, 'upsert': true}");
    assert_document(document_get(reply, "value").bytes, "{'_id': 30, 'user': 2, 'n': 30}");
    reply = served_run(
        served, json("{'distinct': 'system.profile', 'key': 'docsExamined', 'query': {'command.findAndModify': 'c'}}"));
    assert_in_range(number_to_saturated_int64(document_at(document_get(reply, "values").bytes, 0)), DOCUMENTS,
                    DOCUMENTS + 30);
    served_close(served);
}

/* Each write to the target reads the clock, so the source's documents expire while they wait in the sort. */
TEST(a_pipeline_writes_all_that_was_live_when_it_began) {
    static const char *const stages[] = {"$out", "$merge"};
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        struct served *served = open_dying();
        served_run(served, json("{'createIndexes': 'copy', 'indexes': [{'key': {'at': 1}, 'name': 'at', "
                                "'expireAfterSeconds': 3600}]}"));
        clock_set_wall_ms(FIRST_DEADLINE_MS - 20);
        run_while_time_passes(
            served,
            arena_format(test_arena(),
                         "{'aggregate': 'c', 'pipeline': [{'$sort': {'user': 1}}, {'%s': 'copy'}], 'cursor': {}}",
                         stages[i]));
        assert_true(count_of(served, "c") < DOCUMENTS);
        assert_int_equal(count_of(served, "copy"), DOCUMENTS);
        served_close(served);
    }
}

TEST(a_merge_into_its_own_source_revives_nothing) {
    struct served *served = open_dying();
    clock_set_wall_ms(FIRST_DEADLINE_MS - 20);
    run_while_time_passes(served,
                          "{'aggregate': 'c', 'pipeline': [{'$set': {'at': null}}, {'$merge': 'c'}], 'cursor': {}}");
    clock_set_wall_ms(clock_wall_ms() + DOCUMENTS);
    assert_in_range(count_of(served, "c"), 1, DOCUMENTS - 1);
    served_close(served);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_join_keeps_what_the_reaper_takes_until_the_batch_ends),
        cmocka_unit_test(a_write_whose_candidate_expires_takes_the_next_without_sorting_again),
        cmocka_unit_test(a_pipeline_writes_all_that_was_live_when_it_began),
        cmocka_unit_test(a_merge_into_its_own_source_revives_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
