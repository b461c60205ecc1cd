#include "log/log.h"

#include "base/memory.h"

struct log {
    struct store *store;
};

struct log *log_open(struct store *store) {
    struct log *log = memory_zeroed(sizeof *log);
    log->store = store;
    return log;
}

void log_close(struct log *log) {
    free(log);
}

bool log_commit(struct log *log, struct store_batch *batch, struct error *err) {
    return store_write(log->store, batch, err);
}

bool log_sync(struct log *log, struct error *err) {
    return store_sync(log->store, err);
}
