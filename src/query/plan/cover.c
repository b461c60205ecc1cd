#include "query/plan/cover.h"

#include "doc/builder.h"
#include "query/plan/access.h"

/* Adds the shortest field that holds the path to the mask; false if there is none. Always taking the shortest means
 * that no field in a mask lies inside another. */
static bool cover_path(const struct index *index, const struct path *path, uint32_t *mask) {
    size_t best = index->field_count;
    for (size_t i = 0; i < index->field_count; i++) {
        const struct path *field = &index->fields[i].path;
        if (!index->fields[i].derived && path_starts_with(path, field) &&
            (best == index->field_count || field->count < index->fields[best].path.count)) {
            best = i;
        }
    }
    if (best == index->field_count) {
        return false;
    }
    *mask |= 1U << best;
    return true;
}

static bool cover_filter(const struct index *index, const struct match *match, uint32_t *mask) {
    if (match->path.count > 0) {
        return cover_path(index, &match->path, mask);
    }
    for (size_t i = 0; i < match->child_count; i++) {
        if (!cover_filter(index, &match->children[i], mask)) {
            return false;
        }
    }
    return match->kind != MATCH_EXPR && match->kind != MATCH_SCHEMA && match->kind != MATCH_TEXT;
}

/* Under a collation a key is not the text, and the entries of the primary index are the documents themselves. */
static void find_patterns(const struct query *query, struct access *access) {
    const struct index *index = access->index;
    if (index->collation != NULL || index->primary) {
        return;
    }
    struct buffer patterns = {.arena = query->arena};
    struct match_list conditions = match_conditions(access->filter);
    for (const struct match *condition = conditions.items; condition < conditions.items + conditions.count;
         condition++) {
        size_t field = condition->kind == MATCH_REGEX ? access_field_for(index, &condition->path) : index->field_count;
        if (field < index->field_count) {
            *BUFFER_PUSH(&patterns, struct key_pattern) = (struct key_pattern){field, condition->regex};
        }
    }
    access->patterns = BUFFER_ITEMS(&patterns, struct key_pattern);
    access->pattern_count = BUFFER_COUNT(&patterns, struct key_pattern);
}

void cover_decide(const struct query *query, struct access *access, bool ordered) {
    const struct index *index = access->index;
    uint32_t mask = 0;
    bool may_wait = query->use == ROWS_KEPT || (query->use == ROWS_DELIVERED && !ordered);
    bool covered = query->needs_known && !index->primary && !(may_wait && scan_needs_documents(query->schema, index)) &&
                   (access->exact || cover_filter(index, access->filter, &mask));
    for (size_t i = 0; covered && i < query->need_count; i++) {
        covered = cover_path(index, &query->needs[i], &mask);
    }
    for (size_t i = 0; covered && !ordered && i < query->sort_count; i++) {
        covered = cover_path(index, &query->sort[i].path, &mask);
    }
    access->covered = covered;
    access->covering_mask = mask;
    if (!covered) {
        find_patterns(query, access);
    }
}

/* Adds the fields of the mask, whose paths agree in their first `depth` parts. */
static void add_level(const struct index *index, uint32_t mask, size_t depth, const struct value *values,
                      struct builder *out) {
    while (mask != 0) {
        size_t first = (size_t)__builtin_ctz(mask);
        const struct path *path = &index->fields[first].path;
        struct slice name = path->parts[depth].name;
        uint32_t inside = 0;
        for (size_t i = first; i < index->field_count; i++) {
            if ((mask >> i & 1) != 0 && slice_equal(index->fields[i].path.parts[depth].name, name)) {
                inside |= 1U << i;
            }
        }
        mask &= ~inside;
        if (path->count == depth + 1) {
            builder_add_field(out, name, values[first]);
        } else {
            builder_open_field(out, name, BSON_TYPE_DOCUMENT);
            add_level(index, inside, depth + 1, values, out);
            builder_close(out);
        }
    }
}

struct slice cover_document(const struct access *access, const struct value *values, struct arena *arena) {
    for (size_t i = 0; i < access->index->field_count; i++) {
        if ((access->covering_mask >> i & 1) != 0 && value_is_nullish(values[i])) {
            return (struct slice){0};
        }
    }
    struct builder document = builder_document(arena);
    add_level(access->index, access->covering_mask, 0, values, &document);
    return builder_finish(&document);
}
