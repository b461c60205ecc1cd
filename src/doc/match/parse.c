/* Parses a filter document and the operators that take no path. The filter's nesting bounds the recursion. */
#include "doc/builder.h"
#include "doc/dbref.h"
#include "doc/match/geo.h"
#include "doc/match/schema.h"
#include "doc/metadata.h"
#include "doc/number.h"
#include "doc/text/query.h"

enum { ERROR_PATH_TOO_LONG = 5729100 };

struct match_parser match_parser_start(const struct expr_env *env, struct error *err) {
    return (struct match_parser){.env = env, .err = err, .arena_start = env->arena->size};
}

bool match_parser_check_memory(const struct match_parser *parser) {
    if (parser->env->arena->size - parser->arena_start > MATCH_MEMORY_MAX) {
        return error_set(parser->err, ERROR_EXCEEDED_MEMORY_LIMIT,
                         "the filter needs more than %d MiB once parsed; split the query", MATCH_MEMORY_MAX / MIB);
    }
    return true;
}

static bool parse_logical(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    const char *name = clause->op->name;
    if (clause->argument.type != BSON_TYPE_ARRAY || document_is_empty(clause->argument.bytes)) {
        return error_set(parser->err, ERROR_BAD_VALUE, "%s needs an array of at least one filter", name);
    }
    bool was_inside_nor = parser->inside_nor;
    parser->inside_nor |= clause->op->kind == MATCH_NOR;
    struct buffer nodes = {.arena = parser->env->arena};
    FOR_EACH_FIELD (element, clause->argument.bytes) {
        if (element.value.type != BSON_TYPE_DOCUMENT) {
            return error_set(parser->err, ERROR_BAD_VALUE, "each element of %s must be a document", name);
        }
        if (!match_parser_check_memory(parser) ||
            !match_parse_filter(parser, element.value.bytes, BUFFER_PUSH(&nodes, struct match))) {
            return false;
        }
    }
    parser->inside_nor = was_inside_nor;
    *out = match_combine(parser, clause->op->kind, nodes);
    return true;
}

static bool check_feature(const struct match_parser *parser, const struct match_clause *clause) {
    return !parser->fields_only || error_set(parser->err, ERROR_QUERY_FEATURE_NOT_ALLOWED,
                                             "%s cannot be used in this kind of filter", clause->op->name);
}

static bool check_top_level(const struct match_parser *parser, const struct match_clause *clause) {
    return !parser->inside_element ||
           error_set(parser->err, ERROR_BAD_VALUE, "%s cannot be used inside $elemMatch", clause->op->name);
}

/* A filter may be tested before its row has metadata. So a score or a distance is refused, and an expression that reads
 * any other kind is parsed again, to find that missing. */
static bool parse_expr(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    uint32_t wanted = 0;
    struct expr_env env = *parser->env;
    env.metadata_wanted = &wanted;
    if (!check_top_level(parser, clause) || !check_feature(parser, clause) ||
        !expr_parse(clause->argument, &env, &out->expr, parser->err)) {
        return false;
    }
    if (!metadata_check_given(metadata_asked_of_scan(wanted), 0, parser->err)) {
        return error_set(parser->err, parser->err->code,
                         "$expr cannot read this $meta; put it in a field with $set, and match that");
    }
    env.metadata_wanted = NULL;
    return wanted == 0 || expr_parse(clause->argument, &env, &out->expr, parser->err);
}

static bool parse_schema(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    return check_feature(parser, clause) && json_schema_parse(parser, clause->argument, &out->schema);
}

static bool parse_sample_rate(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    double rate = value_is_number(clause->argument) ? number_to_double(clause->argument) : -1;
    if (!(rate >= 0 && rate <= 1)) {
        return error_set(parser->err, ERROR_BAD_VALUE, "$sampleRate needs a number from 0 to 1");
    }
    struct builder random = builder_document(parser->env->arena);
    builder_add(&random, "$rand", value_document(document_empty()));
    out->operand = value_double(rate);
    return check_top_level(parser, clause) &&
           expr_parse(builder_finish_value(&random), parser->env, &out->expr, parser->err);
}

static bool parse_text(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    if (parser->stored || parser->fields_only || parser->inside_nor) {
        return error_set(parser->err, ERROR_BAD_VALUE, "$text cannot be used in $nor, nor in this kind of filter");
    }
    return check_top_level(parser, clause) &&
           text_query_parse(clause->argument, parser->env->arena, &out->text, parser->err) &&
           (parser->text_count++ == 0 || error_set(parser->err, ERROR_BAD_VALUE, "a filter may have only one $text"));
}

static bool parse_constant(struct match_parser *parser, const struct match_clause *clause, UNUSED struct match *out) {
    int64_t number = 0;
    return (number_to_exact_int64(clause->argument, &number) && number == 1) ||
           error_set(parser->err, ERROR_FAILED_TO_PARSE, "%s takes only the number 1", clause->op->name);
}

static bool parse_comment(UNUSED struct match_parser *parser, UNUSED const struct match_clause *clause,
                          UNUSED struct match *out) {
    return true;
}

static const struct match_operator filter_operators[] = {
    {"$and", parse_logical, MATCH_AND},
    {"$or", parse_logical, MATCH_OR},
    {"$nor", parse_logical, MATCH_NOR},
    {"$expr", parse_expr, MATCH_EXPR},
    {"$jsonSchema", parse_schema, MATCH_SCHEMA},
    {"$sampleRate", parse_sample_rate, MATCH_SAMPLE},
    {"$alwaysTrue", parse_constant, MATCH_TRUE},
    {"$alwaysFalse", parse_constant, MATCH_FALSE},
    {"$comment", parse_comment, .is_modifier = true},
    {"$where"},
    {"$text", parse_text, MATCH_TEXT},
    {0},
};

const struct match_operator *match_filter_operator(struct slice name) {
    return match_operator_find(filter_operators, name);
}

const char *match_operator_name(size_t index) {
    const struct match_operator *tables[] = {match_path_operators, filter_operators};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct match_operator *op = tables[i]; op->name != NULL; op++) {
            if (op->parse != NULL && index-- == 0) {
                return op->name;
            }
        }
    }
    return NULL;
}

bool match_parse_clause(struct match_parser *parser, const struct match_clause *clause, struct buffer *nodes) {
    const struct match_operator *op = clause->op;
    if (op->parse == NULL) {
        return error_unsupported(parser->err,
                                 parser->stored || parser->fields_only ? ERROR_BAD_VALUE : ERROR_NOT_IMPLEMENTED,
                                 "Ebb does not support the query operator %s", op->name);
    }
    struct match node = {op->kind, clause->path, clause->argument, parser->env->collation};
    if (!match_parser_check_memory(parser) || !op->parse(parser, clause, &node)) {
        return false;
    }
    if (!op->is_modifier) {
        node = op->negated ? match_negate(parser, node) : node;
        match_note_clause(parser, clause, &node);
        *BUFFER_PUSH(nodes, struct match) = node;
    }
    return true;
}

static bool parse_field(struct match_parser *parser, struct slice name, struct value condition, struct buffer *nodes) {
    struct path path;
    if (!path_parse(name, parser->env->arena, &path, parser->err) || path.count == PATH_PARTS_MAX) {
        return error_set(parser->err, ERROR_PATH_TOO_LONG, "a path in a filter must have fewer than %d parts",
                         PATH_PARTS_MAX);
    }
    return match_parse_condition(parser, path, condition, nodes);
}

bool match_parse_filter(struct match_parser *parser, struct slice filter, struct match *out) {
    struct buffer nodes = {.arena = parser->env->arena};
    FOR_EACH_FIELD (field, filter) {
        if (field.name.data[0] != '$' || dbref_has_field(field.name)) {
            if (!parse_field(parser, field.name, field.value, &nodes)) {
                return false;
            }
            continue;
        }
        struct match_clause clause = {.op = match_filter_operator(field.name), .argument = field.value};
        if (clause.op == NULL) {
            return error_unsupported(parser->err, ERROR_BAD_VALUE,
                                     "%.*s is not an operator that can stand in place of a field",
                                     SLICE_ARGS(field.name));
        }
        if (!match_parse_clause(parser, &clause, &nodes)) {
            return false;
        }
    }
    *out = match_conjoin(parser, nodes);
    return true;
}

static bool parse_root(struct match_parser parser, struct slice filter, const struct match **out) {
    struct match *root = ARENA_NEW(parser.env->arena, struct match);
    *out = root;
    if (!match_parse_filter(&parser, filter, root) || !match_check_near(&parser, root)) {
        return false;
    }
    root->source = filter;
    root->collation = parser.env->collation;
    return true;
}

bool match_parse(struct slice filter, const struct expr_env *env, const struct match **out, struct error *err) {
    return parse_root(match_parser_start(env, err), filter, out);
}

bool match_parse_stored(struct slice filter, struct arena *arena, const struct collation *collation,
                        const struct match **out, struct error *err) {
    struct expr_env env = {.arena = arena, .collation = collation};
    return match_parse(arena_copy(arena, filter), &env, out, err) && match_refuse_near(*out, err);
}

bool match_parse_element(struct slice path, struct value argument, const struct expr_env *env, const struct match **out,
                         struct error *err) {
    struct builder filter = builder_document(env->arena);
    builder_open_field(&filter, path, BSON_TYPE_DOCUMENT);
    builder_add(&filter, "$elemMatch", argument);
    builder_close(&filter);
    struct match_parser parser = match_parser_start(env, err);
    parser.in_projection = true;
    return parse_root(parser, builder_finish(&filter), out);
}
