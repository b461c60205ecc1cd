#include "log/log.h"

#include <stdlib.h>

#include "base/halt.h"
#include "base/memory.h"
#include "log/replica.h"

struct log {
    struct store *store;
    struct replica *replica;
};

struct log *log_open(struct store *store, struct replica *replica) {
    struct log *log = memory_zeroed(sizeof *log);
    *log = (struct log){.store = store, .replica = replica};
    return log;
}

void log_close(struct log *log) {
    free(log);
}

bool log_is_standalone(const struct log *log) {
    return log->replica == NULL;
}

bool log_commit(struct log *log, struct operation *op, struct store_batch *batch, struct error *err) {
    halt_if_halted();
    return log->replica == NULL ? store_write(log->store, batch, err) : replica_commit(log->replica, op, batch, err);
}

/* What a set has committed is on the disks of a majority already. */
bool log_sync(struct log *log, struct error *err) {
    return log->replica != NULL || store_sync(log->store, err);
}
