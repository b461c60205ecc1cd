#include "data/core/deadline_moves.h"

#include <xxhash.h>

#include "base/memory.h"
#include "data/core/commit.h"
#include "data/schema/trim.h"

enum { SLOT_COUNT = 1024 };

static size_t slot_of(struct slice record) {
    return XXH3_64bits(record.data, record.size) % SLOT_COUNT;
}

void deadline_moves_note(struct commit *commit, struct slice record) {
    commit->tally.moved_slots.arena = &commit->arena;
    *BUFFER_PUSH(&commit->tally.moved_slots, size_t) = slot_of(record);
}

void deadline_moves_note_rewrite(struct commit *commit, const struct rewrite *rewrite) {
    const struct schema *schema = commit->schema;
    if (schema_deadline(schema, rewrite->before) != schema_deadline(schema, rewrite->after) ||
        (schema_trims(schema) && (rewrite->trimmed.size > 0 ||
                                  trim_deadline(schema, rewrite->before) != trim_deadline(schema, rewrite->after)))) {
        deadline_moves_note(commit, rewrite->record);
    }
}

void deadline_moves_publish(struct commit *commit) {
    struct collection *collection = commit->collection;
    struct deadline_moves *moves = &collection->moves;
    const struct buffer *moved = &commit->tally.moved_slots;
    bool has_removed = commit->tally.expired_documents > 0;
    if (moved->size == 0 && !has_removed) {
        return;
    }
    int64_t until_ms = has_removed ? max_int64(commit->lock.sweeps_ms, collection_horizon(collection)) : HORIZON_NONE;
    pthread_mutex_lock(&collection->mutex);
    moves->removed_until_ms = max_int64(moves->removed_until_ms, until_ms);
    if (moved->size > 0) {
        moves->slots = moves->slots != NULL ? moves->slots : memory_zeroed(SLOT_COUNT * sizeof *moves->slots);
        uint64_t count = ++moves->count;
        for (size_t i = 0; i < BUFFER_COUNT(moved, size_t); i++) {
            moves->slots[BUFFER_ITEMS(moved, size_t)[i]] = count;
        }
    }
    pthread_mutex_unlock(&collection->mutex);
}

bool deadline_may_have_moved(struct collection *collection, uint64_t count, struct slice record) {
    if (collection->moves.count == count) {
        return false;
    }
    size_t slot = slot_of(record);
    pthread_mutex_lock(&collection->mutex);
    bool moved = collection->moves.slots[slot] > count;
    pthread_mutex_unlock(&collection->mutex);
    return moved;
}
