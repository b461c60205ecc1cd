/* $regexMatch, $regexFind and $regexFindAll. */
#include "doc/expr/node.h"
#include "doc/regex.h"

enum {
    ERROR_NO_INPUT = 31022,
    ERROR_NO_REGEX = 31023,
    ERROR_UNKNOWN_OPERAND = 31024,
    ERROR_NOT_DOCUMENT = 51103,
    ERROR_INPUT_TYPE = 51104,
    ERROR_REGEX_TYPE = 51105,
    ERROR_OPTIONS_TYPE = 51106,
    ERROR_OPTIONS_TWICE = 51107,
    ERROR_PATTERN_NUL = 51109,
    ERROR_OPTIONS_NUL = 51110,
    ERROR_PATTERN_INVALID = 51111,
};

enum { INPUT, REGEX, OPTIONS };
enum search { SEARCH_TEST, SEARCH_FIRST, SEARCH_ALL };

bool call_compile_regex(const struct call *call, struct value regex, struct value options, struct arena *arena,
                        const struct regex **out) {
    *out = NULL;
    if (!value_is_nullish(regex) && regex.type != BSON_TYPE_UTF8 && regex.type != BSON_TYPE_REGEX) {
        return call_refuse(call, ERROR_REGEX_TYPE, "a string or a regular expression as its regex", regex);
    }
    if (!value_is_nullish(options) && !call_expect(call, options, BSON_TYPE_UTF8, "options", ERROR_OPTIONS_TYPE)) {
        return false;
    }
    struct slice pattern = regex.type == BSON_TYPE_UTF8 ? regex.bytes : slice_from_text("");
    struct slice letters = value_is_nullish(options) ? slice_from_text("") : options.bytes;
    if (regex.type == BSON_TYPE_REGEX) {
        pattern = slice_from_text(value_regex_pattern(regex));
        if (value_is_nullish(options)) {
            letters = slice_from_text(value_regex_options(regex));
        } else if (value_regex_options(regex)[0] != '\0') {
            return call_fail(call, ERROR_OPTIONS_TWICE, "takes options in the regex or beside it, not both");
        }
    }
    if (text_has_nul(pattern) || text_has_nul(letters)) {
        return call_fail(call, text_has_nul(pattern) ? ERROR_PATTERN_NUL : ERROR_OPTIONS_NUL,
                         "cannot have a NUL character in its regex or options");
    }
    if (value_is_nullish(regex) || regex_compile(pattern, letters, arena, out, call->err)) {
        return true;
    }
    if (call->err->code == ERROR_REGEX_BAD_PATTERN) {
        call->err->code = ERROR_PATTERN_INVALID;
    }
    return false;
}

static bool prepare_search(struct parser *parser, struct expr *node) {
    struct value regex;
    struct value options = value_missing();
    if (!expr_as_constant(node->operands[REGEX], &regex) ||
        (node->operands[OPTIONS] != NULL && !expr_as_constant(node->operands[OPTIONS], &options))) {
        return true;
    }
    struct call call = parser_call(parser, node);
    const struct regex *compiled = NULL;
    bool ok = call_compile_regex(&call, regex, options, call.arena, &compiled);
    node->prepared = compiled;
    return ok;
}

/* Adds the fields that describe a match to the open document. */
static bool add_match(const struct call *call, struct builder *out, const struct slice *groups, size_t group_count,
                      size_t index) {
    if (!call_add_field(call, out, slice_from_text("match"), value_string(groups[0]))) {
        return false;
    }
    builder_add(out, "idx", value_integer((int64_t)index));
    builder_open_array(out, "captures");
    for (size_t i = 1; i <= group_count; i++) {
        if (!call_push(call, out, groups[i].data == NULL ? value_null() : value_string(groups[i]))) {
            return false;
        }
    }
    builder_close(out);
    return true;
}

static bool find_matches(const struct call *call, const struct regex *regex, struct slice text) {
    bool finds_all = call_variant(call) == SEARCH_ALL;
    size_t group_count = regex_group_count(regex);
    struct slice *groups = ARENA_ARRAY(call->arena, struct slice, group_count + 1);
    struct builder out = finds_all ? builder_array(call->arena) : builder_document(call->arena);
    size_t start = 0;
    size_t characters = 0; /* Before `start`. */
    do {
        bool matched = false;
        if (!regex_find(regex, text, start, groups, &matched, call->err)) {
            return false;
        }
        if (!matched) {
            return call_return(call, finds_all ? builder_finish_value(&out) : value_null());
        }
        size_t first = max_size(start, (size_t)(groups[0].data - text.data));
        characters += text_length(slice_of(text.data + start, first - start));
        if (!finds_all) {
            return add_match(call, &out, groups, group_count, characters) && call_return_built(call, &out);
        }
        builder_open_document(&out, NULL);
        if (!add_match(call, &out, groups, group_count, characters)) {
            return false;
        }
        builder_close(&out);
        start = groups[0].size > 0 ? min_size(first + groups[0].size, text.size) : text_advance(text, first, 1);
        characters += text_length(slice_of(text.data + first, start - first));
    } while (start < text.size);
    return call_return(call, builder_finish_value(&out));
}

static bool search(const struct call *call, const struct regex *regex) {
    enum search kind = call_variant(call);
    struct value input = call->args[INPUT];
    if (!value_is_nullish(input) && !call_expect(call, input, BSON_TYPE_UTF8, "input", ERROR_INPUT_TYPE)) {
        return false;
    }
    if (regex == NULL || value_is_nullish(input)) {
        return call_return(call, kind == SEARCH_TEST    ? value_bool(false)
                                 : kind == SEARCH_FIRST ? value_null()
                                                        : value_array(document_empty()));
    }
    bool matched = false;
    return kind != SEARCH_TEST
               ? find_matches(call, regex, input.bytes)
               : regex_find(regex, input.bytes, 0, NULL, &matched, call->err) && call_return(call, value_bool(matched));
}

static bool apply_search(const struct call *call) {
    if (call->node->prepared != NULL) {
        return search(call, call->node->prepared);
    }
    struct arena arena = {0};
    const struct regex *regex = NULL;
    bool ok = call_compile_regex(call, call->args[REGEX], call->args[OPTIONS], &arena, &regex) && search(call, regex);
    arena_free(&arena);
    return ok;
}

static const struct named_form form = {
    ERROR_NOT_DOCUMENT, ERROR_UNKNOWN_OPERAND, {{"input", ERROR_NO_INPUT}, {"regex", ERROR_NO_REGEX}, {"options"}}};

const struct expr_operator expr_regex_operators[] = {
    {"$regexMatch", apply_search, .flags = OPERATOR_UNFOLDED, .named = &form, .prepare = prepare_search,
     .variant = SEARCH_TEST},
    {"$regexFind", apply_search, .flags = OPERATOR_UNFOLDED, .named = &form, .prepare = prepare_search,
     .variant = SEARCH_FIRST},
    {"$regexFindAll", apply_search, .flags = OPERATOR_UNFOLDED, .named = &form, .prepare = prepare_search,
     .variant = SEARCH_ALL},
    {0},
};
