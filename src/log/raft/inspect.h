/* log/raft/inspect.h: before libraft opens its log, tells damage from what a crash has left, and clears the latter
 * away.
 *
 * libraft would take a fault in an open segment for the end of the log, and it cannot know that its last segments are
 * missing. So the store notes with each entry how much of the log was on this member's disk, and the log must still
 * reach that far.
 *
 * It also refuses some logs that are sound. It removes segments one by one, when it drops entries that conflict with
 * the leader's and when it takes the leader's snapshot, and cannot start from the middle of that. Nor can it read an
 * open segment that ends within a batch. */
#pragma once

#include "base/error.h"

/* If the log is damaged, or ends before `stored_index`, it names the file and has changed nothing. */
MUST_USE bool inspect_log(const char *path, uint64_t stored_index, struct error *err);
