/* Compares collections between the rounds that follow the source. A plain one is read on both sides in the order of
 * _id, and each document that the other side lacks, or has with other bytes, is stale. Should the two servers order
 * some ids differently, as two versions of ICU may, that only makes more of them stale. */
#include "doc/compare.h"
#include "base/clock.h"
#include "base/memory.h"
#include "bin/ebb/migrate/migration.h"

enum { STEP_US = SECOND_US / 2, STEP_STALE_MAX = 50000, REST_MIN_US = SECOND_US, REST_FACTOR = 4 };

struct walk {
    struct scan scan;
    struct slice document; /* Empty at the end. */
    struct buffer from;    /* Empty, or the id of the last document of an earlier batch. */
};

struct comparison {
    struct arena arena;
    struct collection *collection;
    const struct collation *collation;
    int64_t started_us;
    bool is_open;
    struct walk source, target;
};

static bool advance(struct walk *walk, struct arena *arena, struct error *err) {
    struct fields ahead = walk->scan.rest;
    if (walk->document.size > 0 && !fields_next(&ahead, &(struct field){0})) {
        buffer_set(&walk->from, id_of(arena, walk->document));
    }
    return scan_next(&walk->scan, &walk->document, err);
}

/* After a pause both sides start from the same id, the earlier of the two that they had reached. From different ones,
 * every document between the two would seem to be missing on one side. */
static bool open_walks(struct migration *migration, struct comparison *comparison, struct error *err) {
    struct arena *arena = &comparison->arena;
    struct slice source = buffer_slice(&comparison->source.from);
    struct slice target = buffer_slice(&comparison->target.from);
    int order = source.size == 0 || target.size == 0
                    ? (int)source.size - (int)target.size
                    : value_compare(value_document(source), value_document(target), comparison->collation);
    struct value options = collection_by_id(arena, order < 0 ? source : target);
    comparison->source.scan = collection_scan(comparison->collection, &migration->source, options, arena);
    comparison->target.scan = collection_scan(comparison->collection, &migration->target, options, arena);
    comparison->is_open = true;
    return scan_next(&comparison->source.scan, &comparison->source.document, err) &&
           scan_next(&comparison->target.scan, &comparison->target.document, err);
}

/* Takes the next document of one side, or of both. */
static bool compare_next(struct migration *migration, struct comparison *comparison, struct error *err) {
    struct arena *arena = &migration->scratch;
    struct collection *collection = comparison->collection;
    struct slice source = comparison->source.document;
    struct slice target = comparison->target.document;
    int order = 0;
    if (!slice_equal(source, target)) {
        order = source.size == 0 ? 1
                : target.size == 0
                    ? -1
                    : value_compare(document_get(source, "_id"), document_get(target, "_id"), comparison->collation);
        if (order <= 0) {
            id_set_add(&collection->stale, id_of(arena, source));
        }
        if (order >= 0) {
            id_set_add(&collection->stale, id_of(arena, target));
        }
        if (!collection_is_followed(collection) && (order <= 0 || !definition_expires(&collection->definition))) {
            collection_note_write(migration, collection, comparison->started_us);
        }
    }
    migration->documents_compared += order <= 0;
    return (order > 0 || advance(&comparison->source, arena, err)) &&
           (order < 0 || advance(&comparison->target, arena, err));
}

static void note_compared(struct collection *collection, int64_t started_us) {
    int64_t now_us = clock_steady_us();
    collection->was_compared = true;
    collection->pass_us = now_us - started_us;
    collection->rest_until_us = now_us + max_int64(REST_MIN_US, REST_FACTOR * collection->pass_us);
}

static bool compare_until(struct migration *migration, int64_t until_us, struct error *err) {
    struct comparison *comparison = migration->comparison;
    struct collection *collection = comparison->collection;
    if (!comparison->is_open && !open_walks(migration, comparison, err)) {
        return false;
    }
    for (int count = 1; comparison->source.document.size > 0 || comparison->target.document.size > 0; count++) {
        if (!compare_next(migration, comparison, err)) {
            return false;
        }
        if (collection->stale.count >= STEP_STALE_MAX || (count % 256 == 0 && clock_steady_us() >= until_us)) {
            return true;
        }
    }
    collection->state = COMPARED;
    note_compared(collection, comparison->started_us);
    compare_end(migration);
    return true;
}

static bool begin(struct migration *migration, struct collection *collection, struct error *err) {
    struct comparison *comparison = migration->comparison = memory_zeroed(sizeof *comparison);
    struct slice collation = arena_copy(&comparison->arena, reply_part(collection->definition.options, "collation"));
    comparison->collection = collection;
    comparison->started_us = clock_steady_us();
    collection->state = COMPARING;
    return collation_parse(collation, &comparison->arena, &comparison->collation, err);
}

static bool compare_whole(struct migration *migration, struct collection *collection, struct error *err) {
    enum collection_kind kind = collection->definition.kind;
    int64_t started_us = clock_steady_us();
    collection->state = COMPARED; /* Set first, since an event that is read meanwhile resets it. */
    if ((kind == KIND_CAPPED && !capped_align(migration, collection, err)) ||
        (kind == KIND_SERIES && !series_align(migration, collection, err))) {
        collection->state = UNCOMPARED;
        return false;
    }
    note_compared(collection, started_us);
    return true;
}

static bool is_due(const struct migration *migration, const struct collection *collection) {
    if (migration->is_finishing) {
        return collection->state == UNCOMPARED;
    }
    bool may_differ =
        collection->state == UNCOMPARED || (collection->state == COMPARED && !collection_is_followed(collection));
    return may_differ && clock_steady_us() >= collection->rest_until_us;
}

static bool step_collection(struct migration *migration, struct collection *collection, int64_t until_us,
                            struct error *err) {
    if (collection->definition.kind != KIND_PLAIN) {
        return !is_due(migration, collection) || compare_whole(migration, collection, err);
    }
    if (migration->comparison == NULL && clock_steady_us() < until_us && is_due(migration, collection) &&
        !begin(migration, collection, err)) {
        return false;
    }
    return migration->comparison == NULL || migration->comparison->collection != collection ||
           compare_until(migration, until_us, err);
}

bool compare_step(struct migration *migration, struct error *err) {
    int64_t until_us = clock_steady_us() + STEP_US;
    if (migration->comparison != NULL && migration->comparison->collection->state != COMPARING) {
        compare_end(migration);
    }
    /* The plain ones come first, or the others, which are never cut short, could take every step's time. */
    for (int pass = 0; pass < 2; pass++) {
        FOR_EACH_ENTRY (entry, &migration->collections) {
            struct collection *collection = entry->value;
            if (collection->exists && (collection->definition.kind == KIND_PLAIN) == (pass == 0) &&
                !step_collection(migration, collection, until_us, err)) {
                return error_set(err, err->code, "%s: %s", collection->definition.ns, err->message);
            }
        }
    }
    return true;
}

void compare_pause(struct migration *migration) {
    struct comparison *comparison = migration->comparison;
    if (comparison != NULL) {
        scan_close(&comparison->source.scan);
        scan_close(&comparison->target.scan);
        comparison->is_open = false;
    }
}

void compare_end(struct migration *migration) {
    struct comparison *comparison = migration->comparison;
    if (comparison != NULL) {
        compare_pause(migration);
        buffer_free(&comparison->source.from);
        buffer_free(&comparison->target.from);
        arena_free(&comparison->arena);
        free(comparison);
        migration->comparison = NULL;
    }
}
