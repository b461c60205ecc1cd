/* store/overlay.h: writes that are kept in memory and read as if they had been applied to a snapshot.
 *
 * Ownership: an overlay lives in an arena, and borrows the snapshot. One thread at a time may use it and its views. */
#pragma once

#include "store/view.h"

struct store_overlay *store_overlay_new(struct store_view *snapshot, struct arena *arena);

/* Copies the batch's puts and deletes of documents and entries. It must delete no range. */
void store_overlay_apply(struct store_overlay *overlay, const struct store_batch *batch);

/* The first sees every batch, and must not be closed. The second sees those applied so far, and the caller closes it.
 */
struct store_view *store_overlay_latest(struct store_overlay *overlay);
struct store_view *store_overlay_snapshot(struct store_overlay *overlay);
