/* bin/ebb/backup/follow.h: keeps adding a server's commits to a series, and now and then a new base, until a signal
 * stops it. It talks to command/admin/backup_log.c.
 *
 * Invariant:
 *   FOLLOW-2  The server is told of a place only when the records up to it are on this machine's disk. */
#pragma once

#include "bin/ebb/remote.h"

/* The directory is a series, and locked. keep_us is 0 to keep everything. Once the server has answered, only a fault of
 * this machine makes it fail; any other is reported, and tried again. */
MUST_USE bool follow(struct remote *remote, const char *path, int64_t keep_us, struct error *err);
