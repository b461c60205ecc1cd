/* query/stream/stream.h: what a cursor needs of a pipeline that starts with $changeStream.
 *
 * Such a pipeline ends whenever it has caught up with the history, and may be asked again. Between batches it keeps
 * only a token. */
#pragma once

#include "query/source.h"

enum { STREAM_EVENT_SIZE_MAX = DOCUMENT_SIZE_MAX + 8 * KIB }; /* So the largest document fits into one. */

struct change_stream;

/* NULL unless the pipeline is a change stream. It lives as long as the pipeline. */
struct change_stream *change_stream_of(struct source *pipeline);

/* Whether it has been invalidated, and so will give no more. */
bool change_stream_is_over(const struct change_stream *stream);
/* To wait for events: take change_stream_time(), read, and if there were none, pass that time to change_stream_await(),
 * which returns when the history has moved past it, or earlier. */
uint64_t change_stream_time(const struct change_stream *stream);
MUST_USE bool change_stream_await(struct change_stream *stream, struct operation *op, uint64_t seen, int64_t until_us,
                                  struct error *err);

/* Call it before a batch is sent: it makes sure that no loss of power takes those events back. *token is where to
 * resume after the batch, which has `count` events and lacks the last row that was read if `holds_row` is set. */
MUST_USE bool change_stream_end_batch(struct change_stream *stream, int64_t count, bool holds_row, struct arena *arena,
                                      struct value *token, struct error *err);
