/* command/core/raw_data.h: requests about the buckets of a time series (doc/bucket/bucket.h) instead of its readings.
 *
 * Older tools name the collection "system.buckets.NAME", and newer ones pass rawData: true. Either becomes a request on
 * NAME with `on_buckets`, and needs the privileges for NAME. Neither means anything for another kind of collection. */
#pragma once

#include "command/core/command.h"

/* Before access is checked. */
MUST_USE bool raw_data_rename(struct request *request, struct error *err);
/* After that, and once the request has its snapshot if it reads one: sets request->on_buckets, or else gives the
 * request its own collection back. */
MUST_USE bool raw_data_resolve(struct request *request, struct error *err);
/* For a command that knows no buckets: fails if it has rawData and `ns` is a time series. */
MUST_USE bool raw_data_refuse(const struct request *request, const char *ns, struct error *err);
