#include "store/gaps.h"

#include <sys/param.h>
#include <utlist.h>

#include "base/clock.h"

#define UNPROVED UINT64_MAX

enum {
    GAPS_MAX = 1024, /* In one space. */
    BOUND_SIZE_MAX = 2 * KIB,
    WORTH_MIN = 16,
    UNUSED_US = 60 * 1000 * 1000,
    /* After this a scan tries without the gap, since a compaction may have done away with it. */
    FORESIGHT_US = 100 * 1000,
};

struct gap {
    struct buffer lower, upper; /* The upper bound is outside it. */
    uint64_t sequence;          /* GAP-1 */
    uint64_t first_sequence;    /* The least of those of the gaps that were joined in it. */
    const void *prover;         /* Who is proving it, or NULL. */
    uint64_t worth;             /* About how many stored keys it spares a scan. */
    int64_t used_us;
};

static size_t count_of(const struct buffer *list) {
    return BUFFER_COUNT(list, struct gap);
}

static struct gap *gap_at(const struct buffer *list, size_t at) {
    return &BUFFER_ITEMS(list, struct gap)[at];
}

static int compare(const struct buffer *bound, struct slice key) {
    return slice_compare(buffer_slice(bound), key);
}

static void set_successor(struct buffer *out, struct slice key) {
    buffer_set(out, key);
    buffer_add_byte(out, 0);
}

/* The position of the first gap that ends after the key. */
static size_t first_past(const struct buffer *list, struct slice key) {
    size_t low = 0;
    size_t high = count_of(list);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(&gap_at(list, middle)->upper, key) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void insert_at(struct buffer *list, size_t at, struct gap gap) {
    BUFFER_PUSH(list, struct gap);
    memmove(gap_at(list, at + 1), gap_at(list, at), (count_of(list) - 1 - at) * sizeof gap);
    *gap_at(list, at) = gap;
}

static void remove_at(struct buffer *list, size_t at) {
    struct gap *gap = gap_at(list, at);
    buffer_free(&gap->lower);
    buffer_free(&gap->upper);
    list->size -= sizeof *gap;
    memmove(gap, gap + 1, (count_of(list) - at) * sizeof *gap);
}

/* Forgets the gap of least worth, if there are too many. */
static void trim(struct buffer *list) {
    if (count_of(list) <= GAPS_MAX) {
        return;
    }
    int64_t stale_us = clock_steady_us() - UNUSED_US;
    size_t least = 0;
    for (size_t at = 1; at < count_of(list) && gap_at(list, least)->used_us > stale_us; at++) {
        const struct gap *gap = gap_at(list, at);
        least = gap->used_us <= stale_us || gap->worth < gap_at(list, least)->worth ? at : least;
    }
    remove_at(list, least);
}

void gaps_free(struct gaps *gaps) {
    for (int space = 0; space < STORE_SPACE_COUNT; space++) {
        struct buffer *list = &gaps->lists[space];
        while (count_of(list) > 0) {
            remove_at(list, count_of(list) - 1);
        }
        buffer_free(list);
    }
}

bool gaps_cover(enum store_space space) {
    return space == STORE_DOCUMENTS || space == STORE_ENTRIES;
}

/* Each side of the key gets half of the gap's worth, so a load into an emptied range soon stops paying for cuts. */
static void cut(struct buffer *list, struct slice key) {
    size_t at = first_past(list, key);
    if (at == count_of(list) || compare(&gap_at(list, at)->lower, key) > 0) {
        return;
    }
    struct gap *below = gap_at(list, at);
    below->worth /= 2;
    if (below->worth < WORTH_MIN || key.size >= BOUND_SIZE_MAX) {
        remove_at(list, at);
        return;
    }
    struct gap above = *below;
    above.lower = below->upper = (struct buffer){0};
    set_successor(&above.lower, key);
    buffer_set(&below->upper, key);
    insert_at(list, at + 1, above);
    if (compare(&above.lower, buffer_slice(&above.upper)) == 0) {
        remove_at(list, at + 1);
    }
    if (compare(&gap_at(list, at)->lower, key) == 0) {
        remove_at(list, at);
    }
    trim(list);
}

static bool cut_if_put(void *context, const struct rocks_write *write) {
    struct gaps *gaps = context;
    if (write->kind == STORE_PUT) {
        cut(&gaps->lists[write->space], write->key);
    }
    return true;
}

/* GAP-2 */
static void cut_puts(struct gaps *gaps, const struct gaps_write *write) {
    bool is_sound = rocks_batch_visit(write->batch, cut_if_put, gaps);
    ASSERT(is_sound);
}

void gaps_begin_write(struct gaps *gaps, struct gaps_write *write) {
    pthread_mutex_lock(&gaps->mutex);
    DL_APPEND(gaps->writes, write);
    if (gaps->lists[STORE_DOCUMENTS].size + gaps->lists[STORE_ENTRIES].size > 0) {
        if (clock_steady_us() - gaps->used_us < UNUSED_US) {
            cut_puts(gaps, write);
        } else {
            gaps_free(gaps);
        }
    }
    pthread_mutex_unlock(&gaps->mutex);
}

void gaps_end_write(struct gaps *gaps, struct gaps_write *write) {
    pthread_mutex_lock(&gaps->mutex);
    DL_DELETE(gaps->writes, write);
    pthread_mutex_unlock(&gaps->mutex);
}

/* A part of a search's range that has no gap which its snapshot may use. */
struct stretch {
    struct buffer lower, upper;
    bool follows_gap, precedes_gap; /* In the search's direction. */
    uint64_t worth;
};

static bool is_empty(const struct buffer *lower, const struct buffer *upper) {
    return compare(lower, buffer_slice(upper)) >= 0;
}

/* Adds the stretch as a gap that is yet to be proved. False if it meets another, or is not worth a place. */
static bool add_unproved(struct gaps *gaps, struct buffer *list, const struct stretch *stretch) {
    size_t at = first_past(list, buffer_slice(&stretch->lower));
    if (at < count_of(list) && compare(&gap_at(list, at)->lower, buffer_slice(&stretch->upper)) < 0) {
        return false;
    }
    struct gap gap = {.sequence = UNPROVED, .prover = stretch, .worth = stretch->worth, .used_us = gaps->used_us};
    buffer_set(&gap.lower, buffer_slice(&stretch->lower));
    buffer_set(&gap.upper, buffer_slice(&stretch->upper));
    insert_at(list, at, gap);
    trim(list);
    for (const struct gaps_write *write = gaps->writes; write != NULL; write = write->next) {
        cut_puts(gaps, write);
    }
    at = first_past(list, buffer_slice(&stretch->lower));
    return at < count_of(list) && gap_at(list, at)->prover == stretch;
}

/* What a read has shown of a stretch. */
struct proof {
    struct buffer end; /* It has no live key before this one. */
    uint64_t sequence;
};

/* GAP-3. A read that fails proves nothing, and the search's own reads report the damage. */
static struct proof prove(const struct gaps_search *search, const struct stretch *stretch) {
    struct proof proof = {.sequence = rocks_snapshot_sequence(search->snapshot)};
    struct slice end = buffer_slice(&stretch->upper);
    struct rocks_iterator *iterator = NULL;
    if (rocks_last_sequence(search->rocks) != proof.sequence) {
        struct slice lower = buffer_slice(&stretch->lower);
        iterator = rocks_iterator_new(search->rocks, NULL, search->space, lower, end, search->fills_cache, 0);
        proof.sequence = rocks_last_sequence(search->rocks);
        rocks_iterator_seek(iterator, lower, false);
        struct slice value;
        struct error ignored;
        if (!rocks_iterator_read(iterator, &end, &value, &ignored) || end.size > BOUND_SIZE_MAX) {
            end = lower;
        }
    }
    buffer_set(&proof.end, end);
    rocks_iterator_free(iterator);
    return proof;
}

/* Puts may have cut the stretch's gap into several. */
static void apply_proof(struct buffer *list, const struct stretch *stretch, const struct proof *proof) {
    struct slice end = buffer_slice(&proof->end);
    size_t at = first_past(list, buffer_slice(&stretch->lower));
    while (at < count_of(list) && compare(&gap_at(list, at)->lower, buffer_slice(&stretch->upper)) < 0) {
        struct gap *gap = gap_at(list, at);
        if (gap->prover == stretch && compare(&gap->lower, end) >= 0) {
            remove_at(list, at);
            continue;
        }
        if (gap->prover == stretch) {
            gap->prover = NULL;
            gap->sequence = gap->first_sequence = proof->sequence;
            if (compare(&gap->upper, end) > 0) {
                buffer_set(&gap->upper, end);
            }
        }
        at++;
    }
}

static bool touches_next(const struct buffer *list, size_t at) {
    return at + 1 < count_of(list) &&
           compare(&gap_at(list, at)->upper, buffer_slice(&gap_at(list, at + 1)->lower)) == 0;
}

/* Joins the gaps that touch one another around the key. A joined gap has the later sequence number, so snapshots from
 * between the two lose the older gap. If there may be such snapshots, the join waits until both gaps are older than the
 * time between them. A snapshot then walks history of at most twice its age, and a queue's gaps stay few. */
static void join_around(struct buffer *list, struct slice key, uint64_t oldest_snapshot, uint64_t now) {
    size_t at = first_past(list, key);
    while (at > 0 && touches_next(list, at - 1)) {
        at--;
    }
    while (touches_next(list, at)) {
        struct gap *gap = gap_at(list, at);
        const struct gap *next = gap + 1;
        uint64_t last = MAX(gap->sequence, next->sequence);
        uint64_t first = MIN(gap->first_sequence, next->first_sequence);
        if (last > now || (last > oldest_snapshot && last - first > now - last)) {
            at++;
            continue;
        }
        gap->sequence = last;
        gap->first_sequence = first;
        gap->worth += next->worth;
        gap->used_us = max_int64(gap->used_us, next->used_us);
        buffer_set(&gap->upper, buffer_slice(&next->upper));
        remove_at(list, at + 1);
    }
}

/* The search's snapshot has no live key in the stretch. A short one is remembered only if it would link two gaps. */
static void remember(struct gaps *gaps, const struct gaps_search *search, const struct stretch *stretch) {
    if ((stretch->worth < WORTH_MIN && !(stretch->follows_gap && stretch->precedes_gap)) ||
        is_empty(&stretch->lower, &stretch->upper) ||
        max_size(stretch->lower.size, stretch->upper.size) > BOUND_SIZE_MAX) {
        return;
    }
    struct buffer *list = &gaps->lists[search->space];
    pthread_mutex_lock(&gaps->mutex);
    bool is_added = add_unproved(gaps, list, stretch);
    pthread_mutex_unlock(&gaps->mutex);

    struct proof proof = is_added ? prove(search, stretch) : (struct proof){0};
    uint64_t oldest_snapshot = rocks_property(search->rocks, search->space, "rocksdb.oldest-snapshot-sequence");
    pthread_mutex_lock(&gaps->mutex);
    apply_proof(list, stretch, &proof);
    join_around(list, buffer_slice(&stretch->lower), oldest_snapshot, rocks_last_sequence(search->rocks));
    pthread_mutex_unlock(&gaps->mutex);
    buffer_free(&proof.end);
}

/* The position of the gap that a search from that bound meets first, or one outside the list. */
static size_t first_met(const struct buffer *list, struct slice near, bool backward) {
    size_t at = first_past(list, near);
    return at - (backward && (at == count_of(list) || compare(&gap_at(list, at)->lower, near) >= 0));
}

bool gaps_foresee(struct gaps *gaps, const struct gaps_search *search, struct slice start) {
    int64_t since_us = clock_steady_us() - FORESIGHT_US;
    if (gaps->used_us < since_us || pthread_mutex_trylock(&gaps->mutex) != 0) {
        return false;
    }
    const struct buffer *list = &gaps->lists[search->space];
    size_t at = first_met(list, start, search->backward);
    const struct gap *gap = at < count_of(list) ? gap_at(list, at) : NULL;
    bool is_inside =
        gap != NULL && gap->used_us >= since_us && compare(&gap->lower, start) <= 0 && compare(&gap->upper, start) >= 0;
    pthread_mutex_unlock(&gaps->mutex);
    return is_inside;
}

/* Moves the search's near bound past the gaps that it lies in, and gives the stretch from there to the next gap. */
static void next_stretch(struct gaps *gaps, struct gaps_search *search, struct stretch *out) {
    const struct buffer *list = &gaps->lists[search->space];
    bool backward = search->backward;
    int sign = backward ? -1 : 1;
    struct buffer *near = backward ? &search->upper : &search->lower;
    struct slice far = buffer_slice(backward ? &search->lower : &search->upper);
    uint64_t sequence = rocks_snapshot_sequence(search->snapshot);
    out->follows_gap = out->precedes_gap = false;

    pthread_mutex_lock(&gaps->mutex);
    if (!search->is_foreseen) {
        gaps->used_us = clock_steady_us();
    }
    size_t at = first_met(list, buffer_slice(near), backward);
    for (; at < count_of(list) && !out->precedes_gap; at += (size_t)sign) {
        struct gap *gap = gap_at(list, at);
        const struct buffer *start = backward ? &gap->upper : &gap->lower;
        if (sign * compare(start, far) >= 0) {
            break;
        }
        if (gap->sequence > sequence) {
            continue;
        }
        gap->used_us = search->is_foreseen ? gap->used_us : gaps->used_us;
        if (sign * compare(start, buffer_slice(near)) <= 0) {
            buffer_set(near, buffer_slice(backward ? &gap->lower : &gap->upper));
            out->follows_gap = true;
        } else {
            far = buffer_slice(start);
            out->precedes_gap = true;
        }
    }
    buffer_set(backward ? &out->upper : &out->lower, buffer_slice(near));
    buffer_set(backward ? &out->lower : &out->upper, far);
    pthread_mutex_unlock(&gaps->mutex);
}

/* Sets search->found if the stretch has a live key, and then ends the stretch there. */
static bool walk(struct gaps_search *search, struct stretch *stretch, struct error *err) {
    struct slice lower = buffer_slice(&stretch->lower);
    struct slice upper = buffer_slice(&stretch->upper);
    struct rocks_iterator *iterator =
        rocks_iterator_new(search->rocks, search->snapshot, search->space, lower, upper, search->fills_cache, 0);
    uint64_t skipped = rocks_keys_skipped();
    rocks_iterator_seek(iterator, search->backward ? upper : lower, search->backward);
    stretch->worth = rocks_keys_skipped() - skipped;
    struct slice key = {0};
    struct slice value;
    bool ok = rocks_iterator_read(iterator, &key, &value, err);
    if (key.data == NULL) {
        rocks_iterator_free(iterator);
        return ok;
    }
    search->found = iterator; /* It never moves again, so its bounds may change. */
    stretch->precedes_gap = false;
    if (search->backward) {
        set_successor(&stretch->lower, key);
    } else {
        buffer_set(&stretch->upper, key);
    }
    return ok;
}

bool gaps_search(struct gaps *gaps, struct gaps_search *search, struct error *err) {
    rocks_iterator_free(search->found);
    search->found = NULL;
    struct stretch stretch = {0};
    bool ok = true;
    do {
        next_stretch(gaps, search, &stretch);
        if (is_empty(&stretch.lower, &stretch.upper) || !(ok = walk(search, &stretch, err))) {
            break;
        }
        remember(gaps, search, &stretch);
        buffer_set(search->backward ? &search->upper : &search->lower,
                   buffer_slice(search->backward ? &stretch.lower : &stretch.upper));
    } while (stretch.precedes_gap);
    buffer_free(&stretch.lower);
    buffer_free(&stretch.upper);
    return ok;
}

void gaps_search_free(struct gaps_search *search) {
    rocks_iterator_free(search->found);
    buffer_free(&search->lower);
    buffer_free(&search->upper);
}
