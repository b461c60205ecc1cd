/* The operators that set, compute, move or remove one value. */
#include "base/clock.h"
#include "base/text.h"
#include "doc/compare.h"
#include "doc/number.h"
#include "doc/update/edit.h"

enum { ERROR_NAME_HAS_NUL = 9867600 };

static bool apply_set(UNUSED struct update_run *run, const struct edit *edit, struct value *value) {
    *value = edit->operand;
    return true;
}

static bool apply_unset(struct update_run *run, UNUSED const struct edit *edit, struct value *value) {
    run->touched |= !value_is_missing(*value); /* Even an element that was null already. */
    *value = value_missing();
    return true;
}

static bool parse_number(const struct update_parser *parser, struct edit *edit) {
    return value_is_number(edit->operand) ||
           edit_needs(edit, ERROR_TYPE_MISMATCH, "a number", edit->operand, parser->env->arena, parser->err);
}

static bool calculate(struct update_run *run, const struct edit *edit,
                      bool (*combine)(struct value, struct value, struct value *), struct value *value) {
    if (!value_is_number(*value)) {
        return edit_needs(edit, ERROR_TYPE_MISMATCH, "a field that holds a number", *value, run->arena, run->err);
    }
    struct value result;
    if (!combine(edit->operand, *value, &result)) {
        return error_set(run->err, ERROR_BAD_VALUE, "%s on \"%.*s\" overflows a long", edit->op->name,
                         SLICE_ARGS(edit->path.text));
    }
    /* An equal number of the same type is no change, so 1.0 does not become 1.00, nor 0.0 become -0.0. */
    if (result.type != value->type || !value_equal(result, *value, NULL)) {
        *value = result;
    }
    run->touched |= number_is_nan(result);
    return true;
}

static bool apply_increment(struct update_run *run, const struct edit *edit, struct value *value) {
    return value_is_missing(*value) ? apply_set(run, edit, value) : calculate(run, edit, number_add, value);
}

static bool apply_multiply(struct update_run *run, const struct edit *edit, struct value *value) {
    return value_is_missing(*value) ? number_multiply(edit->operand, value_int32(0), value)
                                    : calculate(run, edit, number_multiply, value);
}

static bool apply_min(struct update_run *run, const struct edit *edit, struct value *value) {
    if (value_is_missing(*value) || value_compare(edit->operand, *value, run->update->collation) < 0) {
        *value = edit->operand;
    }
    return true;
}

static bool apply_max(struct update_run *run, const struct edit *edit, struct value *value) {
    if (value_is_missing(*value) || value_compare(edit->operand, *value, run->update->collation) > 0) {
        *value = edit->operand;
    }
    return true;
}

/* Replaces the operand by a boolean: true for a timestamp, false for a date. */
static bool parse_current_date(const struct update_parser *parser, struct edit *edit) {
    bool ok = edit->operand.type == BSON_TYPE_BOOL;
    bool timestamp = false;
    if (edit->operand.type == BSON_TYPE_DOCUMENT && document_count(edit->operand.bytes) == 1) {
        struct value type = document_get(edit->operand.bytes, "$type");
        timestamp = value_identical(type, value_text("timestamp"));
        ok = timestamp || value_identical(type, value_text("date"));
    }
    if (!ok) {
        return edit_needs(edit, ERROR_BAD_VALUE, "true, {$type: \"date\"} or {$type: \"timestamp\"}", edit->operand,
                          parser->env->arena, parser->err);
    }
    edit->operand = value_bool(timestamp);
    return true;
}

static bool apply_current_date(struct update_run *run, const struct edit *edit, struct value *value) {
    run->touched = true;
    *value = edit->operand.boolean ? timestamp_next() : value_date(clock_wall_ms());
    return true;
}

static bool parse_bit(const struct update_parser *parser, struct edit *edit) {
    bool ok = edit->operand.type == BSON_TYPE_DOCUMENT && !document_is_empty(edit->operand.bytes);
    FOR_EACH_FIELD (step, ok ? edit->operand.bytes : document_empty()) {
        ok = ok && value_is_integer(step.value) &&
             (slice_is(step.name, "and") || slice_is(step.name, "or") || slice_is(step.name, "xor"));
    }
    return ok || edit_needs(edit, ERROR_BAD_VALUE, "a document of and, or and xor, each with an int or a long",
                            edit->operand, parser->env->arena, parser->err);
}

static bool apply_bit(struct update_run *run, const struct edit *edit, struct value *value) {
    *value = value_is_missing(*value) ? value_int32(0) : *value;
    if (!value_is_integer(*value)) {
        return edit_needs(edit, ERROR_BAD_VALUE, "a field that holds an int or a long", *value, run->arena, run->err);
    }
    FOR_EACH_FIELD (step, edit->operand.bytes) {
        int64_t bits = value_as_int64(*value);
        int64_t mask = value_as_int64(step.value);
        bits = slice_is(step.name, "and") ? bits & mask : slice_is(step.name, "or") ? bits | mask : bits ^ mask;
        *value = number_of_integer_type(number_wider_type(value->type, step.value.type), bits);
    }
    return true;
}

static bool has_only_names(const struct path *path) {
    for (size_t i = 0; i < path->count; i++) {
        if (step_kind_of(path->parts[i].name) != STEP_NAME) {
            return false;
        }
    }
    return true;
}

static bool parse_rename(const struct update_parser *parser, struct edit *edit) {
    struct arena *arena = parser->env->arena;
    struct value name = edit->operand;
    if (name.type != BSON_TYPE_UTF8) {
        return edit_needs(edit, ERROR_BAD_VALUE, "the new name as a string", name, arena, parser->err);
    }
    if (text_has_nul(name.bytes)) {
        return edit_needs(edit, ERROR_NAME_HAS_NUL, "a new name without NUL", name, arena, parser->err);
    }
    struct path *target = ARENA_NEW(arena, struct path);
    edit->prepared = target;
    if (!edit_parse_path(parser, name.bytes, target)) {
        return false;
    }
    if (path_starts_with(target, &edit->path) || path_starts_with(&edit->path, target)) {
        return edit_needs(edit, ERROR_BAD_VALUE, "a new name on another path", name, arena, parser->err);
    }
    return (has_only_names(&edit->path) && has_only_names(target)) ||
           error_set(parser->err, ERROR_BAD_VALUE, "$rename takes no path with $, $[] or $[id]");
}

/* How far a path leads in a document. */
struct reach {
    struct value value; /* Missing unless it leads all the way. */
    bool crosses_array;
    bool blocked;
};

static struct reach follow(const struct path *path, struct slice document) {
    struct reach reach = {.value = value_document(document)};
    for (size_t i = 0; i < path->count && !value_is_missing(reach.value); i++) {
        bool is_array = reach.value.type == BSON_TYPE_ARRAY;
        reach.crosses_array |= is_array;
        reach.blocked = is_array ? path->parts[i].position < 0 : reach.value.type != BSON_TYPE_DOCUMENT;
        reach.value = reach.blocked ? value_missing() : document_find(reach.value.bytes, path->parts[i].name);
    }
    return reach;
}

/* The half of $rename that writes. No other edit touches the source (EDIT-2), so it is read from the old document. */
static bool apply_rename_target(struct update_run *run, const struct edit *edit, struct value *value) {
    const struct path *path = edit->prepared;
    struct reach source = follow(path, run->document);
    if (value_is_missing(source.value)) {
        return !source.blocked ||
               error_set(run->err, ERROR_PATH_NOT_VIABLE,
                         "$rename cannot reach \"%.*s\": the path runs through a value that is not a document",
                         SLICE_ARGS(path->text));
    }
    if (slice_is(edit->path.text, "_id") && !value_is_missing(*value)) {
        return refuse_new_id(run->err);
    }
    *value = source.value;
    return !(source.crosses_array || follow(&edit->path, run->document).crosses_array) ||
           error_set(run->err, ERROR_BAD_VALUE, "$rename cannot move \"%.*s\" out of or into an array",
                     SLICE_ARGS(path->text));
}

static const struct update_operator rename_target = {"$rename", NULL, apply_rename_target};

const struct update_operator update_field_operators[] = {
    {"$set", NULL, apply_set},
    {"$setOnInsert", NULL, apply_set, .only_on_insert = true},
    {"$inc", parse_number, apply_increment},
    {"$unset", NULL, apply_unset},
    {"$currentDate", parse_current_date, apply_current_date},
    {"$min", NULL, apply_min},
    {"$max", NULL, apply_max},
    {"$mul", parse_number, apply_multiply},
    {"$rename", parse_rename, apply_unset, .at_operand = &rename_target},
    {"$bit", parse_bit, apply_bit},
    {0},
};
