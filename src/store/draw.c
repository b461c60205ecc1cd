#include "store/draw.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/memory.h"
#include "store/cells.h"
#include "store/internal.h"

enum {
    TABLES_MAX = 8,
    STORED_MIN = 256, /* For a smaller table, reading all of it is as quick. */
    EARLY_BYTES_MAX = 8 * MIB,
    SEEK_STEPS = 32,       /* What a seek costs, counted in steps. */
    SEATS_PER_KEY_MAX = 4, /* With more, too many draws would find nothing. */
    UNUSED_US = 10 * 60 * 1000 * 1000,
};

enum phase {
    PHASE_FREE,
    PHASE_PASSING,
    PHASE_OUTRUN, /* The pass met too many puts to keep. None is tried again for a while. */
    PHASE_READY,
};

struct seating {
    enum phase phase;
    struct store_table table;
    int64_t used_us;
    struct cells cells;
    uint64_t sequence;  /* Of the pass's snapshot. */
    double fresh_steps; /* What drawing a key cost just after the pass. */
    double wasted_steps;

    /* The puts that arrive during the pass. Those that follow the table's last key need only be counted. */
    struct buffer early; /* For each, its size (4 bytes) and its key. */
    struct buffer last_key;
    int64_t appended;
};

struct seatings {
    pthread_mutex_t mutex;
    atomic_int taken;
    struct seating items[TABLES_MAX];
};

static void forget(struct seatings *all, struct seating *seating) {
    all->taken -= seating->phase != PHASE_FREE;
    cells_free(&seating->cells);
    buffer_free(&seating->early);
    buffer_free(&seating->last_key);
    *seating = (struct seating){0};
}

struct seatings *seatings_new(void) {
    struct seatings *all = memory_zeroed(sizeof *all);
    pthread_mutex_init(&all->mutex, NULL);
    return all;
}

void seatings_free(struct seatings *all) {
    for (size_t i = 0; i < TABLES_MAX; i++) {
        forget(all, &all->items[i]);
    }
    free(all);
}

static struct seating *find(struct seatings *all, struct store_table table) {
    for (struct seating *seating = all->items; seating < all->items + TABLES_MAX; seating++) {
        if (seating->phase != PHASE_FREE && seating->table.id == table.id && seating->table.space == table.space) {
            return seating;
        }
    }
    return NULL;
}

static bool seat_if_put(void *context, const struct rocks_write *write) {
    struct store_table table = {.space = write->space, .id = load_be32(write->key.data)};
    struct seating *seating = write->kind == STORE_PUT ? find(context, table) : NULL;
    if (seating == NULL || seating->phase == PHASE_OUTRUN) {
        return true;
    }
    struct slice key = slice_after(write->key, TABLE_ID_SIZE);
    if (seating->phase == PHASE_READY) {
        cells_add_seats(&seating->cells, key, 1);
    } else if (seating->last_key.size > 0 && slice_compare(key, buffer_slice(&seating->last_key)) >= 0) {
        seating->appended++;
    } else if (seating->early.size <= EARLY_BYTES_MAX) {
        store_le32(buffer_extend(&seating->early, sizeof(uint32_t)), (uint32_t)key.size);
        buffer_add(&seating->early, key);
    }
    return true;
}

/* DRAW-1: a batch that finds no table taken here is in the snapshot of any pass that begins later. */
void seatings_note_written(struct seatings *all, const struct rocks_batch *batch) {
    if (atomic_fetch_add(&all->taken, 0) == 0) {
        return;
    }
    int64_t stale_us = clock_steady_us() - UNUSED_US;
    pthread_mutex_lock(&all->mutex);
    for (struct seating *seating = all->items; seating < all->items + TABLES_MAX; seating++) {
        if (seating->phase > PHASE_PASSING && seating->used_us < stale_us) {
            forget(all, seating);
        }
    }
    bool is_sound = rocks_batch_visit(batch, seat_if_put, all);
    ASSERT(is_sound);
    pthread_mutex_unlock(&all->mutex);
}

/* The mean cost of drawing until a seat has a key. */
static double steps_for_a_key(const struct cells *cells, int64_t stored) {
    return (cells->squares / 2 + (double)cells->seats * SEEK_STEPS) / (double)max_int64(stored, 1);
}

/* Adds what these draws will waste to the total, and tells whether a new pass would now pay. */
static bool is_worn_out(struct seating *seating, const struct store_draws *draws) {
    double excess = steps_for_a_key(&seating->cells, draws->stored) - seating->fresh_steps;
    seating->wasted_steps += excess > 0 ? excess * (double)draws->wanted : 0;
    return seating->wasted_steps > (double)draws->stored || seating->cells.seats > SEATS_PER_KEY_MAX * draws->stored;
}

/* NULL unless the caller is to make a pass. */
static struct seating *reserve_for_pass(struct seatings *all, const struct store_draws *draws) {
    int64_t now_us = clock_steady_us();
    struct seating *seating = find(all, draws->table);
    if (seating != NULL && (seating->phase != PHASE_READY || !is_worn_out(seating, draws))) {
        seating->used_us = seating->phase == PHASE_READY ? now_us : seating->used_us;
        return NULL;
    }
    bool is_new = seating == NULL;
    for (struct seating *other = all->items; is_new && other < all->items + TABLES_MAX; other++) {
        if (other->phase != PHASE_PASSING && (seating == NULL || other->used_us < seating->used_us)) {
            seating = other;
        }
    }
    if (seating != NULL) {
        forget(all, seating);
        *seating = (struct seating){.phase = PHASE_PASSING, .table = draws->table, .used_us = now_us};
        all->taken++;
    }
    return seating;
}

static bool note_last_key(struct store_view *view, struct seating *seating, struct error *err) {
    struct arena arena = {0};
    struct slice last;
    bool ok = store_last_key(view, seating->table, &arena, &last, err);
    pthread_mutex_lock(&view->store->seatings->mutex);
    buffer_set(&seating->last_key, last);
    pthread_mutex_unlock(&view->store->seatings->mutex);
    arena_free(&arena);
    return ok;
}

/* It stops short if its snapshot is wanted back. */
static bool pass(struct operation *op, struct store_view *view, struct store_table table, struct cells *out,
                 bool *is_whole, struct error *err) {
    struct store_iterator *iterator = store_iterate(view, (struct store_range){.table = table}, STORE_FORWARD);
    struct store_item item;
    bool ok = true;
    while (!store_view_is_wanted(view) && (ok = operation_check(op, err) && store_next(iterator, &item, err)) &&
           !(*is_whole = item.key.data == NULL)) {
        cells_append(out, item.key);
    }
    store_iterator_close(iterator);
    cells_finish(out);
    return ok;
}

static void seat_early_puts(struct seating *seating) {
    for (struct slice rest = buffer_slice(&seating->early); rest.size > 0;) {
        struct slice key = slice_of(rest.data + sizeof(uint32_t), load_le32(rest.data));
        cells_add_seats(&seating->cells, key, 1);
        rest = slice_after(rest, sizeof(uint32_t) + key.size);
    }
    cells_add_seats(&seating->cells, buffer_slice(&seating->last_key), seating->appended);
}

bool store_prepare_draws(const struct store_draws *draws, struct error *err) {
    struct store *store = draws->view->store;
    struct seatings *all = store->seatings;
    pthread_mutex_lock(&all->mutex);
    struct seating *seating =
        draws->view->overlay == NULL && draws->stored >= STORED_MIN ? reserve_for_pass(all, draws) : NULL;
    pthread_mutex_unlock(&all->mutex);
    if (seating == NULL) {
        return true;
    }
    struct store_view *view = store_snapshot(store);
    struct cells cells = {0};
    bool is_whole = false;
    bool ok = note_last_key(view, seating, err) && pass(draws->op, view, draws->table, &cells, &is_whole, err);

    pthread_mutex_lock(&all->mutex);
    seating->cells = cells;
    seating->sequence = rocks_snapshot_sequence(view->snapshot);
    seating->fresh_steps = steps_for_a_key(&cells, cells.seats);
    seating->phase = seating->early.size <= EARLY_BYTES_MAX ? PHASE_READY : PHASE_OUTRUN;
    seat_early_puts(seating);
    buffer_free(&seating->early);
    if (!is_whole) {
        forget(all, seating);
    }
    pthread_mutex_unlock(&all->mutex);
    store_view_close(view);
    return ok;
}

/* The caller holds the mutex. */
static const struct cells *cells_for(const struct store_draws *draws) {
    const struct store_view *view = draws->view;
    const struct seating *seating = find(view->store->seatings, draws->table);
    bool fits = seating != NULL && seating->phase == PHASE_READY && view->overlay == NULL &&
                seating->sequence <= rocks_snapshot_sequence(view->snapshot) && seating->cells.seats > 0;
    return fits ? &seating->cells : NULL;
}

bool store_can_draw(const struct store_draws *draws) {
    pthread_mutex_t *mutex = &draws->view->store->seatings->mutex;
    pthread_mutex_lock(mutex);
    const struct cells *cells = cells_for(draws);
    bool can =
        cells != NULL && steps_for_a_key(cells, draws->stored) * (double)draws->wanted <= 2 * (double)draws->stored;
    pthread_mutex_unlock(mutex);
    return can;
}

bool store_draw(const struct store_draws *draws, struct store_iterator *iterator, uint64_t random,
                struct store_item *out, struct error *err) {
    pthread_mutex_t *mutex = &draws->view->store->seatings->mutex;
    struct buffer upper = {0};
    int64_t steps = 0;
    pthread_mutex_lock(mutex);
    const struct cells *cells = cells_for(draws);
    if (cells != NULL) {
        struct seat seat = cells_seat(cells, (int64_t)(random % (uint64_t)cells->seats));
        store_seek(iterator, seat.lower);
        buffer_set(&upper, seat.upper);
        steps = seat.rank + 1;
    }
    pthread_mutex_unlock(mutex);

    bool ok = true;
    for (*out = (struct store_item){0}; steps > 0; steps--) {
        ok = operation_check(draws->op, err) && store_next(iterator, out, err);
        if (!ok || out->key.data == NULL || (upper.size > 0 && slice_compare(out->key, buffer_slice(&upper)) >= 0)) {
            *out = (struct store_item){0};
            break;
        }
    }
    buffer_free(&upper);
    return ok;
}
