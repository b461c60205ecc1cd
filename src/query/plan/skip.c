#include "query/plan/skip.h"

#include "data/schema/kind.h"
#include "query/plan/access.h"
#include "query/plan/bounds.h"

bool skip_is_group_key(const struct query *query, const struct path *path) {
    for (size_t i = 0; i < query->grouping->key_count; i++) {
        if (slice_equal(query->grouping->keys[i].text, path->text)) {
            return true;
        }
    }
    return false;
}

static size_t count_for_distinct(const struct query *query, const struct access *access) {
    size_t count = access_field_for(access->index, query->needs) + 1;
    return (count == 1 || !intervals_are_all(access->fields[0].keys)) && (access->exact || access->covered) ? count : 0;
}

/* Any other field before the last key would split each group, perhaps into single entries. */
static size_t count_for_groups(const struct query *query, const struct access *access) {
    const struct index *index = access->index;
    size_t count = 0;
    for (size_t i = 0; i < query->grouping->key_count; i++) {
        count = max_size(count, access_field_for(index, &query->grouping->keys[i]) + 1);
    }
    for (size_t i = 0; i < min_size(count, index->field_count); i++) {
        if (!skip_is_group_key(query, &index->fields[i].path) && !intervals_are_points(access->fields[i].keys)) {
            return 0;
        }
    }
    return count;
}

/* Whether only the field of a distinct holds arrays, and each value that it has in a match is a key within the bounds.
 */
static bool has_every_element(const struct query *query, const struct access *access, size_t field) {
    const struct index *index = access->index;
    return query->grouping == NULL && index_is_ordinary(index) && index->multikey == 1U << field &&
           access->exact_for_arrays && intervals_are_all(access->fields[field].keys) &&
           !bounds_path_is_ambiguous(query->needs);
}

size_t skip_field_count(const struct query *query, const struct access *access) {
    const struct index *index = access->index;
    size_t count = query->grouping != NULL ? count_for_groups(query, access)
                   : query->distinct       ? count_for_distinct(query, access)
                                           : 0;
    bool sound = count > 0 && count <= index->field_count && collation_equal(index->collation, query->collation) &&
                 (index->multikey == 0 || has_every_element(query, access, count - 1));
    return sound && !(index->unique && count == index->field_count) ? count : 0;
}

/* A missing field shares its key with null. */
bool skip_may_follow(const struct query *query, struct slice document) {
    const struct grouping *grouping = query->grouping;
    if (grouping == NULL) {
        return !value_is_missing(path_get(query->needs, document));
    }
    for (size_t i = 0; grouping->tells_missing_from_null && i < grouping->key_count; i++) {
        if (value_is_nullish(path_get(&grouping->keys[i], document))) {
            return false;
        }
    }
    return !grouping->ignores_nullish || !value_is_nullish(path_get(&grouping->order.fields->path, document));
}
