/* data/read/origin.h: whether a document that an earlier operation read has expired since.
 *
 * The deadline that it had then is not enough to tell: a write or a collMod may have moved it either way. Looking each
 * document up again would tell, but costs more than sorting it did. So the old deadline decides wherever the collection
 * knows that it still holds (data/core/deadline_moves.h), and the stored document decides the rest. */
#pragma once

#include "data/read/moment.h"

/* Where and when some documents were read. It borrows what it points to. */
struct origin {
    struct collection *collection;
    struct moment *moment; /* May be NULL. */
    struct read *read;     /* The reader's own, which is closed while it pauses. */
    int32_t operation_id;  /* Of the last operation that read some. */

    /* As they were for the first read. */
    const struct schema *schema;
    uint64_t moves;
    uint64_t term;
};

struct origin origin_of(struct read *read, struct moment *moment);

/* One of those documents, as it was read. */
struct sighting {
    struct slice record;
    uint64_t serial; /* Tells it from a later document with the same _id, unless it is SERIAL_UNREAD. */
    int64_t deadline_ms;
};

/* Before a document that was read from an index alone is left to wait: fetches what tells its deadline. The read that
 * found it must still be open. */
MUST_USE bool origin_complete(const struct origin *origin, struct sighting *seen, struct error *err);

enum fate {
    FATE_STANDS,
    FATE_TRIMMED, /* It is live, and may have lost a field or an element (data/schema/trim.h). */
    FATE_EXPIRED,
};

/* A document that a client has deleted may count as expired. *read starts zeroed and is opened here, so that one
 * horizon judges all that a caller asks; the caller closes it. */
MUST_USE bool origin_judge(const struct origin *origin, struct operation *op, struct read *read, struct sighting seen,
                           enum fate *out, struct error *err);
