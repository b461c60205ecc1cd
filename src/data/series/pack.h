/* data/series/pack.h: turns the rows that inserts have written into packed blocks. When to do so is the business of
 * expiry/packer.h; writers pack too, when they must. Packing changes no result of any read. */
#pragma once

#include "data/series/blocks.h"

/* Packs all of a segment's rows, flushing as it goes. The caller holds the lock of BLOCKS-1, and has staged nothing. */
MUST_USE bool pack_segment_fully(struct commit *commit, struct codec *codec, struct slice segment, struct error *err);

enum pack_scope {
    PACK_RIPE,  /* The segments that have enough rows to make it worth while. */
    PACK_QUIET, /* All but those with a lone row, which would take as much room in a block of its own. */
    PACK_ALL,
};

/* Goes through the collection's rows once, in short steps. The caller holds no lock. */
MUST_USE bool pack_collection(struct operation *op, struct collection *collection, enum pack_scope scope,
                              struct error *err);

/* After a start or an election: has the packer visit a time-series collection, which may have been left with rows. */
void pack_look_for_rows(struct collection *collection);
/* After a write has stored this many bytes of rows, and let go of its lock. If the packer is far behind, it packs. */
void pack_after_write(struct operation *op, struct collection *collection, int64_t bytes);
