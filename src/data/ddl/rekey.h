/* data/ddl/rekey.h: makes a collection's keys again when another version of a library has made them:
 * ICU, or the library of a kind of index.
 *
 * It runs at the start of a single server and when a member becomes primary, and its commits replicate like any other.
 *
 * Invariants:
 *   REKEY-1  An index names the libraries that made its keys. While any index of a collection names others than this
 *            process has, the collection is *stale*: it is not read, written or swept here (schema_check_keys).
 *   REKEY-2  A rekey first makes its indexes name no library, and names the new ones last. So one that is cut short is
 *            done again, under whichever version comes next.
 *   REKEY-3  It removes no document, not even an expired one or one whose unique key another now has. */
#pragma once

#include "data/core/catalog.h"

/* Does nothing unless the collection is stale, which it stays after a failure. No index build may be under way. */
MUST_USE bool rekey_collection(struct operation *op, struct collection *collection, struct error *err);
