#include "doc/match/value_set.h"

#include <stdlib.h>

static int compare_members(const void *a, const void *b, void *collation) {
    return value_compare(*(const struct value *)a, *(const struct value *)b, collation);
}

size_t value_set_sort(struct value *values, size_t count, const struct collation *collation) {
    if (count < 2) {
        return count;
    }
    qsort_r(values, count, sizeof *values, compare_members, (void *)collation);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (!value_equal(values[kept - 1], values[i], collation)) {
            values[kept++] = values[i];
        }
    }
    return kept;
}

const struct value *value_set_find(const struct value *values, size_t count, struct value value,
                                   const struct collation *collation) {
    size_t low = 0;
    size_t high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = value_compare(value, values[middle], collation);
        if (order == 0) {
            return &values[middle];
        }
        if (order < 0) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return NULL;
}

struct value *array_elements(struct slice array, struct arena *arena, size_t *count) {
    struct value *values = arena_alloc(arena, document_count(array) * sizeof *values);
    *count = 0;
    FOR_EACH_FIELD (element, array) {
        values[(*count)++] = element.value;
    }
    return values;
}
