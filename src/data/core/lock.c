#include "data/core/lock.h"

#include <stdlib.h>
#include <utlist.h>

#define SWEEPS_NOTHING INT64_MIN
#define TOUCHES_NOTHING INT64_MAX

void lock_table_init(struct lock_table *locks) {
    *locks = (struct lock_table){.mutex = PTHREAD_MUTEX_INITIALIZER, .released = PTHREAD_COND_INITIALIZER};
}

struct lock_request lock_request_new(struct arena *arena) {
    return (struct lock_request){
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

void lock_request_add(struct lock_request *lock, struct span span) {
    *BUFFER_PUSH(&lock->spans, struct span) = span;
}

static bool is_ascending(const struct span *spans, size_t count) {
    for (size_t i = 1; i < count; i++) {
        if (!ends_before(&spans[i - 1], &spans[i])) {
            return false;
        }
    }
    return true;
}

bool lock_request_sort(struct lock_request *lock) {
    struct span *spans = BUFFER_ITEMS(&lock->spans, struct span);
    size_t count = BUFFER_COUNT(&lock->spans, struct span);
    if (is_ascending(spans, count)) {
        return false;
    }
    qsort(spans, count, sizeof *spans, compare_spans);
    return !is_ascending(spans, count);
}

/* The position of the lock's first span that does not end before this one. */
static size_t find_span(const struct lock_request *lock, const struct span *span) {
    size_t low = 0;
    size_t high = BUFFER_COUNT(&lock->spans, struct span);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ends_before(&BUFFER_ITEMS(&lock->spans, struct span)[middle], span)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool overlaps_span(const struct lock_request *lock, const struct span *span) {
    size_t at = find_span(lock, span);
    return at < BUFFER_COUNT(&lock->spans, struct span) &&
           !ends_before(span, &BUFFER_ITEMS(&lock->spans, struct span)[at]);
}

static bool share_keys(const struct lock_request *a, const struct lock_request *b) {
    const struct lock_request *smaller = a->spans.size < b->spans.size ? a : b;
    const struct lock_request *larger = smaller == a ? b : a;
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

static bool conflict(const struct lock_request *a, const struct lock_request *b) {
    return a->whole || b->whole || reaches(a->sweeps_ms, b->touches_ms) || reaches(b->sweeps_ms, a->touches_ms) ||
           share_keys(a, b);
}

static bool must_wait(const struct lock_table *locks, const struct lock_request *lock) {
    bool earlier = true;
    for (const struct lock_request *other = locks->requests; other != NULL; other = other->next) {
        if (other == lock) {
            earlier = false;
        } else if ((earlier || other->granted) && conflict(lock, other)) {
            return true;
        }
    }
    return false;
}

static void withdraw(struct lock_table *locks, struct lock_request *lock) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes a list of one for a longer one after a wait.
    DL_DELETE(locks->requests, lock);
    lock->granted = false;
    pthread_cond_broadcast(&locks->released);
}

bool lock_acquire(struct lock_table *locks, struct lock_request *lock, struct operation *op, struct error *err) {
    bool ok = true;
    pthread_mutex_lock(&locks->mutex);
    DL_APPEND(locks->requests, lock);
    if (lock->sweeps_ms != SWEEPS_NOTHING) {
        for (struct lock_request *other = locks->requests; other != lock; other = other->next) {
            other->swept_ms = max_int64(other->swept_ms, lock->sweeps_ms);
        }
    }
    while (ok && must_wait(locks, lock)) {
        ok = operation_wait(op, &locks->released, &locks->mutex, err);
    }
    if (ok) {
        lock->granted = true;
        lock->swept_ms = SWEEPS_NOTHING;
        for (const struct lock_request *other = locks->requests; other != NULL; other = other->next) {
            lock->swept_ms = max_int64(lock->swept_ms, other->sweeps_ms);
        }
    } else {
        withdraw(locks, lock);
    }
    pthread_mutex_unlock(&locks->mutex);
    return ok;
}

void lock_release(struct lock_table *locks, struct lock_request *lock) {
    if (lock->granted) {
        pthread_mutex_lock(&locks->mutex);
        withdraw(locks, lock);
        pthread_mutex_unlock(&locks->mutex);
    }
}

static void insert_span(struct lock_request *lock, struct span span) {
    size_t at = find_span(lock, &span);
    size_t after = BUFFER_COUNT(&lock->spans, struct span) - at;
    lock_request_add(lock, span);
    struct span *place = BUFFER_ITEMS(&lock->spans, struct span) + at;
    memmove(place + 1, place, after * sizeof *place);
    *place = span;
}

enum lock_outcome lock_try_span(struct lock_table *locks, struct lock_request *lock, struct span span) {
    ASSERT(lock->granted);
    if (lock->whole || overlaps_span(lock, &span)) {
        return LOCK_ALREADY_HELD;
    }
    enum lock_outcome outcome = LOCK_TAKEN;
    pthread_mutex_lock(&locks->mutex);
    for (const struct lock_request *other = locks->requests; other != NULL; other = other->next) {
        if (other != lock && other->granted && overlaps_span(other, &span)) {
            outcome = LOCK_BUSY;
            break;
        }
    }
    if (outcome == LOCK_TAKEN) {
        insert_span(lock, span);
    }
    pthread_mutex_unlock(&locks->mutex);
    return outcome;
}

void lock_narrow(struct lock_table *locks, struct lock_request *lock, struct slice last) {
    ASSERT(BUFFER_COUNT(&lock->spans, struct span) == 1);
    pthread_mutex_lock(&locks->mutex);
    BUFFER_ITEMS(&lock->spans, struct span)->last = last;
    pthread_cond_broadcast(&locks->released);
    pthread_mutex_unlock(&locks->mutex);
}

bool lock_try_touch(struct lock_table *locks, struct lock_request *lock, int64_t deadline_ms) {
    if (lock->whole || deadline_ms >= lock->touches_ms) {
        return true;
    }
    pthread_mutex_lock(&locks->mutex);
    bool clear = !reaches(lock->swept_ms, deadline_ms);
    if (clear) {
        lock->touches_ms = deadline_ms;
    }
    pthread_mutex_unlock(&locks->mutex);
    return clear;
}

void lock_announce_rescue(struct lock_table *locks, struct lock_request *lock, int64_t deadline_ms) {
    if (deadline_ms < lock->rescues_ms) {
        pthread_mutex_lock(&locks->mutex);
        lock->rescues_ms = deadline_ms;
        pthread_mutex_unlock(&locks->mutex);
    }
}

bool lock_blocks_reader(const struct lock_table *locks, int64_t horizon_ms) {
    for (const struct lock_request *lock = locks->requests; lock != NULL; lock = lock->next) {
        if (lock->granted && lock->rescues_ms <= horizon_ms) {
            return true;
        }
    }
    return false;
}
