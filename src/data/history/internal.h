/* data/history/internal.h: what the files of data/history/ share, and what the rest of data/ calls. */
#pragma once

#include "data/history/history.h"
#include "data/internal.h"
#include "store/records.h"
#include "store/view.h"

#define WATCHES_TABLE ((struct store_table){STORE_META, 8}) /* A scope: its time, and when it was last renewed. */
#define HISTORY_STATE_TABLE ((struct store_table){STORE_META, 9})
#define HISTORY_SIZE_KEY slice_from_text("size")       /* Counters. */
#define HISTORY_TRIMMED_KEY slice_from_text("trimmed") /* The time of the last record that was removed. */

enum history_counter { HISTORY_KEPT_BYTES, HISTORY_TRIMMED_BYTES };

#define NEVER_WATCHED UINT64_MAX

/* watch.c */

/* *latest_time is the greatest time that the stored history names. Call watches_close() also after a failure. */
MUST_USE bool watches_open(struct engine *engine, uint64_t *latest_time, struct error *err);
void watches_close(struct watches *watches); /* Accepts NULL. */
/* Brings memory into line with a scope's stored watch. */
MUST_USE bool watches_reload(struct engine *engine, struct slice scope, struct error *err);
/* On the primary: stores or renews a watch. */
MUST_USE bool watches_store(struct operation *op, struct engine *engine, const char *scope, struct error *err);
/* Whether a change to this collection or database must be recorded. The answer holds as long as the caller's claim
 * on the collection, or its hold on naming_mutex. */
bool watches_cover(struct engine *engine, const char *ns);
/* Marks the scope as being in use, and gives the time since which it has been recorded, or NEVER_WATCHED. */
uint64_t watches_use(struct engine *engine, const char *scope);
int64_t watches_count(struct engine *engine);

/* scan.c */

bool scope_holds(const char *scope, const char *ns);

/* trim.c */

/* The time of the newest record there has been, or 0. */
MUST_USE bool history_last_time(struct store_view *view, uint64_t *out, struct error *err);
/* 0 if nothing has ever been trimmed. */
MUST_USE bool history_trimmed_time(struct store_view *view, uint64_t *out, struct error *err);

/* note.c. Those that take a recorder do nothing if it is NULL. */

/* NULL unless the collection is watched. It borrows the schema, and ends with the arena. */
struct recorder *recorder_for(struct engine *engine, const struct schema *schema, struct store_batch *batch,
                              struct arena *arena);

struct rewrite;
void note_rewrite(struct recorder *recorder, const struct schema *schema, const struct rewrite *rewrite);
void note_creation(struct recorder *recorder, const struct schema *schema); /* Also flushes. */
void note_drop(struct recorder *recorder);
/* The indexes that have become ready, or are gone. */
void note_indexes(struct recorder *recorder, const struct schema *before, const struct schema *after);
/* What collMod has changed, which may be nothing. */
void note_modification(struct recorder *recorder, const struct schema *before, const struct schema *after);
/* Stages the event itself, if either name is watched. `replaced` is the schema that had the name, or NULL. */
void note_rename(struct engine *engine, struct store_batch *batch, const struct schema *schema, const char *ns,
                 const struct schema *replaced);
