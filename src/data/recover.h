/* data/recover.h: what a start, or an election, must do before clients are served. */
#pragma once

#include "data/core/engine.h"

MUST_USE bool recover_catalog(struct engine *engine, struct error *err);
/* Undoes the index builds, and drops the temporary collections, that a stop or a former primary left behind. Then
 * rekeys what another collator has keyed (data/ddl/rekey.h), and has the readings packed that were left as rows. */
MUST_USE bool recover_undo_unfinished(struct engine *engine, struct error *err);
