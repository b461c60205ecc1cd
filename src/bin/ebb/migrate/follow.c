/* The change streams of both sides, of whose events only the namespace and the _id are read. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "bin/ebb/console.h"
#include "bin/ebb/migrate/migration.h"

enum { ROUND_BATCHES_MAX = 4, SUSPECTS_MAX = 100000 };

static struct value opening_command(const struct stream *stream, struct arena *arena) {
    struct value one = value_int32(1);
    struct value token = stream->token.size > 0 ? value_document(buffer_slice(&stream->token)) : value_missing();
    struct value options = DOCUMENT(arena, {"allChangesForCluster", value_bool(true)}, {"startAfter", token});
    struct value fields = DOCUMENT(arena, {"operationType", one}, {"ns", one}, {"to", one}, {"documentKey", one},
                                   {"clusterTime", one}, {"wallTime", one}, {"expired", one});
    struct value pipeline =
        ARRAY(arena, DOCUMENT(arena, {"$changeStream", options}), DOCUMENT(arena, {"$project", fields}));
    return DOCUMENT(arena, {"aggregate", one}, {"pipeline", pipeline},
                    {"cursor", DOCUMENT(arena, {"batchSize", value_int32(0)})});
}

static void keep_token(struct stream *stream) {
    struct slice token = reply_part(stream->scan.reply, "cursor.postBatchResumeToken");
    if (!document_is_empty(token)) {
        buffer_set(&stream->token, token);
    }
}

/* MIGRATE-1: a new stream misses earlier changes, so every collection must then be compared again. */
static bool open_stream(struct migration *migration, struct side *side, struct stream *stream, struct error *err) {
    struct arena *arena = &migration->scratch;
    struct slice none;
    bool is_new = stream->token.size == 0;
    stream->scan = scan_command(side, "admin", "$cmd.aggregate", opening_command(stream, arena));
    stream->scan.is_stream = true;
    if (!scan_batch(&stream->scan, arena, &none, err)) {
        return false;
    }
    if (is_new) {
        FOR_EACH_ENTRY (entry, &migration->collections) {
            collection_start_over(entry->value);
        }
        migration->survey_due_us = 0;
        if (!side_await_majority(side, arena, err)) {
            scan_close(&stream->scan);
            return false;
        }
    }
    keep_token(stream);
    return true;
}

/* A token of mongod's begins with the byte 0x82 and its cluster time, in hexadecimal. */
static bool has_reached_known_time(const struct side *side, const struct stream *stream, struct arena *arena) {
    const char *token = reply_text(arena, buffer_slice(&stream->token), "_data");
    return side->is_ebb || strncmp(token, "82", 2) != 0 ||
           strtoull(arena_format(arena, "%.16s", token + 2), NULL, 16) >= side->known_time;
}

static bool read_events(struct migration *migration, struct side *side, struct stream *stream, struct arena *arena,
                        struct slice *events, bool *is_last, struct error *err) {
    if (!(scan_has_more(&stream->scan) || open_stream(migration, side, stream, err)) ||
        !scan_batch(&stream->scan, arena, events, err)) {
        if (err->code == ERROR_CHANGE_STREAM_HISTORY_LOST || err->code == ERROR_CHANGE_STREAM_FATAL) {
            console_say(stdout, "The %s's history no longer reaches back far enough, so all is compared again.",
                        side->role);
            stream->token.size = 0;
        }
        return false;
    }
    keep_token(stream);
    *is_last = document_count(*events) < BATCH_DOCUMENTS && events->size < DOCUMENT_SIZE_MAX / 2 &&
               has_reached_known_time(side, stream, arena);
    return true;
}

static struct collection *named_in(const struct migration *migration, struct slice event, const char *field,
                                   struct arena *arena) {
    struct slice ns = reply_part(event, field);
    struct collection *collection = collection_find(
        migration, arena_format(arena, "%s.%s", reply_text(arena, ns, "db"), reply_text(arena, ns, "coll")));
    return collection != NULL && collection->exists ? collection : NULL;
}

/* Gives the collection if the event is about one of its documents. Anything else is left to a survey. */
static struct collection *take_event(struct migration *migration, struct slice event, struct arena *arena) {
    struct collection *collection = named_in(migration, event, "ns", arena);
    if (collection != NULL && !value_is_missing(document_get(event, "documentKey"))) {
        if (collection->definition.kind == KIND_CAPPED) {
            collection->state = UNCOMPARED;
        }
        return collection;
    }
    struct collection *replaced = named_in(migration, event, "to", arena);
    if (collection != NULL) {
        collection_start_over(collection);
    }
    if (replaced != NULL) {
        collection_start_over(replaced);
    }
    migration->survey_due_us = 0;
    return NULL;
}

/* Whether the event is an expiry that the target would repeat by itself, so that the end need not wait for it. That is
 * not so under a rule that writes to another collection, whose write may be still to come. */
static bool is_plain_expiry(const struct migration *migration, const struct collection *collection,
                            struct slice event) {
    if (!migration->source.is_ebb) {
        return value_identical(document_get(event, "operationType"), value_text("delete")) &&
               definition_expires(&collection->definition);
    }
    FOR_EACH_FIELD (rule, reply_part(collection->definition.options, "expiryRules")) {
        FOR_EACH_FIELD (field, rule.value.bytes) {
            if (text_lists_word(" archive rollUp cascade ", field.name)) {
                return false;
            }
        }
    }
    return value_is_true(document_get(event, "expired"));
}

static void take_source_event(struct migration *migration, struct slice event, struct arena *arena) {
    struct side *source = &migration->source;
    struct collection *collection = take_event(migration, event, arena);
    uint64_t time = document_get(event, "clusterTime").timestamp;
    source->known_time = source->is_set && time > source->known_time ? time : source->known_time;
    int64_t wall_ms = max_int64(reply_number(event, "wallTime"), (int64_t)(time >> 32) * 1000);
    migration->lag_ms = clock_wall_ms() - wall_ms;
    migration->changes++;
    if (collection == NULL || !is_plain_expiry(migration, collection, event)) {
        collection_note_write(migration, collection, clock_steady_us());
    }
    if (collection != NULL && collection->definition.kind == KIND_PLAIN) {
        id_set_add(&collection->stale, reply_part(event, "documentKey"));
    }
}

bool follow_source(struct migration *migration, bool *is_caught_up, struct error *err) {
    struct arena arena = {0};
    bool ok = true;
    *is_caught_up = false;
    migration->lag_ms = 0;
    for (int i = 0; ok && !*is_caught_up && i < ROUND_BATCHES_MAX; i++) {
        struct slice events = {0};
        arena_reset(&arena);
        ok = read_events(migration, &migration->source, &migration->source_stream, &arena, &events, is_caught_up, err);
        FOR_EACH_FIELD (event, events) {
            take_source_event(migration, event.value.bytes, &arena);
        }
    }
    arena_free(&arena);
    return ok;
}

/* The tool's own writes come back here while their ids are still stale. Those are read back afterwards. */
static bool take_target_event(struct migration *migration, struct slice event, struct arena *arena, struct error *err) {
    struct collection *collection = take_event(migration, event, arena);
    struct slice id = reply_part(event, "documentKey");
    if (collection == NULL || collection->definition.kind != KIND_PLAIN || id_set_has(&collection->stale, id)) {
        return true;
    }
    id_set_add(&collection->suspects, id);
    return collection->suspects.count <= SUSPECTS_MAX ||
           error_set(err, ERROR_CONFLICTING_OPERATION_IN_PROGRESS, "something else is writing to %s on the target",
                     collection->definition.ns);
}

bool follow_target(struct migration *migration, struct error *err) {
    struct arena arena = {0};
    bool ok = true;
    for (bool is_last = !side_has_streams(&migration->target); ok && !is_last;) {
        struct slice events = {0};
        arena_reset(&arena);
        ok = read_events(migration, &migration->target, &migration->target_stream, &arena, &events, &is_last, err);
        FOR_EACH_FIELD (event, events) {
            ok &= take_target_event(migration, event.value.bytes, &arena, err); /* All, as the token is past them. */
        }
    }
    arena_free(&arena);
    return ok;
}

void follow_close(struct stream *stream) {
    scan_close(&stream->scan);
    buffer_free(&stream->token);
}
