#include "data/core/event.h"

#include "data/core/retry.h"
#include "data/core/tables.h"
#include "store/events.h"

/* A reader copies a whole record, and a resumed one walks it from its start. */
enum { RECORD_BYTES_USUAL = 64 * KIB };

static void open_record(struct recorder *recorder) {
    const struct event_origin *origin = &recorder->origin;
    struct builder *record = &recorder->record;
    *record = builder_document(&recorder->arena);
    builder_add(record, "n", value_text(origin->ns));
    builder_add(record, "t", origin->renamed_to != NULL ? value_text(origin->renamed_to) : value_missing());
    if (origin->uuid.size > 0) {
        builder_add(record, "u", value_binary(&recorder->arena, BSON_SUBTYPE_UUID, origin->uuid));
    }
    if (origin->transaction.session != NULL) {
        builder_add(record, "s",
                    value_binary(&recorder->arena, BSON_SUBTYPE_UUID,
                                 slice_of(origin->transaction.session, RETRY_SESSION_SIZE)));
        builder_add(record, "y", value_binary(&recorder->arena, BSON_SUBTYPE_BINARY, origin->transaction.user));
        builder_add(record, "x", value_int64(origin->transaction.number));
    }
    builder_add(record, "w", value_date(origin->wall_ms));
}

static void stage_record(struct recorder *recorder) {
    struct slice record = builder_finish(&recorder->record);
    store_batch_append(recorder->batch, record);
    recorder->staged_bytes += (int64_t)record.size;
    recorder->record = (struct builder){0};
    arena_reset(&recorder->arena);
}

static void add_part(struct builder *record, const char *name, struct slice part) {
    if (part.size > 0) {
        builder_add(record, name, value_document(part));
    }
}

void recorder_add(struct recorder *recorder, const struct event *event) {
    struct builder *record = &recorder->record;
    if (builder_size(record) == 0) {
        open_record(recorder);
    }
    const char kind[] = {(char)event->kind, '\0'};
    builder_add(record, kind, value_is_missing(event->id) ? value_null() : event->id);
    add_part(record, "b", event->before);
    add_part(record, "a", event->after);
    add_part(record, "d", event->details);
    if (builder_size(record) >= RECORD_BYTES_USUAL) {
        stage_record(recorder);
    }
}

void recorder_flush(struct recorder *recorder) {
    if (builder_size(&recorder->record) > 0) {
        stage_record(recorder);
    }
    if (recorder->staged_bytes > 0) {
        struct store_counters amounts = {.values[HISTORY_KEPT_BYTES] = recorder->staged_bytes};
        store_batch_add(recorder->batch, META_TABLE(META_HISTORY_STATE), HISTORY_SIZE_KEY, &amounts);
    }
    recorder_discard(recorder);
}

void recorder_discard(struct recorder *recorder) {
    arena_free(&recorder->arena);
    recorder->record = (struct builder){0};
    recorder->staged_bytes = 0;
}

struct event_origin event_record_open(struct slice record, struct fields *events) {
    struct event_origin origin = {.ns = ""};
    struct field field;
    *events = fields_of(record);
    while (fields_next(events, &field)) {
        if (slice_is(field.name, "n")) {
            origin.ns = (const char *)field.value.bytes.data;
        } else if (slice_is(field.name, "t")) {
            origin.renamed_to = (const char *)field.value.bytes.data;
        } else if (slice_is(field.name, "u")) {
            origin.uuid = value_binary_bytes(field.value);
        } else if (slice_is(field.name, "s")) {
            origin.transaction.session = value_binary_bytes(field.value).data;
        } else if (slice_is(field.name, "y")) {
            origin.transaction.user = value_binary_bytes(field.value);
        } else if (slice_is(field.name, "x")) {
            origin.transaction.number = field.value.int64;
        } else {
            origin.wall_ms = field.value.int64;
            break;
        }
    }
    return origin;
}

static struct slice take_part(struct fields *events, const char *name) {
    struct fields ahead = *events;
    struct field field;
    if (!fields_next(&ahead, &field) || !slice_is(field.name, name)) {
        return (struct slice){0};
    }
    *events = ahead;
    return field.value.bytes;
}

bool event_record_next(struct fields *events, struct event *out) {
    struct field field;
    if (!fields_next(events, &field)) {
        return false;
    }
    *out = (struct event){.kind = field.name.data[0], .id = field.value};
    out->before = take_part(events, "b");
    out->after = take_part(events, "a");
    out->details = take_part(events, "d");
    return true;
}

void event_add_namespace(struct builder *out, const char *name, const char *ns) {
    const char *dot = strchrnul(ns, '.');
    builder_open_document(out, name);
    builder_add(out, "db", value_string(slice_of(ns, (size_t)(dot - ns))));
    builder_add(out, "coll", *dot == '.' ? value_text(dot + 1) : value_missing());
    builder_close(out);
}
