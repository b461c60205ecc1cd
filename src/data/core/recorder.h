/* data/core/recorder.h: turns changes into events for change streams. Those that take a recorder do nothing if it is
 * NULL. */
#pragma once

#include "data/core/catalog.h"
#include "data/core/event.h"

/* NULL unless the collection is watched. It borrows the schema, and ends with the arena. */
struct recorder *recorder_for(struct engine *engine, const struct schema *schema, struct store_batch *batch,
                              struct arena *arena);

struct rewrite;
void recorder_note_rewrite(struct recorder *recorder, const struct schema *schema, const struct rewrite *rewrite);
void recorder_note_creation(struct recorder *recorder, const struct schema *schema); /* Also flushes. */
void recorder_note_drop(struct recorder *recorder);
/* The indexes that have become ready, or are gone. */
void recorder_note_indexes(struct recorder *recorder, const struct schema *before, const struct schema *after);
/* What collMod has changed, which may be nothing. */
void recorder_note_modification(struct recorder *recorder, const struct schema *before, const struct schema *after);
/* Stages the event itself, if either name is watched. `replaced` is the schema that had the name, or NULL. */
void recorder_note_rename(struct engine *engine, struct store_batch *batch, const struct schema *schema, const char *ns,
                          const struct schema *replaced);
