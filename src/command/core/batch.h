/* command/core/batch.h: the `cursor` field of a reply. */
#pragma once

#include "command/core/command.h"
#include "query/cursor.h"

enum { BATCH_FIRST_COUNT = 101 }; /* For a find or aggregate that gives no batchSize. */

/* Adds `cursor: {firstBatch, id, ns}` with up to count_max documents, which may be 0. Takes the cursor, also on
 * failure: it is kept for getMore if it may have more, unless single_batch is set. */
MUST_USE bool batch_reply_first(struct request *request, struct cursor *cursor, int64_t count_max, bool single_batch,
                                struct error *err);

/* The same for a result that is at hand as a BSON array of documents. */
MUST_USE bool batch_reply_array(struct request *request, const char *ns, struct slice documents, int64_t count_max,
                                struct error *err);

/* The same for a result of one document, or of none if it is empty. */
void batch_reply_one(struct request *request, struct slice document);

/* Adds `cursor: {nextBatch, id, ns}` from the pinned cursor that request->report names, and unpins it. */
MUST_USE bool batch_reply_next(struct request *request, struct cursor *cursor, int64_t count_max, struct error *err);
