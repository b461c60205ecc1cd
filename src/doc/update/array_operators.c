/* The operators that add elements to an array or take them out. $push has a file of its own. */
#include "doc/builder.h"
#include "doc/match/parser.h"
#include "doc/match/value_set.h"
#include "doc/number.h"
#include "doc/update/edit.h"

struct members {
    const struct value *written; /* In the operand's order. */
    size_t written_count;
    const struct value *sorted; /* No two equal. */
    size_t count;
};

static const struct members *members_of(const struct update_parser *parser, const struct value *values, size_t count) {
    struct value *sorted = ARENA_ARRAY(parser->env->arena, struct value, count);
    memcpy(sorted, values, count * sizeof *values);
    struct members *members = ARENA_NEW(parser->env->arena, struct members);
    *members = (struct members){values, count, sorted, value_set_sort(sorted, count, parser->env->collation)};
    return members;
}

static const struct value *find_member(const struct update_run *run, const struct edit *edit, struct value value) {
    const struct members *members = edit->prepared;
    return value_set_find(members->sorted, members->count, value, run->update->collation);
}

static bool prepare_members(const struct update_parser *parser, struct edit *edit, struct value list, int code) {
    if (list.type != BSON_TYPE_ARRAY) {
        return edit_needs(edit, code, "an array of values", list, parser->env->arena, parser->err);
    }
    size_t count = 0;
    const struct value *values = array_elements(list.bytes, parser->env->arena, &count);
    edit->prepared = members_of(parser, values, count);
    return true;
}

static bool parse_add_to_set(const struct update_parser *parser, struct edit *edit) {
    struct field first = value_first_field(edit->operand);
    if (!slice_is(first.name, "$each")) {
        struct value *only = ARENA_NEW(parser->env->arena, struct value);
        *only = edit->operand;
        edit->prepared = members_of(parser, only, 1);
        return true;
    }
    return prepare_members(parser, edit, first.value, ERROR_TYPE_MISMATCH) &&
           (document_count(edit->operand.bytes) == 1 ||
            edit_needs(edit, ERROR_BAD_VALUE, "$each alone", edit->operand, parser->env->arena, parser->err));
}

static bool apply_add_to_set(struct update_run *run, const struct edit *edit, struct value *value) {
    *value = value_is_missing(*value) ? value_array(document_empty()) : *value;
    if (!edit_check_array(run, edit, *value, ERROR_BAD_VALUE)) {
        return false;
    }
    const struct members *members = edit->prepared;
    bool *present = ARENA_ARRAY(run->arena, bool, members->count);
    struct builder result = builder_array(run->arena);
    FOR_EACH_FIELD (element, value->bytes) {
        const struct value *member = find_member(run, edit, element.value);
        if (member != NULL) {
            present[member - members->sorted] = true;
        }
        builder_push(&result, element.value);
    }
    for (size_t i = 0; i < members->written_count; i++) {
        bool *seen = &present[find_member(run, edit, members->written[i]) - members->sorted];
        if (!*seen) {
            builder_push(&result, members->written[i]);
        }
        *seen = true;
    }
    run->has_appended = true;
    *value = builder_finish_value(&result);
    return true;
}

static bool parse_pop(const struct update_parser *parser, struct edit *edit) {
    int64_t end = 0;
    return (number_to_exact_int64(edit->operand, &end) && (end == 1 || end == -1)) ||
           edit_needs(edit, ERROR_FAILED_TO_PARSE, "1 or -1", edit->operand, parser->env->arena, parser->err);
}

static bool apply_pop(struct update_run *run, const struct edit *edit, struct value *value) {
    if (value_is_missing(*value)) {
        return true;
    }
    if (!edit_check_array(run, edit, *value, ERROR_TYPE_MISMATCH)) {
        return false;
    }
    size_t dropped = number_sign(edit->operand) < 0 ? 0 : document_count(value->bytes) - 1;
    size_t position = 0;
    struct builder result = builder_array(run->arena);
    FOR_EACH_FIELD (element, value->bytes) {
        if (position++ != dropped) {
            builder_push(&result, element.value);
        }
    }
    *value = builder_finish_value(&result);
    return true;
}

/* Whether the operand of a $pull is a filter on the fields of each element. */
static bool is_filter(struct value operand) {
    struct slice first = value_first_field(operand).name;
    return operand.type == BSON_TYPE_DOCUMENT &&
           (match_operator_find(match_path_operators, first) == NULL || slice_is(first, "$not"));
}

/* A plain value is compared, and needs no preparing. Any other operand becomes a filter: on the element's fields, or on
 * the element itself as the field named "". The operand is then replaced by a boolean, true in the first case. */
static bool parse_pull(const struct update_parser *parser, struct edit *edit) {
    if (edit->operand.type != BSON_TYPE_DOCUMENT && edit->operand.type != BSON_TYPE_REGEX) {
        return true;
    }
    struct match_parser matcher = match_parser_start(parser->env, parser->err);
    matcher.fields_only = true;
    struct match *match = ARENA_NEW(parser->env->arena, struct match);
    edit->prepared = match;
    struct slice filter = is_filter(edit->operand)
                              ? edit->operand.bytes
                              : document_with(parser->env->arena, document_empty(), "", edit->operand);
    edit->operand = value_bool(is_filter(edit->operand));
    return match_parse_filter(&matcher, filter, match);
}

static bool pull_selects(struct update_run *run, const struct edit *edit, struct value element, bool *selected) {
    const struct match *match = edit->prepared;
    if (match == NULL) {
        *selected = value_equal(element, edit->operand, run->update->collation);
        return true;
    }
    if (!edit->operand.boolean) {
        return match_test_field(match, slice_from_text(""), element, run->arena, run->options.op, selected, run->err);
    }
    *selected = false;
    return element.type != BSON_TYPE_DOCUMENT ||
           match_test(match, element.bytes, run->arena, run->options.op, selected, run->err);
}

static bool pull_all_selects(struct update_run *run, const struct edit *edit, struct value element, bool *selected) {
    *selected = find_member(run, edit, element) != NULL;
    return true;
}

static bool remove_selected(struct update_run *run, const struct edit *edit,
                            bool (*selects)(struct update_run *, const struct edit *, struct value, bool *),
                            struct value *value) {
    if (value_is_missing(*value)) {
        return true;
    }
    if (!edit_check_array(run, edit, *value, ERROR_BAD_VALUE)) {
        return false;
    }
    struct builder result = builder_array(run->arena);
    FOR_EACH_FIELD (element, value->bytes) {
        bool selected = false;
        if (!selects(run, edit, element.value, &selected) ||
            (run->options.op != NULL && !operation_check(run->options.op, run->err))) {
            return false;
        }
        if (!selected) {
            builder_push(&result, element.value);
        }
    }
    *value = builder_finish_value(&result);
    return true;
}

static bool apply_pull(struct update_run *run, const struct edit *edit, struct value *value) {
    return remove_selected(run, edit, pull_selects, value);
}

static bool parse_pull_all(const struct update_parser *parser, struct edit *edit) {
    return prepare_members(parser, edit, edit->operand, ERROR_BAD_VALUE);
}

static bool apply_pull_all(struct update_run *run, const struct edit *edit, struct value *value) {
    return remove_selected(run, edit, pull_all_selects, value);
}

const struct update_operator update_array_operators[] = {
    {"$push", push_parse, push_apply},
    {"$addToSet", parse_add_to_set, apply_add_to_set},
    {"$pop", parse_pop, apply_pop, .only_shrinks = true},
    {"$pull", parse_pull, apply_pull, .only_shrinks = true},
    {"$pullAll", parse_pull_all, apply_pull_all, .only_shrinks = true},
    {0},
};
