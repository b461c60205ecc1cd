#include "data/followers.h"

#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "data/core/state.h"
#include "data/erasure/oldest.h"
#include "log/log.h"
#include "log/redo/redo.h"
#include "log/replica.h"

enum {
    DELIVERY_BYTES_USUAL = 8 * MIB,
    /* On a full disk the limits are these, and a follower is dropped once it is past both. */
    FULL_BEHIND_BYTES = 16 * MIB,
    FULL_AWAY_MS = 5000,
    DEAD_BYTES_MAX = 256 * MIB, /* Of trimmed records, before they are compacted away. */
};

struct followers {
    _Atomic int64_t compacted_bytes; /* What had been trimmed at the last compaction. */

    pthread_mutex_t mutex; /* Guards is_changing, whose setter has the rest to itself, and may change the state. */
    pthread_cond_t changed;
    bool is_changing;
    /* When each was last heard from, on the steady clock. It is not away while there is no primary to ask. */
    struct visit {
        uint64_t follower;
        int64_t at_us;
    } visits[REDO_FOLLOWERS_MAX];
};

struct followers *followers_new(void) {
    struct followers *followers = memory_zeroed(sizeof *followers);
    *followers = (struct followers){.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    return followers;
}

void followers_free(struct followers *followers) {
    free(followers);
}

static bool begin_change(struct followers *followers, struct operation *op, struct error *err) {
    bool ok = true;
    pthread_mutex_lock(&followers->mutex);
    while (ok && followers->is_changing) {
        ok = operation_wait(op, &followers->changed, &followers->mutex, err);
    }
    followers->is_changing |= ok;
    pthread_mutex_unlock(&followers->mutex);
    return ok;
}

static void end_change(struct followers *followers) {
    pthread_mutex_lock(&followers->mutex);
    followers->is_changing = false;
    pthread_cond_signal(&followers->changed);
    pthread_mutex_unlock(&followers->mutex);
}

/* The state's count if it has no such follower. */
static size_t position_of(const struct redo_state *state, uint64_t follower) {
    size_t i = 0;
    while (i < state->count && state->followers[i].id != follower) {
        i++;
    }
    return i;
}

/* One of the state's followers that has not been heard from yet counts as having been here just now. */
static struct visit *last_visit(struct followers *followers, const struct redo_state *state, uint64_t follower) {
    struct visit *spare = NULL;
    for (struct visit *visit = followers->visits; visit < followers->visits + REDO_FOLLOWERS_MAX; visit++) {
        if (visit->follower == follower) {
            return visit;
        }
        spare = position_of(state, visit->follower) == state->count ? visit : spare;
    }
    ASSERT(spare != NULL);
    *spare = (struct visit){follower, clock_steady_us()};
    return spare;
}

static bool commit_state(struct operation *op, struct engine *engine, const struct redo_state *before,
                         const struct redo_state *after, struct error *err) {
    struct store_batch *batch = store_batch_new(engine->store);
    redo_stage_state(batch, before, after);
    bool ok = log_commit(engine->log, op, batch, err);
    store_batch_free(batch);
    return ok;
}

/* No commit from now on removes anything that had expired before the result. */
static int64_t present_floor_ms(struct engine *engine) {
    int64_t now_ms = horizon_clock_ms(engine->horizon);
    int64_t floor_ms = now_ms;
    struct arena arena = {0};
    struct collection_list all = catalog_list_unsorted(engine, &arena);
    for (size_t c = 0; c < all.count; c++) {
        const struct schema *schema = collection_schema(all.items[c]);
        for (size_t i = 0; schema->expires && i < schema->index_count; i++) {
            floor_ms = min_int64(floor_ms, oldest_deadline_ms(all.items[c], &schema->indexes[i], now_ms));
        }
        schema_release(schema);
    }
    arena_free(&arena);
    return floor_ms;
}

static bool enrol(struct operation *op, struct engine *engine, struct bookmark *bookmark, struct error *err) {
    int64_t floor_ms = present_floor_ms(engine);
    struct redo_view view = redo_view(engine->redo);
    struct redo_state state = view.state;
    size_t position = position_of(&state, bookmark->follower);
    if (position == REDO_FOLLOWERS_MAX) {
        return error_set(err, ERROR_OPERATION_FAILED,
                         "at most %d backups may follow a server; one that has stopped counts for backupLogSeconds",
                         REDO_FOLLOWERS_MAX);
    }
    if (state.id == 0) {
        state.id = (uint64_t)arc4random() << 32 | arc4random() | 1;
    }
    state.count += position == state.count;
    state.followers[position] = (struct redo_follower){.id = bookmark->follower,
                                                       .stored = view.head.number,
                                                       .stored_offset = view.head_offset,
                                                       .floor_ms = floor_ms,
                                                       .next_stored = view.head.number,
                                                       .next_floor_ms = floor_ms};
    last_visit(engine->followers, &state, bookmark->follower)->at_us = clock_steady_us();
    bookmark->log = state.id;
    bookmark->place = view.head;
    return commit_state(op, engine, &view.state, &state, err) && log_await_commits(engine->log, op, err) &&
           log_sync(engine->log, err);
}

static bool check_is_primary(const struct operation *op, const struct engine *engine, struct error *err) {
    return engine->replica == NULL || op->term != 0 || replica_fail_not_primary(err);
}

bool followers_begin(struct operation *op, struct engine *engine, struct bookmark *bookmark, struct error *err) {
    if (!check_is_primary(op, engine, err) || !begin_change(engine->followers, op, err)) {
        return false;
    }
    bool ok = enrol(op, engine, bookmark, err);
    end_change(engine->followers);
    return ok;
}

static bool find_offset(struct engine *engine, const struct redo_view *view, struct redo_place place, uint64_t *offset,
                        struct error *err) {
    struct redo_header next = {.before = view->head, .offset = view->head_offset};
    bool is_kept = place.number == view->head.number;
    if (place.number < view->head.number && !redo_find(engine->redo, place.number + 1, &next, &is_kept, err)) {
        return false;
    }
    *offset = next.offset;
    return (is_kept && redo_place_equal(next.before, place)) ||
           error_set(err, ERROR_CHANGE_STREAM_HISTORY_LOST,
                     "the server's commits do not go on from the backup's last: one of the two has been put back to an "
                     "earlier copy");
}

static bool move_on(struct operation *op, struct engine *engine, struct bookmark bookmark, struct error *err) {
    int64_t floor_ms = present_floor_ms(engine);
    struct redo_view view = redo_view(engine->redo);
    struct redo_state state = view.state;
    size_t position = position_of(&state, bookmark.follower);
    if (position == state.count || bookmark.log != state.id ||
        bookmark.place.number < state.followers[position].stored) {
        /* A primary that has been replaced cannot know that. */
        return (engine->replica == NULL || replica_commit(engine->replica, op, NULL, err)) &&
               error_set(err, ERROR_CHANGE_STREAM_HISTORY_LOST,
                         "the server has not kept the commits since then: it is another one, or the backup was past "
                         "backupLogSeconds or backupLogBytes, or the server's disk was full");
    }
    struct redo_follower *follower = &state.followers[position];
    if (!find_offset(engine, &view, bookmark.place, &follower->stored_offset, err)) {
        return false;
    }
    follower->stored = bookmark.place.number;
    if (follower->stored >= follower->next_stored) {
        follower->floor_ms = follower->next_floor_ms;
        follower->next_stored = view.head.number;
        follower->next_floor_ms = floor_ms;
    }
    last_visit(engine->followers, &state, bookmark.follower)->at_us = clock_steady_us();
    return commit_state(op, engine, &view.state, &state, err);
}

/* The commit is made even if the follower has not moved: its record shows that nothing else came before its time. The
 * reading is part of the change, so that nobody trims the log meanwhile. */
bool followers_continue(struct operation *op, struct engine *engine, struct bookmark bookmark, uint32_t parts,
                        struct delivered_records *out, struct error *err) {
    if (!check_is_primary(op, engine, err) || !begin_change(engine->followers, op, err)) {
        return false;
    }
    bool ok = move_on(op, engine, bookmark, err);
    out->head = redo_view(engine->redo).head.number;
    ok = ok && log_sync(engine->log, err) /* FOLLOW-1 */ &&
         redo_read(engine->redo, bookmark.place.number + 1, parts, out->head, DELIVERY_BYTES_USUAL, &out->bytes, err);
    end_change(engine->followers);
    return ok;
}

static bool is_short_of_space(struct engine *engine) {
    struct error err;
    return engine_disk_is_full(engine) ||
           (engine->replica != NULL && !replica_check_space(engine->replica, DISK_TO_GROW, &err));
}

/* NULL if it may stay. */
static const char *reason_to_drop(struct engine *engine, struct follower_limits limits, int64_t behind_bytes,
                                  int64_t away_ms) {
    if (behind_bytes > limits.behind_bytes) {
        return "it is further behind than backupLogBytes";
    }
    if (away_ms > limits.away_ms) {
        return "it has been away for longer than backupLogSeconds";
    }
    size_t spare_bytes = disk_fit(engine->directory.disk, FULL_BEHIND_BYTES, DISK_STEP_PARTS);
    return away_ms > FULL_AWAY_MS && behind_bytes > (int64_t)spare_bytes && is_short_of_space(engine)
               ? "it is away, and the disk is full"
               : NULL;
}

static bool drop_overdue(struct operation *op, struct engine *engine, struct follower_limits limits,
                         struct error *err) {
    struct followers *followers = engine->followers;
    if (!check_is_primary(op, engine, &(struct error){0}) || engine_is_frozen(engine)) {
        memset(followers->visits, 0, sizeof followers->visits);
        return true;
    }
    struct redo_view view = redo_view(engine->redo);
    struct redo_state state = {view.state.id};
    const char *reasons[REDO_FOLLOWERS_MAX];
    for (size_t i = 0; i < view.state.count; i++) {
        const struct redo_follower *follower = &view.state.followers[i];
        int64_t visited_us = last_visit(followers, &view.state, follower->id)->at_us;
        reasons[i] = reason_to_drop(engine, limits, (int64_t)(view.head_offset - follower->stored_offset),
                                    (clock_steady_us() - visited_us) / 1000);
        if (reasons[i] == NULL) {
            state.followers[state.count++] = *follower;
        }
    }
    if (state.count < view.state.count && !commit_state(op, engine, &view.state, &state, err)) {
        return false;
    }
    for (size_t i = 0; i < view.state.count; i++) {
        if (reasons[i] != NULL) {
            logger_write(LOGGER_WARNING, "STORE", "no longer keeping commits for a backup that followed: %s",
                         reasons[i]);
        }
    }
    return true;
}

static bool compact_if_due(struct operation *op, struct engine *engine, struct error *err) {
    struct redo_view view = redo_view(engine->redo);
    int64_t dead_bytes = view.trimmed_bytes - engine->followers->compacted_bytes;
    int64_t dead_bytes_max = (int64_t)disk_fit(engine->directory.disk, DEAD_BYTES_MAX, 64);
    if (dead_bytes == 0 ||
        (view.state.id != 0 && dead_bytes < (engine_disk_is_full(engine) ? dead_bytes_max / 16 : dead_bytes_max))) {
        return true;
    }
    operation_set_progress(op, "Giving back disk space", 0, dead_bytes);
    if (!redo_compact(engine->redo, op, err)) {
        return false;
    }
    engine->followers->compacted_bytes = view.trimmed_bytes;
    return true;
}

bool followers_need_tending(struct engine *engine) {
    return redo_is_on(engine->redo) || redo_view(engine->redo).trimmed_bytes != engine->followers->compacted_bytes;
}

bool followers_tend(struct operation *op, struct engine *engine, struct follower_limits limits, struct error *err) {
    if (!begin_change(engine->followers, op, err)) {
        return false;
    }
    bool ok = drop_overdue(op, engine, limits, err);
    end_change(engine->followers);
    return ok && compact_if_due(op, engine, err);
}
