/* data/backup.h: the store's files as of one moment, kept for a client to copy.
 *
 * They are a checkpoint in scratch/, so they take no space of their own until the store has replaced them, and a
 * restart removes them. */
#pragma once

#include "base/files.h"
#include "data/core/engine.h"

enum { BACKUPS_MAX = 8 };

struct backup {
    const char *place;  /* The backup's numbered folder in scratch/, or NULL if there is nothing to drop. */
    const char *folder; /* Holds the files, which the caller may remove as it goes. */
    struct file_list files;
    int64_t time_us; /* They hold no later commit. See redo_clock_us(). */
    struct store_hold *hold;
};

/* It has every write that this server has applied. *out lives in the arena, and the caller must call backup_drop()
 * whether or not this succeeds. */
MUST_USE bool backup_take(struct engine *engine, struct arena *arena, struct backup *out, struct error *err);
void backup_drop(struct backup *backup);
