#include "doc/array_order.h"

#include <stdlib.h>

#include "doc/compare.h"
#include "doc/number.h"

static bool read_direction(struct value value, struct sort_field *out) {
    double direction = value_is_number(value) ? number_to_double(value) : 0;
    out->descending = direction < 0;
    return direction == 1 || direction == -1;
}

static bool read_path(struct slice name, struct arena *arena, struct path *out) {
    struct error too_long;
    bool ok = path_parse(name, arena, out, &too_long);
    for (size_t i = 0; ok && i < out->count; i++) {
        ok = out->parts[i].name.size > 0;
    }
    return ok;
}

bool array_order_parse(struct value pattern, const struct collation *collation, struct arena *arena,
                       struct array_order *out) {
    size_t count = pattern.type == BSON_TYPE_DOCUMENT ? document_count(pattern.bytes) : 1;
    if (count == 0 || count > SORT_FIELDS_MAX) {
        return false;
    }
    struct sort_field *next = ARENA_ARRAY(arena, struct sort_field, count);
    *out = (struct array_order){.fields = next, .count = count, .collation = collation};
    if (pattern.type != BSON_TYPE_DOCUMENT) {
        return read_direction(pattern, next);
    }
    FOR_EACH_FIELD (field, pattern.bytes) {
        if (!read_path(field.name, arena, &next->path) || !read_direction(field.value, next)) {
            return false;
        }
        next++;
    }
    return true;
}

static struct value sort_value(const struct path *path, struct value value) {
    if (path->count > 0 && value.type != BSON_TYPE_DOCUMENT) {
        return value_null();
    }
    for (size_t i = 0; i < path->count; i++) {
        value = value_is_container(value) ? document_find(value.bytes, path->parts[i].name) : value_missing();
    }
    return value_or_null(value);
}

int array_order_compare(const struct array_order *order, struct value a, struct value b) {
    for (const struct sort_field *field = order->fields; field < order->fields + order->count; field++) {
        int sign = value_compare(sort_value(&field->path, a), sort_value(&field->path, b), order->collation);
        if (sign != 0) {
            return field->descending ? -sign : sign;
        }
    }
    return 0;
}

/* Of pointers into one array, so that their addresses break ties. */
static int compare_stably(const void *left, const void *right, void *order) {
    const struct value *a = *(const struct value *const *)left;
    const struct value *b = *(const struct value *const *)right;
    int sign = array_order_compare(order, *a, *b);
    return sign != 0 ? sign : (a > b) - (a < b);
}

void array_order_sort(const struct array_order *order, struct value *values, size_t count, struct arena *arena) {
    struct value *unsorted = ARENA_ARRAY(arena, struct value, count);
    const struct value **ranks = ARENA_ARRAY(arena, const struct value *, count);
    for (size_t i = 0; i < count; i++) {
        unsorted[i] = values[i];
        ranks[i] = &unsorted[i];
    }
    qsort_r(ranks, count, sizeof(const struct value *), compare_stably, (void *)order);
    for (size_t i = 0; i < count; i++) {
        values[i] = *ranks[i];
    }
}
