#include "data/erasure/erasure.h"

#include <stdlib.h>

#include "base/clock.h"
#include "data/core/outbox.h"
#include "data/core/state.h"
#include "data/erasure/copies.h"
#include "data/erasure/marks.h"
#include "data/erasure/oldest.h"
#include "log/redo/redo.h"
#include "log/replica.h"
#include "store/compact.h"
#include "store/erase.h"
#include "store/hold.h"

static int compare_ids(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void sort_ids(struct buffer *ids) {
    if (ids->size > 0) {
        qsort(ids->data, BUFFER_COUNT(ids, uint32_t), sizeof(uint32_t), compare_ids);
    }
}

static bool has_id(const struct buffer *ids, uint32_t id) {
    return ids->size > 0 && bsearch(&id, ids->data, BUFFER_COUNT(ids, uint32_t), sizeof id, compare_ids) != NULL;
}

/* Chooses every table that is not spared, which takes in those of dropped collections and indexes. */
static bool chooses(void *spared, struct store_table table) {
    return (table.space != STORE_DOCUMENTS && table.space != STORE_ENTRIES) || !has_id(spared, table.id);
}

static void spare(const struct collection *collection, const struct schema *schema, const struct buffer *owed,
                  struct buffer *spared) {
    if (has_id(owed, collection->id)) {
        return;
    }
    *BUFFER_PUSH(spared, uint32_t) = collection->id;
    for (size_t i = 0; i < schema->index_count; i++) {
        if (!has_id(owed, schema->indexes[i].id)) {
            *BUFFER_PUSH(spared, uint32_t) = schema->indexes[i].id;
        }
    }
}

/* Erases the profiles, and lists the tables of the other collections that owe nothing. */
static bool go_through_catalog(struct operation *op, struct engine *engine, const struct buffer *owed,
                               struct recent_copies *recent, struct buffer *spared, struct error *err) {
    struct arena arena = {0};
    struct collection_list all = catalog_list_unsorted(engine, &arena);
    bool ok = true;
    for (size_t i = 0; ok && i < all.count; i++) {
        const struct schema *schema = collection_schema(all.items[i]);
        if (!copies_is_profile(schema)) {
            spare(all.items[i], schema, owed, spared);
        } else if (engine_is_writable(engine)) {
            ok = copies_erase_profile(op, all.items[i], recent, err);
        }
        schema_release(schema);
    }
    arena_free(&arena);
    sort_ids(spared);
    return ok;
}

bool erasure_run_round(struct operation *op, struct engine *engine, int64_t recent_ms, _Atomic int64_t *rewritten_bytes,
                       struct error *err) {
    struct marks_round round = marks_begin_round(engine, &op->arena);
    sort_ids(&round.ids);
    struct recent_copies recent = {round.began_ms - recent_ms + 1, round.began_ms + recent_ms, INT64_MAX};
    struct buffer spared = {.arena = &op->arena};
    if (!copies_erase_results(op, engine, &recent, err) ||
        !go_through_catalog(op, engine, &round.ids, &recent, &spared, err) ||
        !store_erase(engine->store, op, &(struct store_erasure){chooses, &spared, rewritten_bytes}, err) ||
        (engine->replica != NULL && !replica_erase_log(engine->replica, op, err))) {
        return false;
    }
    /* A copy that was made well after the last removal cannot be of what that removed. */
    bool leaves_copies = recent.oldest_ms <= round.removals_end_ms + recent_ms;
    return marks_end_round(engine, leaves_copies ? min_int64(recent.oldest_ms, round.began_ms) : INT64_MAX, err);
}

void erasure_set_patience(struct engine *engine, int64_t wanted_after_ms, int64_t grace_ms) {
    store_set_patience(engine->store, wanted_after_ms * 1000, grace_ms * 1000);
}

/* Lowers erasedThrough to since_ms, and lists the reason under heldBy. `reason` is NULL if no user has asked for the
 * wait. */
static void wait_for(struct erasure_state *state, const char *reason, int64_t since_ms) {
    state->through_ms = min_int64(state->through_ms, since_ms);
    if (reason == NULL || since_ms == INT64_MAX) {
        return;
    }
    struct erasure_hold *holds = BUFFER_ITEMS(&state->holds, struct erasure_hold);
    for (size_t i = 0; i < BUFFER_COUNT(&state->holds, struct erasure_hold); i++) {
        if (strcmp(holds[i].reason, reason) == 0) {
            holds[i].since_ms = min_int64(holds[i].since_ms, since_ms);
            return;
        }
    }
    *BUFFER_PUSH(&state->holds, struct erasure_hold) = (struct erasure_hold){reason, since_ms};
}

static const char *backlog_reason(struct engine *engine, const struct index *index, int64_t oldest_ms, int64_t now_ms) {
    enum horizon_mode mode = horizon_mode(engine->horizon);
    if (mode == HORIZON_BRAKE || (engine->replica != NULL && replica_brake_is_on(engine->replica))) {
        return "brake";
    }
    if (steering_hold(index, oldest_ms, now_ms) != HOLD_NONE) {
        return "steering";
    }
    return mode == HORIZON_PERIODIC ? "period" : NULL;
}

static void wait_for_backlogs(struct erasure_state *state, struct engine *engine, int64_t now_ms) {
    struct arena arena = {0};
    struct collection_list all = catalog_list_unsorted(engine, &arena);
    for (size_t c = 0; c < all.count; c++) {
        const struct schema *schema = collection_schema(all.items[c]);
        for (const struct index *index = schema->indexes; index < schema->indexes + schema->index_count; index++) {
            int64_t oldest_ms = oldest_deadline_ms(all.items[c], index, now_ms);
            if (oldest_ms != DEADLINE_NEVER) {
                wait_for(state, backlog_reason(engine, index, oldest_ms, now_ms), oldest_ms);
            }
        }
        schema_release(schema);
    }
    arena_free(&arena);
}

static void wait_for_holds(struct erasure_state *state, struct engine *engine, int64_t now_ms, struct arena *arena) {
    struct buffer list = {.arena = arena};
    store_holds_list(engine->store, &list);
    for (size_t i = 0; i < BUFFER_COUNT(&list, struct store_hold); i++) {
        const struct store_hold *hold = &BUFFER_ITEMS(&list, struct store_hold)[i];
        wait_for(state, hold->reason, min_int64(hold->floor_ms, now_ms - (clock_steady_us() - hold->began_us) / 1000));
    }
}

/* A value passes from a backlog, the outbox or the history to a mark, and from there to a hold. They are read in that
 * order, so that one which moves meanwhile is not missed.
 *
 * What is written with a deadline in the past has expired only since it was written. So the result does not fall below
 * an earlier one for that, but only if the clock has been set back. */
struct erasure_state erasure_state(struct engine *engine, struct arena *arena) {
    int64_t now_ms = horizon_clock_ms(engine->horizon);
    int64_t earlier_ms = engine->erased_through_ms;
    struct erasure_state state = {now_ms, {.arena = arena}};
    if (engine->replica != NULL) {
        wait_for(&state, NULL, replica_erasure_limit_ms(engine->replica, now_ms));
    }
    wait_for_backlogs(&state, engine, now_ms);
    wait_for(&state, horizon_mode(engine->horizon) == HORIZON_BRAKE ? "brake" : NULL, outbox_oldest_ms(engine, false));
    wait_for(&state, "ruleTarget", outbox_oldest_ms(engine, true));
    wait_for(&state, "changeStreamHistory", oldest_event_ms(engine));
    wait_for(&state, "backupLog", redo_floor_ms(engine->redo));
    struct marks_summary marks = marks_summarize(engine);
    wait_for(&state, NULL, marks.floor_ms);
    wait_for_holds(&state, engine, now_ms, arena);
    state.through_ms =
        max_int64(min_int64(max_int64(state.through_ms, earlier_ms), min_int64(marks.removed_ms, now_ms)), 0);
    engine->erased_through_ms = state.through_ms;
    return state;
}
