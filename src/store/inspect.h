/* store/inspect.h: looks for damage before RocksDB opens a store for writing.
 *
 * RocksDB checks its table files itself. But it would take a missing store for a new one, and would quietly drop a
 * write-ahead log from a fault onwards and then delete it. So the store is first opened read-only, and its writes must
 * reach the sync mark without a gap. */
#pragma once

#include "store/rocks.h"
#include "store/sync_mark.h"

/* Changes no file, and on failure names the damaged one. If a loss of power has left a gap beyond the mark, this sets
 * config->replay_writes_max so that the writes after the gap are dropped. */
MUST_USE bool store_inspect(struct rocks_config *config, struct sync_mark mark, struct error *err);

/* For the sync mark. *out is 0 if there is no write-ahead log. */
MUST_USE bool store_find_newest_log(const char *folder, uint64_t *out, struct error *err);
