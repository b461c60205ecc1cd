/* store/hold.h: for a feature that must keep removed bytes on disk because a user asked for it, as a backup or an open
 * transaction must. While the hold lasts, expiryReport names it and erasedThrough waits for it (docs/erasure.md).
 *
 * Any thread may call these functions. */
#pragma once

#include "base/buffer.h"
#include "store/view.h"

/* It is in a list while it lasts, so it must not be moved. */
struct store_hold {
    struct store *store; /* NULL unless it has begun. */
    const char *reason;
    int64_t began_us; /* On the steady clock. */
    int64_t floor_ms; /* It may also keep what was removed since then, before it began. */
    struct store_hold *prev, *next;
};

/* Call it before making a copy, or just after taking a snapshot. `reason` is a constant, in camelCase: the report shows
 * it. `snapshot` may be NULL; otherwise it is never revoked (store/view.h), so its owner must limit its life. */
void store_hold_begin(struct store *store, struct store_hold *hold, const char *reason, struct store_view *snapshot);
void store_hold_end(struct store_hold *hold); /* Accepts a zeroed or ended hold. */

/* For erasure. The first adds a copy of each struct store_hold to the buffer. The second is called when what was
 * removed since floor_ms has left the store's own files. */
void store_holds_list(struct store *store, struct buffer *out);
void store_holds_lower(struct store *store, int64_t floor_ms);
