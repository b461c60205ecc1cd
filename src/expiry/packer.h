/* expiry/packer.h: decides when the new readings of time-series collections are packed into columns.
 *
 * While inserts keep coming it packs only the segments that are ripe (data/series/pack.h). Once a collection has been
 * quiet for a while it packs the rest, on a budget of time, since packing a few readings at once is dear. */
#pragma once

#include "data/core/catalog.h"

enum { PACKER_PERIOD_US = 100000 };

/* Set when rows have been written. */
struct alarm *packer_alarm(struct engine *engine);

/* Packs what is due, as an operation of its own on `op`, which must be idle. It sets the alarm if rows are left. */
MUST_USE bool packer_round(struct engine *engine, struct operation *op, struct error *err);
