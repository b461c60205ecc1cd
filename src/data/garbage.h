/* data/garbage.h: keeps track of removed data whose bytes are still in the files, and compacts them away.
 * When to do so is decided in expiry/reclaimer.c.
 *
 * The amount is stored with each removal, and dropped tables are listed in the store, so a restart forgets nothing but
 * where in a collection its garbage lies. Each member of a replica set compacts its own files, so it lowers the stored
 * amount and shortens that list by itself, not through the log. */
#pragma once

#include "data/core/catalog.h"

struct garbage_report {
    int64_t bytes; /* Of the removed documents, uncompressed. */
    int64_t age_us;
};
struct garbage_report garbage_report(struct collection *collection);
/* The bytes of table files in which the collection's removed documents lie. */
int64_t garbage_spread_bytes(struct collection *collection);
bool garbage_has_dropped_tables(struct engine *engine);

/* Compacts away the garbage of these collections, and every dropped table. */
MUST_USE bool garbage_collect(struct operation *op, struct engine *engine, struct collection_list collections,
                              struct error *err);
/* For garbage that something else has compacted away. */
MUST_USE bool garbage_forget(struct operation *op, struct collection *collection, int64_t bytes, struct error *err);
/* For shutting down: makes garbage_collect() fail, now and from now on. */
void garbage_stop_collecting(struct engine *engine);

/* Set when garbage appears. */
struct alarm *garbage_alarm(struct engine *engine);
