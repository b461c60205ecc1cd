/* store/freeze.h: keeps the store's files as they are, so that they can be copied. While the store is frozen, every
 * write, flush and compaction waits. Any thread may call these. */
#pragma once

#include "base/operation.h"
#include "store/store.h"

/* Waits for the work that is under way, and flushes. The store must not be frozen already. */
MUST_USE bool store_freeze(struct store *store, struct operation *op, struct error *err);
void store_thaw(struct store *store); /* Does nothing unless it is frozen. */
bool store_is_frozen(const struct store *store);
/* For a write that can be killed: waits here, so that it seldom waits in store_write(). `op` may be NULL. */
MUST_USE bool store_await_thaw(struct store *store, struct operation *op, struct error *err);
