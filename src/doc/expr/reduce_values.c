/* Reducers that keep some of the values that they are given. */
#include <stdlib.h>

#include "doc/expr/field_map.h"
#include "doc/expr/reducer.h"
#include "doc/key.h"

enum { ERROR_MERGE_TYPE = 40400 };

/* Which end of an order a reducer keeps. */
enum { LEAST = -1, GREATEST = 1 };

struct single_state {
    struct accumulator_state base;
    struct owned_value kept;
};

static bool add_first(struct accumulator_state *state, struct value value, UNUSED struct error *err) {
    struct owned_value *kept = &((struct single_state *)state)->kept;
    if (value_is_missing(kept->value)) {
        owned_value_set(kept, value_or_null(value), state->arena);
    }
    return true;
}

static bool add_last(struct accumulator_state *state, struct value value, UNUSED struct error *err) {
    owned_value_set(&((struct single_state *)state)->kept, value, state->arena);
    return true;
}

static bool add_extreme(struct accumulator_state *state, struct value value, UNUSED struct error *err) {
    struct owned_value *kept = &((struct single_state *)state)->kept;
    if (!value_is_nullish(value) && (value_is_missing(kept->value) ||
                                     value_compare(value, kept->value, state->collation) == state->reducer->variant)) {
        owned_value_set(kept, value, state->arena);
    }
    return true;
}

static struct value finish_single(struct accumulator_state *state, UNUSED struct arena *arena) {
    return value_or_null(((struct single_state *)state)->kept.value);
}

struct list_state {
    struct accumulator_state base;
    struct builder array; /* Started with the first value. */
    int64_t count;
};

static bool add_to_list(struct accumulator_state *state, struct value value, struct error *err) {
    struct list_state *list = (struct list_state *)state;
    if (value_is_missing(value)) {
        return true;
    }
    if (!reducer_check_size(state, builder_size(&list->array) + value_payload_size(value) + FIELD_OVERHEAD_MAX, err)) {
        return false;
    }
    if (list->count++ == 0) {
        list->array = builder_array(state->arena);
    }
    builder_push(&list->array, value);
    return true;
}

static bool add_first_n(struct accumulator_state *state, struct value value, struct error *err) {
    return ((struct list_state *)state)->count == state->parameter.int64 ||
           add_to_list(state, value_or_null(value), err);
}

static struct value finish_list(struct accumulator_state *state, UNUSED struct arena *arena) {
    struct list_state *list = (struct list_state *)state;
    return list->count > 0 ? builder_finish_value(&list->array) : value_array(document_empty());
}

struct set_state {
    struct list_state list;
    struct key_table seen; /* The keys of the values. */
    size_t seen_size;
    struct buffer key;
};

static bool add_to_set(struct accumulator_state *state, struct value value, struct error *err) {
    struct set_state *set = (struct set_state *)state;
    if (value_is_missing(value)) {
        return true;
    }
    set->seen.arena = set->key.arena = state->arena;
    set->key.size = 0;
    key_add(&set->key, value, state->collation);
    if (key_table_find(&set->seen, buffer_slice(&set->key)) != NULL) {
        return true;
    }
    key_table_add(&set->seen, buffer_slice(&set->key), NULL);
    set->seen_size += set->key.size + FIELD_OVERHEAD_MAX;
    return reducer_check_size(state, set->seen_size, err) && add_to_list(state, value, err);
}

/* $concatArrays and $setUnion. */
static bool add_elements(struct accumulator_state *state, struct value value, struct error *err) {
    if (value.type != BSON_TYPE_ARRAY) {
        return value_is_missing(value) || error_set(err, ERROR_TYPE_MISMATCH, "%s needs arrays, not a value of type %s",
                                                    state->reducer->name, value_type_name(value.type));
    }
    FOR_EACH_FIELD (element, value.bytes) {
        if (!(state->reducer->needs_order ? add_to_list : add_to_set)(state, element.value, err)) {
            return false;
        }
    }
    return true;
}

struct merge_state {
    struct accumulator_state base;
    struct field_map fields;
};

static bool add_to_merge(struct accumulator_state *state, struct value value, struct error *err) {
    struct field_map *fields = &((struct merge_state *)state)->fields;
    if (value_is_nullish(value)) {
        return true;
    }
    if (value.type != BSON_TYPE_DOCUMENT) {
        return error_set(err, ERROR_MERGE_TYPE, "$mergeObjects needs documents, not a value of type %s",
                         value_type_name(value.type));
    }
    fields->fields.arena = state->arena;
    FOR_EACH_FIELD (field, value.bytes) {
        field_map_set(fields, field.name, field.value);
        if (!reducer_check_size(state, fields->size, err)) {
            return false;
        }
    }
    return true;
}

static struct value finish_merge(struct accumulator_state *state, struct arena *arena) {
    return field_map_document(&((struct merge_state *)state)->fields, arena);
}

/* The n best by rank, in a heap with the worst of them on top. Equal ranks are in the order of their arrival. */
struct ranked {
    struct owned_value rank;
    struct owned_value output; /* Missing if the rank is the output. */
    int64_t arrival;
};

struct best_state {
    struct accumulator_state base;
    struct buffer heap;
    int64_t arrivals;
    size_t size;
};

static int compare_ranks(const struct accumulator_state *state, struct value a, struct value b) {
    return value_compare(a, b, reducer_sorts(state->reducer) ? NULL : state->collation);
}

static int compare_ranked(const void *left, const void *right, void *state) {
    const struct ranked *a = left;
    const struct ranked *b = right;
    int sign = compare_ranks(state, a->rank.value, b->rank.value);
    return sign != 0 ? sign : (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

/* Swaps a parent with its child if the child is the worse. */
static bool order_pair(struct accumulator_state *state, struct ranked *parent, struct ranked *child) {
    if (compare_ranked(parent, child, state) != state->reducer->variant) {
        return false;
    }
    struct ranked moved = *parent;
    *parent = *child;
    *child = moved;
    return true;
}

static void restore_heap(struct best_state *best, size_t changed) {
    struct accumulator_state *state = &best->base;
    struct ranked *heap = BUFFER_ITEMS(&best->heap, struct ranked);
    size_t count = BUFFER_COUNT(&best->heap, struct ranked);
    size_t i = changed;
    while (i > 0 && order_pair(state, &heap[(i - 1) / 2], &heap[i])) {
        i = (i - 1) / 2;
    }
    for (size_t child = 2 * i + 1; child < count; i = child, child = 2 * i + 1) {
        child += child + 1 < count && compare_ranked(&heap[child], &heap[child + 1], state) == state->reducer->variant;
        if (!order_pair(state, &heap[i], &heap[child])) {
            break;
        }
    }
}

static size_t ranked_size(struct value rank, struct value output) {
    return sizeof(struct ranked) + value_payload_size(rank) + value_payload_size(output);
}

static bool offer(struct best_state *best, struct value rank, struct value output, struct error *err) {
    struct accumulator_state *state = &best->base;
    size_t count = BUFFER_COUNT(&best->heap, struct ranked);
    bool is_full = (int64_t)count == state->parameter.int64;
    if (is_full) {
        struct ranked *worst = BUFFER_ITEMS(&best->heap, struct ranked);
        if (compare_ranks(state, rank, worst->rank.value) != state->reducer->variant) {
            return true;
        }
        best->size -= ranked_size(worst->rank.value, worst->output.value);
    }
    best->size += ranked_size(rank, output);
    if (!reducer_check_size(state, best->size, err)) {
        return false;
    }
    if (!is_full) {
        best->heap.arena = state->arena;
        *BUFFER_PUSH(&best->heap, struct ranked) = (struct ranked){0};
    }
    size_t position = is_full ? 0 : count;
    struct ranked *entry = &BUFFER_ITEMS(&best->heap, struct ranked)[position];
    owned_value_set(&entry->rank, rank, state->arena);
    owned_value_set(&entry->output, output, state->arena);
    entry->arrival = best->arrivals++;
    restore_heap(best, position);
    return true;
}

static bool add_extreme_n(struct accumulator_state *state, struct value value, struct error *err) {
    return value_is_nullish(value) || offer((struct best_state *)state, value, value_missing(), err);
}

static bool add_last_n(struct accumulator_state *state, struct value value, struct error *err) {
    struct best_state *best = (struct best_state *)state;
    return offer(best, value_int64(best->arrivals), value_or_null(value), err);
}

static bool add_sorted(struct accumulator_state *state, struct value pair, struct error *err) {
    /* As a string, because binary values compare by length first. */
    struct value key = value_string(value_binary_bytes(document_at(pair.bytes, 0)));
    return offer((struct best_state *)state, key, document_at(pair.bytes, 1), err);
}

static struct value finish_best(struct accumulator_state *state, struct arena *arena) {
    struct buffer *heap = &((struct best_state *)state)->heap;
    struct ranked *entries = BUFFER_ITEMS(heap, struct ranked);
    size_t count = BUFFER_COUNT(heap, struct ranked);
    if (state->reducer->syntax == SYNTAX_SORTED) {
        return count > 0 ? entries[0].output.value : value_null();
    }
    if (count > 0) {
        qsort_r(entries, count, sizeof *entries, compare_ranked, state);
    }
    bool ranks_are_output = state->reducer->add == add_extreme_n;
    bool is_descending = ranks_are_output && state->reducer->variant == GREATEST;
    struct builder array = builder_array(arena);
    for (size_t i = 0; i < count; i++) {
        const struct ranked *entry = &entries[is_descending ? count - 1 - i : i];
        builder_push(&array, ranks_are_output ? entry->rank.value : entry->output.value);
    }
    return builder_finish_value(&array);
}

const struct reducer collecting_reducers[] = {
    {"$first", sizeof(struct single_state), add_first, finish_single, .needs_order = true},
    {"$last", sizeof(struct single_state), add_last, finish_single, .needs_order = true},
    {"$min", sizeof(struct single_state), add_extreme, finish_single, .variant = LEAST},
    {"$max", sizeof(struct single_state), add_extreme, finish_single, .variant = GREATEST},
    {"$push", sizeof(struct list_state), add_to_list, finish_list, .needs_order = true},
    {"$addToSet", sizeof(struct set_state), add_to_set, finish_list},
    {"$concatArrays", sizeof(struct list_state), add_elements, finish_list, .needs_order = true},
    {"$setUnion", sizeof(struct set_state), add_elements, finish_list},
    {"$mergeObjects", sizeof(struct merge_state), add_to_merge, finish_merge, .needs_order = true},
    {"$firstN", sizeof(struct list_state), add_first_n, finish_list, SYNTAX_INPUT_N, .needs_order = true},
    {"$lastN", sizeof(struct best_state), add_last_n, finish_best, SYNTAX_INPUT_N, GREATEST, .needs_order = true},
    {"$minN", sizeof(struct best_state), add_extreme_n, finish_best, SYNTAX_INPUT_N, LEAST},
    {"$maxN", sizeof(struct best_state), add_extreme_n, finish_best, SYNTAX_INPUT_N, GREATEST},
    {"$top", sizeof(struct best_state), add_sorted, finish_best, SYNTAX_SORTED, LEAST},
    {"$bottom", sizeof(struct best_state), add_sorted, finish_best, SYNTAX_SORTED, GREATEST},
    {"$topN", sizeof(struct best_state), add_sorted, finish_best, SYNTAX_SORTED_N, LEAST},
    {"$bottomN", sizeof(struct best_state), add_sorted, finish_best, SYNTAX_SORTED_N, GREATEST},
    {0},
};
