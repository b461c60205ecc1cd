/* store/view.h: reading the store.
 *
 * A snapshot or an open iterator keeps every byte it could read on disk, deleted or not: hold them briefly. A
 * snapshot that keeps erasure or disk space waiting for long is *wanted* back: its reader should go on in a new one if
 * it can. Later it is *revoked*, and reads through it fail with SnapshotTooOld. One that a user has asked for needs a
 * hold (store/hold.h). */
#pragma once

#include "store/store.h"

struct store_view;

/* Each read through it sees the latest writes. Shared by all threads; closing it does nothing. */
struct store_view *store_latest(struct store *store);
struct store_view *store_snapshot(struct store *store);
void store_view_close(struct store_view *view); /* Accepts NULL. */
bool store_view_is_wanted(const struct store_view *view);

/* *value is in the arena. Its `data` is NULL if the key is absent. */
MUST_USE bool store_get(struct store_view *view, struct store_table table, struct slice key, struct arena *arena,
                        struct slice *value, struct error *err);

struct store_iterator;

enum store_walk {
    STORE_FORWARD,
    STORE_BACKWARD,
    STORE_FORWARD_ONCE, /* For maintenance: what it reads does not displace the cache. */
};

/* Borrowed until the iterator moves. At the end, key.data is NULL. */
struct store_item {
    struct slice key;
    struct slice value;
};

/* It sees the view as it is now. The range is copied. */
struct store_iterator *store_iterate(struct store_view *view, struct store_range range, enum store_walk walk);
void store_iterator_close(struct store_iterator *iterator); /* Accepts NULL. */

MUST_USE bool store_next(struct store_iterator *iterator, struct store_item *out, struct error *err);
/* The next item will be the first at or after `key`; walking backward, the last one before it. */
void store_seek(struct store_iterator *iterator, struct slice key);

/* The table's greatest key, in the arena; empty if it has none. */
MUST_USE bool store_last_key(struct store_view *view, struct store_table table, struct arena *arena, struct slice *key,
                             struct error *err);
