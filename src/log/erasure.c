/* A member's part in erasure. log/raft/trim.c does the cutting. */
#include <unistd.h>

#include "base/bytes.h"
#include "base/files.h"
#include "log/gossip/gossip.h"
#include "log/member/state.h"
#include "log/member/time.h"
#include "log/replica.h"
#include "store/view.h"

/* The set's id and an index: the store counts the entries up to there as erased. A member that copies the store takes
 * that on for its own log. */
#define ERASED_KEY slice_from_text("erased")

enum { ERASED_SIZE = 2 * sizeof(uint64_t), POLL_US = 20000 };

bool replica_load_erased(struct replica *replica, struct error *err) {
    struct arena arena = {0};
    struct slice stored = {0};
    bool ok =
        store_get(store_latest(replica->options.store), META_TABLE(META_REPLICA), ERASED_KEY, &arena, &stored, err);
    if (stored.size == ERASED_SIZE && load_le64(stored.data) == replica->identity.set_id) {
        replica->erase_index = replica->promised_index = load_le64(stored.data + sizeof(uint64_t));
    }
    arena_free(&arena);
    return ok;
}

static bool store_erased(struct replica *replica, struct position position, struct error *err) {
    uint8_t stored[ERASED_SIZE];
    store_le64(stored, position.set_id);
    store_le64(stored + sizeof(uint64_t), position.index);
    struct store_batch *batch = store_batch_new(replica->options.store);
    store_batch_put(batch, META_TABLE(META_REPLICA), ERASED_KEY, slice_of(stored, sizeof stored));
    bool ok = store_write(replica->options.store, batch, err);
    store_batch_free(batch);
    return ok;
}

bool replica_erase_log(struct replica *replica, struct operation *op, struct error *err) {
    struct position position;
    if (!position_load(replica->options.store, &position, err)) {
        return false;
    }
    if (position.set_id == 0 || position.set_id != replica_identity(replica).set_id) {
        return true;
    }
    operation_set_progress(op, "Erasing: cutting the replication log", 0, 1);
    replica->erase_index = position.index;
    while (replica->erased_index < position.index) {
        if (!operation_check_now(op, err)) {
            return false;
        }
        usleep(POLL_US);
    }
    return files_sync(replica->paths.log, err) && store_erased(replica, position, err);
}

int64_t replica_erasure_limit_ms(struct replica *replica, int64_t now_ms) {
    if (replica->erased_index < replica->promised_index || files_exist(replica->paths.incoming) ||
        files_exist(replica->paths.ready)) {
        return 0;
    }
    if (replica_identity(replica).set_id == 0) {
        return now_ms;
    }
    return max_int64(log_time_ms(replica->applied_time), now_ms - gossip_staleness_ms(replica->gossip));
}

void replica_refresh_erasure_limit(struct replica *replica, struct operation *op) {
    gossip_confirm_lead(replica->gossip, op);
}

bool replica_ask_erased_through(struct replica *replica, const char *host, int64_t *out, struct error *err) {
    struct arena arena = {0};
    struct builder request = request_begin(replica, "erasure", &arena);
    struct slice reply;
    bool ok = request_once(replica, host, &request, &reply, err);
    *out = ok ? (int64_t)link_number(reply, "erasedThrough") : 0;
    arena_free(&arena);
    return ok;
}
