/* ebb_floor: RocksDB alone, tuned as Ebb tunes it, on the keys of a mass expiry. It locks nothing, counts nothing and
 * takes it on trust that sequential ids lie together, so it shows how much of Ebb's time is RocksDB's. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/sort.h"
#include "data/schema/extent.h"
#include "doc/key.h"
#include "load/documents.h"
#include "store/batch.h"
#include "store/view.h"

enum { MEMORY_BYTES = 512 * MIB, INSERT_BATCH = 1000, EXPIRY_BATCH = 262144 };
static const struct store_table documents = {STORE_DOCUMENTS, 1};
static const struct store_table entries = {STORE_ENTRIES, 2};

static bool insert_all(struct store *store, const struct requests *requests, struct error *err) {
    struct store_batch *batch = store_batch_new(store);
    struct buffer key = {0};
    bson_t *bson = bson_new();
    bool ok = true;
    for (int64_t number = 0; ok && number < requests->count; number++) {
        bson_reinit(bson);
        add_request(bson, requests, number);
        struct slice document = slice_of(bson_get_data(bson), bson->len);
        uint8_t value[1 + sizeof(uint32_t)] = {0};
        store_le32(value + 1, bson->len);
        key.size = 0;
        key_add(&key, document_get(document, "createtime"), NULL);
        key_add(&key, document_get(document, "_id"), NULL);
        store_batch_put(batch, documents, slice_after(buffer_slice(&key), KEY_DATE_SIZE), document);
        store_batch_put(batch, entries, buffer_slice(&key), slice_of(value, sizeof value));
        if ((number + 1) % INSERT_BATCH == 0 || number + 1 == requests->count) {
            ok = store_write(store, batch, err);
            store_batch_clear(batch);
        }
    }
    bson_destroy(bson);
    buffer_free(&key);
    store_batch_free(batch);
    return ok;
}

static void delete_run(struct store_batch *batch, struct store_table table, struct slice *keys, size_t count,
                       struct arena *arena) {
    store_batch_delete_range(batch, (struct store_range){table, keys[0], key_successor(arena, keys[count - 1])});
}

static bool expire_batch(struct store *store, struct store_iterator *due, size_t count, bool random_ids,
                         struct arena *arena, struct error *err) {
    struct slice *keys = ARENA_ARRAY(arena, struct slice, count);
    for (size_t i = 0; i < count; i++) {
        struct store_item item;
        if (!store_next(due, &item, err)) {
            return false;
        }
        keys[i] = arena_copy(arena, item.key);
    }
    struct store_batch *batch = store_batch_new(store);
    delete_run(batch, entries, keys, count, arena);
    for (size_t i = 0; i < count; i++) {
        keys[i] = slice_after(keys[i], KEY_DATE_SIZE);
    }
    if (random_ids) {
        sort_by_key(keys, count, sizeof *keys);
        for (size_t i = 0; i < count; i++) {
            sort_prefetch(keys, i, count, sizeof *keys);
            store_batch_delete(batch, documents, keys[i]);
        }
    } else {
        delete_run(batch, documents, keys, count, arena);
    }
    bool ok = store_write(store, batch, err);
    store_batch_free(batch);
    return ok;
}

static bool expire_old(struct store *store, const struct requests *requests, struct error *err) {
    struct store_iterator *due =
        store_iterate(store_latest(store), (struct store_range){.table = entries}, STORE_FORWARD_ONCE);
    struct arena arena = {0};
    bool ok = true;
    for (int64_t left = requests->old; ok && left > 0; left -= EXPIRY_BATCH) {
        ok = expire_batch(store, due, (size_t)min_int64(left, EXPIRY_BATCH), requests->random_ids, &arena, err);
        arena_reset(&arena);
    }
    arena_free(&arena);
    store_iterator_close(due);
    return ok;
}

int main(int argc, char **argv) {
    if (argc != 5) {
        fputs("usage: ebb_floor DIRECTORY DOCUMENTS OLD sequential|random\n", stderr);
        return EXIT_FAILURE;
    }
    struct requests requests = {.count = strtoll(argv[2], NULL, 10),
                                .old = strtoll(argv[3], NULL, 10),
                                .end_ms = wall_ms(),
                                .random_ids = strcmp(argv[4], "random") == 0};
    struct store *store = NULL;
    struct error err;
    struct directory directory;
    bool ok = directory_open(argv[1], &directory, &err) && store_open(&directory, MEMORY_BYTES, &store, &err) &&
              insert_all(store, &requests, &err) && store_flush(store, &err);
    int64_t started_us = clock_steady_us();
    ok = ok && expire_old(store, &requests, &err);
    if (ok) {
        printf("{\"seconds\": %.4f}\n", (double)(clock_steady_us() - started_us) / 1e6);
    } else {
        fprintf(stderr, "ebb_floor: %s\n", err.message);
    }
    store_close(store);
    directory_close(&directory);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
