/* Parses the keywords of $jsonSchema. The schema's nesting bounds the recursion. */
#include "doc/builder.h"
#include "doc/match/schema.h"
#include "doc/number.h"

/* One keyword being parsed. */
struct site {
    struct match_parser *parser;
    struct arena *arena;
    struct slice spec; /* The schema that holds it. */
    struct schema_rule *rule;
};

static bool needs(const struct site *site, int code, const char *what) {
    return error_set(site->parser->err, code, "$jsonSchema keyword \"%s\" needs %s", site->rule->keyword, what);
}

static bool expect(const struct site *site, bson_type_t type) {
    return site->rule->argument.type == type ||
           needs(site, ERROR_TYPE_MISMATCH, arena_format(site->arena, "a value of type %s", value_type_name(type)));
}

/* An array of strings, at least one and no two the same. */
static bool check_names(const struct site *site, struct value names) {
    if (names.type != BSON_TYPE_ARRAY) {
        return needs(site, ERROR_TYPE_MISMATCH, "an array of strings");
    }
    FOR_EACH_FIELD (element, names.bytes) {
        if (element.value.type != BSON_TYPE_UTF8) {
            return needs(site, ERROR_TYPE_MISMATCH, "an array of strings");
        }
    }
    const struct value *values = NULL;
    size_t count = 0;
    return (json_schema_distinct(names.bytes, site->arena, &values, &count) && count > 0) ||
           needs(site, ERROR_FAILED_TO_PARSE, "at least one name, and none twice");
}

static uint32_t json_types_named(struct slice name) {
    static const char *const shared_with_bson[] = {"object", "array", "number", "string", "null"};
    for (size_t i = 0; i < COUNT_OF(shared_with_bson); i++) {
        if (slice_is(name, shared_with_bson[i])) {
            return match_types_named(name);
        }
    }
    return slice_is(name, "boolean") ? match_type_bit(BSON_TYPE_BOOL) : 0;
}

static bool add_type(const struct site *site, struct slice name) {
    if (slice_is(name, "integer")) {
        return needs(site, ERROR_FAILED_TO_PARSE, "another type than \"integer\"; use bsonType \"int\" or \"long\"");
    }
    uint32_t types = strcmp(site->rule->keyword, "type") == 0 ? json_types_named(name) : match_types_named(name);
    site->rule->types |= types;
    return types != 0 ||
           needs(site, ERROR_BAD_VALUE, arena_format(site->arena, "a type, which \"%.*s\" is not", SLICE_ARGS(name)));
}

static bool parse_type(const struct site *site) {
    struct value argument = site->rule->argument;
    if (!value_is_missing(document_get(site->spec, "type")) &&
        !value_is_missing(document_get(site->spec, "bsonType"))) {
        return error_set(site->parser->err, ERROR_FAILED_TO_PARSE, "a schema cannot have both type and bsonType");
    }
    if (argument.type == BSON_TYPE_UTF8) {
        return add_type(site, argument.bytes);
    }
    if (!check_names(site, argument)) {
        return false;
    }
    FOR_EACH_FIELD (element, argument.bytes) {
        if (!add_type(site, element.value.bytes)) {
            return false;
        }
    }
    return true;
}

static bool parse_enum(const struct site *site) {
    struct schema_rule *rule = site->rule;
    if (!expect(site, BSON_TYPE_ARRAY)) {
        return false;
    }
    bool distinct = json_schema_distinct(rule->argument.bytes, site->arena, &rule->values, &rule->value_count);
    return (distinct && rule->value_count > 0) ||
           needs(site, ERROR_FAILED_TO_PARSE, "at least one value, and none twice");
}

static bool parse_branch(const struct site *site, struct field field, struct schema_branch *branch) {
    struct error *err = site->parser->err;
    switch (site->rule->kind) {
    case RULE_REQUIRED:
        return path_parse(field.value.bytes, site->arena, &branch->path, err);
    case RULE_PATTERN_PROPERTIES:
        if (!regex_compile(field.name, slice_from_text(""), site->arena, &branch->regex, err)) {
            return error_set(err, ERROR_BAD_VALUE, "patternProperties: %s", err->message);
        }
        branch->path.text = field.name;
        return json_schema_parse(site->parser, field.value, &branch->schema);
    case RULE_DEPENDENCIES:
        /* A list of names is short for a schema that requires them. */
        if (field.value.type == BSON_TYPE_ARRAY) {
            field.value = value_document(document_with(site->arena, document_empty(), "required", field.value));
        }
        break;
    default:
        break;
    }
    return path_parse(field.name, site->arena, &branch->path, err) &&
           json_schema_parse(site->parser, field.value, &branch->schema);
}

static bool parse_branches(const struct site *site) {
    struct buffer branches = {.arena = site->arena};
    FOR_EACH_FIELD (field, site->rule->argument.bytes) {
        struct schema_branch branch = {0};
        if (!match_parser_check_memory(site->parser) ||
            !parse_branch(site, (struct field){field.name, field.value}, &branch)) {
            return false;
        }
        *BUFFER_PUSH(&branches, struct schema_branch) = branch;
    }
    site->rule->branches = BUFFER_ITEMS(&branches, struct schema_branch);
    site->rule->branch_count = BUFFER_COUNT(&branches, struct schema_branch);
    return true;
}

static bool parse_schema_list(const struct site *site) {
    return expect(site, BSON_TYPE_ARRAY) && parse_branches(site) &&
           (site->rule->branch_count > 0 || needs(site, ERROR_BAD_VALUE, "at least one schema"));
}

static bool parse_schema_map(const struct site *site) {
    return expect(site, BSON_TYPE_DOCUMENT) && parse_branches(site);
}

static bool parse_required(const struct site *site) {
    return check_names(site, site->rule->argument) && parse_branches(site);
}

static bool parse_subschema(const struct site *site) {
    return expect(site, BSON_TYPE_DOCUMENT) &&
           json_schema_parse(site->parser, site->rule->argument, &site->rule->schema);
}

static bool parse_items(const struct site *site) {
    return site->rule->argument.type == BSON_TYPE_ARRAY ? parse_branches(site) : parse_subschema(site);
}

static bool parse_additional(const struct site *site) {
    struct schema_rule *rule = site->rule;
    bool allows_all = rule->argument.type == BSON_TYPE_BOOL && rule->argument.boolean;
    if (rule->kind == RULE_ADDITIONAL_ITEMS) {
        struct value items = document_get(site->spec, "items");
        allows_all = allows_all || items.type != BSON_TYPE_ARRAY;
        rule->count = allows_all ? 0 : (int64_t)document_count(items.bytes);
    }
    if (allows_all) {
        rule->kind = RULE_NOTE;
    }
    return rule->argument.type == BSON_TYPE_BOOL || parse_subschema(site);
}

static bool parse_bound(const struct site *site) {
    const char *modifier = site->rule->kind == RULE_MINIMUM ? "exclusiveMinimum" : "exclusiveMaximum";
    site->rule->exclusive = value_is_true(document_get(site->spec, modifier));
    return value_is_number(site->rule->argument) || needs(site, ERROR_TYPE_MISMATCH, "a number");
}

static bool parse_exclusive(const struct site *site) {
    const char *bound = strcmp(site->rule->keyword, "exclusiveMinimum") == 0 ? "minimum" : "maximum";
    if (value_is_missing(document_get(site->spec, bound))) {
        return needs(site, ERROR_FAILED_TO_PARSE, arena_format(site->arena, "\"%s\" beside it", bound));
    }
    return expect(site, BSON_TYPE_BOOL);
}

static bool parse_multiple(const struct site *site) {
    struct value divisor = site->rule->argument;
    if (!value_is_number(divisor)) {
        return needs(site, ERROR_TYPE_MISMATCH, "a number");
    }
    return number_sign(divisor) > 0 || number_is_nan(divisor) || needs(site, ERROR_FAILED_TO_PARSE, "a number above 0");
}

static bool parse_count(const struct site *site) {
    return (number_to_exact_int64(site->rule->argument, &site->rule->count) && site->rule->count >= 0) ||
           needs(site, ERROR_FAILED_TO_PARSE, "a whole number, 0 or more");
}

static bool parse_pattern(const struct site *site) {
    return expect(site, BSON_TYPE_UTF8) && regex_compile(site->rule->argument.bytes, slice_from_text(""), site->arena,
                                                         &site->rule->regex, site->parser->err);
}

static bool parse_flag(const struct site *site) {
    return expect(site, BSON_TYPE_BOOL);
}

static bool parse_note(const struct site *site) {
    return expect(site, BSON_TYPE_UTF8);
}

static const struct keyword {
    const char *name;
    bool (*parse)(const struct site *site);
    enum rule_kind kind;
    enum rule_subject subject;
} keywords[] = {
    /* In the order in which a validation failure reports them. */
    {"title", parse_note, RULE_NOTE},
    {"description", parse_note, RULE_NOTE},
    {"pattern", parse_pattern, RULE_PATTERN, SUBJECT_STRING},
    {"maxLength", parse_count, RULE_MAX_COUNT, SUBJECT_STRING},
    {"minLength", parse_count, RULE_MIN_COUNT, SUBJECT_STRING},
    {"multipleOf", parse_multiple, RULE_MULTIPLE_OF, SUBJECT_NUMBER},
    {"maximum", parse_bound, RULE_MAXIMUM, SUBJECT_NUMBER},
    {"exclusiveMaximum", parse_exclusive, RULE_NOTE},
    {"minimum", parse_bound, RULE_MINIMUM, SUBJECT_NUMBER},
    {"exclusiveMinimum", parse_exclusive, RULE_NOTE},
    {"minItems", parse_count, RULE_MIN_COUNT, SUBJECT_ARRAY},
    {"maxItems", parse_count, RULE_MAX_COUNT, SUBJECT_ARRAY},
    {"uniqueItems", parse_flag, RULE_UNIQUE_ITEMS, SUBJECT_ARRAY},
    {"items", parse_items, RULE_ITEMS, SUBJECT_ARRAY},
    {"additionalItems", parse_additional, RULE_ADDITIONAL_ITEMS, SUBJECT_ARRAY},
    {"properties", parse_schema_map, RULE_PROPERTIES, SUBJECT_DOCUMENT},
    {"additionalProperties", parse_additional, RULE_ADDITIONAL_PROPERTIES, SUBJECT_DOCUMENT},
    {"patternProperties", parse_schema_map, RULE_PATTERN_PROPERTIES, SUBJECT_DOCUMENT},
    {"required", parse_required, RULE_REQUIRED, SUBJECT_DOCUMENT},
    {"minProperties", parse_count, RULE_MIN_COUNT, SUBJECT_DOCUMENT},
    {"maxProperties", parse_count, RULE_MAX_COUNT, SUBJECT_DOCUMENT},
    {"dependencies", parse_schema_map, RULE_DEPENDENCIES, SUBJECT_DOCUMENT},
    {"allOf", parse_schema_list, RULE_ALL_OF},
    {"anyOf", parse_schema_list, RULE_ANY_OF},
    {"oneOf", parse_schema_list, RULE_ONE_OF},
    {"not", parse_subschema, RULE_NOT},
    {"enum", parse_enum, RULE_ENUM},
    {"type", parse_type, RULE_TYPE},
    {"bsonType", parse_type, RULE_TYPE},
};

/* Puts each field of the schema at its keyword's place in `arguments`. */
static bool sort_arguments(struct slice spec, struct value *arguments, struct error *err) {
    FOR_EACH_FIELD (field, spec) {
        size_t i = 0;
        while (i < COUNT_OF(keywords) && !slice_is(field.name, keywords[i].name)) {
            i++;
        }
        if (i == COUNT_OF(keywords)) {
            return error_unsupported(err, ERROR_FAILED_TO_PARSE, "$jsonSchema keyword \"%.*s\" is not supported",
                                     SLICE_ARGS(field.name));
        }
        if (!value_is_missing(arguments[i])) {
            return error_set(err, ERROR_FAILED_TO_PARSE, "$jsonSchema keyword \"%s\" is given twice", keywords[i].name);
        }
        arguments[i] = field.value;
    }
    return true;
}

bool json_schema_parse(struct match_parser *parser, struct value spec, const struct json_schema **out) {
    if (spec.type != BSON_TYPE_DOCUMENT) {
        return error_set(parser->err, ERROR_TYPE_MISMATCH, "a schema must be a document, not of type %s",
                         value_type_name(spec.type));
    }
    struct value arguments[COUNT_OF(keywords)] = {0};
    if (!sort_arguments(spec.bytes, arguments, parser->err)) {
        return false;
    }
    struct arena *arena = parser->env->arena;
    struct schema_rule *rules = ARENA_ARRAY(arena, struct schema_rule, document_count(spec.bytes));
    struct json_schema *schema = ARENA_NEW(arena, struct json_schema);
    *schema = (struct json_schema){.spec = spec.bytes, .rules = rules};
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (value_is_missing(arguments[i])) {
            continue;
        }
        struct schema_rule *rule = &rules[schema->rule_count++];
        *rule = (struct schema_rule){keywords[i].name, keywords[i].kind, keywords[i].subject, arguments[i]};
        if (!keywords[i].parse(&(struct site){parser, arena, spec.bytes, rule})) {
            return false;
        }
    }
    *out = schema;
    return true;
}
