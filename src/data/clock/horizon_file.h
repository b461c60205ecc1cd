/* data/clock/horizon_file.h: the file that carries the horizon (data/clock/horizon.h) over a stop or a crash. It
 * belongs to this machine's clock, so it lies outside the store, where no backup or copy takes it along. One thread at
 * a time may use it. Failures are logged and no more, since expiry must go on without the file. */
#pragma once

#include "data/schema/deadline.h"

struct horizon_file;

struct saved_horizon {
    int64_t bound_ms; /* HORIZON_NONE if nothing is to stay hidden. */
    int64_t lease_ms; /* How far that was ahead of the horizon when it was saved. */
};

/* Makes the file if there is none. The caller releases the result with horizon_file_close(). */
struct horizon_file *horizon_file_open(const char *directory, struct saved_horizon *out);
void horizon_file_close(struct horizon_file *file);
/* Returns once it is on the disk. It overwrites in place, so it needs no free space. */
void horizon_file_write(struct horizon_file *file, struct saved_horizon saved);
