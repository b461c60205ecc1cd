#include "data/core/lock.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/hash.h"

#define SWEEPS_NOTHING INT64_MIN
#define TOUCHES_NOTHING INT64_MAX

enum { NARROW_KEYS_MAX = 16 };

/* A waiter's place in one queue. */
struct lock_place {
    struct lock_waiter *waiter;
    struct lock_place **queue;
    struct lock_place *prev, *next;
};

struct lock_waiter {
    struct lock_request *lock;
    struct operation *op;
    uint64_t arrival;
    bool is_wide;
    struct lock_place places[1 + NARROW_KEYS_MAX]; /* The first is among all who wait. */
    size_t place_count;
    struct lock_request *blocker;
    struct lock_request *borrower;   /* LOCK-7 */
    bool has_woken;                  /* Since it was granted. */
    struct lock_waiter *prev, *next; /* Behind that blocker. */
};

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

static bool conflict(struct lock_table *locks, const struct lock_request *a, const struct lock_request *b) {
    locks->comparisons++;
    return a->whole || b->whole || reaches(a->sweeps_ms, b->touches_ms) || reaches(b->sweeps_ms, a->touches_ms) ||
           share_keys(a, b);
}

static bool is_wide(const struct lock_request *lock) {
    const struct span *spans = BUFFER_ITEMS(&lock->spans, struct span);
    size_t count = BUFFER_COUNT(&lock->spans, struct span);
    bool wide = lock->whole || lock->sweeps_ms != SWEEPS_NOTHING || count > NARROW_KEYS_MAX;
    for (size_t i = 0; i < count && !wide; i++) {
        wide = !slice_equal(spans[i].first, spans[i].last);
    }
    return wide;
}

static void join_queue(struct lock_waiter *waiter, struct lock_place **queue) {
    if (*queue == NULL || (*queue)->prev->waiter != waiter) { /* Two of its keys may share a queue. */
        struct lock_place *place = &waiter->places[waiter->place_count++];
        *place = (struct lock_place){waiter, queue};
        DL_APPEND(*queue, place);
    }
}

static void join_queues(struct lock_table *locks, struct lock_waiter *waiter) {
    const struct buffer *spans = &waiter->lock->spans;
    waiter->arrival = ++locks->arrivals;
    waiter->is_wide = is_wide(waiter->lock);
    join_queue(waiter, &locks->waiting);
    if (waiter->is_wide) {
        join_queue(waiter, &locks->wide);
        return;
    }
    for (size_t i = 0; i < BUFFER_COUNT(spans, struct span); i++) {
        struct span span = BUFFER_ITEMS(spans, struct span)[i];
        uint64_t hash = hash_of(span.first) + span.table;
        join_queue(waiter, &locks->by_key[hash % LOCK_KEY_QUEUES]);
    }
}

static void leave_queues(struct lock_waiter *waiter) {
    for (size_t i = 0; i < waiter->place_count; i++) {
        struct lock_place *place = &waiter->places[i];
        DL_DELETE(*place->queue, place);
    }
}

/* NULL for the first of its queue. */
static const struct lock_place *place_before(const struct lock_place *place) {
    return place == *place->queue ? NULL : place->prev;
}

/* The last place in a queue that came before a given waiter, who is not in that queue. That waiter has just come, or is
 * near its turn. */
static const struct lock_place *last_before(const struct lock_place *queue, const struct lock_waiter *waiter) {
    if (queue != NULL && queue->prev->waiter->arrival < waiter->arrival) {
        return queue->prev;
    }
    const struct lock_place *last = NULL;
    for (; queue != NULL && queue->waiter->arrival < waiter->arrival; queue = queue->next) {
        last = queue;
    }
    return last;
}

/* Searches from that place, which may be NULL, to the front of its queue. */
static struct lock_request *waiting_conflict(struct lock_table *locks, const struct lock_request *lock,
                                             const struct lock_place *place) {
    while (place != NULL && !conflict(locks, lock, place->waiter->lock)) {
        place = place_before(place);
    }
    return place != NULL ? place->waiter->lock : NULL;
}

static struct lock_request *granted_conflict(struct lock_table *locks, const struct lock_request *lock) {
    struct lock_request *other = locks->granted;
    while (other != NULL && !conflict(locks, lock, other)) {
        other = other->next;
    }
    return other;
}

/* The nearest is preferred, so that those who want one key form a chain, and a release concerns only the next. */
static struct lock_request *find_blocker(struct lock_table *locks, const struct lock_waiter *waiter) {
    const struct lock_request *lock = waiter->lock;
    struct lock_request *blocker = NULL;
    if (waiter->is_wide) {
        blocker = waiting_conflict(locks, lock, place_before(&waiter->places[0]));
    } else {
        for (size_t i = 1; i < waiter->place_count && blocker == NULL; i++) {
            blocker = waiting_conflict(locks, lock, place_before(&waiter->places[i]));
        }
        blocker = blocker != NULL ? blocker : waiting_conflict(locks, lock, last_before(locks->wide, waiter));
    }
    return blocker != NULL ? blocker : granted_conflict(locks, lock);
}

static void grant(struct lock_table *locks, struct lock_request *lock) {
    DL_APPEND(locks->granted, lock);
    lock->granted = true;
    lock->swept_ms = SWEEPS_NOTHING;
    for (const struct lock_request *sweep = locks->sweeps; sweep != NULL; sweep = sweep->next_sweep) {
        lock->swept_ms = max_int64(lock->swept_ms, sweep->sweeps_ms);
    }
}

/* Grants the request, or else puts it behind a blocker. */
static bool try_grant(struct lock_table *locks, struct lock_waiter *waiter) {
    waiter->blocker = find_blocker(locks, waiter);
    if (waiter->blocker != NULL) {
        DL_APPEND(waiter->blocker->blocked, waiter);
        return false;
    }
    leave_queues(waiter);
    grant(locks, waiter->lock);
    return true;
}

/* LOCK-6, for a request that has left or shrunk. */
static void unblock(struct lock_table *locks, struct lock_request *lock) {
    struct lock_waiter *blocked = lock->blocked;
    lock->blocked = NULL;
    for (struct lock_waiter *waiter = blocked, *next = NULL; waiter != NULL; waiter = next) {
        next = waiter->next;
        if (try_grant(locks, waiter)) {
            operation_unpark(waiter->op);
        }
    }
    pthread_cond_broadcast(&locks->released);
}

/* LOCK-7. All who wait for the key are behind the lender, so the loan puts off nobody else. */
static bool try_borrow(struct lock_table *locks, struct lock_request *lock, const struct lock_request *holder) {
    struct lock_waiter *lender = holder->waiter;
    if (lender == NULL || lender->has_woken || lender->is_wide || lender->borrower != NULL || is_wide(lock) ||
        lock->spans.size != sizeof(struct span) || lock->touches_ms != TOUCHES_NOTHING) {
        return false;
    }
    lender->borrower = lock;
    lock->lender = lender;
    grant(locks, lock);
    return true;
}

static void end_loan(struct lock_request *borrower) {
    struct lock_waiter *lender = borrower->lender;
    if (lender != NULL) {
        borrower->lender = NULL;
        lender->borrower = NULL;
        if (lender->has_woken) {
            operation_unpark(lender->op);
        }
    }
}

/* The request is in no queue. */
static void withdraw(struct lock_table *locks, struct lock_request *lock) {
    if (lock->granted) {
        DL_DELETE(locks->granted, lock);
        lock->granted = false;
    }
    end_loan(lock);
    if (lock->sweeps_ms != SWEEPS_NOTHING) {
        DL_DELETE2(locks->sweeps, lock, prev_sweep, next_sweep);
    }
    unblock(locks, lock);
}

static bool await_grant(struct lock_table *locks, struct lock_request *lock, struct operation *op, struct error *err) {
    struct lock_waiter waiter = {.lock = lock, .op = op};
    join_queues(locks, &waiter);
    try_grant(locks, &waiter);
    bool ok = true;
    lock->waiter = &waiter;
    while (ok && (!lock->granted || waiter.borrower != NULL)) {
        ok = operation_park(op, &locks->mutex, INT64_MAX, err);
        waiter.has_woken = lock->granted;
    }
    lock->waiter = NULL;
    if (waiter.borrower != NULL) {
        waiter.borrower->lender = NULL;
    }
    if (!lock->granted) {
        DL_DELETE(waiter.blocker->blocked, &waiter);
        leave_queues(&waiter);
    }
    if (!ok) {
        withdraw(locks, lock);
    }
    return ok;
}

bool lock_acquire(struct lock_table *locks, struct lock_request *lock, struct operation *op, struct error *err) {
    bool ok = true;
    pthread_mutex_lock(&locks->mutex);
    if (lock->sweeps_ms != SWEEPS_NOTHING) {
        DL_APPEND2(locks->sweeps, lock, prev_sweep, next_sweep);
        for (struct lock_request *other = locks->granted; other != NULL; other = other->next) {
            other->swept_ms = max_int64(other->swept_ms, lock->sweeps_ms);
        }
    }
    const struct lock_request *holder = granted_conflict(locks, lock);
    if (locks->waiting == NULL && holder == NULL) {
        grant(locks, lock);
    } else if (holder == NULL || !try_borrow(locks, lock, holder)) {
        ok = await_grant(locks, lock, op, err);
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
    for (const struct lock_request *other = locks->granted; other != NULL; other = other->next) {
        if (other != lock && overlaps_span(other, &span)) {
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
    unblock(locks, lock);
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
    for (const struct lock_request *lock = locks->granted; lock != NULL; lock = lock->next) {
        if (lock->rescues_ms <= horizon_ms) {
            return true;
        }
    }
    return false;
}

int64_t lock_earliest_write(const struct lock_table *locks) {
    int64_t deadline_ms = TOUCHES_NOTHING;
    for (const struct lock_request *lock = locks->granted; lock != NULL; lock = lock->next) {
        if (lock->sweeps_ms == SWEEPS_NOTHING) { /* A sweep only removes. */
            deadline_ms = min_int64(deadline_ms, lock->whole ? INT64_MIN : lock->touches_ms);
        }
    }
    return deadline_ms;
}
