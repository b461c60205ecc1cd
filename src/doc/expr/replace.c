/* $split, $replaceOne and $replaceAll: cutting text where a string or a regex occurs. */
#include "doc/expr/node.h"
#include "doc/regex.h"

enum {
    ERROR_SPLIT_INPUT_TYPE = 40085,
    ERROR_SPLIT_SEPARATOR_TYPE = 40086,
    ERROR_SPLIT_SEPARATOR_EMPTY = 40087,
    ERROR_REPLACE_REPLACEMENT_TYPE = 10503902,
    ERROR_REPLACE_FIND_TYPE = 10503903,
    ERROR_REPLACE_INPUT_TYPE = 10503904,
    ERROR_REPLACE_NO_REPLACEMENT = 51747,
    ERROR_REPLACE_NO_FIND = 51748,
    ERROR_REPLACE_NO_INPUT = 51749,
    ERROR_REPLACE_UNKNOWN = 51750,
    ERROR_REPLACE_NOT_DOCUMENT = 51751,
};

enum { INPUT, SOUGHT, REPLACEMENT };

/* Walks through the occurrences in a text. */
struct finder {
    const struct call *call;
    struct slice text;
    const struct regex *regex; /* NULL if a string is sought. */
    struct slice *groups;      /* Of the last occurrence. The first is the whole of it. */
    size_t group_count;
    size_t search_from;
    size_t rest_from; /* Where the last occurrence ends. */
};

static bool search(struct finder *finder, bool *found) {
    struct slice sought = finder->call->args[SOUGHT].bytes;
    *found = false;
    if (finder->search_from > finder->text.size) {
        return true;
    }
    if (finder->regex != NULL) {
        return regex_find(finder->regex, finder->text, finder->search_from, finder->groups, found, finder->call->err);
    }
    struct slice rest = slice_after(finder->text, finder->search_from);
    finder->groups[0] =
        slice_of(sought.size > 0 ? memmem(rest.data, rest.size, sought.data, sought.size) : rest.data, sought.size);
    *found = sought.size == 0 || finder->groups[0].data != NULL;
    return true;
}

/* *piece is the text up to the next occurrence, or up to the end if none is found. */
static bool next_piece(struct finder *finder, struct slice *piece, bool *found) {
    if (!search(finder, found)) {
        return false;
    }
    *piece = slice_after(finder->text, finder->rest_from);
    if (*found) {
        size_t first = max_size(finder->search_from, (size_t)(finder->groups[0].data - finder->text.data));
        piece->size = first - finder->rest_from;
        finder->rest_from = min_size(first + finder->groups[0].size, finder->text.size);
        /* The empty string occurs between characters, never inside one. */
        finder->search_from =
            finder->rest_from > first ? finder->rest_from : max_size(text_advance(finder->text, first, 1), first + 1);
    }
    return true;
}

/* A regex's captured groups are put into the result too, between the pieces. */
static bool split(struct finder *finder) {
    const struct call *call = finder->call;
    struct builder parts = builder_array(call->arena);
    for (bool found = true; found;) {
        struct slice piece;
        bool ok = next_piece(finder, &piece, &found) && call_push(call, &parts, value_string(piece));
        for (size_t i = 1; ok && found && i <= finder->group_count; i++) {
            ok = call_push(call, &parts, value_string(finder->groups[i]));
        }
        if (!ok) {
            return false;
        }
    }
    return call_return(call, builder_finish_value(&parts));
}

/* The variant says whether to replace every occurrence. */
static bool replace(struct finder *finder) {
    const struct call *call = finder->call;
    struct buffer result = {.arena = call->arena};
    for (bool found = true; found;) {
        struct slice piece;
        if (!next_piece(finder, &piece, &found) || !call_append(call, &result, piece) ||
            (found && !call_append(call, &result, call->args[REPLACEMENT].bytes))) {
            return false;
        }
        finder->search_from = call_variant(call) ? finder->search_from : SIZE_MAX;
    }
    return call_return(call, result.size > 0 ? value_string(buffer_slice(&result)) : value_text(""));
}

static bool run_finder(const struct call *call, bool (*run)(struct finder *finder)) {
    struct arena arena = {0};
    struct finder finder = {call, call->args[INPUT].bytes, call->node->prepared};
    bool ok = call->args[SOUGHT].type != BSON_TYPE_REGEX || finder.regex != NULL ||
              call_compile_regex(call, call->args[SOUGHT], value_missing(), &arena, &finder.regex);
    if (ok) {
        finder.group_count = finder.regex != NULL ? regex_group_count(finder.regex) : 0;
        finder.groups = ARENA_ARRAY(call->arena, struct slice, finder.group_count + 1);
        ok = run(&finder);
    }
    arena_free(&arena);
    return ok;
}

/* A regex that does not compile fails only when it is used. */
static bool prepare_regex(struct parser *parser, struct expr *node) {
    struct call call = parser_call(parser, node);
    struct value sought;
    const struct regex *regex = NULL;
    if (expr_has_constant(node, SOUGHT, &sought) && sought.type == BSON_TYPE_REGEX &&
        call_compile_regex(&call, sought, value_missing(), call.arena, &regex)) {
        node->prepared = regex;
    }
    return true;
}

/* Null and missing are allowed. */
static bool check_operand(const struct call *call, size_t position, int code) {
    struct value value = call->args[position];
    return value_is_nullish(value) || value.type == BSON_TYPE_UTF8 ||
           (position == SOUGHT && value.type == BSON_TYPE_REGEX) ||
           call_refuse(call, code, position == SOUGHT ? "a string or a regular expression" : "a string", value);
}

static bool apply_split(const struct call *call) {
    if (!check_operand(call, INPUT, ERROR_SPLIT_INPUT_TYPE) ||
        !check_operand(call, SOUGHT, ERROR_SPLIT_SEPARATOR_TYPE)) {
        return false;
    }
    return call->args[SOUGHT].bytes.size > 0
               ? run_finder(call, split)
               : call_fail(call, ERROR_SPLIT_SEPARATOR_EMPTY, "needs a separator that is not empty");
}

static bool apply_replace(const struct call *call) {
    if (!check_operand(call, INPUT, ERROR_REPLACE_INPUT_TYPE) ||
        !check_operand(call, SOUGHT, ERROR_REPLACE_FIND_TYPE) ||
        !check_operand(call, REPLACEMENT, ERROR_REPLACE_REPLACEMENT_TYPE)) {
        return false;
    }
    bool has_null = value_is_nullish(call->args[INPUT]) || value_is_nullish(call->args[SOUGHT]) ||
                    value_is_nullish(call->args[REPLACEMENT]);
    return has_null ? call_return(call, value_null()) : run_finder(call, replace);
}

static const struct named_form replace_form = {ERROR_REPLACE_NOT_DOCUMENT,
                                               ERROR_REPLACE_UNKNOWN,
                                               {{"input", ERROR_REPLACE_NO_INPUT},
                                                {"find", ERROR_REPLACE_NO_FIND},
                                                {"replacement", ERROR_REPLACE_NO_REPLACEMENT}}};

const struct expr_operator expr_replace_operators[] = {
    {"$split", apply_split, 2, 2, OPERATOR_NULL_IF_ANY, .prepare = prepare_regex},
    {"$replaceOne", apply_replace, .flags = OPERATOR_UNFOLDED, .named = &replace_form, .variant = false,
     .prepare = prepare_regex},
    {"$replaceAll", apply_replace, .flags = OPERATOR_UNFOLDED, .named = &replace_form, .variant = true,
     .prepare = prepare_regex},
    {0},
};
