#include "query/plan/intervals.h"

#include <inttypes.h>
#include <stdlib.h>

#include "doc/number.h"

enum { DESCRIBED_REGEX_SIZE_MAX = 200 };

static int cut_compare(struct cut a, struct cut b) {
    if (slice_equal(a.prefix, b.prefix)) {
        return (int)a.after - (int)b.after;
    }
    if (slice_starts_with(b.prefix, a.prefix)) {
        return a.after ? 1 : -1;
    }
    if (slice_starts_with(a.prefix, b.prefix)) {
        return b.after ? -1 : 1;
    }
    return slice_compare(a.prefix, b.prefix);
}

struct cut cut_at_value(struct arena *arena, const struct value *value, const struct collation *collation, bool after) {
    struct buffer key = {.arena = arena};
    key_add(&key, *value, collation);
    return (struct cut){.prefix = buffer_slice(&key), .value = value, .after = after};
}

struct cut cut_at_class(struct arena *arena, enum value_class class, bool after) {
    uint8_t tag = after ? key_class_end(class) - 1 : key_class_first(class);
    return (struct cut){.prefix = arena_copy(arena, slice_of(&tag, 1)), .after = after};
}

bool cut_precedes(struct cut cut, struct slice key) {
    return slice_starts_with(key, cut.prefix) ? !cut.after : slice_compare(cut.prefix, key) < 0;
}

struct interval interval_of_value(struct arena *arena, const struct value *value, const struct collation *collation) {
    struct cut lower = cut_at_value(arena, value, collation, false);
    return (struct interval){.lower = lower, .upper = {.prefix = lower.prefix, .value = value, .after = true}};
}

/* Both ends must be values: the key of `true` is also the end of its class, but that cut narrows no later field. */
bool interval_is_point(const struct interval *interval) {
    return interval->lower.value != NULL && interval->upper.value != NULL &&
           slice_equal(interval->lower.prefix, interval->upper.prefix);
}

static const char *bound_describe(struct arena *arena, struct value value) {
    if (number_is_infinite(value)) {
        return number_sign(value) < 0 ? "-inf" : "inf";
    }
    if (value.type == BSON_TYPE_DATE_TIME) {
        return arena_format(arena, "new Date(%" PRId64 ")", value.int64);
    }
    if (value.type == BSON_TYPE_REGEX && value.bytes.size <= DESCRIBED_REGEX_SIZE_MAX) {
        return arena_format(arena, "/%s/%s", value_regex_pattern(value), value_regex_options(value));
    }
    return value_describe(arena, value);
}

static const char *cut_describe(struct arena *arena, struct cut cut) {
    if (cut.value != NULL) {
        return bound_describe(arena, *cut.value);
    }
    if (cut.prefix.size == 0) {
        return cut.after ? "MaxKey" : "MinKey";
    }
    return cut.after ? "LastOfType" : "FirstOfType";
}

const char *interval_describe(struct arena *arena, const struct interval *interval, bool descending) {
    const char *lower = cut_describe(arena, interval->lower);
    const char *upper = cut_describe(arena, interval->upper);
    bool has_lower = !interval->lower.after;
    bool has_upper = interval->upper.after;
    return descending ? arena_format(arena, "%c%s, %s%c", has_upper ? '[' : '(', upper, lower, has_lower ? ']' : ')')
                      : arena_format(arena, "%c%s, %s%c", has_lower ? '[' : '(', lower, upper, has_upper ? ']' : ')');
}

static void add_unless_empty(struct buffer *list, struct cut lower, struct cut upper) {
    if (cut_compare(lower, upper) < 0) {
        *BUFFER_PUSH(list, struct interval) = (struct interval){.lower = lower, .upper = upper};
    }
}

static struct intervals intervals_of_list(const struct buffer *list) {
    return (struct intervals){BUFFER_ITEMS(list, struct interval), BUFFER_COUNT(list, struct interval)};
}

struct intervals intervals_all(void) {
    static const struct interval all = {.upper.after = true};
    return (struct intervals){&all, 1};
}

struct intervals intervals_between(struct arena *arena, struct cut lower, struct cut upper) {
    struct buffer list = {.arena = arena};
    add_unless_empty(&list, lower, upper);
    return intervals_of_list(&list);
}

static int compare_lower_cuts(const void *a, const void *b) {
    return cut_compare(((const struct interval *)a)->lower, ((const struct interval *)b)->lower);
}

struct intervals intervals_union(struct buffer *list) {
    struct interval *items = BUFFER_ITEMS(list, struct interval);
    size_t count = BUFFER_COUNT(list, struct interval);
    if (count <= 1) {
        return intervals_of_list(list);
    }
    qsort(items, count, sizeof *items, compare_lower_cuts);
    size_t last = 0;
    for (size_t i = 1; i < count; i++) {
        if (cut_compare(items[i].lower, items[last].upper) > 0) {
            items[++last] = items[i];
        } else if (cut_compare(items[i].upper, items[last].upper) > 0) {
            items[last].upper = items[i].upper;
        }
    }
    return (struct intervals){items, last + 1};
}

struct intervals intervals_intersect(struct arena *arena, struct intervals a, struct intervals b) {
    struct buffer list = {.arena = arena};
    size_t i = 0;
    size_t j = 0;
    while (i < a.count && j < b.count) {
        struct cut lower = cut_compare(a.items[i].lower, b.items[j].lower) > 0 ? a.items[i].lower : b.items[j].lower;
        bool a_ends_first = cut_compare(a.items[i].upper, b.items[j].upper) < 0;
        add_unless_empty(&list, lower, a_ends_first ? a.items[i++].upper : b.items[j++].upper);
    }
    return intervals_of_list(&list);
}

struct intervals intervals_complement(struct arena *arena, struct intervals set) {
    struct buffer list = {.arena = arena};
    struct cut lower = CUT_FIRST;
    for (size_t i = 0; i < set.count; i++) {
        add_unless_empty(&list, lower, set.items[i].lower);
        lower = set.items[i].upper;
    }
    add_unless_empty(&list, lower, CUT_LAST);
    return intervals_of_list(&list);
}

static struct cut cut_invert(struct arena *arena, struct cut cut) {
    uint8_t *bytes = arena_alloc(arena, cut.prefix.size);
    for (size_t i = 0; i < cut.prefix.size; i++) {
        bytes[i] = ~cut.prefix.data[i];
    }
    return (struct cut){.prefix = slice_of(bytes, cut.prefix.size), .value = cut.value, .after = !cut.after};
}

struct intervals intervals_invert(struct arena *arena, struct intervals set) {
    struct interval *items = ARENA_ARRAY(arena, struct interval, set.count);
    for (size_t i = 0; i < set.count; i++) {
        items[set.count - 1 - i] = (struct interval){.lower = cut_invert(arena, set.items[i].upper),
                                                     .upper = cut_invert(arena, set.items[i].lower)};
    }
    return (struct intervals){items, set.count};
}

bool intervals_are_all(struct intervals set) {
    return set.count == 1 && set.items->lower.prefix.size == 0 && set.items->upper.prefix.size == 0;
}

bool intervals_are_points(struct intervals set) {
    for (size_t i = 0; i < set.count; i++) {
        if (!interval_is_point(&set.items[i])) {
            return false;
        }
    }
    return true;
}

size_t intervals_before(struct intervals set, struct slice key) {
    size_t low = 0;
    size_t high = set.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (cut_precedes(set.items[middle].upper, key)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool intervals_reach(struct intervals set, enum value_class first, enum value_class last) {
    uint8_t first_tag = key_class_first(first);
    uint8_t last_tag = key_class_end(last) - 1;
    struct cut start = {.prefix = slice_of(&first_tag, 1)};
    struct cut end = {.prefix = slice_of(&last_tag, 1), .after = true};
    for (size_t i = 0; i < set.count && cut_compare(set.items[i].lower, end) < 0; i++) {
        if (cut_compare(set.items[i].upper, start) > 0) {
            return true;
        }
    }
    return false;
}
