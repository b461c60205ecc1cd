/* The actions that read: queries while time passes, cursors that wait while other actions go on, and the reads that
 * follow every action. */
#include "doc/number.h"
#include "support/model.h"

/* Each of these pipelines must pass on the documents that it is given. */
static const struct shape {
    const char *stages; /* NULL for the find command. */
    bool computed;      /* Its rows stand as they were read. */
    bool doubles;       /* It gives each row twice. */
} shapes[] = {
    {NULL},
    {NULL},
    {"{'$project': {'rank': 1}}"},
    {"{'$sample': {'size': 1000}}"},
    {"{'$set': {'two': [1, 2]}}, {'$unwind': '$two'}", .doubles = true},
    {"{'$unionWith': {'coll': 'c'}}", .doubles = true},
    {"{'$lookup': {'from': 'c', 'localField': '_id', 'foreignField': '_id', 'as': 'j'}}, {'$unwind': '$j'}"},
    {"{'$lookup': {'from': 'c', 'localField': '_id', 'foreignField': 'rank', 'as': 'j'}}, {'$match': {'j': {'$size': "
     "1}}}"},
    {"{'$graphLookup': {'from': 'c', 'startWith': '$_id', 'connectFromField': 'rank', 'connectToField': '_id', 'as': "
     "'j'}}, {'$unwind': '$j'}"},
    {"{'$group': {'_id': '$_id', 'rank': {'$max': '$rank'}}}", .computed = true},
    {"{'$facet': {'a': [{'$sort': {'version': 1}}]}}, {'$unwind': '$a'}, {'$replaceWith': '$a'}", .computed = true},
};

/* The documents of QUERY_SPAN ranks, in order of rank. */
struct query {
    const struct shape *shape;
    const char *collection;
    int32_t from;
    int direction;
    int32_t skip;
    int32_t limit;
};

static struct query random_query(struct model *m, int32_t around) {
    struct query query = {.shape = &shapes[below(m, COUNT_OF(shapes))]};
    query.collection = below(m, 4) == 0 ? "view" : "c";
    query.from = (int32_t)max_int64(0, min_int64(around - below(m, 2) * below(m, QUERY_SPAN), IDS - QUERY_SPAN));
    query.direction = below(m, 3) == 0 ? -1 : 1;
    query.skip = below(m, 2) * below(m, 4);
    query.limit = below(m, 2) == 0 ? 1 + below(m, 12) : 1000;
    return query;
}

static const char *filter_of(struct query query) {
    return arena_format(test_arena(), "{'rank': {'$gte': %d, '$lt': %d}}", query.from, query.from + QUERY_SPAN);
}

static struct slice command_of(struct query query, int32_t batch_size) {
    const char *filter = filter_of(query);
    if (query.shape->stages == NULL) {
        return json("{'find': '%s', 'filter': %s, 'sort': {'rank': %d}, 'skip': %d, 'limit': %d, 'batchSize': %d}",
                    query.collection, filter, query.direction, query.skip, query.limit, batch_size);
    }
    return json("{'aggregate': '%s', 'pipeline': [{'$match': %s}, %s, {'$match': %s}, {'$sort': {'rank': %d}}, "
                "{'$skip': %d}, {'$limit': %d}], 'cursor': {'batchSize': %d}}",
                query.collection, filter, query.shape->stages, filter, query.direction, query.skip, query.limit,
                batch_size);
}

/* The rows that the query has if it is judged at at_ms. */
static struct open_cursor rows_at(const struct model *m, struct query query, int64_t at_ms) {
    struct open_cursor result = {.collection = query.collection};
    int32_t copies = query.shape->doubles ? 2 : 1;
    for (int32_t i = 0, skipped = 0; i < copies * QUERY_SPAN && result.count < (size_t)query.limit; i++) {
        int32_t id = query.from + (query.direction > 0 ? i / copies : QUERY_SPAN - 1 - i / copies);
        const struct item *item = &m->items[id];
        if (is_seen_at(m, item, at_ms) && skipped++ >= query.skip) {
            result.rows[result.count++] = (struct waiting_row){id, item->first_version, deadline_of(m, item)};
        }
    }
    return result;
}

static struct slice batch_of(struct slice reply) {
    struct slice cursor = document_get(reply, "cursor").bytes;
    struct value first = document_get(cursor, "firstBatch");
    return (value_is_missing(first) ? document_get(cursor, "nextBatch") : first).bytes;
}

static int64_t cursor_id_of(struct slice reply) {
    return document_get(document_get(reply, "cursor").bytes, "id").int64;
}

/* Whether an array of documents, or of their ids, is the first `count` rows. */
static bool holds_rows(struct slice array, const struct open_cursor *expected, size_t count) {
    size_t i = 0;
    FOR_EACH_FIELD (element, array) {
        struct value id =
            element.value.type == BSON_TYPE_DOCUMENT ? document_get(element.value.bytes, "_id") : element.value;
        if (i == count || id.int32 != expected->rows[i++].id) {
            return false;
        }
    }
    return i == count;
}

enum answer { ANSWER_ROWS, ANSWER_DISTINCT, ANSWER_COUNT };

static bool is_answer(enum answer kind, struct slice reply, const struct open_cursor *expected) {
    if (kind == ANSWER_COUNT) {
        return number_to_saturated_int64(document_get(reply, "n")) == (int64_t)expected->count;
    }
    return holds_rows(kind == ANSWER_ROWS ? batch_of(reply) : document_get(reply, "values").bytes, expected,
                      expected->count);
}

/* The answer must be right for one moment while the command ran. */
void run_query(struct model *m) {
    struct query query = random_query(m, approach_a_death(m));
    enum answer kind = below(m, 6) > 0 ? ANSWER_ROWS : below(m, 2) == 0 ? ANSWER_DISTINCT : ANSWER_COUNT;
    struct slice command = command_of(query, 1000);
    if (kind != ANSWER_ROWS) {
        query = (struct query){shapes, query.collection, query.from, .direction = 1, .limit = QUERY_SPAN};
        command = kind == ANSWER_COUNT
                      ? json("{'count': '%s', 'query': %s}", query.collection, filter_of(query))
                      : json("{'distinct': '%s', 'key': 'rank', 'query': %s}", query.collection, filter_of(query));
    }
    struct slice reply = {0};
    int64_t end_ms = 0;
    assert_ok(try_while_time_passes(m, command, &reply, &end_ms, &err));
    bool fits = false;
    for (int64_t at_ms = m->now_ms; !fits && at_ms <= end_ms; at_ms++) {
        struct open_cursor expected = rows_at(m, query, at_ms);
        fits = is_answer(kind, reply, &expected);
    }
    expect(m, fits,
           arena_format(&m->f->op.arena, "no one horizon explains the answer to %s",
                        value_describe(&m->f->op.arena, value_document(command))),
           query.from);
    for (int32_t id = query.from; id < query.from + QUERY_SPAN; id++) {
        m->met->deaths_in_reads += is_seen_at(m, &m->items[id], m->now_ms) && !is_seen_at(m, &m->items[id], end_ms);
    }
    m->now_ms = end_ms;
}

void open_cursor(struct model *m) {
    struct open_cursor *cursor = &m->cursors[below(m, CURSORS)];
    struct query query = random_query(m, approach_a_death(m));
    if (cursor->id != 0) {
        return;
    }
    if (!query.shape->computed && !query.shape->doubles) {
        query.limit = QUERY_SPAN; /* With a lower limit, a later read could replace the rows that are left out. */
    }
    struct slice reply = served_run(m->served, command_of(query, 1));
    *cursor = rows_at(m, query, m->now_ms);
    cursor->id = cursor_id_of(reply);
    cursor->computed = query.shape->computed;
    cursor->next = min_size(1, cursor->count);
    expect(m, holds_rows(batch_of(reply), cursor, cursor->next), "a first batch is wrong", query.from);
    expect(m, cursor->id != 0 || cursor->next == cursor->count, "a cursor ended early", query.from);
}

void note_deletion(struct model *m, int32_t id) {
    for (struct open_cursor *cursor = m->cursors; cursor < m->cursors + CURSORS; cursor++) {
        for (struct waiting_row *row = cursor->rows; row < cursor->rows + cursor->count; row++) {
            row->deleted |= row->id == id && row->first_version == m->items[id].first_version;
        }
    }
    m->items[id] = (struct item){.fate = ABSENT};
}

static bool is_row_live_at(const struct model *m, const struct waiting_row *row, int64_t at_ms) {
    return m->items[row->id].first_version == row->first_version && is_seen_at(m, &m->items[row->id], at_ms);
}

/* Checks that the rows before the one with this id, or all if it is IDS, could be left out at at_ms. */
static void pass_over_rows(struct model *m, struct open_cursor *cursor, int32_t id, int64_t at_ms) {
    for (; cursor->next < cursor->count && cursor->rows[cursor->next].id != id; cursor->next++) {
        const struct waiting_row *row = &cursor->rows[cursor->next];
        expect(m, !cursor->computed && !is_row_live_at(m, row, at_ms), "a cursor left out a live document", row->id);
        m->met->rows_expired += !row->deleted;
        m->met->rows_replaced += !row->deleted && is_seen_at(m, &m->items[row->id], at_ms);
    }
}

void continue_cursor(struct model *m) {
    struct open_cursor *cursor = &m->cursors[below(m, CURSORS)];
    if (cursor->id == 0) {
        return;
    }
    struct slice command = json("{'getMore': {'$numberLong': '%" PRId64 "'}, 'collection': '%s', 'batchSize': %d}",
                                cursor->id, cursor->collection, 1 + below(m, 20));
    struct slice reply = {0};
    int64_t end_ms = 0;
    assert_ok(try_while_time_passes(m, command, &reply, &end_ms, &err));
    FOR_EACH_FIELD (element, batch_of(reply)) {
        int32_t id = document_get(element.value.bytes, "_id").int32;
        pass_over_rows(m, cursor, id, end_ms);
        expect(m, cursor->next < cursor->count, "a cursor gave a document that is not in its result", id);
        const struct waiting_row *row = &cursor->rows[cursor->next++];
        bool live = is_row_live_at(m, row, m->now_ms);
        expect(m, live || row->deleted || cursor->computed, "a cursor gave a dead document", id);
        m->met->rows_refreshed +=
            live && !cursor->computed && !m->brake && !m->periodic && row->deadline_ms <= m->now_ms;
    }
    cursor->id = cursor_id_of(reply);
    if (cursor->id == 0) {
        pass_over_rows(m, cursor, IDS, end_ms);
    }
    m->now_ms = end_ms;
}

static struct slice fetch(struct model *m, int32_t id) {
    struct arena *arena = &m->f->op.arena;
    struct slice filter = document_with(arena, document_empty(), "_id", value_int32(id));
    struct slice command = document_with(arena, document_empty(), "find", value_text("c"));
    return document_at(batch_of(served_run(m->served, document_with(arena, command, "filter", value_document(filter)))),
                       0)
        .bytes;
}

void check_reads(struct model *m) {
    int64_t live = 0;
    int64_t flagged = 0;
    int64_t keyed = 0;
    int64_t dates = 0;
    for (int32_t id = 0; id < IDS; id++) {
        const struct item *item = &m->items[id];
        bool is_live = item->fate == LIVE;
        if (id % (IDS / HOT_IDS) == 0) {
            struct slice expected = is_live ? encode(m, id, item) : (struct slice){0};
            expect(m, slice_equal(fetch(m, id), expected), "a read by _id is wrong", id);
        }
        live += is_live;
        flagged += is_live && item->flagged;
        keyed += is_live && item->key != 0;
        dates += is_live ? 1 + (item->date_count == 2 && item->dates[0] != item->dates[1]) : 0;
    }
    const int64_t entries[INDEX_COUNT] = {[AT] = dates, [SEEN] = flagged, [KEY] = keyed};
    int which = below(m, INDEX_COUNT);
    struct value counted = document_get(served_run(m->served, json("{'count': 'c'}")), "n");
    expect(m, number_to_saturated_int64(counted) == live, "a count is wrong", -1);
    expect(m, fixture_count(m->f, NULL) == live, "a scan is wrong", -1);
    expect(m, m->lifetimes[which] == NO_INDEX || fixture_count(m->f, index_names[which]) == entries[which],
           "an index scan is wrong", -1);
}
