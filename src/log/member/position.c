/* What the store records with each entry about how far this member has got. */
#include "base/bytes.h"
#include "log/member/state.h"
#include "store/view.h"

#define POSITION_KEY slice_from_text("position")
#define STORED_KEY slice_from_text("stored")

enum { POSITION_SIZE = 3 * sizeof(uint64_t) };

bool position_load(struct store *store, struct position *out, struct error *err) {
    struct arena arena = {0};
    struct slice stored;
    bool ok = store_get(store_latest(store), META_TABLE(META_REPLICA), POSITION_KEY, &arena, &stored, err);
    *out = (struct position){0};
    if (stored.size == POSITION_SIZE) {
        *out = (struct position){load_le64(stored.data), load_le64(stored.data + 8), load_le64(stored.data + 16)};
    }
    arena_free(&arena);
    return ok;
}

void position_stage(struct store_batch *batch, struct position position) {
    uint8_t stored[POSITION_SIZE];
    store_le64(stored, position.set_id);
    store_le64(stored + 8, position.index);
    store_le64(stored + 16, position.time);
    store_batch_put(batch, META_TABLE(META_REPLICA), POSITION_KEY, slice_of(stored, sizeof stored));
}

void position_stage_stored(struct store_batch *batch, uint64_t member_id, uint64_t index) {
    uint8_t stored[2 * sizeof(uint64_t)];
    store_le64(stored, member_id);
    store_le64(stored + 8, index);
    store_batch_put(batch, META_TABLE(META_REPLICA), STORED_KEY, slice_of(stored, sizeof stored));
}

/* The note names its member, because a copied store has that of its source, which says nothing of this member's log. */
bool position_load_stored(struct replica *replica, uint64_t *index, struct error *err) {
    struct arena arena = {0};
    struct slice stored;
    bool ok =
        store_get(store_latest(replica->options.store), META_TABLE(META_REPLICA), STORED_KEY, &arena, &stored, err);
    bool is_own = stored.size == 2 * sizeof(uint64_t) && load_le64(stored.data) == replica->identity.id;
    *index = is_own ? load_le64(stored.data + 8) : 0;
    arena_free(&arena);
    return ok;
}
