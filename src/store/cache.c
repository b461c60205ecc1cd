/* Each shard is a ring of records, of which the newest overwrites the oldest, and a table of buckets that point into
 * it. So the memory is fixed, and nothing is ever freed. Writes are tracked for each bucket, not each key; a range
 * delete is tracked for its table. */
#include "store/cache.h"

#include <stdalign.h>
#include <sys/mman.h>

#include "base/bytes.h"
#include "base/halt.h"
#include "base/hash.h"
#include "base/memory.h"
#include "store/internal.h"

enum {
    SHARDS = 16,
    WAYS = 5,
    BYTES_A_BUCKET = 512,
    TABLE_SLOTS = 1024,
    KEY_SIZE_MAX = KIB,
    BULK_WRITES_MIN = 16,
};

struct record {
    uint64_t sequence; /* CACHE-1 */
    uint32_t key_size, value_size;
    uint8_t bytes[]; /* The key, then the value. */
};

/* One line of the processor's cache. */
struct bucket {
    alignas(64) uint64_t written; /* The last sequence number when a write of one of its keys last ended. */
    uint32_t writes;              /* In flight. */
    uint16_t tags[WAYS];          /* Bits of the keys' hashes; 0 for a way that is free. */
    uint64_t positions[WAYS];
};

struct shard {
    alignas(64) pthread_mutex_t mutex;
    struct bucket *buckets;
    uint8_t *ring;
    uint64_t head;  /* The position of the next record. Positions only grow, and count the bytes of every lap. */
    uint64_t wiped; /* The head at the last wipe. */
};

/* Shared by the tables whose ids have the same remainder. */
struct table_slot {
    atomic_uint drops;        /* In flight. */
    _Atomic uint64_t dropped; /* Values from before this sequence number are void. */
    atomic_bool is_wanted;    /* A key has been looked up since the last bulk write. */
};

struct cache {
    struct shard shards[SHARDS];
    struct table_slot tables[TABLE_SLOTS];
    size_t bucket_count, ring_size; /* Of each shard. */
    size_t mapped_size;
};

/* A key's bucket, locked. */
struct place {
    struct cache *cache;
    struct shard *shard;
    struct bucket *bucket;
    struct slice key;
    uint16_t tag;
};

struct cache *cache_new(size_t bytes) {
    size_t shard_bytes = bytes / SHARDS;
    size_t bucket_count = min_size(shard_bytes / BYTES_A_BUCKET, UINT32_MAX);
    size_t ring_size = bucket_count * (BYTES_A_BUCKET - sizeof(struct bucket));
    ASSERT(ring_size > sizeof(struct record) + KEY_SIZE_MAX + CACHE_VALUE_SIZE_MAX);
    size_t mapped_size = sizeof(struct cache) + SHARDS * bucket_count * BYTES_A_BUCKET;
    struct cache *cache =
        mmap(NULL, mapped_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (cache == MAP_FAILED) {
        halt("MEMORY", "no memory for a cache of %zu bytes", bytes);
    }
    cache->bucket_count = bucket_count;
    cache->ring_size = ring_size;
    cache->mapped_size = mapped_size;
    struct bucket *buckets = (struct bucket *)(cache + 1);
    uint8_t *rings = (uint8_t *)(buckets + SHARDS * bucket_count);
    for (size_t i = 0; i < SHARDS; i++) {
        cache->shards[i] = (struct shard){PTHREAD_MUTEX_INITIALIZER, buckets + i * bucket_count, rings + i * ring_size};
    }
    return cache;
}

void cache_free(struct cache *cache) {
    if (cache != NULL) {
        munmap(cache, cache->mapped_size);
    }
}

size_t cache_usage(struct cache *cache) {
    size_t bytes = 0;
    for (struct shard *shard = cache->shards; shard < cache->shards + SHARDS; shard++) {
        pthread_mutex_lock(&shard->mutex);
        bytes += min_size(shard->head, cache->ring_size);
        pthread_mutex_unlock(&shard->mutex);
    }
    return bytes;
}

void cache_wipe(struct cache *cache) {
    for (struct shard *shard = cache->shards; shard < cache->shards + SHARDS; shard++) {
        pthread_mutex_lock(&shard->mutex);
        memset(shard->ring, 0, min_size(shard->head, cache->ring_size));
        shard->wiped = shard->head;
        pthread_mutex_unlock(&shard->mutex);
    }
}

static struct table_slot *table_of(struct cache *cache, struct slice key) {
    return &cache->tables[load_be32(key.data) % TABLE_SLOTS];
}

/* Whether the table has lost no values since that sequence number, and is losing none. end_drop() keeps this order. */
static bool is_intact_since(struct table_slot *table, uint64_t sequence) {
    return table->drops == 0 && table->dropped <= sequence;
}

static void end_drop(struct table_slot *table, uint64_t sequence) {
    uint64_t seen = table->dropped;
    while (seen < sequence && !atomic_compare_exchange_weak(&table->dropped, &seen, sequence)) {
    }
    table->drops--;
}

static struct place enter(struct cache *cache, struct slice key) {
    uint64_t hash = hash_of(key);
    struct shard *shard = &cache->shards[hash % SHARDS];
    struct bucket *bucket = &shard->buckets[(hash >> 32) * cache->bucket_count >> 32];
    __builtin_prefetch(bucket);
    pthread_mutex_lock(&shard->mutex);
    return (struct place){cache, shard, bucket, key, (uint16_t)(hash >> 16) | 1};
}

static void leave(const struct place *place) {
    pthread_mutex_unlock(&place->shard->mutex);
}

static struct record *record_at(const struct place *place, uint64_t position) {
    return (struct record *)(place->shard->ring + position % place->cache->ring_size);
}

/* NULL if the key has no record. Otherwise *way is the one that points to it. */
static struct record *find(const struct place *place, size_t *way) {
    const struct shard *shard = place->shard;
    for (*way = 0; *way < WAYS; ++*way) {
        uint64_t position = place->bucket->positions[*way];
        if (place->bucket->tags[*way] == place->tag && position >= shard->wiped &&
            shard->head - position <= place->cache->ring_size) {
            struct record *record = record_at(place, position);
            if (slice_equal(slice_of(record->bytes, record->key_size), place->key)) {
                return record;
            }
        }
    }
    return NULL;
}

/* Makes a record for the key at the head of the ring, in a free way or in place of the bucket's oldest. */
static struct record *append(const struct place *place, size_t value_size) {
    struct bucket *bucket = place->bucket;
    size_t way = 0;
    for (size_t other = 1; other < WAYS && bucket->tags[way] != 0; other++) {
        way = bucket->tags[other] == 0 || bucket->positions[other] < bucket->positions[way] ? other : way;
    }
    size_t size = sizeof(struct record) + place->key.size + value_size;
    size += -size % alignof(struct record);
    struct shard *shard = place->shard;
    size_t left = place->cache->ring_size - shard->head % place->cache->ring_size;
    bucket->tags[way] = place->tag;
    bucket->positions[way] = shard->head + (size > left ? left : 0);
    shard->head = bucket->positions[way] + size;
    struct record *record = record_at(place, bucket->positions[way]);
    *record = (struct record){.key_size = (uint32_t)place->key.size, .value_size = (uint32_t)value_size};
    memcpy(record->bytes, place->key.data, place->key.size);
    return record;
}

/* A value without data only takes the key out. */
static void replace(const struct place *place, struct slice value, uint64_t sequence) {
    size_t way = 0;
    struct record *record = find(place, &way);
    if (record != NULL && (value.data == NULL || record->value_size != value.size)) {
        place->bucket->tags[way] = 0;
        record = NULL;
    }
    if (value.data != NULL) {
        record = record != NULL ? record : append(place, value.size);
        record->sequence = sequence;
        memcpy(record->bytes + record->key_size, value.data, value.size);
    }
}

/* CACHE-2, CACHE-3 */
static bool may_add(const struct place *place, struct slice value, struct cache_interval interval) {
    return value.size <= CACHE_VALUE_SIZE_MAX && place->key.size <= KEY_SIZE_MAX && place->bucket->writes == 0 &&
           place->bucket->written <= interval.before &&
           is_intact_since(table_of(place->cache, place->key), interval.before);
}

static bool look_up(struct cache *cache, struct slice key, uint64_t sequence, struct arena *arena,
                    struct slice *value) {
    struct table_slot *table = table_of(cache, key);
    if (!table->is_wanted) {
        table->is_wanted = true;
    }
    struct place place = enter(cache, key);
    size_t way = 0;
    const struct record *record = place.bucket->writes == 0 ? find(&place, &way) : NULL;
    bool is_found = record != NULL && record->sequence <= sequence && is_intact_since(table, record->sequence);
    if (is_found) {
        *value = arena_copy(arena, slice_of(record->bytes + record->key_size, record->value_size));
    }
    leave(&place);
    return is_found;
}

bool cache_get(struct cache *cache, struct rocks *rocks, const struct rocks_snapshot *snapshot, struct slice key,
               struct arena *arena, struct slice *value, struct error *err) {
    if (look_up(cache, key, snapshot != NULL ? rocks_snapshot_sequence(snapshot) : UINT64_MAX, arena, value)) {
        return true;
    }
    struct cache_interval read = {.before = rocks_last_sequence(rocks)};
    bool ok = rocks_get(rocks, snapshot, STORE_DOCUMENTS, key, arena, value, err);
    if (ok && snapshot == NULL && value->data != NULL) {
        read.after = rocks_last_sequence(rocks);
        struct place place = enter(cache, key);
        if (may_add(&place, *value, read)) {
            replace(&place, *value, read.after);
        }
        leave(&place);
    }
    return ok;
}

static bool begin_one(void *context, const struct rocks_write *one) {
    struct cache *cache = ((struct cache_write *)context)->cache;
    if (one->space == STORE_DOCUMENTS && one->kind == STORE_DELETE_RANGE) {
        table_of(cache, one->key)->drops++;
    } else if (one->space == STORE_DOCUMENTS) {
        struct place place = enter(cache, one->key);
        place.bucket->writes++;
        leave(&place);
    }
    return true;
}

static bool end_one(void *context, const struct rocks_write *one) {
    const struct cache_write *write = context;
    uint64_t after = write->interval.after;
    if (one->space == STORE_DOCUMENTS && one->kind == STORE_DELETE_RANGE) {
        end_drop(table_of(write->cache, one->key), after);
    } else if (one->space == STORE_DOCUMENTS) {
        struct place place = enter(write->cache, one->key);
        place.bucket->writes--;
        bool is_kept = write->succeeded && one->kind == STORE_PUT && may_add(&place, one->value, write->interval);
        replace(&place, is_kept ? one->value : (struct slice){0}, after);
        place.bucket->written = after > place.bucket->written ? after : place.bucket->written;
        leave(&place);
    }
    return true;
}

static void visit(struct cache_write *write, bool (*each)(void *context, const struct rocks_write *one)) {
    const struct store_batch *batch = write->batch;
    if (batch->single_writes[STORE_DOCUMENTS] + batch->range_deletes[STORE_DOCUMENTS] > 0) {
        bool is_sound = rocks_batch_visit(batch->writes, each, write);
        ASSERT(is_sound);
    }
}

/* A log of events is written in bulk and never looked up. Its writers should neither pay for the cache nor fill it. */
void cache_begin_write(struct cache_write *write) {
    const struct store_batch *batch = write->batch;
    struct table_slot *table = &write->cache->tables[batch->outline.document_table % TABLE_SLOTS];
    write->interval.before = rocks_last_sequence(batch->store->rocks);
    write->drops_table =
        !batch->outline.has_other_table &&
        (batch->range_deletes[STORE_DOCUMENTS] > 0 ||
         (batch->single_writes[STORE_DOCUMENTS] >= BULK_WRITES_MIN && !atomic_exchange(&table->is_wanted, false)));
    if (write->drops_table) {
        table->drops++;
    } else {
        visit(write, begin_one);
    }
}

void cache_end_write(struct cache_write *write, bool succeeded) {
    const struct store_batch *batch = write->batch;
    write->succeeded = succeeded;
    write->interval.after = rocks_last_sequence(batch->store->rocks);
    if (write->drops_table) {
        end_drop(&write->cache->tables[batch->outline.document_table % TABLE_SLOTS], write->interval.after);
    } else {
        visit(write, end_one);
    }
}
