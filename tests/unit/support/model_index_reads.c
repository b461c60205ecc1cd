/* The reads that pass over index entries without fetching their documents, or fetch many at once. They have an index to
 * themselves, which lasts for one action. It runs against the order of the ids, so its fetches count as scattered. */
#include "doc/number.h"
#include "support/model.h"

enum question { COUNT, DEEP_PAGE, FIRST_OF_GROUP, LAST_OF_GROUP, GREATEST_OF_GROUP, COVERED_SUM, SUM, QUESTION_COUNT };
enum { SKIPPED = 20, NONE = -1, WINDOW_REACHED = 64, SAMPLED = 3 };

/* Each gives {n: ...} for the documents with one value of `flagged`, or nothing if there are too few. */
static const char *stages_for(enum question question, bool flagged) {
    static const char *const stages[] = {
        [COUNT] = "{'$count': 'n'}",
        [DEEP_PAGE] = "{'$sort': {'rank': 1}}, {'$skip': 20}, {'$limit': 1}, {'$set': {'n': '$_id'}}",
        [FIRST_OF_GROUP] = "{'$sort': {'rank': 1}}, {'$group': {'_id': '$flagged', 'n': {'$first': '$_id'}}}",
        [LAST_OF_GROUP] = "{'$sort': {'rank': 1}}, {'$group': {'_id': '$flagged', 'n': {'$last': '$_id'}}}",
        [GREATEST_OF_GROUP] = "{'$group': {'_id': '$flagged', 'n': {'$max': '$rank'}}}",
        [COVERED_SUM] = "{'$group': {'_id': null, 'n': {'$sum': '$rank'}}}",
        [SUM] = "{'$group': {'_id': null, 'n': {'$sum': '$_id'}}}",
    };
    return arena_format(test_arena(), "{'aggregate': 'c', 'pipeline': [{'$match': {'flagged': %s}}, %s], 'cursor': {}}",
                        flagged ? "true" : "false", stages[question]);
}

static int64_t answer_at(const struct model *m, enum question question, bool flagged, int64_t at_ms) {
    int32_t ids[IDS];
    int32_t count = 0;
    int64_t sum = 0;
    for (int32_t id = 0; id < IDS; id++) {
        if (m->items[id].flagged == flagged && is_seen_at(m, &m->items[id], at_ms)) {
            ids[count++] = id;
            sum += id;
        }
    }
    int32_t position = question == DEEP_PAGE ? SKIPPED : question == FIRST_OF_GROUP ? 0 : count - 1;
    return count == 0 || position >= count ? NONE
           : question == COUNT             ? count
           : question >= COVERED_SUM       ? sum
                                           : ids[position];
}

static int64_t answer_in(struct slice reply) {
    struct value row = document_at(document_get(document_get(reply, "cursor").bytes, "firstBatch").bytes, 0);
    return value_is_missing(row) ? NONE : number_to_saturated_int64(document_get(row.bytes, "n"));
}

static void ask(struct model *m, enum question question, bool flagged) {
    const char *command = stages_for(question, flagged);
    int64_t dead = 0;
    for (int32_t id = 0; id < IDS; id++) {
        dead += m->items[id].fate == DEAD && m->items[id].flagged == flagged;
    }
    int64_t fetched = served_examined(m->served, command).docs_examined;
    int64_t needed = min_int64(answer_at(m, COUNT, flagged, m->now_ms), question == DEEP_PAGE ? SKIPPED + 1 : IDS);
    if (question == SUM) {
        m->met->windows_fetched += dead > 0 && fetched >= WINDOW_REACHED;
    } else {
        m->met->fetches_spared[question] += dead > 0 && 2 * fetched < needed;
    }

    struct slice reply = {0};
    int64_t end_ms = 0;
    assert_ok(try_while_time_passes(m, json("%s", command), &reply, &end_ms, &err));
    bool fits = false;
    for (int64_t at_ms = m->now_ms; !fits && at_ms <= end_ms; at_ms++) {
        fits = answer_in(reply) == answer_at(m, question, flagged, at_ms);
    }
    expect(m, fits, command, NONE);
    m->now_ms = end_ms;
    note_deaths(m);
}

/* Whether it has as many documents as it could, all different and all live. */
static bool is_sample_at(const struct model *m, struct slice batch, int64_t at_ms) {
    size_t live = 0;
    for (int32_t id = 0; id < IDS; id++) {
        live += is_seen_at(m, &m->items[id], at_ms);
    }
    bool drawn[IDS] = {0};
    FOR_EACH_FIELD (row, batch) {
        int32_t id = document_get(row.value.bytes, "_id").int32;
        if (drawn[id] || !is_seen_at(m, &m->items[id], at_ms)) {
            return false;
        }
        drawn[id] = true;
    }
    return document_count(batch) == min_size(live, SAMPLED);
}

static void sample(struct model *m) {
    const char *command = arena_format(
        test_arena(), "{'aggregate': 'c', 'pipeline': [{'$sample': {'size': %d}}], 'cursor': {}}", SAMPLED);
    struct slice reply = served_run(m->served, json("%s", command));
    struct slice batch = document_get(document_get(reply, "cursor").bytes, "firstBatch").bytes;
    expect(m, is_sample_at(m, batch, m->now_ms), command, NONE);
    int64_t dead = 0;
    for (int32_t id = 0; id < IDS; id++) {
        dead += m->items[id].fate == DEAD;
    }
    m->met->samples_drawn += served_examined(m->served, command).docs_examined < dead;
}

void read_from_index(struct model *m) {
    _Static_assert(SUM == COUNT_OF(m->met->fetches_spared), "a counter for each question that spares fetches");
    fixture_index(m->f, "{'key': {'flagged': 1, 'rank': -1}, 'name': 'flagged'}");
    approach_a_death(m);
    for (enum question question = COUNT; question < QUESTION_COUNT; question++) {
        ask(m, question, below(m, 2) == 0);
    }
    sample(m);
    fixture_drop_index(m->f, "flagged");
}
