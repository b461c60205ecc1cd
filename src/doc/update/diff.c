/* Finds the delta between two documents. Whether a value is reported whole or by its parts depends on which would take
 * less room in MongoDB's own log, so each delta is weighed as it would be there. The documents' depth bounds the
 * recursion. */
#include "base/sort.h"
#include "doc/update/delta.h"

enum {
    WEIGHT_OF_LEVEL = 5,
    WEIGHT_OF_SECTION = 8, /* In a document: its removed, changed or new fields. */
    WEIGHT_OF_ARRAY = 4,
    WEIGHT_OF_CUT = 7,
    WEIGHT_OF_REMOVAL = 3,
    WEIGHT_OF_INNER = 3,
    WEIGHT_OF_ROOT = 15,
};

struct diff {
    struct delta *delta;
    size_t weight;
    bool goes_inside;
    bool has_changed_field;
};

/* A field, and the bytes that it takes. */
struct reader {
    struct fields rest;
    struct field field;
    size_t size;
    bool has_field;
};

static void advance(struct reader *reader) {
    const uint8_t *start = reader->rest.next;
    reader->has_field = fields_next(&reader->rest, &reader->field);
    reader->size = (size_t)(reader->rest.next - start);
}

static struct reader read_first(struct slice container) {
    struct reader reader = {.rest = fields_of(container)};
    advance(&reader);
    return reader;
}

static struct diff diff_containers(struct value before, struct value after, bool goes_inside, struct arena *arena);

/* Weighs a field whose value has changed, and gives its delta if that is lighter than the value. */
static const struct delta *weigh_change(struct diff *diff, struct value old, const struct reader *now) {
    struct value value = now->field.value;
    if (diff->goes_inside && old.type == value.type && value_is_container(value)) {
        struct diff inner = diff_containers(old, value, true, diff->delta->changes.arena);
        if (inner.weight < value.bytes.size) {
            diff->weight += WEIGHT_OF_INNER + now->field.name.size + inner.weight;
            return inner.delta;
        }
    }
    diff->weight += now->size + diff->delta->in_array;
    diff->has_changed_field = true;
    return NULL;
}

static void diff_elements(struct diff *diff, struct reader old, struct reader now) {
    diff->delta->in_array = true;
    for (; now.has_field; advance(&now), diff->delta->length++) {
        struct value before = old.has_field ? old.field.value : value_missing();
        if (!value_identical(before, now.field.value)) {
            delta_add_element(diff->delta, diff->delta->length, now.field.value, weigh_change(diff, before, &now));
        }
        if (old.has_field) {
            advance(&old);
        }
    }
    diff->delta->is_cut = old.has_field;
    diff->weight += WEIGHT_OF_ARRAY + (old.has_field ? WEIGHT_OF_CUT : 0);
}

/* `passed` and `added` are arrays of names. A field that is in both has moved. */
static void add_removals(struct diff *diff, struct buffer *passed, struct buffer *added) {
    struct slice *old = BUFFER_ITEMS(passed, struct slice);
    struct slice *now = BUFFER_ITEMS(added, struct slice);
    size_t old_count = sort_distinct_by_key(old, BUFFER_COUNT(passed, struct slice), sizeof *old);
    size_t now_count = sort_distinct_by_key(now, BUFFER_COUNT(added, struct slice), sizeof *now);
    size_t first = delta_count(diff->delta);
    for (size_t o = 0, n = 0; o < old_count; o++) {
        while (n < now_count && slice_compare(now[n], old[o]) < 0) {
            n++;
        }
        if (n == now_count || !slice_equal(now[n], old[o])) {
            delta_add(diff->delta, (struct delta_change){.name = old[o]});
            diff->weight += WEIGHT_OF_REMOVAL + old[o].size;
        }
    }
    diff->weight += delta_count(diff->delta) > first ? WEIGHT_OF_SECTION : 0;
}

static void diff_fields(struct diff *diff, struct reader old, struct reader now) {
    struct buffer passed = {.arena = diff->delta->changes.arena};
    struct buffer added = passed;
    for (; old.has_field; advance(&old)) {
        if (!now.has_field || !slice_equal(old.field.name, now.field.name)) {
            *BUFFER_PUSH(&passed, struct slice) = old.field.name;
            continue;
        }
        if (!value_identical(old.field.value, now.field.value)) {
            const struct delta *inner = weigh_change(diff, old.field.value, &now);
            delta_add(diff->delta, (struct delta_change){now.field.name, now.field.value, .inner = inner});
        }
        advance(&now);
    }
    diff->weight += (diff->has_changed_field ? WEIGHT_OF_SECTION : 0) + (now.has_field ? WEIGHT_OF_SECTION : 0);
    for (; now.has_field; advance(&now)) {
        delta_add(diff->delta, (struct delta_change){now.field.name, now.field.value, .is_new = true});
        *BUFFER_PUSH(&added, struct slice) = now.field.name;
        diff->weight += now.size;
    }
    add_removals(diff, &passed, &added);
}

static struct diff diff_containers(struct value before, struct value after, bool goes_inside, struct arena *arena) {
    struct diff diff = {.delta = delta_new(arena), .weight = WEIGHT_OF_LEVEL, .goes_inside = goes_inside};
    (after.type == BSON_TYPE_ARRAY ? diff_elements : diff_fields)(&diff, read_first(before.bytes),
                                                                  read_first(after.bytes));
    return diff;
}

const struct delta *delta_between(struct slice before, struct slice after, struct arena *arena) {
    struct diff diff = diff_containers(value_document(before), value_document(after), true, arena);
    return diff.weight + WEIGHT_OF_ROOT < after.size ? diff.delta : NULL;
}

const struct delta *delta_between_fields(struct slice before, struct slice after, struct arena *arena) {
    return diff_containers(value_document(before), value_document(after), false, arena).delta;
}

struct slice delta_describe_between(struct slice before, struct slice after, struct arena *arena) {
    const struct delta *delta = delta_between(before, after, arena);
    return delta_describe(delta != NULL ? delta : delta_between_fields(before, after, arena), arena);
}
