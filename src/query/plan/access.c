#include "query/plan/access.h"

#include "query/plan/bounds.h"
#include "query/plan/cover.h"
#include "query/plan/implication.h"
#include "query/plan/kinds.h"
#include "query/plan/skip.h"

void position_advance(struct buffer *keys) {
    while (keys->size > 0 && keys->data[keys->size - 1] == UINT8_MAX) {
        keys->size--;
    }
    if (keys->size > 0) {
        keys->data[keys->size - 1]++;
    }
}

void access_add_edge(const struct access *access, size_t field, size_t interval, bool upper, struct buffer *out) {
    for (;;) {
        const struct interval *entered = &access->fields[field].stored.items[interval];
        struct cut cut = upper ? entered->upper : entered->lower;
        buffer_add(out, cut.prefix);
        /* If the edge is a key that the interval holds, the next field narrows it further. */
        if (cut.value == NULL || cut.after != upper || ++field == access->index->field_count) {
            if (cut.after) {
                position_advance(out);
            }
            return;
        }
        interval = upper ? access->fields[field].stored.count - 1 : 0;
    }
}

size_t access_field_for(const struct index *index, const struct path *path) {
    size_t field = 0;
    while (field < index->field_count &&
           (index->fields[field].derived || !slice_equal(index->fields[field].path.text, path->text))) {
        field++;
    }
    return field;
}

static bool is_multikey(const struct index *index, size_t field) {
    return (index->multikey >> field & 1) != 0;
}

static bool is_one_point(struct intervals keys) {
    return keys.count == 1 && interval_is_point(keys.items);
}

bool access_fixes_fields(const struct access *access, uint32_t fields) {
    for (size_t i = 0; i < access->index->field_count; i++) {
        if ((fields >> i & 1) != 0 && !is_one_point(access->fields[i].keys)) {
            return false;
        }
    }
    return true;
}

/* How many leading parts two paths have in common. */
static size_t shared_depth(const struct path *a, const struct path *b) {
    size_t depth = 0;
    while (depth < a->count && depth < b->count && slice_equal(a->parts[depth].name, b->parts[depth].name)) {
        depth++;
    }
    return depth;
}

/* An entry pairs the values of one array element, while two conditions on "a.x" and "a.y" may be met by different
 * elements. So once a field is bounded, another in the same array is bounded only by the same $elemMatch. */
static struct bounds bound_field(const struct query *query, const struct match *conditions, size_t count,
                                 const struct index *index, const struct bounds *earlier, size_t field,
                                 bool *answered) {
    struct bounds_target target = {.arena = query->arena,
                                   .arena_size_max = query->arena_size_max,
                                   .path = &index->fields[field].path,
                                   .collation = index->collation,
                                   .multikey = is_multikey(index, field),
                                   .ties_passed = query->ties_passed};
    const struct match *element = NULL;
    for (size_t i = 0; target.multikey && i < field; i++) {
        size_t depth = shared_depth(&index->fields[i].path, target.path);
        if (depth == 0 || !is_multikey(index, i) || intervals_are_all(earlier[i].keys)) {
            continue;
        }
        if (earlier[i].element_depth != depth || (element != NULL && element != earlier[i].element)) {
            return (struct bounds){.keys = intervals_all()};
        }
        element = earlier[i].element;
        target.depth = depth;
    }
    if (element == NULL) {
        return bounds_of_all(conditions, count, &target, answered);
    }
    struct bounds bounds = bounds_of(element, &target);
    return (struct bounds){.keys = intervals_reach(bounds.keys, CLASS_NULL, CLASS_NULL) ? intervals_all() : bounds.keys,
                           .element = element,
                           .element_depth = target.depth};
}

static struct bounds bound_derived_field(const struct query *query, const struct access *access, size_t count,
                                         size_t field) {
    const struct kind_planner *planner = kind_planner_of(access->index);
    return count > 0 && planner->bounds != NULL ? planner->bounds(query, access->filter, access->index, field)
                                                : (struct bounds){.keys = intervals_all()};
}

/* Null also stands for a missing field and an empty array, and an array is indexed by its elements. */
static bool is_plain_operand(struct value operand) {
    return !value_is_nullish(operand) && operand.type != BSON_TYPE_ARRAY;
}

/* Whether one element of an array, with a key inside the condition's exact bounds, is enough to meet it. */
static bool is_met_by_any_element(const struct match *condition) {
    enum match_kind kind = condition->kind;
    bool compares = kind == MATCH_EQ || kind == MATCH_LT || kind == MATCH_LTE || kind == MATCH_GT || kind == MATCH_GTE;
    bool is_met = kind == MATCH_IN || (compares && is_plain_operand(condition->operand));
    for (size_t i = 0; is_met && kind == MATCH_IN && i < condition->value_count; i++) {
        is_met = is_plain_operand(condition->values[i]);
    }
    return is_met && !bounds_path_is_ambiguous(&condition->path);
}

/* Fills the fields and `exact`. Returns whether every match has one of the index's fields. */
static bool bound_fields(const struct query *query, struct access *access) {
    const struct index *index = access->index;
    struct match_list conditions = match_conditions(access->filter);
    size_t count = query->min.size > 0 || query->max.size > 0 ? 0 : conditions.count;
    bool *answered = ARENA_ARRAY(query->arena, bool, count);
    struct bounds bounds[INDEX_FIELDS_MAX];
    bool present = false;
    access->fields = ARENA_ARRAY(query->arena, struct access_field, index->field_count);
    for (size_t i = 0; i < index->field_count; i++) {
        bounds[i] = index->fields[i].derived ? bound_derived_field(query, access, count, i)
                                             : bound_field(query, conditions.items, count, index, bounds, i, answered);
        struct intervals keys = bounds[i].keys;
        access->fields[i].keys = keys;
        access->fields[i].stored = index->fields[i].descending ? intervals_invert(query->arena, keys) : keys;
        access->empty |= keys.count == 0;
        present |= bounds[i].present;
    }
    if (count > 0 && kind_planner_of(index)->sieve != NULL) {
        kind_planner_of(index)->sieve(query, access, answered);
    }
    access->exact = access->filter->kind == MATCH_TRUE || (count > 0 && memchr(answered, false, count) == NULL);
    access->exact_for_arrays = access->exact && index_is_ordinary(index);
    for (size_t i = 0; access->filter->kind != MATCH_TRUE && i < count; i++) {
        access->exact_for_arrays &= is_met_by_any_element(&conditions.items[i]);
    }
    return present;
}

static struct slice position_of_limit(const struct query *query, const struct index *index, struct slice limit) {
    struct buffer position = {.arena = query->arena};
    size_t i = 0;
    FOR_EACH_FIELD (field, limit) {
        key_add_directed(&position, field.value, index->collation, index->fields[i++].descending);
    }
    if (index->reversed) {
        position_advance(&position);
    }
    return buffer_slice(&position);
}

/* Sets the range, and what a walk must still check within it. */
static void set_range(const struct query *query, struct access *access) {
    const struct index *index = access->index;
    if (access->empty) {
        return;
    }
    if (query->min.size > 0 || query->max.size > 0) {
        access->range.lower = position_of_limit(query, index, index->reversed ? query->max : query->min);
        access->range.upper = position_of_limit(query, index, index->reversed ? query->min : query->max);
        return;
    }
    struct buffer lower = {.arena = query->arena};
    struct buffer upper = {.arena = query->arena};
    access_add_edge(access, 0, 0, false, &lower);
    access_add_edge(access, 0, access->fields[0].stored.count - 1, true, &upper);
    access->range.lower = buffer_slice(&lower);
    access->range.upper = buffer_slice(&upper);

    access->checked_count = 0;
    bool after_points = true;
    for (size_t i = 0; i < index->field_count; i++) {
        struct intervals keys = access->fields[i].keys;
        if (!intervals_are_all(keys) && (!after_points || keys.count > 1)) {
            access->checked_count = i + 1;
        }
        after_points &= is_one_point(keys);
    }
    access->lookups = index->primary && intervals_are_points(access->fields[0].keys);
}

/* An array sorts by its least or greatest element, which is where a walk over all of them first meets it. The walk must
 * remember each document, so this is only for a reader that stops early. */
static bool meets_arrays_in_order(const struct query *query, const struct access *access, size_t field) {
    enum { ROWS_MAX = 10000 };
    const struct index *index = access->index;
    return query->wanted > 0 && query->wanted <= ROWS_MAX && access->exact && index_is_ordinary(index) &&
           index->trimmed.kind == TRIM_SPARES && index->multikey == 1U << field &&
           index->fields[field].path.count == 1 && intervals_are_all(access->fields[field].keys) &&
           query->min.size == 0 && query->max.size == 0;
}

/* Whether the field's keys sort as the query sorts its values. field_count stands for the record key. */
static bool field_can_sort(const struct query *query, const struct access *access, size_t field) {
    const struct index *index = access->index;
    if (field == index->field_count) {
        return !query->schema->capped && collation_equal(query->schema->collation, query->collation);
    }
    return (!is_multikey(index, field) || meets_arrays_in_order(query, access, field)) &&
           (collation_equal(index->collation, query->collation) ||
            !intervals_reach(access->fields[field].keys, CLASS_STRING, CLASS_ARRAY));
}

/* Whether the field has one value throughout the walk or, with `by_group`, throughout each group. */
static bool is_constant(const struct query *query, const struct access *access, size_t field, bool by_group) {
    return is_one_point(access->fields[field].keys) ||
           (by_group && skip_is_group_key(query, &access->index->fields[field].path));
}

/* Whether a walk gives the sort when each of the first `split` fields is held at one value; with `by_group`, among the
 * rows of each group. Sets its direction. */
static bool find_direction(const struct query *query, struct access *access, size_t split, bool by_group) {
    const struct index *index = access->index;
    size_t next = split;
    bool decided = false;
    bool backward = index->reversed;
    for (size_t i = 0; i < query->sort_count; i++) {
        size_t field = access_field_for(index, &query->sort[i].path);
        bool on_record = field == index->field_count;
        if ((on_record && !slice_is(query->sort[i].path.text, "_id")) || !field_can_sort(query, access, field)) {
            return false;
        }
        if (field < split || (!on_record && is_constant(query, access, field, by_group))) {
            continue;
        }
        while (next < field && is_constant(query, access, next, by_group)) {
            next++;
        }
        bool against = query->sort[i].descending != (!on_record && index->fields[field].descending);
        if (next++ != field || (decided && against != backward)) {
            return false;
        }
        decided = true;
        backward = against;
    }
    access->range.backward = backward;
    return true;
}

/* One access for each combination of the points of the first `split` fields. */
static const struct access *split_access(const struct query *query, const struct access *whole, size_t split,
                                         size_t count) {
    struct access *parts = ARENA_ARRAY(query->arena, struct access, count);
    for (size_t i = 0; i < count; i++) {
        parts[i] = *whole;
        parts[i].fields = ARENA_ARRAY(query->arena, struct access_field, whole->index->field_count);
        memcpy(parts[i].fields, whole->fields, whole->index->field_count * sizeof *whole->fields);
        size_t rest = i;
        for (size_t j = split; j-- > 0;) {
            struct access_field *field = &parts[i].fields[j];
            size_t points = field->keys.count;
            size_t point = rest % points;
            rest /= points;
            field->keys = (struct intervals){&field->keys.items[point], 1};
            point = whole->index->fields[j].descending ? points - 1 - point : point;
            field->stored = (struct intervals){&field->stored.items[point], 1};
        }
        set_range(query, &parts[i]);
    }
    return parts;
}

/* Makes the access skip to the first or last of each group, if it can. Unless it gives the whole sort anyway, it must
 * answer the filter too, or it might fetch every document. */
static bool skip_through_groups(const struct query *query, struct access *access, bool gives_sort) {
    const struct grouping *grouping = query->grouping;
    size_t count = access->empty ? 0 : skip_field_count(query, access);
    struct query picking = *query;
    if (grouping->order.count > 0) {
        picking.sort = grouping->order.fields;
        picking.sort_count = grouping->order.count;
    }
    if (count == 0 || !(gives_sort || (access->exact && find_direction(&picking, access, 0, true)))) {
        return false;
    }
    access->distinct_count = count;
    access->reversed = grouping->wants_last;
    access->range.backward = (access->range.backward && picking.sort_count > 0) != access->reversed;
    return true;
}

/* Finishes the access, and splits it if merging the parts gives the sort. */
static struct plan plan_of_access(const struct query *query, struct access *access) {
    size_t split = 0;
    size_t count = 1;
    bool ordered = access->empty || find_direction(query, access, 0, false);
    if (query->grouping != NULL) {
        ordered |= skip_through_groups(query, access, ordered && query->sort_count > 0);
    }
    while (!ordered && split < access->index->field_count && intervals_are_points(access->fields[split].keys)) {
        count *= access->fields[split++].keys.count;
        if (count > PLAN_MERGED_SCANS_MAX) {
            break;
        }
        ordered = find_direction(query, access, split, false);
    }
    cover_decide(query, access, ordered);
    if (query->distinct) {
        access->distinct_count = skip_field_count(query, access);
    }
    if (ordered && count > 1) {
        return (struct plan){split_access(query, access, split, count), count, .ordered = true, .merged = true};
    }
    set_range(query, access);
    return (struct plan){access, 1, .ordered = ordered};
}

static void rate_offer(const struct access *access, struct offer *offer) {
    const struct index *index = access->index;
    size_t points = 0;
    size_t bounded = 0;
    bool one_key = true;
    for (size_t i = 0; i < index->field_count; i++) {
        struct intervals keys = access->fields[i].keys;
        points += points == i && intervals_are_points(keys);
        bounded += !intervals_are_all(keys);
        one_key &= is_one_point(keys);
    }
    bool then_range = points < index->field_count && !intervals_are_all(access->fields[points].keys);
    bool tight = bounded == points + then_range; /* Nearly every entry that is read lies within the bounds. */
    offer->narrows = access->empty || points > 0 || then_range || index->sparse || access->distinct_count > 0;
    offer->ideal = access->empty || (one_key && index->unique) || (offer->plan.ordered && access->exact && tight);
    offer->rank = (int)(8 * points + 4 * then_range + 2 * offer->plan.ordered + (access->covered || index->primary));
    offer->rank += access->distinct_count > 0 ? 2 : 0;
}

struct offer access_offer(const struct query *query, const struct match *filter, const struct index *index) {
    struct access *access = ARENA_NEW(query->arena, struct access);
    *access = (struct access){.index = index, .filter = filter, .range.backward = index->reversed};
    bool present = bound_fields(query, access);
    struct offer offer = {.plan = plan_of_access(query, access)};
    offer.complete =
        (!index->sparse || present) &&
        (index->filter == NULL || match_implies(filter, index->filter, query->arena, query->arena_size_max));
    rate_offer(access, &offer);
    return offer;
}

struct plan access_natural(const struct query *query) {
    struct access *access = ARENA_NEW(query->arena, struct access);
    *access = (struct access){
        .filter = query->filter, .exact = query->filter->kind == MATCH_TRUE, .range.backward = query->natural < 0};
    access->counted = access->exact && query->use == ROWS_SUMMARIZED && query->needs_known && query->need_count == 0 &&
                      query->sort_count == 0 && query->natural == 0 && query->wanted == 0;
    return (struct plan){access, 1, .ordered = query->sort_count == 0};
}
