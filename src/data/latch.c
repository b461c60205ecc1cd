#include "data/latch.h"

#include <stdlib.h>
#include <utlist.h>

#define SWEEPS_NOTHING INT64_MIN
#define TOUCHES_NOTHING INT64_MAX

void latches_init(struct latches *latches) {
    *latches = (struct latches){.mutex = PTHREAD_MUTEX_INITIALIZER, .released = PTHREAD_COND_INITIALIZER};
}

struct claim claim_new(struct arena *arena) {
    return (struct claim){
        .spans = {.arena = arena},
        .touches_ms = TOUCHES_NOTHING,
        .sweeps_ms = SWEEPS_NOTHING,
        .rescues_ms = TOUCHES_NOTHING,
    };
}

static int compare_keys(uint32_t table_a, struct slice a, uint32_t table_b, struct slice b) {
    if (table_a != table_b) {
        return table_a < table_b ? -1 : 1;
    }
    return slice_compare(a, b);
}

static int compare_spans(const void *left, const void *right) {
    const struct span *a = left;
    const struct span *b = right;
    return compare_keys(a->table, a->first, b->table, b->first);
}

static bool ends_before(const struct span *a, const struct span *b) {
    return compare_keys(a->table, a->last, b->table, b->first) < 0;
}

void claim_add(struct claim *claim, struct span span) {
    *BUFFER_PUSH(&claim->spans, struct span) = span;
}

static bool is_ascending(const struct span *spans, size_t count) {
    for (size_t i = 1; i < count; i++) {
        if (!ends_before(&spans[i - 1], &spans[i])) {
            return false;
        }
    }
    return true;
}

bool claim_sort(struct claim *claim) {
    struct span *spans = BUFFER_ITEMS(&claim->spans, struct span);
    size_t count = BUFFER_COUNT(&claim->spans, struct span);
    if (is_ascending(spans, count)) {
        return false;
    }
    qsort(spans, count, sizeof *spans, compare_spans);
    return !is_ascending(spans, count);
}

/* The position of the claim's first span that does not end before this one. */
static size_t find_span(const struct claim *claim, const struct span *span) {
    size_t low = 0;
    size_t high = BUFFER_COUNT(&claim->spans, struct span);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ends_before(&BUFFER_ITEMS(&claim->spans, struct span)[middle], span)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool overlaps_span(const struct claim *claim, const struct span *span) {
    size_t at = find_span(claim, span);
    return at < BUFFER_COUNT(&claim->spans, struct span) &&
           !ends_before(span, &BUFFER_ITEMS(&claim->spans, struct span)[at]);
}

static bool share_keys(const struct claim *a, const struct claim *b) {
    const struct claim *smaller = a->spans.size < b->spans.size ? a : b;
    const struct claim *larger = smaller == a ? b : a;
    for (size_t i = 0; i < BUFFER_COUNT(&smaller->spans, struct span); i++) {
        if (overlaps_span(larger, &BUFFER_ITEMS(&smaller->spans, struct span)[i])) {
            return true;
        }
    }
    return false;
}

static bool reaches(int64_t sweeps_ms, int64_t deadline_ms) {
    return sweeps_ms != SWEEPS_NOTHING && deadline_ms <= sweeps_ms;
}

static bool conflict(const struct claim *a, const struct claim *b) {
    return a->whole || b->whole || reaches(a->sweeps_ms, b->touches_ms) || reaches(b->sweeps_ms, a->touches_ms) ||
           share_keys(a, b);
}

static bool must_wait(const struct latches *latches, const struct claim *claim) {
    bool earlier = true;
    for (const struct claim *other = latches->claims; other != NULL; other = other->next) {
        if (other == claim) {
            earlier = false;
        } else if ((earlier || other->granted) && conflict(claim, other)) {
            return true;
        }
    }
    return false;
}

static void withdraw(struct latches *latches, struct claim *claim) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes a list of one for a longer one after a wait.
    DL_DELETE(latches->claims, claim);
    claim->granted = false;
    pthread_cond_broadcast(&latches->released);
}

bool latch_acquire(struct latches *latches, struct claim *claim, struct operation *op, struct error *err) {
    bool ok = true;
    pthread_mutex_lock(&latches->mutex);
    DL_APPEND(latches->claims, claim);
    if (claim->sweeps_ms != SWEEPS_NOTHING) {
        for (struct claim *other = latches->claims; other != claim; other = other->next) {
            other->swept_ms = max_int64(other->swept_ms, claim->sweeps_ms);
        }
    }
    while (ok && must_wait(latches, claim)) {
        ok = operation_wait(op, &latches->released, &latches->mutex, err);
    }
    if (ok) {
        claim->granted = true;
        claim->swept_ms = SWEEPS_NOTHING;
        for (const struct claim *other = latches->claims; other != NULL; other = other->next) {
            claim->swept_ms = max_int64(claim->swept_ms, other->sweeps_ms);
        }
    } else {
        withdraw(latches, claim);
    }
    pthread_mutex_unlock(&latches->mutex);
    return ok;
}

void latch_release(struct latches *latches, struct claim *claim) {
    if (claim->granted) {
        pthread_mutex_lock(&latches->mutex);
        withdraw(latches, claim);
        pthread_mutex_unlock(&latches->mutex);
    }
}

static void insert_span(struct claim *claim, struct span span) {
    size_t at = find_span(claim, &span);
    size_t after = BUFFER_COUNT(&claim->spans, struct span) - at;
    claim_add(claim, span);
    struct span *place = BUFFER_ITEMS(&claim->spans, struct span) + at;
    memmove(place + 1, place, after * sizeof *place);
    *place = span;
}

enum latch_outcome latch_try_span(struct latches *latches, struct claim *claim, struct span span) {
    ASSERT(claim->granted);
    if (claim->whole || overlaps_span(claim, &span)) {
        return LATCH_ALREADY_HELD;
    }
    enum latch_outcome outcome = LATCH_TAKEN;
    pthread_mutex_lock(&latches->mutex);
    for (const struct claim *other = latches->claims; other != NULL; other = other->next) {
        if (other != claim && other->granted && overlaps_span(other, &span)) {
            outcome = LATCH_BUSY;
            break;
        }
    }
    if (outcome == LATCH_TAKEN) {
        insert_span(claim, span);
    }
    pthread_mutex_unlock(&latches->mutex);
    return outcome;
}

void latch_narrow(struct latches *latches, struct claim *claim, struct slice last) {
    ASSERT(BUFFER_COUNT(&claim->spans, struct span) == 1);
    pthread_mutex_lock(&latches->mutex);
    BUFFER_ITEMS(&claim->spans, struct span)->last = last;
    pthread_cond_broadcast(&latches->released);
    pthread_mutex_unlock(&latches->mutex);
}

bool latch_try_touch(struct latches *latches, struct claim *claim, int64_t deadline_ms) {
    if (claim->whole || deadline_ms >= claim->touches_ms) {
        return true;
    }
    pthread_mutex_lock(&latches->mutex);
    bool clear = !reaches(claim->swept_ms, deadline_ms);
    if (clear) {
        claim->touches_ms = deadline_ms;
    }
    pthread_mutex_unlock(&latches->mutex);
    return clear;
}

void latch_announce_rescue(struct latches *latches, struct claim *claim, int64_t deadline_ms) {
    if (deadline_ms < claim->rescues_ms) {
        pthread_mutex_lock(&latches->mutex);
        claim->rescues_ms = deadline_ms;
        pthread_mutex_unlock(&latches->mutex);
    }
}

bool latch_blocks_reader(const struct latches *latches, int64_t horizon_ms) {
    for (const struct claim *claim = latches->claims; claim != NULL; claim = claim->next) {
        if (claim->granted && claim->rescues_ms <= horizon_ms) {
            return true;
        }
    }
    return false;
}
