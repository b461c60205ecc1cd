/* A hashed field is bounded only by single values. Hashes may collide, so each document is tested as well. */
#include "data/schema/kinds.h"
#include "doc/expr/hash.h"
#include "query/plan/kinds.h"

static struct bounds bounds_of_hashes(const struct query *query, const struct match *filter, const struct index *index,
                                      size_t field) {
    struct bounds_target target = {.arena = query->arena,
                                   .arena_size_max = query->arena_size_max,
                                   .path = &index->fields[field].path,
                                   .collation = index->collation};
    struct bounds plain = bounds_of(filter, &target);
    if (!intervals_are_points(plain.keys)) {
        return (struct bounds){.keys = intervals_all(), .present = plain.present && field > 0};
    }
    struct value *hashes = ARENA_ARRAY(query->arena, struct value, plain.keys.count);
    struct buffer list = {.arena = query->arena};
    buffer_reserve(&list, plain.keys.count * sizeof(struct interval));
    for (size_t i = 0; i < plain.keys.count; i++) {
        hashes[i].type = BSON_TYPE_INT64;
        if (!hashed_key_of(*plain.keys.items[i].lower.value, index->collation, &hashes[i].int64)) {
            return (struct bounds){.keys = intervals_all()};
        }
        *BUFFER_PUSH(&list, struct interval) = interval_of_value(query->arena, &hashes[i], NULL);
    }
    return (struct bounds){.keys = intervals_union(&list), .present = plain.present};
}

const struct kind_planner planner_hashed = {.kind = &index_hashed, .bounds = bounds_of_hashes};
