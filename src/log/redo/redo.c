#include "log/redo/redo.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "base/memory.h"
#include "store/compact.h"
#include "store/events.h"
#include "store/meta_tables.h"
#include "store/replay.h"
#include "store/view.h"

/* A part of a record is keyed like an event: by the record's number and its own. */
#define PART_KEY(number, part) STORE_EVENT_KEY(number, part)
#define STATE_KEY slice_from_text("state") /* The log's id, and then each follower's fields, 8 bytes each. */
#define TIME_KEY slice_from_text("time")   /* In a set: that of the entry. */

enum { WORD = sizeof(uint64_t), FOLLOWER_WORDS = 6 };

struct redo {
    struct store *store;
    atomic_bool is_on;
    pthread_mutex_t mutex; /* Guards `view` against all but the writer, which alone changes it. */
    struct redo_view view;

    /* The writer's. */
    bool is_recording;
    struct redo_view next;
};

static void decode_state(struct slice stored, struct redo_state *out) {
    *out = (struct redo_state){.id = stored.size >= WORD ? load_le64(stored.data) : 0};
    size_t words = stored.size / WORD;
    for (size_t at = 1; at + FOLLOWER_WORDS <= words && out->count < REDO_FOLLOWERS_MAX; at += FOLLOWER_WORDS) {
        uint64_t word[FOLLOWER_WORDS];
        for (size_t i = 0; i < FOLLOWER_WORDS; i++) {
            word[i] = load_le64(stored.data + (at + i) * WORD);
        }
        out->followers[out->count++] =
            (struct redo_follower){word[0], word[1], word[2], (int64_t)word[3], word[4], (int64_t)word[5]};
    }
}

static void encode_state(const struct redo_state *state, struct buffer *out) {
    store_le64(buffer_extend(out, WORD), state->id);
    for (const struct redo_follower *each = state->followers; each < state->followers + state->count; each++) {
        const uint64_t word[FOLLOWER_WORDS] = {each->id,
                                               each->stored,
                                               each->stored_offset,
                                               (uint64_t)each->floor_ms,
                                               each->next_stored,
                                               (uint64_t)each->next_floor_ms};
        for (size_t i = 0; i < FOLLOWER_WORDS; i++) {
            store_le64(buffer_extend(out, WORD), word[i]);
        }
    }
}

/* The follower that is furthest behind. Without any, it has nothing. */
static struct redo_follower slowest(const struct redo_state *state) {
    struct redo_follower found = {0};
    for (size_t i = 0; i < state->count; i++) {
        found = i == 0 || state->followers[i].stored < found.stored ? state->followers[i] : found;
    }
    return found;
}

bool redo_find(struct redo *redo, uint64_t number, struct redo_header *out, bool *is_kept, struct error *err) {
    struct arena arena = {0};
    struct slice part = {0};
    bool ok = store_get(store_latest(redo->store), STORE_REDO_TABLE, PART_KEY(number, 0), &arena, &part, err);
    *is_kept = ok && redo_header_decode(part, out);
    arena_free(&arena);
    return ok;
}

static bool load_head(struct redo *redo, struct arena *arena, struct error *err) {
    struct slice key;
    struct redo_header last;
    bool is_kept = false;
    if (!store_last_key(store_latest(redo->store), STORE_REDO_TABLE, arena, &key, err) ||
        (key.size > WORD && !redo_find(redo, load_be64(key.data), &last, &is_kept, err))) {
        return false;
    }
    if (!is_kept) { /* REDO-3 */
        return error_set(err, ERROR_DATA_CORRUPTION_DETECTED,
                         "the commits kept for backups are missing from the store");
    }
    redo->view.head = last.after;
    redo->view.head_offset = last.offset + last.size;
    return true;
}

bool redo_open(struct store *store, struct redo **out, struct error *err) {
    struct redo *redo = *out = memory_zeroed(sizeof *redo);
    redo->store = store;
    pthread_mutex_init(&redo->mutex, NULL);
    struct arena arena = {0};
    struct slice stored = {0};
    bool ok = store_get(store_latest(store), META_TABLE(META_REDO), STATE_KEY, &arena, &stored, err);
    decode_state(stored, &redo->view.state);
    redo->is_on = redo->view.state.id != 0;
    ok = ok && (!redo->is_on || load_head(redo, &arena, err));
    arena_free(&arena);
    return ok;
}

void redo_close(struct redo *redo) {
    free(redo);
}

bool redo_is_on(const struct redo *redo) {
    return redo->is_on;
}

struct redo_view redo_view(struct redo *redo) {
    pthread_mutex_lock(&redo->mutex);
    struct redo_view view = redo->view;
    pthread_mutex_unlock(&redo->mutex);
    return view;
}

int64_t redo_floor_ms(struct redo *redo) {
    struct redo_state state = redo_view(redo).state;
    int64_t floor_ms = INT64_MAX;
    for (size_t i = 0; i < state.count; i++) {
        floor_ms = min_int64(floor_ms, state.followers[i].floor_ms);
    }
    return floor_ms;
}

int64_t redo_clock_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return max_int64((int64_t)now.tv_sec * 1000 * 1000 + now.tv_nsec / 1000, 1);
}

static bool writes_to(const struct store_batch *batch, uint32_t meta_tables) {
    return (store_batch_outline(batch)->meta_tables & meta_tables) != 0;
}

bool redo_concerns(const struct redo *redo, const struct store_batch *batch) {
    return redo->is_on || writes_to(batch, META_TABLE_BIT(META_REDO));
}

void redo_stage_time(const struct redo *redo, struct store_batch *batch) {
    if (redo_concerns(redo, batch)) {
        uint8_t value[WORD];
        store_le64(value, (uint64_t)redo_clock_us());
        store_batch_put(batch, META_TABLE(META_REDO), TIME_KEY, slice_of(value, sizeof value));
    }
}

/* A look at one batch before it is written. */
struct review {
    struct redo *redo;
    int64_t time_us;
    struct store_batch *replaced; /* NULL until there is a definition for it. */
    bool ok;
    struct error *err;
};

static void note_definition(struct review *review, struct slice key) {
    struct store *store = review->redo->store;
    struct arena arena = {0};
    struct slice stored = {0};
    review->ok =
        review->ok && store_get(store_latest(store), META_TABLE(META_CATALOG), key, &arena, &stored, review->err);
    if (stored.size > 0) {
        review->replaced = review->replaced != NULL ? review->replaced : store_batch_new(store);
        store_batch_put(review->replaced, META_TABLE(META_CATALOG), key, stored);
    }
    arena_free(&arena);
}

static void review_change(void *context, const struct store_change *change) {
    struct review *review = context;
    if (change->table.space != STORE_META) {
        return;
    }
    if (change->table.id == META_CATALOG) {
        note_definition(review, change->key);
    } else if (change->table.id == META_REDO && slice_equal(change->key, STATE_KEY)) {
        decode_state(change->value, &review->redo->next.state);
    } else if (change->table.id == META_REDO && change->value.size == WORD) {
        review->time_us = (int64_t)load_le64(change->value.data);
    }
}

static void stage_record(struct redo *redo, struct store_batch *batch, const struct review *review) {
    struct redo_view *next = &redo->next;
    /* An entry has no time if it was made before its primary had applied the one that turned the log on. */
    struct redo_place after = {next->head.number + 1, review->time_us != 0 ? review->time_us : next->head.time_us};
    struct redo_record record = {.header = {next->head, after, next->head_offset},
                                 .replaced =
                                     review->replaced != NULL ? store_batch_pack(review->replaced) : (struct slice){0},
                                 .writes = store_batch_pack(batch)};
    struct buffer encoded = {0};
    redo_record_encode(&record, &encoded);
    struct slice rest = buffer_slice(&encoded);
    for (uint32_t part = 0; rest.size > 0; part++) {
        size_t size = min_size(rest.size, REDO_PART_BYTES);
        store_batch_put(batch, STORE_REDO_TABLE, PART_KEY(after.number, part), slice_of(rest.data, size));
        rest = slice_after(rest, size);
    }
    buffer_free(&encoded);
    next->head = after;
    next->head_offset += record.header.size;
}

bool redo_begin_write(struct redo *redo, struct store_batch *batch, int64_t time_us, struct error *err) {
    redo->is_recording = redo_concerns(redo, batch);
    if (!redo->is_recording) {
        return true;
    }
    struct redo_view *next = &redo->next;
    struct review review = {redo, time_us, .ok = true, .err = err};
    *next = redo->view;
    if (writes_to(batch, META_TABLE_BIT(META_REDO) | META_TABLE_BIT(META_CATALOG))) {
        store_batch_visit(batch, review_change, &review);
        uint64_t offset = next->state.id != 0 ? slowest(&next->state).stored_offset : next->head_offset;
        next->trimmed_bytes += (int64_t)(offset - slowest(&redo->view.state).stored_offset);
    }
    if (next->state.id == 0) {
        *next = (struct redo_view){.trimmed_bytes = next->trimmed_bytes};
    } else if (review.ok) {
        stage_record(redo, batch, &review);
    }
    store_batch_free(review.replaced);
    return review.ok;
}

void redo_end_write(struct redo *redo, bool is_written) {
    if (is_written && redo->is_recording) {
        pthread_mutex_lock(&redo->mutex);
        redo->view = redo->next;
        pthread_mutex_unlock(&redo->mutex);
        redo->is_on = redo->next.state.id != 0;
    }
}

void redo_stage_state(struct store_batch *batch, const struct redo_state *before, const struct redo_state *after) {
    if (after->count == 0) {
        store_batch_delete(batch, META_TABLE(META_REDO), STATE_KEY);
        store_batch_delete_range(batch, (struct store_range){.table = STORE_REDO_TABLE});
        return;
    }
    struct buffer stored = {0};
    encode_state(after, &stored);
    store_batch_put(batch, META_TABLE(META_REDO), STATE_KEY, buffer_slice(&stored));
    buffer_free(&stored);
    store_batch_delete_range(batch, (struct store_range){STORE_REDO_TABLE, PART_KEY(slowest(before).stored + 1, 0),
                                                         PART_KEY(slowest(after).stored + 1, 0)});
}

bool redo_compact(struct redo *redo, struct operation *op, struct error *err) {
    struct redo_state state = redo_view(redo).state;
    struct store_range range = {STORE_REDO_TABLE,
                                .upper = PART_KEY(state.id != 0 ? slowest(&state).stored + 1 : UINT64_MAX, 0)};
    return store_compact(redo->store, op, &range, 1, err);
}

bool redo_read(struct redo *redo, uint64_t first, uint32_t part, uint64_t last, size_t bytes_usual, struct buffer *out,
               struct error *err) {
    struct store_range range = {STORE_REDO_TABLE, PART_KEY(first, part), PART_KEY(last + 1, 0)};
    struct store_iterator *iterator = store_iterate(store_latest(redo->store), range, STORE_FORWARD_ONCE);
    struct store_item item;
    bool ok = true;
    while (out->size < bytes_usual && (ok = store_next(iterator, &item, err)) && item.key.data != NULL) {
        buffer_add(out, item.value);
    }
    store_iterator_close(iterator);
    return ok;
}
