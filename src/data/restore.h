/* data/restore.h: brings a copy of a backup forward, by writing the commits that followed it (log/redo/record.h).
 *
 * It opens the store and no engine, so nothing expires meanwhile. One thread at a time may use it. */
#pragma once

#include "log/redo/record.h"
#include "store/store.h"

struct restore {
    struct directory directory;
    struct store *store;
    uint64_t log;            /* The id of the redo log that the backup was taken under, or 0. */
    struct redo_place place; /* How far in that it has got. */
};

/* The caller must call restore_close() whether or not this succeeds. */
MUST_USE bool restore_open(const char *path, struct restore *out, struct error *err);
void restore_close(struct restore *restore);

/* The record must be the one that follows restore->place. */
MUST_USE bool restore_apply(struct restore *restore, const struct redo_record *record, struct error *err);
/* Takes out what concerned only the server that was backed up, and moves everything to table files. */
MUST_USE bool restore_finish(struct restore *restore, struct error *err);

/* Visits each collection's stored definition (data/schema/definition.h). */
MUST_USE bool restore_visit_catalog(struct restore *restore, void (*visit)(void *context, struct slice definition),
                                    void *context, struct error *err);
