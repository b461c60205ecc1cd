/* query/pipeline/graph_lookup.c: $graphLookup, a breadth-first search with one query for each level. */
#include "base/key_table.h"
#include "doc/key.h"
#include "doc/number.h"
#include "doc/projection/projection.h"
#include "query/pipeline/join.h"
#include "query/pipeline/join_table.h"

enum {
    ERROR_GRAPH_TOO_LARGE = 40099,
    ERROR_GRAPH_DEPTH_TYPE = 40100,
    ERROR_GRAPH_DEPTH_NEGATIVE = 40101,
    ERROR_GRAPH_DEPTH_NOT_WHOLE = 40102,
    ERROR_GRAPH_FIELD_TYPE = 40103,
    ERROR_GRAPH_OPTION = 40104,
    ERROR_GRAPH_INCOMPLETE = 40105,
    ERROR_GRAPH_RESTRICTION_TYPE = 40185,
};

struct graph_stage {
    struct stage base;
    struct scope scope;
    const struct expr *start;
    struct path connect_from;
    struct path connect_to;
    struct path as;
    struct path depth_field; /* Its count is 0 for none. */
    int64_t depth_max;

    struct join_table table; /* Its stages are the restriction's $match, or none. */
    bool repeatable;         /* The restriction and the view draw no random numbers. */
    struct join_memory memory;
};

/* The search for one document. It lives in the stage's scratch arena. */
struct search {
    struct graph_stage *graph;
    struct operation *op;
    struct key_table asked;   /* Values that were searched for, or will be. */
    struct key_table visited; /* The _ids found. */
    struct buffer frontier;   /* The struct value of each to search for next. */
    struct buffer key;
    struct builder found;
    struct arena level; /* For one level's query. */
};

static bool is_new(struct search *search, struct key_table *table, struct value value,
                   const struct collation *collation) {
    search->key.size = 0;
    key_add(&search->key, value, collation);
    if (key_table_find(table, buffer_slice(&search->key)) != NULL) {
        return false;
    }
    key_table_add(table, buffer_slice(&search->key), NULL);
    return true;
}

static void ask_for(struct search *search, struct value value) {
    if (is_new(search, &search->asked, value, search->graph->scope.env.collation)) {
        *BUFFER_PUSH(&search->frontier, struct value) = value_copy(&search->graph->base.scratch, value);
    }
}

/* A search for null must not find the documents that lack the field. */
static bool has_connection(struct search *search, struct slice document) {
    const struct path *path = &search->graph->connect_to;
    struct buffer values = {.arena = &search->level};
    join_add_values(path, document, &values);
    return values.size > 0 || !value_is_missing(path_get(path, document));
}

static bool visit(struct search *search, struct slice document, int64_t depth, struct error *err) {
    struct graph_stage *graph = search->graph;
    struct value id = document_get(document, "_id");
    if (!has_connection(search, document) ||
        !is_new(search, &search->visited, value_is_missing(id) ? value_document(document) : id, NULL)) {
        return true;
    }
    struct buffer values = {.arena = &search->level};
    join_add_values(&graph->connect_from, document, &values);
    for (size_t i = 0; i < BUFFER_COUNT(&values, struct value); i++) {
        ask_for(search, BUFFER_ITEMS(&values, struct value)[i]);
    }
    if (graph->depth_field.count > 0) {
        document = document_with_path(&search->level, document, &graph->depth_field, value_int64(depth));
    }
    builder_push(&search->found, value_document(document));
    return builder_size(&search->found) <= EXPR_VALUE_SIZE_MAX ||
           error_set(err, ERROR_GRAPH_TOO_LARGE, "$graphLookup found more than %d MiB for one document; set maxDepth",
                     EXPR_VALUE_SIZE_MAX / MIB);
}

/* Searches from different documents often meet, so the matches of a level are remembered. */
static bool visit_matches(struct search *search, struct join_question question, int64_t depth, struct error *err) {
    struct graph_stage *graph = search->graph;
    size_t stage_count = 0;
    struct scope scope = scope_reenter(&graph->scope, &search->level, search->op, &stage_count);
    struct source *matches = NULL;
    struct builder result = builder_array(&search->level);
    struct row row;
    bool ok = join_table_ask(&graph->table, &scope, question, &matches, err);
    bool remembers = graph->repeatable && !graph->table.loaded;
    while (ok && (ok = source_next(matches, search->op, &row, err)) && !row_is_end(row)) {
        remembers &= builder_size(&result) + row.document.size <= JOIN_MEMORY_MAX;
        if (remembers) {
            builder_push(&result, value_document(row.document));
        }
        ok = visit(search, row.document, depth, err);
    }
    source_close(matches);
    if (ok && remembers) {
        join_remember(&graph->memory, question.filter, builder_finish(&result));
    }
    return ok;
}

static bool search_level(struct search *search, int64_t depth, struct error *err) {
    struct graph_stage *graph = search->graph;
    struct join_question question = {BUFFER_ITEMS(&search->frontier, struct value),
                                     BUFFER_COUNT(&search->frontier, struct value)};
    question.filter = join_filter(&graph->connect_to, question.values, question.count, &search->level);
    search->frontier = (struct buffer){.arena = &graph->base.scratch};
    struct slice known = join_recall(&graph->memory, question.filter);
    bool ok = known.size > 0 || visit_matches(search, question, depth, err);
    FOR_EACH_FIELD (match, known) {
        ok = ok && visit(search, match.value.bytes, depth, err);
    }
    arena_free(&search->level);
    return ok;
}

static void graph_forget(struct source *source) {
    struct graph_stage *graph = (struct graph_stage *)source;
    join_table_unload(&graph->table);
    join_forget(&graph->memory);
}

static bool graph_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct graph_stage *graph = (struct graph_stage *)source;
    struct arena *scratch = &graph->base.scratch;
    struct value start;
    if (!stage_pull(&graph->base, op, out, err)) {
        return false;
    }
    if (row_is_end(*out)) {
        return true;
    }
    if (!expr_evaluate(graph->start, out->document, scratch, op, &start, err)) {
        return false;
    }
    struct search search = {.graph = graph, .op = op, .found = builder_array(scratch)};
    search.asked.arena = search.visited.arena = search.frontier.arena = search.key.arena = scratch;
    if (start.type == BSON_TYPE_ARRAY) {
        FOR_EACH_FIELD (element, start.bytes) {
            ask_for(&search, element.value);
        }
    } else if (!value_is_missing(start)) {
        ask_for(&search, start);
    }
    for (int64_t depth = 0; search.frontier.size > 0 && depth <= graph->depth_max; depth++) {
        if (!operation_check(op, err) || !search_level(&search, depth, err)) {
            return false;
        }
    }
    out->document = document_with_path(scratch, out->document, &graph->as, builder_finish_value(&search.found));
    return document_check_computed(out->document, err);
}

static enum needs graph_add_needs(const struct stage *stage, struct buffer *names) {
    return expr_add_fields_read(((const struct graph_stage *)stage)->start, names) ? NEEDS_WHAT_FOLLOWS
                                                                                   : NEEDS_EVERYTHING;
}

static bool graph_keeps(const struct stage *stage, struct slice name) {
    return !slice_equal(name, ((const struct graph_stage *)stage)->as.parts[0].name);
}

static bool read_depth(struct value spec, int64_t *out, struct error *err) {
    *out = INT64_MAX;
    int code = value_is_missing(spec)              ? 0
               : !value_is_number(spec)            ? ERROR_GRAPH_DEPTH_TYPE
               : number_sign(spec) < 0             ? ERROR_GRAPH_DEPTH_NEGATIVE
               : !number_to_exact_int64(spec, out) ? ERROR_GRAPH_DEPTH_NOT_WHOLE
                                                   : 0;
    return code == 0 || error_set(err, code, "$graphLookup.maxDepth takes a whole number that is not negative");
}

static struct slice as_match_stage(struct arena *arena, struct value filter) {
    struct builder stages = builder_array(arena);
    builder_push(&stages, value_document(document_with(arena, document_empty(), "$match", filter)));
    return builder_finish(&stages);
}

static bool check_query(struct graph_stage *graph, struct error *err) {
    bool is_random = false;
    if (!scope_check_nested(&graph->scope, graph->table.from, graph->table.stages, &is_random, err)) {
        return false;
    }
    graph->repeatable = !is_random;
    graph->table.field = &graph->connect_to;
    graph->table.collation = graph->scope.env.collation;
    graph->table.use = is_random ? TABLE_UNUSED : TABLE_UNDECIDED;
    return true;
}

bool graph_lookup_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = graph_next, .pause = graph_forget, .close = graph_forget, .explain = stage_explain},
        .joins = true,
        .add_needs = graph_add_needs,
        .keeps = graph_keeps,
    };
    struct {
        struct value from, start, connect_from, connect_to, as, depth_field, depth_max, restriction;
    } given = {0};
    const struct stage_option options[] = {
        {"from", &given.from},
        {"startWith", &given.start},
        {"connectFromField", &given.connect_from, BSON_TYPE_UTF8, ERROR_GRAPH_FIELD_TYPE},
        {"connectToField", &given.connect_to, BSON_TYPE_UTF8, ERROR_GRAPH_FIELD_TYPE},
        {"as", &given.as, BSON_TYPE_UTF8, ERROR_GRAPH_FIELD_TYPE},
        {"depthField", &given.depth_field, BSON_TYPE_UTF8, ERROR_GRAPH_FIELD_TYPE},
        {"maxDepth", &given.depth_max},
        {"restrictSearchWithMatch", &given.restriction, BSON_TYPE_DOCUMENT, ERROR_GRAPH_RESTRICTION_TYPE},
        {0},
    };
    struct graph_stage *graph = STAGE_ADD(parser, &type, struct graph_stage);
    struct arena *arena = graph->base.arena;
    if (!stage_read_options(parser, spec, options, ERROR_FAILED_TO_PARSE, ERROR_GRAPH_OPTION, err) ||
        !stage_read_collection(parser, given.from, ERROR_FAILED_TO_PARSE, &graph->table.from, err) ||
        !read_depth(given.depth_max, &graph->depth_max, err)) {
        return false;
    }
    if (value_is_missing(given.start) || given.connect_from.bytes.size == 0 || given.connect_to.bytes.size == 0 ||
        given.as.bytes.size == 0) {
        return error_set(err, ERROR_GRAPH_INCOMPLETE,
                         "$graphLookup needs from, startWith, connectFromField, connectToField and as");
    }
    graph->base.source.is_stateless = true;
    graph->scope = parser->scope;
    if (!value_is_missing(document_get(given.restriction.bytes, "$text"))) {
        return error_set(err, ERROR_BAD_VALUE, "restrictSearchWithMatch cannot have $text");
    }
    if (!value_is_missing(given.restriction)) {
        graph->table.stages = as_match_stage(arena, given.restriction);
    }
    return expr_parse(given.start, &parser->scope.env, &graph->start, err) &&
           expr_parse_path(given.connect_from.bytes, arena, &graph->connect_from, err) &&
           expr_parse_path(given.connect_to.bytes, arena, &graph->connect_to, err) &&
           expr_parse_path(given.as.bytes, arena, &graph->as, err) &&
           (value_is_missing(given.depth_field) ||
            expr_parse_path(given.depth_field.bytes, arena, &graph->depth_field, err)) &&
           check_query(graph, err);
}
