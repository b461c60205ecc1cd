/* store/inspect.h: looks for damage before RocksDB opens a store.
 *
 * RocksDB checks its table files itself. But it would take a missing store for a new one, and would quietly drop a
 * write-ahead log from a fault onwards and then delete it. So this follows CURRENT to the MANIFEST, and from there the
 * numbered writes through the logs, which must reach as far as the witness says without a gap. */
#pragma once

#include "store/witness.h"

/* On failure it names the file and has changed nothing. */
MUST_USE bool store_inspect(const char *folder, struct testimony testimony, struct error *err);

/* For the witness. *out is 0 if there is no write-ahead log. */
MUST_USE bool store_find_newest_log(const char *folder, uint64_t *out, struct error *err);
