/* bin/ebbd/full_disk.h: keeps RocksDB and libraft from learning that another program has taken the last byte.
 *
 * RocksDB aborts if its write-ahead log cannot be written, and its C API offers no file system of one's own. So ebbd
 * defines the few functions of the C library with which the two take space. Each passes the call on, and if that finds
 * no space for one of their files, cuts the ballast (store/disk.h) and tries again. With no ballast left a compaction
 * fails, which RocksDB bears, and any other write waits. This is the program's choice: libebb must not make it for
 * the process that it is part of. */
#pragma once

#include "data/core/engine.h"

/* Only while the server serves does a write wait. Before and after, it ends the process, which is as safe as a kill. */
void full_disk_set_serving(bool is_serving);
/* On a full disk RocksDB may stall until there is space. This ends the process if the stop takes long. */
void full_disk_limit_stop(struct engine *engine);
