/* command/core/listing.h: what the commands that list things share. */
#pragma once

#include "command/core/command.h"
#include "doc/match/match.h"

/* Pushes the document to an open array if the filter takes it, and says whether it did. `pushed` may be NULL. */
MUST_USE bool listing_push_if_matching(struct request *request, const struct match *filter, struct slice document,
                                       struct builder *array, bool *pushed, struct error *err);
/* Reads the option `cursor`. Without a batchSize, the first batch takes all that fits. */
MUST_USE bool listing_read_batch_size(struct request *request, struct slice cursor, int64_t *out, struct error *err);
