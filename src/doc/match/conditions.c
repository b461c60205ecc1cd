/* Parses what a filter asks of one path: a value, a regex, or a document of operators. */
#include "base/bytes.h"
#include "doc/dbref.h"
#include "doc/match/geo.h"
#include "doc/number.h"

enum { ERROR_OPTIONS_BEFORE_REGEX = 51074, ERROR_OPTIONS_AFTER_REGEX = 51075 };

static bool parse_operators(struct match_parser *parser, struct path path, struct slice operators,
                            struct buffer *nodes);

static bool needs(const struct match_parser *parser, const struct match_clause *clause, const char *what) {
    return error_set(parser->err, ERROR_BAD_VALUE, "%s needs %s, not %s", clause->op->name, what,
                     value_describe(parser->env->arena, clause->argument));
}

/* Empty unless the value is a document whose first field starts with "$". */
static struct slice leading_operator(struct value value) {
    return value_is_operator(value) ? value_first_field(value).name : (struct slice){0};
}

static bool has_dbref_field(struct slice document) {
    FOR_EACH_FIELD (field, document) {
        if (dbref_has_field(field.name)) {
            return true;
        }
    }
    return false;
}

/* Whether the value is a document of operators, and not one to compare with. */
static bool is_operator_document(struct value value) {
    return value_is_operator(value) &&
           (value_is_missing(document_get(value.bytes, "$ref")) || value_is_missing(document_get(value.bytes, "$id")));
}

static bool check_comparable(const struct match_parser *parser, struct value value) {
    return value.type != BSON_TYPE_UNDEFINED ||
           error_set(parser->err, ERROR_BAD_VALUE,
                     "a filter cannot compare with undefined; use {$type: \"undefined\"}");
}

static bool make_regex(const struct match_parser *parser, struct path path, struct slice pattern, struct slice options,
                       struct match *out) {
    struct arena *arena = parser->env->arena;
    *out = (struct match){.kind = MATCH_REGEX, .path = path, .collation = parser->env->collation};
    if (!regex_compile(pattern, options, arena, &out->regex, parser->err)) {
        return false;
    }
    out->operand = value_regex(arena, pattern, options);
    return true;
}

/* A value that stands alone: a regex is searched for, anything else is compared. */
static bool parse_literal(const struct match_parser *parser, struct path path, struct value value, struct match *out) {
    if (!match_parser_check_memory(parser)) {
        return false;
    }
    *out = (struct match){MATCH_EQ, path, value, parser->env->collation};
    if (value.type == BSON_TYPE_REGEX && !make_regex(parser, path, slice_from_text(value_regex_pattern(value)),
                                                     slice_from_text(value_regex_options(value)), out)) {
        return false;
    }
    match_note_literal(parser, out);
    return check_comparable(parser, value);
}

static bool parse_equality(struct match_parser *parser, const struct match_clause *clause, UNUSED struct match *out) {
    return check_comparable(parser, clause->argument);
}

static bool parse_comparison(struct match_parser *parser, const struct match_clause *clause, UNUSED struct match *out) {
    return clause->argument.type == BSON_TYPE_REGEX ? needs(parser, clause, "a value other than a regex")
                                                    : check_comparable(parser, clause->argument);
}

static bool parse_in(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    if (clause->argument.type != BSON_TYPE_ARRAY) {
        return needs(parser, clause, "an array");
    }
    struct buffer values = {.arena = parser->env->arena};
    struct buffer regexes = {.arena = parser->env->arena};
    buffer_reserve(&values, document_count(clause->argument.bytes) * sizeof(struct value));
    FOR_EACH_FIELD (element, clause->argument.bytes) {
        struct match literal;
        if (is_operator_document(element.value)) {
            return needs(parser, clause, "values without operators");
        }
        if (!parse_literal(parser, clause->path, element.value, &literal)) {
            return false;
        }
        if (literal.kind == MATCH_REGEX) {
            *BUFFER_PUSH(&regexes, struct match) = literal;
        } else {
            *BUFFER_PUSH(&values, struct value) = element.value;
        }
    }
    match_fill_in(parser, out, values, regexes);
    return true;
}

static bool parse_regex(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    struct value argument = clause->argument;
    struct value options = document_get(clause->siblings, "$options");
    if (argument.type != BSON_TYPE_UTF8 && argument.type != BSON_TYPE_REGEX) {
        return needs(parser, clause, "a string or a regex");
    }
    if (!value_is_missing(options) && options.type != BSON_TYPE_UTF8) {
        return error_set(parser->err, ERROR_BAD_VALUE, "$options needs a string");
    }
    struct slice letters = value_is_missing(options) ? slice_from_text("") : options.bytes;
    if (argument.type == BSON_TYPE_UTF8) {
        return make_regex(parser, clause->path, argument.bytes, letters, out);
    }
    struct slice own_letters = slice_from_text(value_regex_options(argument));
    bool options_first = letters.size > 0 && letters.data < argument.bytes.data;
    bool options_last = !value_is_missing(options) && letters.data > argument.bytes.data;
    if (own_letters.size > 0 && (options_first || options_last)) {
        return error_set(parser->err, options_first ? ERROR_OPTIONS_BEFORE_REGEX : ERROR_OPTIONS_AFTER_REGEX,
                         "give options either in the regex or in $options, not in both");
    }
    return make_regex(parser, clause->path, slice_from_text(value_regex_pattern(argument)),
                      own_letters.size > 0 ? own_letters : letters, out);
}

static bool parse_options(struct match_parser *parser, const struct match_clause *clause, UNUSED struct match *out) {
    return !value_is_missing(document_get(clause->siblings, "$regex")) ||
           error_set(parser->err, ERROR_BAD_VALUE, "$options needs a $regex beside it");
}

static bool parse_not(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    if (clause->argument.type == BSON_TYPE_REGEX) {
        return parse_literal(parser, clause->path, clause->argument, out);
    }
    if (clause->argument.type != BSON_TYPE_DOCUMENT || document_is_empty(clause->argument.bytes)) {
        return needs(parser, clause, "a regex or a document of operators");
    }
    struct buffer nodes = {.arena = parser->env->arena};
    if (!parse_operators(parser, clause->path, clause->argument.bytes, &nodes)) {
        return false;
    }
    *out = match_conjoin(parser, nodes);
    return true;
}

static bool parse_exists(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    if (!value_is_true(clause->argument)) {
        *out = match_negate(parser, *out);
    }
    return true;
}

uint32_t match_types_named(struct slice name) {
    if (slice_is(name, "number")) {
        return match_type_bit(BSON_TYPE_INT32) | match_type_bit(BSON_TYPE_INT64) | match_type_bit(BSON_TYPE_DOUBLE) |
               match_type_bit(BSON_TYPE_DECIMAL128);
    }
    bson_type_t type = VALUE_MISSING;
    return value_type_from_name(name, &type) && type != VALUE_MISSING ? match_type_bit(type) : 0;
}

static bool add_type(const struct match_parser *parser, struct value type, uint32_t *types) {
    enum { MIN_KEY_NUMBER = -1 };
    uint32_t bits = 0;
    int32_t number = 0;
    if (type.type == BSON_TYPE_UTF8) {
        bits = match_types_named(type.bytes);
    } else if (!value_is_number(type)) {
        return error_set(parser->err, ERROR_TYPE_MISMATCH, "$type needs the name or the number of a type");
    } else if (number_to_exact_int32(type, &number)) {
        if (number == MIN_KEY_NUMBER) {
            bits = match_type_bit(BSON_TYPE_MINKEY);
        } else if (number == BSON_TYPE_MAXKEY || (number >= BSON_TYPE_DOUBLE && number <= BSON_TYPE_DECIMAL128)) {
            bits = match_type_bit(number);
        }
    }
    *types |= bits;
    return bits != 0 ||
           error_set(parser->err, ERROR_BAD_VALUE, "%s is not a BSON type", value_describe(parser->env->arena, type));
}

static bool parse_type(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    out->types = 0;
    if (clause->argument.type != BSON_TYPE_ARRAY) {
        return add_type(parser, clause->argument, &out->types);
    }
    FOR_EACH_FIELD (element, clause->argument.bytes) {
        if (!add_type(parser, element.value, &out->types)) {
            return false;
        }
    }
    return out->types != 0 || error_set(parser->err, ERROR_FAILED_TO_PARSE, "$type needs at least one type");
}

static bool parse_mod(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    if (clause->argument.type != BSON_TYPE_ARRAY || document_count(clause->argument.bytes) != 2) {
        return needs(parser, clause, "[divisor, remainder]");
    }
    struct value divisor = document_at(clause->argument.bytes, 0);
    struct value remainder = document_at(clause->argument.bytes, 1);
    if (!value_is_number(divisor) || !number_truncate_to_int64(divisor, &out->divisor) || !value_is_number(remainder) ||
        !number_truncate_to_int64(remainder, &out->remainder)) {
        return needs(parser, clause, "two numbers in the range of a long");
    }
    return out->divisor != 0 || needs(parser, clause, "a divisor other than 0");
}

static bool parse_bit_positions(struct match_parser *parser, const struct match_clause *clause,
                                struct match_bits *bits) {
    enum { SIGN_BIT = 63 };
    bits->positions = clause->argument.bytes;
    FOR_EACH_FIELD (element, bits->positions) {
        int32_t position = 0;
        if (!number_to_exact_int32(element.value, &position) || position < 0) {
            return needs(parser, clause, "bit positions that are whole numbers, 0 or more");
        }
        bits->of_number |= UINT64_C(1) << min_int64(position, SIGN_BIT);
    }
    return true;
}

static bool parse_bits(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    struct match_bits *bits = ARENA_NEW(parser->env->arena, struct match_bits);
    out->bits = bits;
    int64_t number = 0;
    if (clause->argument.type == BSON_TYPE_ARRAY) {
        return parse_bit_positions(parser, clause, bits);
    }
    if (clause->argument.type == BSON_TYPE_BINARY) {
        bits->mask = value_binary_bytes(clause->argument);
    } else if (!value_is_number(clause->argument)) {
        return needs(parser, clause, "a number, an array of positions or binary data");
    } else if (number_to_exact_int64(clause->argument, &number) && number >= 0) {
        uint8_t *bytes = arena_alloc(parser->env->arena, sizeof number);
        store_le64(bytes, (uint64_t)number);
        bits->mask = slice_of(bytes, sizeof number);
    } else {
        return error_set(parser->err, ERROR_FAILED_TO_PARSE, "%s needs a mask that is a whole number, 0 or more",
                         clause->op->name);
    }
    for (size_t i = 0; i < bits->mask.size; i++) {
        uint64_t byte = bits->mask.data[i];
        bits->of_number |= i < sizeof number ? byte << (CHAR_BIT * i) : byte != 0 ? (uint64_t)INT64_MIN : 0;
    }
    return true;
}

static bool parse_size(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    int32_t size = 0;
    if (!number_to_exact_int32(clause->argument, &size) || size < 0) {
        return needs(parser, clause, "a whole number, 0 or more");
    }
    out->operand = value_int64(size);
    return true;
}

static bool parse_element(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    if (clause->argument.type != BSON_TYPE_DOCUMENT) {
        return needs(parser, clause, "a document");
    }
    struct match_parser inner = *parser;
    inner.inside_element = true;
    struct slice first = leading_operator(clause->argument);
    struct match child;
    if (first.size > 0 && !has_dbref_field(clause->argument.bytes) && match_filter_operator(first) == NULL) {
        struct buffer nodes = {.arena = parser->env->arena};
        if (!parse_operators(&inner, (struct path){0}, clause->argument.bytes, &nodes)) {
            return false;
        }
        out->kind = MATCH_ELEMENT_VALUE;
        child = match_conjoin(parser, nodes);
    } else if (!match_parse_filter(&inner, clause->argument.bytes, &child)) {
        return false;
    }
    match_adopt(parser, out, child);
    return true;
}

static bool parse_all(struct match_parser *parser, const struct match_clause *clause, struct match *out) {
    if (clause->argument.type != BSON_TYPE_ARRAY) {
        return needs(parser, clause, "an array");
    }
    struct buffer nodes = {.arena = parser->env->arena};
    bool of_elements = slice_is(leading_operator(document_at(clause->argument.bytes, 0)), "$elemMatch");
    FOR_EACH_FIELD (element, clause->argument.bytes) {
        struct slice name = leading_operator(element.value);
        struct match_clause inner = {.op = match_operator_find(match_path_operators, name), .path = clause->path};
        if (of_elements ? !slice_is(name, "$elemMatch") : inner.op != NULL) {
            return needs(parser, clause, "either plain values or nothing but $elemMatch");
        }
        if (of_elements) {
            inner.argument = document_find(element.value.bytes, name);
        }
        if (of_elements ? !match_parse_clause(parser, &inner, &nodes)
                        : !parse_literal(parser, clause->path, element.value, BUFFER_PUSH(&nodes, struct match))) {
            return false;
        }
    }
    *out = nodes.size == 0 ? (struct match){.kind = MATCH_FALSE} : match_combine(parser, MATCH_AND, nodes);
    return true;
}

const struct match_operator match_path_operators[] = {
    {"$eq", parse_equality, MATCH_EQ},
    {"$ne", parse_comparison, MATCH_EQ, .negated = true},
    {"$gt", parse_comparison, MATCH_GT},
    {"$gte", parse_comparison, MATCH_GTE},
    {"$lt", parse_comparison, MATCH_LT},
    {"$lte", parse_comparison, MATCH_LTE},
    {"$in", parse_in, MATCH_IN},
    {"$nin", parse_in, MATCH_IN, .negated = true},
    {"$not", parse_not, .negated = true},
    {"$exists", parse_exists, MATCH_EXISTS},
    {"$type", parse_type, MATCH_TYPE},
    {"$regex", parse_regex, MATCH_REGEX},
    {"$options", parse_options, .is_modifier = true},
    {"$mod", parse_mod, MATCH_MOD},
    {"$all", parse_all, MATCH_AND},
    {"$elemMatch", parse_element, MATCH_ELEMENT_DOCUMENT},
    {"$size", parse_size, MATCH_SIZE},
    {"$bitsAllSet", parse_bits, MATCH_BITS_ALL_SET},
    {"$bitsAllClear", parse_bits, MATCH_BITS_ALL_CLEAR},
    {"$bitsAnySet", parse_bits, MATCH_BITS_ANY_SET},
    {"$bitsAnyClear", parse_bits, MATCH_BITS_ANY_CLEAR},
    {"$geoWithin", match_parse_region, MATCH_GEO_WITHIN},
    {"$within", match_parse_region, MATCH_GEO_WITHIN},
    {"$geoIntersects", match_parse_region, MATCH_GEO_INTERSECTS},
    {"$near", match_parse_near, MATCH_NEAR},
    {"$nearSphere", match_parse_near, MATCH_NEAR},
    {"$geoNear", match_parse_near, MATCH_NEAR},
    {"$minDistance", match_parse_near_option, .is_modifier = true},
    {"$maxDistance", match_parse_near_option, .is_modifier = true},
    {"$uniqueDocs", match_parse_near_option, .is_modifier = true},
    {0},
};

const struct match_operator *match_operator_find(const struct match_operator *table, struct slice name) {
    for (const struct match_operator *op = table; op->name != NULL; op++) {
        if (slice_is(name, op->name)) {
            return op;
        }
    }
    return NULL;
}

static bool parse_operators(struct match_parser *parser, struct path path, struct slice operators,
                            struct buffer *nodes) {
    FOR_EACH_FIELD (field, operators) {
        struct match_clause clause = {match_operator_find(match_path_operators, field.name), path, field.value,
                                      operators};
        if (clause.op == NULL) {
            return error_unsupported(parser->err, ERROR_BAD_VALUE,
                                     "\"%.*s\" is not an operator that can apply to a field", SLICE_ARGS(field.name));
        }
        if (!match_parse_clause(parser, &clause, nodes)) {
            return false;
        }
    }
    return true;
}

bool match_parse_condition(struct match_parser *parser, struct path path, struct value condition,
                           struct buffer *nodes) {
    return is_operator_document(condition) ? parse_operators(parser, path, condition.bytes, nodes)
                                           : parse_literal(parser, path, condition, BUFFER_PUSH(nodes, struct match));
}
