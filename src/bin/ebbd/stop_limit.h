/* bin/ebbd/stop_limit.h: a time limit for a stop on a full disk. There a member's last writes may wait for libraft,
 * which waits for space for ever. */
#pragma once

#include "data/core/engine.h"

enum { EXIT_DISK_FULL = 14 };

/* If the disk is full, ends the process should the stop take long. That is as safe as a kill. */
void stop_limit_start(struct engine *engine);
