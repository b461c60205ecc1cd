#include "data/core/recorder.h"

#include "data/core/commit.h"
#include "data/core/watched.h"
#include "doc/update/delta.h"

static struct event_origin origin_of(struct engine *engine, const struct schema *schema) {
    return (struct event_origin){.ns = schema->ns,
                                 .uuid = slice_of(schema->uuid, schema->view_on == NULL ? SCHEMA_UUID_SIZE : 0),
                                 .wall_ms = horizon_clock_ms(engine->horizon)};
}

static void discard(void *recorder) {
    recorder_discard(recorder);
}

struct recorder *recorder_for(struct engine *engine, const struct schema *schema, struct store_batch *batch,
                              struct arena *arena) {
    if (!watches_cover(engine, schema->ns)) {
        return NULL;
    }
    struct recorder *recorder = ARENA_NEW(arena, struct recorder);
    *recorder = (struct recorder){batch, origin_of(engine, schema)};
    arena_defer(arena, discard, recorder);
    return recorder;
}

static void note_trimming(struct recorder *recorder, const struct schema *schema, const struct rewrite *rewrite) {
    struct arena arena = {0};
    struct event event = {EVENT_TRIM, document_get(rewrite->before, "_id"),
                          .details = delta_describe_between(rewrite->before, rewrite->trimmed, &arena)};
    if (schema->keeps_images) {
        event.before = rewrite->before;
        event.after = rewrite->trimmed;
    }
    recorder_add(recorder, &event);
    arena_free(&arena);
}

void recorder_note_rewrite(struct recorder *recorder, const struct schema *schema, const struct rewrite *rewrite) {
    if (recorder == NULL) {
        return;
    }
    struct slice none = {0};
    struct slice before = rewrite_seen(rewrite);
    if (!slice_equal(before, rewrite->before)) {
        note_trimming(recorder, schema, rewrite);
    }
    if (rewrite->trimmed.size > 0 && slice_equal(rewrite->trimmed, rewrite->after)) {
        return;
    }
    struct event event = {.before = schema->keeps_images ? before : none};
    bool replaces = rewrite->before.size > 0 && rewrite->after.size > 0 && !rewrite->before_expired;
    if (rewrite->before.size > 0 && !replaces) {
        event.kind = rewrite->before_expired ? EVENT_EXPIRE : EVENT_DELETE;
        event.id = document_get(rewrite->before, "_id");
        recorder_add(recorder, &event);
        event.before = none;
    }
    if (rewrite->after.size > 0) {
        event.kind = !replaces ? EVENT_INSERT : rewrite->description.size > 0 ? EVENT_UPDATE : EVENT_REPLACE;
        event.id = document_get(rewrite->after, "_id");
        event.after = event.kind != EVENT_UPDATE || schema->keeps_images ? rewrite->after : none;
        event.details = rewrite->description;
        recorder_add(recorder, &event);
    }
}

/* Leaves the field operationDescription open. */
static struct builder begin_details(struct arena *arena) {
    struct builder details = builder_document(arena);
    builder_open_document(&details, "operationDescription");
    return details;
}

static void add_with_details(struct recorder *recorder, enum event_kind kind, struct builder *details) {
    recorder_add(recorder, &(struct event){.kind = kind, .details = builder_finish(details)});
    arena_free(details->bytes.arena);
}

static struct value uuid_value(struct arena *arena, const struct schema *schema) {
    return value_binary(arena, BSON_SUBTYPE_UUID, slice_of(schema->uuid, SCHEMA_UUID_SIZE));
}

void recorder_note_creation(struct recorder *recorder, const struct schema *schema) {
    if (recorder == NULL) {
        return;
    }
    struct arena arena = {0};
    struct builder details = begin_details(&arena);
    builder_add_all(&details, schema->options);
    if (schema->view_on == NULL && schema_first_counted_index(schema) == 0) {
        builder_add(&details, "idIndex", value_document(schema->indexes[0].spec));
    }
    builder_close(&details);
    builder_add(&details, "nsType", value_text(schema->view_on == NULL ? "collection" : "view"));
    add_with_details(recorder, EVENT_CREATE, &details);
    recorder_flush(recorder);
}

void recorder_note_drop(struct recorder *recorder) {
    if (recorder != NULL) {
        recorder_add(recorder, &(struct event){.kind = EVENT_DROP});
    }
}

static bool is_ready_only_in(const struct index *index, const struct schema *other) {
    const struct index *twin = schema_index_with_id(other, index->id);
    return index->state == INDEX_READY && index->rule == NULL && (twin == NULL || twin->state != INDEX_READY);
}

/* One event for the indexes at positions [from, to) that `other` lacks, if there are any. */
static void note_index_span(struct recorder *recorder, enum event_kind kind, const struct schema *schema, size_t from,
                            size_t to, const struct schema *other) {
    struct arena arena = {0};
    struct builder details = begin_details(&arena);
    builder_open_array(&details, "indexes");
    for (size_t i = from; i < to; i++) {
        if (is_ready_only_in(&schema->indexes[i], other)) {
            builder_push(&details, value_document(schema->indexes[i].spec));
        }
    }
    if (details.level.count == 0) {
        arena_free(&arena);
        return;
    }
    builder_close(&details);
    builder_close(&details);
    add_with_details(recorder, kind, &details);
}

void recorder_note_indexes(struct recorder *recorder, const struct schema *before, const struct schema *after) {
    if (recorder == NULL) {
        return;
    }
    note_index_span(recorder, EVENT_CREATE_INDEXES, after, 0, after->index_count, before);
    for (size_t i = 0; i < before->index_count; i++) {
        note_index_span(recorder, EVENT_DROP_INDEXES, before, i, i + 1, after);
    }
}

/* Under the names and values that collMod takes. */
static void add_changed_options(struct builder *details, const struct schema *before, const struct schema *after) {
    FOR_EACH_FIELD (option, after->options) {
        if (after->view_on != NULL || !value_identical(option.value, document_find(before->options, option.name))) {
            const char *name = (const char *)option.name.data;
            name = strcmp(name, "size") == 0 ? "cappedSize" : strcmp(name, "max") == 0 ? "cappedMax" : name;
            builder_add(details, name, option.value);
        }
    }
    FOR_EACH_FIELD (option, before->options) {
        if (!value_is_missing(document_find(after->options, option.name))) {
            continue;
        }
        if (slice_is(option.name, "expireAfterSeconds")) {
            builder_add_field(details, option.name, value_text("off"));
        } else if (option.value.type == BSON_TYPE_ARRAY) {
            builder_add_field(details, option.name, value_array(document_empty()));
        } else {
            builder_open_field(details, option.name, BSON_TYPE_DOCUMENT);
            builder_add(details, "enabled", slice_is(option.name, "validator") ? value_missing() : value_bool(false));
            builder_close(details);
        }
    }
}

/* What `index` has that its other version has not. */
static void add_index_settings(struct builder *details, const struct index *index, const struct index *other) {
    if (index->lifetime_s != other->lifetime_s && index->lifetime_s >= 0) {
        builder_add(details, "expireAfterSeconds", value_int64(index->lifetime_s));
    }
    builder_add(details, "hidden", index->hidden != other->hidden ? value_bool(index->hidden) : value_missing());
}

void recorder_note_modification(struct recorder *recorder, const struct schema *before, const struct schema *after) {
    if (recorder == NULL) {
        return;
    }
    const struct index *was = NULL; /* The index that is edited, if any. */
    for (size_t i = 1; i < before->index_count; i++) {
        const struct index *index = &before->indexes[i];
        const struct index *twin = schema_index_with_id(after, index->id);
        if (index->rule == NULL && twin == NULL) {
            return; /* A drop has an event of its own. */
        }
        was = index->rule == NULL && !slice_equal(index->spec, twin->spec) ? index : was;
    }
    const struct index *edited = was != NULL ? schema_index_with_id(after, was->id) : NULL;
    struct arena arena = {0};
    struct builder details = begin_details(&arena);
    add_changed_options(&details, before, after);
    if (edited != NULL) {
        builder_open_document(&details, "index");
        builder_add(&details, "name", value_text(edited->name));
        add_index_settings(&details, edited, was);
        builder_close(&details);
    }
    builder_close(&details);
    if (before->view_on == NULL) {
        builder_open_document(&details, "stateBeforeChange");
        builder_open_document(&details, "collectionOptions");
        builder_add(&details, "uuid", uuid_value(&arena, before));
        builder_add_all(&details, before->options);
        builder_close(&details);
        if (edited != NULL) {
            builder_open_document(&details, "indexOptions");
            add_index_settings(&details, was, edited);
            builder_close(&details);
        }
        builder_close(&details);
    }
    add_with_details(recorder, EVENT_MODIFY, &details);
}

void recorder_note_rename(struct engine *engine, struct store_batch *batch, const struct schema *schema, const char *ns,
                          const struct schema *replaced) {
    if (!watches_cover(engine, schema->ns) && !watches_cover(engine, ns)) {
        return;
    }
    struct recorder recorder = {batch, origin_of(engine, schema)};
    recorder.origin.renamed_to = ns;
    struct arena arena = {0};
    struct builder details = begin_details(&arena);
    event_add_namespace(&details, "to", ns);
    builder_add(&details, "dropTarget", replaced != NULL ? uuid_value(&arena, replaced) : value_missing());
    builder_close(&details);
    add_with_details(&recorder, EVENT_RENAME, &details);
    recorder_flush(&recorder);
}
