/* data/series/pack.h: turns the rows that inserts have written into packed blocks. When to do so is the business of
 * expiry/packer.h; writers pack too, when they must. Packing changes no result of any read. */
#pragma once

#include "data/series/blocks.h"

/* Stages the packing of a segment's rows, under the lock of BLOCKS-1. It reads the store, so nothing of this segment
 * may be staged yet. *more says whether rows are left, because there were too many for one commit. */
MUST_USE bool pack_segment(struct commit *commit, struct codec *codec, struct slice segment, bool *more,
                           struct error *err);
/* The same until no row is left, flushing as it goes. */
MUST_USE bool pack_segment_fully(struct commit *commit, struct codec *codec, struct slice segment, struct error *err);

enum pack_scope {
    PACK_RIPE,  /* The segments that have enough rows to make it worth while. */
    PACK_QUIET, /* All but those with a lone row, which would take as much room in a block of its own. */
    PACK_ALL,
};

/* Goes through the collection's rows once, in short steps. The caller holds no lock. */
MUST_USE bool pack_collection(struct operation *op, struct collection *collection, enum pack_scope scope,
                              struct error *err);

/* After a write has stored this many bytes of rows, and let go of its lock. If the packer is far behind, it packs. */
void pack_after_write(struct operation *op, struct collection *collection, int64_t bytes);
