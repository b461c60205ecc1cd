/* query/pipeline/grouping.c: whether a $group looks at only one document of each group (query/plan/grouping.h). */
#include "base/text.h"
#include "doc/compare.h"
#include "query/pipeline/summary.h"

/* An index takes a number in a path for a position in an array, and an expression does not. */
static bool is_indexed_alike(const struct path *path) {
    for (size_t i = 0; i < path->count; i++) {
        if (path->parts[i].position >= 0) {
            return false;
        }
    }
    return true;
}

static bool add_key(struct value spec, struct buffer *keys) {
    struct error unused;
    struct path *path = BUFFER_PUSH(keys, struct path);
    return spec.type == BSON_TYPE_UTF8 && spec_is_computed(spec) &&
           expr_parse_path(slice_after(spec.bytes, 1), keys->arena, path, &unused) && is_indexed_alike(path);
}

/* The id must be a "$path", or a document of them. */
static bool read_keys(struct value id, struct arena *arena, struct grouping *out) {
    struct buffer keys = {.arena = arena};
    if (id.type == BSON_TYPE_DOCUMENT && !spec_is_computed(id)) {
        FOR_EACH_FIELD (field, id.bytes) {
            if (!add_key(field.value, &keys)) {
                return false;
            }
        }
    } else if (!add_key(id, &keys)) {
        return false;
    }
    out->keys = BUFFER_ITEMS(&keys, struct path);
    out->key_count = BUFFER_COUNT(&keys, struct path);
    out->tells_missing_from_null = out->key_count > 1;
    return out->key_count > 0;
}

static bool pick_alike(const struct accumulator_pick *a, const struct accumulator_pick *b) {
    bool alike = a->last == b->last && a->ignores_nullish == b->ignores_nullish && a->order.count == b->order.count;
    for (size_t i = 0; alike && i < a->order.count; i++) {
        alike = a->order.fields[i].descending == b->order.fields[i].descending &&
                slice_equal(a->order.fields[i].path.text, b->order.fields[i].path.text);
    }
    return alike;
}

const struct grouping *summary_grouping(const struct summary *summary, struct value id, struct arena *arena) {
    struct accumulator_pick pick = {0};
    for (size_t i = 0; i < summary->count; i++) {
        struct accumulator_pick own;
        if (!accumulator_picks_one(summary->fields[i].accumulator, arena, &own) ||
            (i > 0 && !pick_alike(&pick, &own))) {
            return NULL;
        }
        pick = own;
    }
    struct grouping *grouping = ARENA_NEW(arena, struct grouping);
    *grouping =
        (struct grouping){.wants_last = pick.last, .order = pick.order, .ignores_nullish = pick.ignores_nullish};
    bool fits = !pick.ignores_nullish || is_indexed_alike(&pick.order.fields->path);
    return fits && read_keys(id, arena, grouping) ? grouping : NULL;
}

void summary_reverse(struct summary *summary, struct arena *arena) {
    struct summary_field *fields = ARENA_ARRAY(arena, struct summary_field, summary->count);
    for (size_t i = 0; i < summary->count; i++) {
        fields[i] = summary->fields[i];
        fields[i].accumulator = accumulator_reversed(fields[i].accumulator, arena);
    }
    summary->fields = fields;
}

/* A group takes a missing field as null, which only these operands might tell apart. */
static bool is_plain_operand(struct value operand) {
    enum value_class class = value_class_of(operand.type);
    return class > CLASS_NULL && class != CLASS_MAX_KEY && operand.type != BSON_TYPE_REGEX;
}

/* Whether the test gives one answer for values that are equal, as 1 and 1.0 are. $type does not. */
static bool treats_group_alike(struct value test) {
    if (!value_is_operator(test)) {
        return is_plain_operand(test);
    }
    bool alike = true;
    FOR_EACH_FIELD (clause, test.bytes) {
        if (slice_is(clause.name, "$in")) {
            FOR_EACH_FIELD (member, clause.value.bytes) {
                alike &= is_plain_operand(member.value);
            }
        } else {
            alike &= text_lists_word(" $eq $gt $gte $lt $lte ", clause.name) && is_plain_operand(clause.value);
        }
    }
    return alike;
}

bool grouping_admits(struct value id, struct field_condition *condition) {
    bool is_compound = id.type == BSON_TYPE_DOCUMENT && !spec_is_computed(id) && condition->rest_count > 0;
    if (is_compound) {
        id = document_find(id.bytes, condition->rest->name);
    }
    bool is_field = id.type == BSON_TYPE_UTF8 && spec_is_computed(id) && id.bytes.data[1] != '$' &&
                    memchr(id.bytes.data, '.', id.bytes.size) == NULL;
    if (!is_field || !slice_is(condition->head, "_id") || !treats_group_alike(condition->test)) {
        return false;
    }
    *condition = (struct field_condition){slice_after(id.bytes, 1), condition->rest + is_compound,
                                          condition->rest_count - is_compound, condition->test};
    return true;
}
