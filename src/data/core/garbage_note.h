/* data/core/garbage_note.h: notes where removed data lies, for data/garbage.h to compact it away later. */
#pragma once

#include "data/core/commit.h"

/* After a commit that has removed something. */
void garbage_note(const struct commit *commit);
/* For garbage whose place in the collection is not known. */
void garbage_note_anywhere(struct collection *collection, int64_t bytes);
/* Stages the removal of a whole table. Once the batch is committed, call garbage_note_drop(). */
void garbage_stage_drop(struct store_batch *batch, struct store_table table);
void garbage_note_drop(struct engine *engine);
