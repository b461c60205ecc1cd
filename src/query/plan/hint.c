#include "query/plan/hint.h"

#include "data/schema/kinds.h"

enum {
    ERROR_LIMIT_DOES_NOT_FIT_INDEX = 51174,
    ERROR_MIN_NOT_BELOW_MAX = 51175,
    ERROR_MIN_AND_MAX_DIFFER = 51176,
};

bool hint_check_type(struct value hint, struct error *err) {
    return value_is_missing(hint) || hint.type == BSON_TYPE_UTF8 || hint.type == BSON_TYPE_DOCUMENT ||
           error_set(err, ERROR_FAILED_TO_PARSE, "a hint is an index's name or key pattern, not a value of type %s",
                     value_type_name(hint.type));
}

bool hint_is_given(struct value hint) {
    return hint.type == BSON_TYPE_UTF8 || (hint.type == BSON_TYPE_DOCUMENT && !document_is_empty(hint.bytes));
}

static bool read_direction(struct slice pattern, int *direction, struct error *err) {
    struct value value = document_get(pattern, "$natural");
    *direction = 0;
    if (value_is_missing(value)) {
        return true;
    }
    *direction = value_equal(value, value_int32(1), NULL) - value_equal(value, value_int32(-1), NULL);
    return (*direction != 0 && document_count(pattern) == 1) ||
           error_set(err, ERROR_BAD_VALUE, "$natural must stand alone and be 1 or -1");
}

bool hint_read_natural(struct value hint, struct slice *sort, int *natural, struct error *err) {
    int sorted = 0;
    if (!hint_check_type(hint, err) || !read_direction(*sort, &sorted, err) ||
        !read_direction(hint.type == BSON_TYPE_DOCUMENT ? hint.bytes : (struct slice){0}, natural, err)) {
        return false;
    }
    if (sorted == 0) {
        return true;
    }
    if (hint_is_given(hint) && *natural != sorted) {
        return error_set(err, ERROR_BAD_VALUE, "a sort on $natural allows no hint but the same one");
    }
    *natural = sorted;
    *sort = (struct slice){0};
    return true;
}

static bool find_hinted(struct query *query, struct value hint, struct error *err) {
    for (size_t i = query->schema->series != NULL; i < query->schema->index_count; i++) {
        const struct index *index = &query->schema->indexes[i];
        bool named = hint.type == BSON_TYPE_UTF8 ? slice_is(hint.bytes, index->name)
                                                 : value_equal(hint, value_document(index->pattern), NULL);
        if (!named || index->state != INDEX_READY || index->hidden) {
            continue;
        }
        if (query->hinted != NULL) {
            return error_set(err, ERROR_INDEX_NOT_FOUND, "the hint fits both index \"%s\" and \"%s\"; give a name",
                             query->hinted->name, index->name);
        }
        query->hinted = index;
    }
    return query->hinted != NULL || error_set(err, ERROR_BAD_VALUE, /* Clients match its end. */
                                              "%s has no index %s that is built and not hidden: hint provided does not "
                                              "correspond to an existing index",
                                              query->schema->ns, value_describe(query->arena, hint));
}

static bool have_same_names(struct slice a, struct slice b) {
    struct fields others = fields_of(b);
    struct field other;
    FOR_EACH_FIELD (field, a) {
        if (!fields_next(&others, &other) || !slice_equal(field.name, other.name)) {
            return false;
        }
    }
    return !fields_next(&others, &other);
}

static int compare_in_index(const struct index *index, struct slice a, struct slice b) {
    for (size_t i = 0; i < index->field_count; i++) {
        int order = value_compare(document_at(a, i), document_at(b, i), index->collation);
        if (order != 0) {
            return index->fields[i].descending != index->reversed ? -order : order;
        }
    }
    return 0;
}

static bool suits_index(const struct query *query, struct slice limit) {
    FOR_EACH_FIELD (field, limit) {
        enum value_class class = value_class_of(field.value.type);
        if (class >= CLASS_STRING && class <= CLASS_ARRAY &&
            !collation_equal(query->hinted->collation, query->collation)) {
            return false;
        }
    }
    bool is_keyed_by_pattern =
        document_count(query->hinted->pattern) == query->hinted->field_count && query->hinted->kind != &index_text;
    return limit.size == 0 || (is_keyed_by_pattern && have_same_names(limit, query->hinted->pattern));
}

static bool check_limits(const struct query *query, struct error *err) {
    bool both = query->min.size > 0 && query->max.size > 0;
    if (both && !have_same_names(query->min, query->max)) {
        return error_set(err, ERROR_MIN_AND_MAX_DIFFER, "min and max name different fields");
    }
    if (query->hinted == NULL || query->natural != 0) {
        return error_set(err, ERROR_NO_QUERY_EXECUTION_PLANS, "min and max need a hint that names their index");
    }
    if (!suits_index(query, query->min) || !suits_index(query, query->max)) {
        return error_set(err, ERROR_LIMIT_DOES_NOT_FIT_INDEX,
                         "min and max need the fields and the collation of index \"%s\"", query->hinted->name);
    }
    return !both || compare_in_index(query->hinted, query->min, query->max) < 0 ||
           error_set(err, ERROR_MIN_NOT_BELOW_MAX, "min must precede max in index \"%s\"", query->hinted->name);
}

bool hint_resolve(struct query *query, struct value hint, struct error *err) {
    bool names_index =
        hint_is_given(hint) && (hint.type == BSON_TYPE_UTF8 || value_is_missing(document_get(hint.bytes, "$natural")));
    if (names_index && !find_hinted(query, hint, err)) {
        return false;
    }
    return (query->min.size == 0 && query->max.size == 0) || check_limits(query, err);
}
