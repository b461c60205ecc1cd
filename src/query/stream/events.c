/* The first stage: reads the history, and gives each event the shape that it has in MongoDB. */
#include "base/clock.h"
#include "data/core/retry.h"
#include "query/stream/internal.h"

/* A stream that waits looks at the history this often all the same, which keeps its watch from ending. */
enum { AWAIT_MAX_US = 1000 * 1000 };

static const struct kind {
    const char *name;
    enum event_kind kind;
    bool is_of_document;
    bool is_expanded; /* Shown only with showExpandedEvents. */
} kinds[] = {
    {"delete", EVENT_EXPIRE, .is_of_document = true},
    {"insert", EVENT_INSERT, .is_of_document = true},
    {"update", EVENT_UPDATE, .is_of_document = true},
    {"update", EVENT_TRIM, .is_of_document = true},
    {"replace", EVENT_REPLACE, .is_of_document = true},
    {"delete", EVENT_DELETE, .is_of_document = true},
    {"drop", EVENT_DROP},
    {"rename", EVENT_RENAME},
    {"dropDatabase", EVENT_DROP_DATABASE},
    {"create", EVENT_CREATE, .is_expanded = true},
    {"modify", EVENT_MODIFY, .is_expanded = true},
    {"createIndexes", EVENT_CREATE_INDEXES, .is_expanded = true},
    {"dropIndexes", EVENT_DROP_INDEXES, .is_expanded = true},
};

static const struct kind *kind_of(const struct event *event) {
    const struct kind *kind = kinds;
    while (kind->kind != event->kind) {
        ASSERT(kind + 1 < kinds + COUNT_OF(kinds));
        kind++;
    }
    return kind;
}

static bool drops_view(const struct history_item *item) {
    return item->event.kind == EVENT_DROP && item->origin.uuid.size == 0;
}

static bool invalidates(const struct change_stream *stream) {
    enum event_kind kind = stream->item.event.kind;
    if (strchr(stream->scope, '.') == NULL) {
        return kind == EVENT_DROP_DATABASE && stream->scope[0] != '\0';
    }
    return kind == EVENT_RENAME || (kind == EVENT_DROP && !drops_view(&stream->item));
}

static struct builder begin_event(struct change_stream *stream, const char *name, struct slice uuid) {
    struct arena *arena = &stream->base.scratch;
    stream->token = token_value(stream->position, arena);
    struct builder out = builder_document(arena);
    builder_add(&out, "_id", stream->token);
    builder_add(&out, "operationType", value_text(name));
    builder_add(&out, "clusterTime", value_timestamp(stream->item.place.time));
    if (stream->expands && uuid.size > 0) {
        builder_add(&out, "collectionUUID", value_binary(arena, BSON_SUBTYPE_UUID, uuid));
    }
    builder_add(&out, "wallTime", value_date(stream->item.origin.wall_ms));
    return out;
}

static struct slice shape_event(struct change_stream *stream, const struct kind *kind) {
    const struct event_origin *origin = &stream->item.origin;
    const struct event *event = &stream->item.event;
    struct builder out = begin_event(stream, kind->name, origin->uuid);
    if (event->kind == EVENT_INSERT || event->kind == EVENT_REPLACE) {
        builder_add(&out, "fullDocument", value_document(event->after));
    }
    event_add_namespace(&out, "ns", origin->ns);
    if (origin->renamed_to != NULL) {
        event_add_namespace(&out, "to", origin->renamed_to);
    }
    if (kind->is_of_document) {
        builder_open_document(&out, "documentKey");
        builder_add(&out, "_id", event->id);
        builder_close(&out);
    } else if (stream->expands && event->details.size > 0) {
        builder_add_all(&out, event->details);
    }
    if (event->kind == EVENT_UPDATE || event->kind == EVENT_TRIM) {
        builder_open_document(&out, "updateDescription");
        FOR_EACH_FIELD (part, event->details) {
            bool is_shown = stream->expands || !slice_is(part.name, "disambiguatedPaths");
            builder_add_field(&out, part.name, is_shown ? part.value : value_missing());
        }
        builder_close(&out);
    }
    if (origin->transaction.session != NULL) {
        builder_add(&out, "txnNumber", value_int64(origin->transaction.number));
        builder_open_document(&out, "lsid");
        builder_add(&out, "id",
                    value_binary(&stream->base.scratch, BSON_SUBTYPE_UUID,
                                 slice_of(origin->transaction.session, RETRY_SESSION_SIZE)));
        builder_add(&out, "uid", value_binary(&stream->base.scratch, BSON_SUBTYPE_BINARY, origin->transaction.user));
        builder_close(&out);
    }
    bool has_expired = event->kind == EVENT_EXPIRE || event->kind == EVENT_TRIM;
    builder_add(&out, "expired", has_expired ? value_bool(true) : value_missing());
    return builder_finish(&out);
}

/* Moves to the next item. A token that names no event of this history would otherwise resume at a wrong place. */
static bool read_item(struct change_stream *stream, struct operation *op, struct error *err) {
    if ((stream->scan == NULL &&
         !history_scan_open(stream->engine, stream->scope, stream->position.place, &stream->scan, err)) ||
        !history_scan_next(stream->scan, op, &stream->item, err)) {
        return false;
    }
    if (token_is_at(stream->position, stream->item.place)) {
        stream->expects_event &= stream->item.is_end;
        return true;
    }
    stream->position = (struct token){stream->item.place, stream->item.is_end ? TOKEN_BEYOND : 0};
    return !stream->expects_event ||
           error_set(err, ERROR_CHANGE_STREAM_FATAL,
                     "the resume token names no event of this stream; it is from another collection or other data");
}

static bool events_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct change_stream *stream = (struct change_stream *)source;
    const struct history_item *item = &stream->item;
    arena_reset(&stream->base.scratch);
    *out = (struct row){0};
    while (!stream->is_over && row_is_end(*out)) {
        if (stream->scan != NULL && !item->is_end && stream->position.part == TOKEN_EVENT && invalidates(stream)) {
            stream->position.part = TOKEN_INVALIDATE;
            stream->is_over = true;
            struct builder invalidate = begin_event(stream, "invalidate", (struct slice){0});
            *out = row_derived(builder_finish(&invalidate));
        } else if (!read_item(stream, op, err)) {
            return false;
        } else if (item->is_end) {
            break;
        } else if (stream->position.part < TOKEN_EVENT) {
            const struct kind *kind = kind_of(&item->event);
            stream->fragments_had = stream->position.part;
            stream->position.part = TOKEN_EVENT;
            if (stream->expands || !(kind->is_expanded || drops_view(item))) {
                *out = row_derived(shape_event(stream, kind));
            }
        }
    }
    return true;
}

static void events_pause(struct source *source) {
    struct change_stream *stream = (struct change_stream *)source;
    history_scan_close(stream->scan);
    stream->scan = NULL;
    arena_reset(&stream->base.scratch);
}

const struct stage_type events_type = {
    .source = {.next = events_next, .pause = events_pause, .close = events_pause, .explain = stage_explain}};

struct change_stream *change_stream_of(struct source *pipeline) {
    while (pipeline->input != NULL) {
        pipeline = pipeline->input;
    }
    return pipeline->type == &events_type.source ? (struct change_stream *)pipeline : NULL;
}

bool change_stream_is_over(const struct change_stream *stream) {
    return stream->is_over;
}

uint64_t change_stream_time(const struct change_stream *stream) {
    return history_time(stream->engine);
}

bool change_stream_await(struct change_stream *stream, struct operation *op, uint64_t seen, int64_t until_us,
                         struct error *err) {
    return history_await(op, stream->engine, seen, min_int64(until_us, clock_steady_us() + AWAIT_MAX_US),
                         &stream->woke_us, err);
}
