/* server/departure.h: ends a read whose client has gone, for it would keep a snapshot and a core for nothing. A write
 * is left to finish. */
#pragma once

#include "base/operation.h"

struct departure {
    int socket;
    struct slice command; /* The one that is running, or an empty document. The connection keeps it up to date. */
};

/* The operation borrows `departure`. */
void departure_watch(struct departure *departure, struct operation *op);
