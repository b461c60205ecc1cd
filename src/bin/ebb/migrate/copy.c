/* The bulk copy. Its threads take turns at the source's cursor, and each inserts its batch over a connection of its
 * own.
 *
 * It goes in the order of _id, so a new run goes on from the target's highest. Batches that were in flight leave holes
 * below that, which the comparison fills. A time series goes as buckets, which spares mongod their unpacking. */
#include "base/thread.h"
#include "bin/ebb/migrate/migration.h"

enum { COPIER_COUNT = 3 };

struct copy {
    struct migration *migration;
    pthread_mutex_t mutex; /* For the rest, and for the migration. */
    const struct definition *definition;
    struct scan scan;
    bool has_failed;
    struct error failure;
};

struct copier {
    struct copy *copy;
    struct side target;
    pthread_t thread;
};

static const char *buckets_name(const struct side *side, const struct definition *definition, struct arena *arena) {
    return side->has_raw_data ? definition->name : arena_format(arena, "system.buckets.%s", definition->name);
}

static struct value raw_data(const struct side *side) {
    return side->has_raw_data ? value_bool(true) : value_missing();
}

/* The readings of a bucket that is refused are brought by the comparison. */
static bool insert_buckets(const struct side *target, const struct definition *definition, struct slice batch,
                           struct arena *arena, struct error *err) {
    struct slice refusals;
    struct value command =
        DOCUMENT(arena, {"insert", value_text(buckets_name(target, definition, arena))}, {"rawData", raw_data(target)},
                 {"ordered", value_bool(false)}, {"documents", value_array(batch)});
    return document_is_empty(batch) || side_write(target, definition->database, command, arena, &refusals, err);
}

/* Only a compressed bucket says how many readings it has. */
static int64_t count_of(const struct definition *definition, struct slice batch) {
    if (definition->kind != KIND_SERIES) {
        return (int64_t)document_count(batch);
    }
    struct slice time_field = reply_get(definition->options, "timeseries.timeField").bytes;
    int64_t count = 0;
    FOR_EACH_FIELD (bucket, batch) {
        struct value times = document_find(reply_part(bucket.value.bytes, "data"), time_field);
        count += value_is_container(times) ? (int64_t)document_count(times.bytes)
                                           : reply_number(bucket.value.bytes, "control.count");
    }
    return count;
}

/* A duplicate is the document that a new run starts at, or one whose unique key has moved during the copy. */
static bool insert(const struct copier *copier, struct slice batch, struct arena *arena, struct error *err) {
    const struct definition *definition = copier->copy->definition;
    struct slice refusals = {0};
    if (definition->kind == KIND_SERIES) {
        return insert_buckets(&copier->target, definition, batch, arena, err);
    }
    if (!side_insert(&copier->target, definition->database, definition->name, batch, arena, &refusals, err)) {
        return false;
    }
    FOR_EACH_FIELD (refusal, refusals) {
        if (reply_number(refusal.value.bytes, "code") != ERROR_DUPLICATE_KEY) {
            return side_fail_with(&copier->target, refusal.value.bytes, arena, err);
        }
    }
    return true;
}

static void *copy_batches(void *argument) {
    struct copier *copier = argument;
    struct copy *copy = copier->copy;
    struct arena arena = {0};
    struct error err;
    bool ok = true;
    pthread_mutex_lock(&copy->mutex);
    while (ok && !copy->has_failed && scan_has_more(&copy->scan)) {
        struct slice batch = {0};
        arena_reset(&arena);
        ok = scan_batch(&copy->scan, &arena, &batch, &err);
        copy->migration->documents_copied += count_of(copy->definition, batch);
        progress_show(copy->migration, PHASE_COPYING);
        pthread_mutex_unlock(&copy->mutex);
        ok = ok && insert(copier, batch, &arena, &err);
        pthread_mutex_lock(&copy->mutex);
    }
    if (!ok) {
        copy->has_failed = true;
        copy->failure = err;
    }
    pthread_mutex_unlock(&copy->mutex);
    arena_free(&arena);
    return NULL;
}

static bool run_copiers(struct copy *copy, struct copier *copiers, struct error *err) {
    size_t started = 0;
    while (started < COPIER_COUNT &&
           thread_start(&copiers[started].thread, "copier", copy_batches, &copiers[started], err)) {
        started++;
    }
    for (size_t i = 0; i < started; i++) {
        pthread_join(copiers[i].thread, NULL);
    }
    if (copy->has_failed) {
        *err = copy->failure;
    }
    return started == COPIER_COUNT && !copy->has_failed;
}

static bool copy_collection(struct copy *copy, struct copier *copiers, const struct collection *collection,
                            struct error *err) {
    struct migration *migration = copy->migration;
    struct arena *arena = &migration->scratch;
    bool is_series = collection->definition.kind == KIND_SERIES;
    struct value downwards = is_series ? value_missing() : DOCUMENT(arena, {"_id", value_int32(-1)});
    struct value last_one = DOCUMENT(arena, {"sort", downwards}, {"limit", value_int32(1)});
    struct slice last;
    if (!scan_all(collection_scan(collection, &migration->target, last_one, arena), arena, &last, err)) {
        return false;
    }
    bool is_begun = !document_is_empty(last);
    if (is_series && is_begun) {
        return true; /* Readings have no key to go on from. The comparison brings the rest. */
    }
    struct slice from = is_begun ? id_of(arena, reply_part(last, "0")) : (struct slice){0};
    const struct side *source = &migration->source;
    copy->definition = &collection->definition;
    copy->scan = is_series
                     ? scan_find(source, copy->definition->database, buckets_name(source, copy->definition, arena),
                                 DOCUMENT(arena, {"rawData", raw_data(source)}), arena)
                     : collection_scan(collection, source, collection_by_id(arena, from), arena);
    bool ok = run_copiers(copy, copiers, err);
    scan_close(&copy->scan);
    return ok;
}

static bool add_count(const struct side *side, const struct definition *definition, struct arena *arena, int64_t *sum,
                      struct error *err) {
    struct slice reply;
    if (!side_run(side, definition->database, DOCUMENT(arena, {"count", value_text(definition->name)}), arena, &reply,
                  err)) {
        return false;
    }
    *sum += reply_number(reply, "n");
    return true;
}

static bool count_documents(struct migration *migration, struct error *err) {
    migration->documents_total = migration->documents_copied = 0;
    FOR_EACH_ENTRY (entry, &migration->collections) {
        const struct collection *collection = entry->value;
        const struct definition *definition = &collection->definition;
        if (collection->exists && definition->kind != KIND_VIEW &&
            !(add_count(&migration->source, definition, &migration->scratch, &migration->documents_total, err) &&
              add_count(&migration->target, definition, &migration->scratch, &migration->documents_copied, err))) {
            return false;
        }
    }
    return true;
}

bool copy_all(struct migration *migration, struct error *err) {
    struct copy copy = {.migration = migration, .mutex = PTHREAD_MUTEX_INITIALIZER};
    struct copier copiers[COPIER_COUNT] = {0};
    bool ok = count_documents(migration, err);
    for (size_t i = 0; ok && i < COPIER_COUNT; i++) {
        copiers[i] = (struct copier){.copy = &copy, .target = migration->target};
        ok = remote_clone(migration->target.remote, &copiers[i].target.remote, err);
    }
    FOR_EACH_ENTRY (entry, &migration->collections) {
        const struct collection *collection = entry->value;
        enum collection_kind kind = collection->definition.kind;
        /* A capped collection must be filled in order, which its comparison does. */
        if (ok && collection->exists && (kind == KIND_PLAIN || kind == KIND_SERIES)) {
            arena_reset(&migration->scratch);
            ok = copy_collection(&copy, copiers, collection, err) ||
                 error_set(err, err->code, "%s: %s", collection->definition.ns, err->message);
        }
    }
    for (size_t i = 0; i < COPIER_COUNT; i++) {
        remote_close(copiers[i].target.remote);
    }
    return ok;
}
