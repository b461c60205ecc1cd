/* Reads and checks each rule of data/schema/rules.h by itself. */
#include <inttypes.h>

#include "base/text.h"
#include "data/schema/rules.h"
#include "doc/expr/accumulator.h"
#include "doc/number.h"

struct parser {
    struct expiry_rule *rule;
    const struct expr_env *env;
    const char *field; /* The one being read. */
    struct error *err;
};

static bool refuse(const struct parser *parser, int code, const char *expected) {
    return error_set(parser->err, code, "field \"%s\" of expiry rule \"%s\" must be %s", parser->field,
                     parser->rule->name, expected);
}

static bool add_context(const struct parser *parser) {
    bool is_unsupported = parser->err->is_unsupported;
    error_fill(parser->err, parser->err->code, "field \"%s\" of expiry rule \"%s\": %s", parser->field,
               parser->rule->name, parser->err->message);
    parser->err->is_unsupported = is_unsupported;
    return false;
}

static bool read_text(const struct parser *parser, struct value value, const char *expected, const char **out) {
    if (value.type != BSON_TYPE_UTF8) {
        return refuse(parser, ERROR_TYPE_MISMATCH, expected);
    }
    *out = arena_copy_text(parser->env->arena, value.bytes);
    return (value.bytes.size > 0 && !text_has_nul(value.bytes) && text_is_valid(value.bytes)) ||
           refuse(parser, ERROR_BAD_VALUE, expected);
}

static bool read_path(const struct parser *parser, struct value value, struct path *out) {
    static const char expected[] = "the name of a field, such as \"user.ip\", with no \"$\" or array position";
    const char *text = NULL;
    if (!read_text(parser, value, expected, &text)) {
        return false;
    }
    if (!path_parse(value.bytes, parser->env->arena, out, parser->err)) {
        return add_context(parser);
    }
    for (size_t i = 0; i < out->count; i++) {
        struct path_part part = out->parts[i];
        if (part.name.size == 0 || part.name.data[0] == '$' || (i > 0 && part.position >= 0)) {
            return refuse(parser, ERROR_BAD_VALUE, expected);
        }
    }
    return true;
}

static bool read_whole_number(const struct parser *parser, struct value value, int64_t min, int64_t max, int64_t *out) {
    return (number_to_exact_int64(value, out) && *out >= min && *out <= max) ||
           refuse(parser, value_is_number(value) ? ERROR_BAD_VALUE : ERROR_TYPE_MISMATCH,
                  arena_format(parser->env->arena, "a whole number from %" PRId64 " to %" PRId64, min, max));
}

static bool read_paths(struct parser *parser, struct value value) {
    struct expiry_rule *rule = parser->rule;
    size_t count = value.type == BSON_TYPE_ARRAY ? document_count(value.bytes) : 0;
    if (count == 0 || count > RULE_PATHS_MAX) {
        return refuse(parser, value.type == BSON_TYPE_ARRAY ? ERROR_BAD_VALUE : ERROR_TYPE_MISMATCH,
                      arena_format(parser->env->arena, "an array of 1 to %d names of fields", RULE_PATHS_MAX));
    }
    struct path *paths = ARENA_ARRAY(parser->env->arena, struct path, count);
    rule->paths = paths;
    FOR_EACH_FIELD (element, value.bytes) {
        if (!read_path(parser, element.value, &paths[rule->path_count++])) {
            return false;
        }
    }
    return true;
}

static bool read_array_path(struct parser *parser, struct value value) {
    struct path *path = ARENA_NEW(parser->env->arena, struct path);
    parser->rule->paths = path;
    parser->rule->path_count = 1;
    return read_path(parser, value, path);
}

static bool read_at(struct parser *parser, struct value value) {
    return read_path(parser, value, &parser->rule->at);
}

static bool read_after(struct parser *parser, struct value value) {
    int64_t seconds = 0;
    bool ok = read_whole_number(parser, value, 0, INT32_MAX, &seconds);
    parser->rule->after_ms = ok ? seconds * SECOND_MS : 0;
    return ok;
}

static bool read_index_name(struct parser *parser, struct value value) {
    return read_text(parser, value, "the name of a TTL index, such as \"at_1\"", &parser->rule->index_name);
}

static bool read_not_after(struct parser *parser, struct value value) {
    return read_path(parser, value, &parser->rule->not_after);
}

static bool read_target(struct parser *parser, struct value value) {
    return read_text(parser, value, "the name of a collection in the same database", &parser->rule->target);
}

static bool read_foreign_field(struct parser *parser, struct value value) {
    return read_path(parser, value, &parser->rule->foreign_field);
}

static bool read_max_bytes(struct parser *parser, struct value value) {
    return read_whole_number(parser, value, 1, INT64_C(1) << 50, &parser->rule->max_bytes);
}

static bool read_max_documents(struct parser *parser, struct value value) {
    return read_whole_number(parser, value, 1, INT64_C(1) << 50, &parser->rule->max_documents);
}

static bool read_group_field(struct parser *parser, struct slice name, struct value spec, struct roll_up_field *out) {
    static const struct {
        const char *name;
        enum roll_up_operator op;
    } operators[] = {{"$sum", ROLL_UP_SUM}, {"$count", ROLL_UP_SUM},   {"$min", ROLL_UP_MIN},  {"$max", ROLL_UP_MAX},
                     {"$avg", ROLL_UP_AVG}, {"$first", ROLL_UP_FIRST}, {"$last", ROLL_UP_LAST}};
    const struct accumulator *checked = NULL;
    if (!accumulator_parse(name, spec, parser->env, &checked, parser->err)) {
        return add_context(parser);
    }
    struct field call = value_first_field(spec);
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (slice_is(call.name, operators[i].name)) {
            *out = (struct roll_up_field){.name = (const char *)name.data, .op = operators[i].op};
            struct value argument = slice_is(call.name, "$count") ? value_int32(1) : call.value;
            return expr_parse(argument, parser->env, &out->argument, parser->err) || add_context(parser);
        }
    }
    return error_set(parser->err, ERROR_NOT_IMPLEMENTED,
                     "Ebb does not support %.*s in a rollUp; use $sum, $count, $min, $max, $avg, $first or $last",
                     SLICE_ARGS(call.name));
}

static void note_group_reads(struct expiry_rule *rule, struct arena *arena) {
    struct buffer names = {.arena = arena};
    rule->group_reads_all = !expr_add_fields_read(rule->group_id, &names);
    for (size_t i = 0; i < rule->group_field_count; i++) {
        rule->group_reads_all |= !expr_add_fields_read(rule->group_fields[i].argument, &names);
    }
    rule->group_reads = BUFFER_ITEMS(&names, struct slice);
    rule->group_read_count = BUFFER_COUNT(&names, struct slice);
}

static bool read_group(struct parser *parser, struct value value) {
    struct expiry_rule *rule = parser->rule;
    if (value.type != BSON_TYPE_DOCUMENT || value_is_missing(document_get(value.bytes, "_id"))) {
        return refuse(parser, value.type == BSON_TYPE_DOCUMENT ? ERROR_BAD_VALUE : ERROR_TYPE_MISMATCH,
                      "a document with an _id, as for $group");
    }
    size_t count = document_count(value.bytes);
    if (count > RULE_GROUP_FIELDS_MAX) {
        return refuse(parser, ERROR_BAD_VALUE,
                      arena_format(parser->env->arena, "a document of at most %d fields", RULE_GROUP_FIELDS_MAX));
    }
    struct roll_up_field *fields = ARENA_ARRAY(parser->env->arena, struct roll_up_field, count);
    struct buffer names = {.arena = parser->env->arena};
    rule->group_fields = fields;
    field_names_add(&names, slice_from_text(ROLL_UP_STATE_FIELD));
    FOR_EACH_FIELD (field, value.bytes) {
        size_t size = names.size;
        field_names_add(&names, field.name);
        if (names.size == size) {
            return refuse(parser, ERROR_BAD_VALUE, "free of repeated names, and of the name " ROLL_UP_STATE_FIELD);
        }
        bool ok = slice_is(field.name, "_id")
                      ? expr_parse(field.value, parser->env, &rule->group_id, parser->err) || add_context(parser)
                      : read_group_field(parser, field.name, field.value, &fields[rule->group_field_count++]);
        if (!ok) {
            return false;
        }
    }
    note_group_reads(rule, parser->env->arena);
    struct value id = document_get(value.bytes, "_id");
    if (id.type == BSON_TYPE_DOCUMENT && document_count(id.bytes) == 1 && value_first_field(id).name.data[0] != '$') {
        rule->group_id_field = (const char *)value_first_field(id).name.data;
    }
    return true;
}

enum { KIND_FIELDS_MAX = 3 };

struct rule_field {
    const char *name;
    bool (*read)(struct parser *parser, struct value value);
    bool optional;
};

/* The fields that each kind takes, beside "name". The first names the kind. */
static const struct rule_field kinds[][KIND_FIELDS_MAX] = {
    [RULE_UNSET] = {{"unset", read_paths}, {"at", read_at}, {"afterSeconds", read_after}},
    [RULE_PULL] = {{"pull", read_array_path}, {"at", read_at, .optional = true}, {"afterSeconds", read_after}},
    [RULE_SLIDE] = {{"slide", read_index_name}, {"notAfter", read_not_after, .optional = true}},
    [RULE_ARCHIVE] = {{"archive", read_index_name}, {"into", read_target}},
    [RULE_ROLL_UP] = {{"rollUp", read_index_name}, {"into", read_target}, {"group", read_group}},
    [RULE_CASCADE] = {{"cascade", read_index_name}, {"to", read_target}, {"foreignField", read_foreign_field}},
    [RULE_EVICT] = {{"evict", read_index_name},
                    {"maxBytes", read_max_bytes, .optional = true},
                    {"maxDocuments", read_max_documents, .optional = true}},
};

const char *rule_kind_name(enum expiry_rule_kind kind) {
    return kinds[kind][0].name;
}

static bool read_name(struct expiry_rule *rule, struct arena *arena, struct error *err) {
    struct value name = document_get(rule->spec, "name");
    if (name.type != BSON_TYPE_UTF8 || name.bytes.size == 0 || name.bytes.size > RULE_NAME_MAX ||
        text_has_nul(name.bytes) || !text_is_valid(name.bytes)) {
        return error_set(err, ERROR_BAD_VALUE, "each expiry rule needs a \"name\": text of 1 to %d bytes",
                         RULE_NAME_MAX);
    }
    rule->name = arena_copy_text(arena, name.bytes);
    return true;
}

static bool read_kind(struct expiry_rule *rule, struct error *err) {
    size_t found = 0;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        if (!value_is_missing(document_get(rule->spec, kinds[kind][0].name))) {
            rule->kind = (enum expiry_rule_kind)kind;
            found++;
        }
    }
    return found == 1 ||
           error_set(err, ERROR_BAD_VALUE,
                     "expiry rule \"%s\" needs exactly one of unset, pull, slide, archive, rollUp, cascade and evict",
                     rule->name);
}

static bool check_field_names(const struct expiry_rule *rule, struct error *err) {
    const struct rule_field *known = kinds[rule->kind];
    uint32_t seen = 0;
    FOR_EACH_FIELD (field, rule->spec) {
        size_t row = 0;
        while (row < KIND_FIELDS_MAX && (known[row].name == NULL || !slice_is(field.name, known[row].name))) {
            row++;
        }
        if (row == KIND_FIELDS_MAX && !slice_is(field.name, "name")) {
            return error_set(err, ERROR_IDL_UNKNOWN_FIELD, "expiry rule \"%s\" has the field \"%.*s\", unknown to %s",
                             rule->name, SLICE_ARGS(field.name), rule_kind_name(rule->kind));
        }
        if ((seen & 1U << row) != 0) {
            return error_set(err, ERROR_IDL_DUPLICATE_FIELD, "expiry rule \"%s\" has the field \"%.*s\" twice",
                             rule->name, SLICE_ARGS(field.name));
        }
        seen |= 1U << row;
    }
    return true;
}

static bool read_rule(struct value spec, const struct expr_env *env, struct expiry_rule *rule, struct error *err) {
    if (spec.type != BSON_TYPE_DOCUMENT) {
        return error_set(err, ERROR_TYPE_MISMATCH, RULES_OPTION " must hold documents, but holds type %s",
                         value_type_name(spec.type));
    }
    *rule = (struct expiry_rule){.spec = spec.bytes, .max_bytes = INT64_MAX, .max_documents = INT64_MAX};
    if (!read_name(rule, env->arena, err) || !read_kind(rule, err) || !check_field_names(rule, err)) {
        return false;
    }
    for (size_t row = 0; row < KIND_FIELDS_MAX && kinds[rule->kind][row].name != NULL; row++) {
        const struct rule_field *field = &kinds[rule->kind][row];
        struct value value = document_get(rule->spec, field->name);
        if (value_is_nullish(value) && !field->optional) {
            return error_set(err, ERROR_IDL_FAILED_TO_PARSE, "expiry rule \"%s\" needs the field \"%s\"", rule->name,
                             field->name);
        }
        if (!value_is_nullish(value) && !field->read(&(struct parser){rule, env, field->name, err}, value)) {
            return false;
        }
    }
    return rule->kind != RULE_EVICT || min_int64(rule->max_bytes, rule->max_documents) != INT64_MAX ||
           error_set(err, ERROR_IDL_FAILED_TO_PARSE, "expiry rule \"%s\" needs maxBytes or maxDocuments", rule->name);
}

bool rules_parse(struct slice list, const struct collation *collation, struct arena *arena, struct expiry_rules **out,
                 struct error *err) {
    size_t count = document_count(list);
    *out = NULL;
    if (count > RULES_MAX || list.size > RULES_SIZE_MAX || document_is_deeper_than(list, DOCUMENT_DEPTH_MAX)) {
        return error_set(err, ERROR_BAD_VALUE, RULES_OPTION " may have %d rules, %d bytes and %d levels", RULES_MAX,
                         RULES_SIZE_MAX, DOCUMENT_DEPTH_MAX);
    }
    if (count == 0) {
        return true;
    }
    struct expr_env env = {.arena = arena, .collation = collation};
    struct expiry_rules *rules = ARENA_NEW(arena, struct expiry_rules);
    rules->items = ARENA_ARRAY(arena, struct expiry_rule, count);
    FOR_EACH_FIELD (spec, list) {
        struct expiry_rule *rule = &rules->items[rules->count];
        if (!read_rule(spec.value, &env, rule, err)) {
            return false;
        }
        if (rules_find(rules, rule->name) != NULL) {
            return error_set(err, ERROR_BAD_VALUE, "two expiry rules have the name \"%s\"", rule->name);
        }
        rules->kinds |= RULE_BIT(rule->kind);
        rules->count++;
    }
    *out = rules;
    return true;
}
