/* data/write/slide.h: the write by which a slide rule keeps alive a document that has been read.
 *
 * It is a write like any other, and comes before the reply, so that no crash or failover can take it back. To be rare,
 * it waits until a tenth of the lifetime has gone. Which reads slide is for query/slide.h to say. */
#pragma once

#include "data/write/write.h"

/* A document that a read has just given. */
struct slide {
    struct collection *collection;
    const struct schema *schema;
    const struct match *filter; /* That it was found by; may be NULL. */
    struct slice record;
};

/* If a date is due, replaces *document with what is stored afterwards, in the arena. That is empty if the document has
 * expired or stopped matching since it was read. It does nothing on a secondary, or in a read of a past snapshot. */
MUST_USE bool slide_document(struct operation *op, struct slide slide, struct arena *arena, struct slice *document,
                             struct error *err);
