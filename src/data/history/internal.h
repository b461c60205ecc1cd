/* data/history/internal.h: what the files of data/history/ share, and what the rest of data/ calls. */
#pragma once

#include "data/core/state.h"
#include "data/core/watched.h"
#include "data/history/history.h"
#include "store/events.h"
#include "store/view.h"

/* watch.c */

/* *latest_time is the greatest time that the stored history names. Call watches_close() also after a failure. */
MUST_USE bool watches_open(struct engine *engine, uint64_t *latest_time, struct error *err);
void watches_close(struct watches *watches); /* Accepts NULL. */
/* Brings memory into line with a scope's stored watch. */
MUST_USE bool watches_reload(struct engine *engine, struct slice scope, struct error *err);
/* On the primary: stores or renews a watch. */
MUST_USE bool watches_store(struct operation *op, struct engine *engine, const char *scope, struct error *err);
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
