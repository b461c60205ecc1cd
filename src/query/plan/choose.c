/* Chooses among the plans that the indexes offer. There are no statistics and no cache: an offer that cannot be
 * beaten is taken at once, and otherwise the offers race for a bounded number of entries. */
#include <limits.h>

#include "data/schema/kind.h"
#include "query/plan/kinds.h"
#include "query/plan/run.h"

enum {
    TRIAL_ROWS = 101,        /* A plan that finds this many in the right order wins. */
    TRIAL_STEPS_MAX = 10000, /* For each plan. */
    BRANCH_STEPS_MAX = 200,  /* The same, when choosing for one branch of an $or. */
    SKIMMED_STEPS = 100,     /* For so long, a plan that can only win by ending fetches nothing. */
    TRIED_DISJUNCTIONS_MAX = 4,
    BRANCHES_PER_STEP = 16, /* Testing a document against so many branches of an $or costs as much as fetching it. */
    /* A list beside an $or does not bound its branches, if they are many and would copy over so many values in all. */
    MANY_BRANCHES = 8,
    COPIED_VALUES_MAX = 20000,
    OFFERS_MAX = KIND_OFFERS_MAX * INDEXES_MAX + TRIED_DISJUNCTIONS_MAX,
};

/* Best rank first. */
struct offers {
    struct offer items[OFFERS_MAX];
    size_t count;
};

static void offers_add(struct offers *offers, struct offer offer) {
    size_t at = offers->count++;
    for (; at > 0 && offers->items[at - 1].rank < offer.rank; at--) {
        offers->items[at] = offers->items[at - 1];
    }
    offers->items[at] = offer;
}

/* The best offer that cannot be beaten, or offers->count. */
static size_t find_ideal(const struct offers *offers) {
    size_t at = 0;
    while (at < offers->count && !offers->items[at].ideal) {
        at++;
    }
    return at;
}

/* Over arrays only one condition can bound a scan: one end of {$gt: 5, $lt: 8}, or one value of an $all. Only a race
 * tells which is the narrowest, so the first three and the last are offered. */
static void offer_other_conditions(const struct query *query, const struct match *filter, const struct offer *first,
                                   struct offers *out) {
    const struct access *tried = first->plan.accesses;
    if (first->ideal || !index_is_ordinary(tried->index) || tried->index->multikey == 0 || filter->kind != MATCH_AND) {
        return;
    }
    for (size_t i = 1; i < KIND_OFFERS_MAX; i++) {
        struct query turned = *query;
        turned.ties_passed = i + 1 < KIND_OFFERS_MAX ? i : SIZE_MAX;
        struct offer other = access_offer(&turned, filter, tried->index);
        struct scan_range range = other.plan.accesses->range;
        bool is_new = !(slice_equal(range.lower, tried->range.lower) && slice_equal(range.upper, tried->range.upper));
        if (is_new && other.complete && other.narrows) {
            offers_add(out, other);
        }
        if (i + 1 >= filter->child_count) {
            break;
        }
        tried = other.plan.accesses;
    }
}

static size_t offers_of(const struct query *query, const struct match *filter, const struct index *index,
                        struct read *read, struct offer *out) {
    const struct kind_planner *planner = kind_planner_of(index);
    if (planner->offer != NULL) {
        return planner->offer(query, filter, index, read, out);
    }
    *out = access_offer(query, filter, index);
    return 1;
}

/* Takes the hinted index's first offer, even if it narrows nothing or lacks some documents. */
static bool follow_hint(const struct query *query, struct read *read, struct plan *out, struct error *err) {
    struct offer offers[KIND_OFFERS_MAX];
    if (offers_of(query, query->filter, query->hinted, read, offers) == 0) {
        return error_set(err, ERROR_NO_QUERY_EXECUTION_PLANS, "index \"%s\" cannot answer this filter; drop the hint",
                         query->hinted->name);
    }
    *out = offers[0].plan;
    return true;
}

/* How many of its first fields decide which entries the offer reads; 0 if more than its bounds does. */
static size_t deciding_field_count(const struct offer *offer) {
    const struct access *access = offer->plan.accesses;
    const struct index *index = access->index;
    bool is_plain = offer->plan.access_count == 1 && index_is_ordinary(index) && index->multikey == 0 &&
                    index->filter == NULL && access->pattern_count == 0 && access->distinct_count == 0;
    size_t count = is_plain ? index->field_count : 0;
    while (count > 0 && intervals_are_all(access->fields[count - 1].keys)) {
        count--;
    }
    return count;
}

/* Whether an earlier offer reads the same documents as well, as {a: 1, b: 1} and {a: 1, c: 1} do for a filter on a. */
static bool is_offered_already(const struct offers *offers, const struct offer *offer) {
    size_t count = offers->count > 0 ? deciding_field_count(offer) : 0;
    const struct index *index = offer->plan.accesses->index;
    for (const struct offer *other = offers->items; count > 0 && other < offers->items + offers->count; other++) {
        const struct index *rival = other->plan.accesses->index;
        bool is_alike = other->rank == offer->rank && other->ideal == offer->ideal &&
                        other->plan.ordered == offer->plan.ordered && deciding_field_count(other) == count &&
                        collation_equal(rival->collation, index->collation);
        for (size_t i = 0; is_alike && i < count; i++) {
            is_alike = slice_equal(rival->fields[i].path.text, index->fields[i].path.text);
        }
        if (is_alike) {
            return true;
        }
    }
    return false;
}

/* With `for_sort`, also the offers that leave nothing out but spare the sort. */
static void gather_offers(const struct query *query, const struct match *filter, bool for_sort, struct read *read,
                          struct offers *out) {
    out->count = 0;
    for (size_t i = 0; i < query->schema->index_count; i++) {
        const struct index *index = &query->schema->indexes[i];
        if (query->hinted != NULL ? index != query->hinted : index->state != INDEX_READY || index->hidden) {
            continue;
        }
        struct offer offers[KIND_OFFERS_MAX];
        size_t count = offers_of(query, filter, index, read, offers);
        for (const struct offer *offer = offers; offer < offers + count; offer++) {
            if (offer->complete && (offer->narrows || (for_sort && offer->plan.ordered)) &&
                !is_offered_already(out, offer)) {
                offers_add(out, *offer);
                offer_other_conditions(query, filter, offer, out);
                if (offer->ideal && index->primary) {
                    return;
                }
            }
        }
    }
}

/* For a race that nobody finished: an ordered plan that is well on its way, else the one that found most. */
static size_t pick_leader(const struct run *runs, size_t count, int64_t rows) {
    size_t leader = 0;
    int64_t best = 0;
    for (size_t i = 0; i < count; i++) {
        bool on_its_way = runs[i].plan->ordered && 10 * runs[i].matched >= rows;
        int64_t score = runs[i].matched + (on_its_way ? TRIAL_STEPS_MAX : 0);
        if (score > best) {
            best = score;
            leader = i;
        }
    }
    return leader;
}

static int64_t rows_to_win(const struct query *query) {
    return query->wanted > 0 ? min_int64(query->wanted, TRIAL_ROWS) : TRIAL_ROWS;
}

/* A plan that tests each document against a long $or takes a step only once in so many turns. */
static int turns_per_step(const struct plan *plan) {
    struct match_list conditions = match_conditions(plan->accesses->filter);
    size_t branches = 0;
    for (size_t i = 0; !plan->accesses->exact && i < conditions.count; i++) {
        branches += conditions.items[i].kind == MATCH_OR ? conditions.items[i].child_count : 0;
    }
    return 1 + (int)min_size(branches / BRANCHES_PER_STEP, TRIAL_STEPS_MAX / TRIAL_ROWS);
}

/* If it `only_skims` and no run ends, it leaves *winner as it was. */
static bool race_runs(struct run *runs, size_t count, struct read *read, int steps_max, bool only_skims, size_t *winner,
                      struct error *err) {
    int64_t rows = rows_to_win(runs->query);
    bool any_ordered = false;
    int turns[OFFERS_MAX];
    int least_turns = INT_MAX;
    for (size_t i = 0; i < count; i++) {
        any_ordered |= runs[i].plan->ordered;
        turns[i] = only_skims ? 1 : turns_per_step(runs[i].plan);
        least_turns = turns[i] < least_turns ? turns[i] : least_turns;
    }
    for (int step = 0; step < steps_max; step++) {
        for (size_t i = 0; i < count; i++) {
            struct row row;
            if (step % (turns[i] / least_turns) != 0) {
                continue;
            }
            runs[i].skims = only_skims || (any_ordered && !runs[i].plan->ordered && step < SKIMMED_STEPS);
            if (!run_step(&runs[i], read, &row, err)) {
                return false;
            }
            if (runs[i].ended ||
                (runs[i].plan->ordered ? runs[i].matched >= rows : !any_ordered && runs[i].matched >= TRIAL_ROWS)) {
                *winner = i;
                return true;
            }
        }
    }
    *winner = only_skims ? *winner : pick_leader(runs, count, rows);
    return true;
}

static bool race(const struct query *query, const struct offers *offers, struct read *read, int steps_max,
                 bool only_skims, size_t *winner, struct error *err) {
    struct run runs[OFFERS_MAX];
    size_t count = offers->count;
    ASSERT(count > 0);
    for (size_t i = 0; i < count; i++) {
        runs[i] = run_start(query, &offers->items[i].plan);
    }
    bool ok = race_runs(runs, count, read, steps_max, only_skims, winner, err);
    for (size_t i = 0; i < count; i++) {
        run_close(&runs[i]);
    }
    return ok;
}

/* A plan that runs out of entries before any other could have found enough rows wins, whatever the documents hold. So
 * if many rows are needed to win, a first short race reads only entries and fetches no documents. */
static bool pick(const struct query *query, const struct offers *offers, struct read *read, int steps_max,
                 size_t *winner, struct error *err) {
    *winner = offers->count == 1 ? 0 : find_ideal(offers);
    return (*winner < offers->count || rows_to_win(query) <= SKIMMED_STEPS ||
            race(query, offers, read, SKIMMED_STEPS, true, winner, err)) &&
           (*winner < offers->count || race(query, offers, read, steps_max, false, winner, err));
}

/* The filter with one branch in place of its condition number `at`, which is an $or. */
static const struct match *filter_of_branch(const struct query *query, const struct match *filter, size_t at,
                                            const struct match *branch) {
    if (filter->kind != MATCH_AND) {
        return branch;
    }
    struct buffer conditions = {.arena = query->arena};
    struct match_list inner = match_conditions(branch);
    buffer_add(&conditions, slice_of(filter->children, at * sizeof *filter));
    buffer_add(&conditions, slice_of(inner.items, inner.count * sizeof *filter));
    buffer_add(&conditions, slice_of(filter->children + at + 1, (filter->child_count - at - 1) * sizeof *filter));
    struct match *whole = ARENA_NEW(query->arena, struct match);
    *whole = (struct match){.kind = MATCH_AND,
                            .children = BUFFER_ITEMS(&conditions, struct match),
                            .child_count = BUFFER_COUNT(&conditions, struct match)};
    return whole;
}

static const struct match *node_above(struct arena *arena, enum match_kind kind, const struct match *child) {
    struct match *node = ARENA_NEW(arena, struct match);
    *node = (struct match){.kind = kind, .children = child, .child_count = 1};
    return node;
}

/* The same filter, in which each $in that is too long to plan for every branch gives no bounds: $nor gives none. */
static const struct match *without_long_bounds(struct arena *arena, const struct match *filter, size_t branch_count) {
    if (filter->kind != MATCH_AND || branch_count < MANY_BRANCHES) {
        return filter;
    }
    struct match *conditions = ARENA_ARRAY(arena, struct match, filter->child_count);
    for (size_t i = 0; i < filter->child_count; i++) {
        const struct match *condition = &filter->children[i];
        const struct match *list = condition->kind == MATCH_NOT ? condition->children : condition;
        bool is_long =
            list->kind == MATCH_IN && list->value_count > max_size(COPIED_VALUES_MAX / branch_count, MANY_BRANCHES);
        conditions[i] = is_long ? *node_above(arena, MATCH_NOR, node_above(arena, MATCH_NOT, condition)) : *condition;
    }
    struct match *whole = ARENA_NEW(arena, struct match);
    *whole = (struct match){.kind = MATCH_AND, .children = conditions, .child_count = filter->child_count};
    return whole;
}

static bool offer_disjunctions(const struct query *query, const struct match *filter, size_t first, size_t count,
                               struct read *read, struct offers *out, struct error *err);

/* Adds the offer to read each branch of an $or from an index of its own, if every branch has one. The $or is the
 * filter's condition number `at`. */
static bool offer_disjunction(const struct query *query, const struct match *filter, size_t at, struct read *read,
                              struct offers *out, struct error *err) {
    const struct match *disjunction = &match_conditions(filter).items[at];
    filter = without_long_bounds(query->arena, filter, disjunction->child_count);
    struct buffer accesses = {.arena = query->arena};
    struct offer all = {.plan = {.ordered = true, .overlapping = true}, .ideal = true};
    /* Whether the rows will need sorting is not known until every branch is planned, so they come whole. */
    struct query branch_query = *query;
    branch_query.needs_known &= query->sort_count == 0;
    branch_query.grouping = NULL;
    for (size_t i = 0; i < disjunction->child_count; i++) {
        struct offers offers;
        size_t winner = 0;
        const struct match *branch = filter_of_branch(query, filter, at, &disjunction->children[i]);
        gather_offers(&branch_query, branch, false, read, &offers);
        if (offers.count == 0 &&
            !offer_disjunctions(query, branch, at, match_conditions(&disjunction->children[i]).count, read, &offers,
                                err)) {
            return false;
        }
        if (offers.count == 0 || query->arena->size > query->arena_size_max) {
            return true;
        }
        if (!operation_check(read->op, err) || !pick(query, &offers, read, BRANCH_STEPS_MAX, &winner, err)) {
            return false;
        }
        const struct offer *best = &offers.items[winner];
        buffer_add(&accesses, slice_of(best->plan.accesses, best->plan.access_count * sizeof(struct access)));
        all.plan.ordered &= best->plan.ordered;
        all.ideal &= best->ideal;
        all.rank = i == 0 || best->rank < all.rank ? best->rank : all.rank;
    }
    all.plan.accesses = BUFFER_ITEMS(&accesses, struct access);
    all.plan.access_count = BUFFER_COUNT(&accesses, struct access);
    if (query->sort_count > 0 && all.plan.access_count > PLAN_MERGED_SCANS_MAX) {
        all.plan.ordered = false;
    }
    all.plan.merged = all.plan.ordered && query->sort_count > 0;
    all.ideal &= all.plan.ordered;
    offers_add(out, all);
    return true;
}

/* For each $or among `count` of the filter's conditions. The filter's nesting bounds the recursion. */
static bool offer_disjunctions(const struct query *query, const struct match *filter, size_t first, size_t count,
                               struct read *read, struct offers *out, struct error *err) {
    struct match_list conditions = match_conditions(filter);
    size_t tried = 0;
    for (size_t i = first; i < first + count && tried < TRIED_DISJUNCTIONS_MAX; i++) {
        if (conditions.items[i].kind == MATCH_OR && find_ideal(out) == out->count) {
            tried++;
            if (!offer_disjunction(query, filter, i, read, out, err)) {
                return false;
            }
        }
    }
    return true;
}

static bool choose_among_indexes(const struct query *query, struct read *read, struct plan_choice *out,
                                 struct error *err) {
    struct offers offers;
    size_t winner = 0;
    gather_offers(query, query->filter, query->sort_count > 0 && query->text == NULL, read, &offers);
    if (!offer_disjunctions(query, query->filter, 0, match_conditions(query->filter).count, read, &offers, err)) {
        return false;
    }
    if (offers.count == 0 && query->text != NULL) {
        return error_set(err, ERROR_NO_QUERY_EXECUTION_PLANS, "with $text in an $or, every branch needs an index");
    }
    if (offers.count == 0 && query->hinted != NULL) {
        return follow_hint(query, read, &out->winner, err);
    }
    if (offers.count == 0) {
        out->winner = access_natural(query);
        return true;
    }
    if (!pick(query, &offers, read, TRIAL_STEPS_MAX, &winner, err)) {
        return false;
    }
    out->winner = offers.items[winner].plan;
    struct plan *rejected = ARENA_ARRAY(query->arena, struct plan, offers.count - 1);
    for (size_t i = 0; i < offers.count; i++) {
        if (i != winner) {
            rejected[out->rejected_count++] = offers.items[i].plan;
        }
    }
    out->rejected = rejected;
    return true;
}

/* Entries are passed faster than documents, and fastest if they tell their own deadlines. */
static const struct index *index_to_sample(const struct query *query) {
    const struct index *best = NULL;
    for (const struct index *index = query->schema->indexes;
         index < query->schema->indexes + query->schema->index_count; index++) {
        bool has_each_once = index->state == INDEX_READY && index_is_ordinary(index) && !index->sparse &&
                             index->filter == NULL && index->multikey == 0 && index->trimmed.kind == TRIM_SPARES;
        if (!has_each_once || index->primary || index->hidden) {
            continue;
        }
        if (query->schema->expires && !scan_needs_documents(query->schema, index)) {
            return index;
        }
        best = best == NULL || index->field_count < best->field_count ? index : best;
    }
    return best;
}

static bool choose_freely(const struct query *query, struct read *read, struct plan_choice *out, struct error *err) {
    const struct index *sampled = query->samples && query->hinted == NULL ? index_to_sample(query) : NULL;
    if (query->natural != 0) {
        out->winner = access_natural(query);
    } else if (sampled != NULL) {
        out->winner = access_offer(query, query->filter, sampled).plan;
    } else if (query->min.size > 0 || query->max.size > 0) {
        return follow_hint(query, read, &out->winner, err);
    } else {
        return choose_among_indexes(query, read, out, err);
    }
    return true;
}

bool plan_choose(const struct query *query, struct read *read, struct plan_choice *out, struct error *err) {
    struct operation_counts before = read->op->counts;
    *out = (struct plan_choice){0};
    if (!kinds_choose(query, read, &out->winner, err) ||
        (out->winner.access_count == 0 && !choose_freely(query, read, out, err))) {
        return false;
    }
    out->trial.keys_examined = read->op->counts.keys_examined - before.keys_examined;
    out->trial.docs_examined = read->op->counts.docs_examined - before.docs_examined;
    for (size_t i = 0; i < out->winner.access_count; i++) {
        const struct index *index = out->winner.accesses[i].index;
        if (index != NULL && (i == 0 || index != out->winner.accesses[i - 1].index)) {
            index->activity->uses++;
        }
    }
    return true;
}
