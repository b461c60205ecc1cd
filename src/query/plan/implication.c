#include "query/plan/implication.h"

/* Pairs of conditions to look at. Nested $and and $or on both sides could otherwise take exponential time. */
enum { IMPLICATION_STEPS_MAX = 100000 };

struct prover {
    struct arena *arena;
    size_t arena_size_max;
    size_t steps;
};

static bool is_same_condition(const struct match *a, const struct match *b) {
    return a->kind == b->kind && a->path.count > 0 && slice_equal(a->path.text, b->path.text) &&
           !value_is_missing(a->operand) && value_identical(a->operand, b->operand) &&
           collation_equal(a->collation, b->collation);
}

/* A match of the query has a key within the query's bounds, and any key within exact bounds proves a condition. */
static bool condition_implies(struct prover *prover, const struct match *query, const struct match *filter) {
    if (filter->path.count == 0) {
        return filter->kind == MATCH_TRUE;
    }
    if (is_same_condition(query, filter)) {
        return true;
    }
    struct bounds_target target = {.arena = prover->arena,
                                   .arena_size_max = prover->arena_size_max,
                                   .path = &filter->path,
                                   .collation = filter->collation,
                                   .multikey = true};
    struct bounds given = bounds_of(query, &target);
    if (filter->kind == MATCH_EXISTS || intervals_are_all(given.keys)) {
        return filter->kind == MATCH_EXISTS && given.present;
    }
    struct bounds wanted = bounds_of(filter, &target);
    return wanted.exact &&
           intervals_intersect(prover->arena, given.keys, intervals_complement(prover->arena, wanted.keys)).count == 0;
}

static bool implies(struct prover *prover, const struct match *query, const struct match *filter) {
    if (++prover->steps > IMPLICATION_STEPS_MAX) {
        return false;
    }
    if (filter->kind == MATCH_AND || query->kind == MATCH_OR) {
        bool by_filter = filter->kind == MATCH_AND;
        const struct match *parent = by_filter ? filter : query;
        for (size_t i = 0; i < parent->child_count; i++) {
            if (!implies(prover, by_filter ? query : &query->children[i], by_filter ? &filter->children[i] : filter)) {
                return false;
            }
        }
        return true;
    }
    for (size_t i = 0; filter->kind == MATCH_OR && i < filter->child_count; i++) {
        if (implies(prover, query, &filter->children[i])) {
            return true;
        }
    }
    for (size_t i = 0; query->kind == MATCH_AND && i < query->child_count; i++) {
        if (implies(prover, &query->children[i], filter)) {
            return true;
        }
    }
    return query->kind != MATCH_AND && condition_implies(prover, query, filter);
}

bool match_implies(const struct match *query, const struct match *filter, struct arena *arena, size_t arena_size_max) {
    struct prover prover = {.arena = arena, .arena_size_max = arena_size_max};
    return implies(&prover, query, filter);
}
