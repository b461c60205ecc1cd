/* Threads ask the questions that pass over index entries or fetch ahead, while documents expire in waves, the reaper
 * removes them, and a writer stores more that have expired already. Each answer must be right for one moment. */
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "doc/builder.h"
#include "doc/number.h"
#include "query/pipeline/pipeline.h"
#include "support/fixture.h"

/* Document n expires at n / WAVE + 1 milliseconds. The last of them outlive the race. */
enum { WAVE = 40, WAVES = 10, DOCUMENTS = 1000, USERS = 4, SHUFFLER = 613, SKIPPED = 150, SAMPLED = 8 };
enum { READERS = 2, PAUSE_US = 200 };

enum question {
    COUNT,
    COUNT_BY_TAG,
    COUNT_BY_TAGS,
    DEEP_PAGE,
    FIRST_OF_GROUPS,
    LAST_OF_GROUPS,
    COVERED_SUM,
    FETCHED_SUM,
    SAMPLE,
    QUESTION_COUNT
};

/* Each gives one row, with the answer in `n`. No index holds `copy`, which equals `n`. */
static const char *const pipelines[] = {
    [COUNT] = "[{'$match': {'n': {'$gte': 0}}}, {'$count': 'n'}]",
    [COUNT_BY_TAG] = "[{'$match': {'tags': -1}}, {'$count': 'n'}]",
    [COUNT_BY_TAGS] = "[{'$match': {'tags': {'$gte': -1}}}, {'$count': 'n'}]",
    [DEEP_PAGE] = "[{'$sort': {'n': 1}}, {'$skip': 150}, {'$limit': 1}]",
    [FIRST_OF_GROUPS] = "[{'$sort': {'user': 1, 'n': 1}}, {'$group': {'_id': '$user', 'n': {'$first': '$copy'}}}, "
                        "{'$group': {'_id': null, 'n': {'$sum': '$n'}}}]",
    [LAST_OF_GROUPS] = "[{'$sort': {'user': -1, 'n': -1}}, {'$group': {'_id': '$user', 'n': {'$last': '$copy'}}}, "
                       "{'$group': {'_id': null, 'n': {'$sum': '$n'}}}]",
    [COVERED_SUM] = "[{'$match': {'n': {'$gte': 0}}}, {'$group': {'_id': null, 'n': {'$sum': '$n'}}}]",
    [FETCHED_SUM] = "[{'$match': {'n': {'$gte': 0}}}, {'$group': {'_id': null, 'n': {'$sum': '$copy'}}}]",
    [SAMPLE] = "[{'$sample': {'size': 8}}, {'$group': {'_id': '$n'}}, {'$group': {'_id': null, 'n': {'$min': '$_id'}, "
               "'last': {'$max': '$_id'}, 'count': {'$sum': 1}}}]",
};

struct race {
    struct fixture *f;
    struct slice stages[QUESTION_COUNT];
    atomic_bool over;
    _Atomic(const char *) breach;
    atomic_int answers;
};

struct racer {
    struct race *race;
    bool (*act)(struct racer *racer, struct error *err);
    pthread_t thread;
    struct operation op;
    int32_t turns;
};

static struct slice numbered(struct arena *arena, int32_t n, int64_t deadline_ms) {
    struct builder document = builder_document(arena);
    builder_add(&document, "_id", value_int32(n < DOCUMENTS ? n * SHUFFLER % DOCUMENTS : n));
    builder_add(&document, "at", value_date(deadline_ms));
    builder_add(&document, "user", value_int32(n % USERS));
    builder_add(&document, "n", value_int32(n));
    builder_add(&document, "copy", value_int32(n));
    builder_open_array(&document, "tags");
    builder_push(&document, value_int32(-1));
    builder_push(&document, value_int32(n % USERS));
    builder_close(&document);
    return builder_finish(&document);
}

/* `first` is the number of the first live document. */
static bool is_answer(enum question question, struct slice row, int64_t first) {
    int64_t n = number_to_saturated_int64(document_get(row, "n"));
    switch (question) {
    case COUNT:
    case COUNT_BY_TAG:
    case COUNT_BY_TAGS:
        return n == DOCUMENTS - first;
    case DEEP_PAGE:
        return n == first + SKIPPED;
    case FIRST_OF_GROUPS:
    case LAST_OF_GROUPS:
        return n == USERS * first + USERS * (USERS - 1) / 2;
    case SAMPLE:
        return n >= first && document_get(row, "last").int32 < DOCUMENTS && document_get(row, "count").int32 == SAMPLED;
    default:
        return n == (first + DOCUMENTS - 1) * (DOCUMENTS - first) / 2;
    }
}

static bool ask(struct racer *racer, struct error *err) {
    struct race *race = racer->race;
    enum question question = racer->turns % QUESTION_COUNT;
    struct pipeline_spec spec = {.engine = race->f->engine,
                                 .database = "test",
                                 .collection = "c",
                                 .stages = race->stages[question],
                                 .sort_memory_bytes = MIB,
                                 .group_memory_bytes = MIB};
    struct arena arena = {0};
    struct source *source = NULL;
    struct row row = {0};
    int64_t at_ms = clock_wall_ms();
    bool ok = pipeline_open(&racer->op, &spec, &arena, &source, err) && source_next(source, &racer->op, &row, err);
    bool fits = false;
    for (; !row_is_end(row) && !fits && at_ms <= clock_wall_ms(); at_ms++) {
        fits = is_answer(question, row.document, at_ms * WAVE);
    }
    if (ok && !fits) {
        race->breach = pipelines[question];
    }
    race->answers++;
    source_close(source);
    arena_free(&arena);
    return ok;
}

/* It rests in every other wave, so that readers also meet a collection in which nothing stored has expired. */
static bool insert_expired(struct racer *racer, struct error *err) {
    usleep(10 * PAUSE_US);
    return clock_wall_ms() % 2 == 0 || put_new(&racer->op, racer->race->f->collection,
                                               numbered(&racer->op.arena, DOCUMENTS + racer->turns, 0), err);
}

static void *run(void *argument) {
    struct racer *racer = argument;
    struct race *race = racer->race;
    operation_attach(&racer->op, engine_operations(race->f->engine), "racer", NULL);
    for (struct error err; !race->over && race->breach == NULL; racer->turns++) {
        if (!racer->act(racer, &err)) {
            race->breach = "an operation failed";
        }
        arena_reset(&racer->op.arena);
    }
    operation_detach(&racer->op);
    return NULL;
}

/* The clock and the reaper keep pace with the readers, however slow the machine is. */
static void await_answers(struct race *race) {
    for (int wanted = race->answers + READERS * QUESTION_COUNT; race->answers < wanted && race->breach == NULL;) {
        usleep(PAUSE_US);
    }
}

TEST(reads_through_an_index_race_expiry_and_each_sees_one_moment) {
    static struct race race;
    struct fixture *f = race.f = fixture_open(REAPER_HELD, "{}");
    fixture_index(f, "{'key': {'at': 1}, 'name': 'at', 'expireAfterSeconds': 0}");
    fixture_index(f, "{'key': {'n': 1}, 'name': 'n'}");
    fixture_index(f, "{'key': {'user': 1, 'n': 1}, 'name': 'user'}");
    fixture_index(f, "{'key': {'tags': 1}, 'name': 'tags'}");
    for (int32_t n = 0; n < DOCUMENTS; n++) {
        assert_ok(put_new(&f->op, f->collection, numbered(test_arena(), n, n / WAVE + 1), &err));
    }
    for (enum question question = COUNT; question < QUESTION_COUNT; question++) {
        race.stages[question] = json_value("%s", pipelines[question]).bytes;
    }
    struct racer racers[] = {{.act = ask}, {.act = ask, .turns = QUESTION_COUNT / 2}, {.act = insert_expired}};
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        racers[i].race = &race;
        assert_ok(thread_start(&racers[i].thread, "racer", run, &racers[i], &err));
    }
    for (int64_t now_ms = 1; now_ms <= WAVES; now_ms++) {
        clock_set_wall_ms(now_ms);
        await_answers(&race);
        fixture_reap(f);
        await_answers(&race);
    }
    race.over = true;
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        pthread_join(racers[i].thread, NULL);
    }
    if (race.breach != NULL) {
        fail_msg("%s", race.breach);
    }
    fixture_reap(f);
    assert_int_equal(fixture_stored(f), DOCUMENTS - WAVES * WAVE);
    fixture_close(f);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(reads_through_an_index_race_expiry_and_each_sees_one_moment)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
