#include "data/rules/archive.h"

#include "base/key_table.h"
#include "data/core/state.h"
#include "data/write/write.h"
#include "doc/builder.h"
#include "doc/key.h"
#include "doc/update/update.h"

struct archive {
    struct delivery *delivery;
    struct collection *target;
    const struct schema *schema;
    struct slice *documents; /* For each item. */
    size_t done;
};

/* A document that has come through another archive keeps the _archivedId that it got there. */
static struct slice with_new_id(struct slice document, struct arena *arena) {
    struct builder out = builder_document(arena);
    builder_add(&out, "_id", value_new_oid(arena));
    FOR_EACH_FIELD (field, document) {
        builder_add_field(&out, field.name, slice_is(field.name, "_id") ? value_missing() : field.value);
    }
    if (value_is_missing(document_get(document, ARCHIVED_ID_FIELD))) {
        builder_add(&out, ARCHIVED_ID_FIELD, document_get(document, "_id"));
    }
    return builder_finish(&out);
}

/* A reading of a time series may have any _id, in any place, or none. */
static struct slice fit_to_store(struct slice document, struct arena *arena) {
    struct field first = value_first_field(value_document(document));
    struct slice prepared = document;
    struct error unfit;
    bool is_plain =
        slice_is(first.name, "_id") && !value_is_container(first.value) && first.value.type != BSON_TYPE_REGEX;
    return is_plain || document_prepare_for_insert(document, true, arena, &prepared, &unfit)
               ? prepared
               : with_new_id(document, arena);
}

static bool is_taken(struct archive *self, struct slice key, struct arena *scratch, bool *taken, struct error *err) {
    struct record stored;
    arena_reset(scratch);
    bool ok = collection_get(self->target, store_latest(self->delivery->engine->store), key, scratch, &stored, err);
    *taken = ok && stored.document.size > 0 &&
             !collection_has_expired(self->target, schema_deadline(self->schema, stored.document));
    return ok;
}

/* Gives a new _id to each remaining document that shares its own with an earlier one, or with one in the target. */
static bool rename_clashes(struct archive *self, bool searches_target, struct error *err) {
    struct arena arena = {0};
    struct arena scratch = {0};
    struct key_table seen = {.arena = &arena};
    struct buffer key = {.arena = &arena};
    bool ok = true;
    for (size_t i = self->done; ok && i < self->delivery->count; i++) {
        key.size = 0;
        key_add(&key, document_get(self->documents[i], "_id"), self->schema->collation);
        bool clashes = key_table_find(&seen, buffer_slice(&key)) != NULL;
        ok = clashes || !searches_target || is_taken(self, buffer_slice(&key), &scratch, &clashes, err);
        if (clashes) {
            self->documents[i] = with_new_id(self->documents[i], &self->delivery->arena);
        } else {
            key_table_add(&seen, buffer_slice(&key), NULL);
        }
    }
    arena_free(&scratch);
    arena_free(&arena);
    return ok;
}

static void stage_progress(void *context, struct store_batch *batch, size_t from, size_t to) {
    const struct archive *self = context;
    delivery_stage_progress(self->delivery, batch, self->done + from, self->done + to);
}

static bool insert_rest(struct archive *self, struct error *err) {
    struct write_options options = {.stage_progress = stage_progress, .progress_context = self};
    size_t inserted = 0;
    bool ok = write_insert(self->delivery->op, self->target, options, self->documents + self->done,
                           self->delivery->count - self->done, &inserted, err);
    self->done += inserted;
    return ok;
}

/* For a document that its new _id has made too large. It waits aside until its own _id is free. */
static bool put_off(struct archive *self, struct error *err) {
    struct delivery *delivery = self->delivery;
    if (!delivery->route.is_set_aside) {
        ASSERT(self->done == delivery->count - 1); /* OUTBOX-4 */
        return delivery_set_last_aside(delivery, err);
    }
    struct value id = document_get(delivery->items[self->done].document, "_id");
    return error_set(err, ERROR_BSON_OBJECT_TOO_LARGE,
                     "a document of nearly 16 MiB has no room for a new _id, and waits while the rule's others go on; "
                     "remove from the target the document with the _id %s",
                     value_describe(&delivery->arena, id));
}

/* Most archives never meet an _id twice, so the target is searched for them only after one has. */
static bool insert_all(struct archive *self, struct error *err) {
    if (!rename_clashes(self, false, err)) {
        return false;
    }
    while (!insert_rest(self, err)) {
        struct slice refused = self->documents[self->done];
        if (err->code == ERROR_BSON_OBJECT_TOO_LARGE && refused.size > DOCUMENT_SIZE_MAX) {
            return put_off(self, err);
        }
        if (err->code != ERROR_DUPLICATE_KEY || !rename_clashes(self, true, err) ||
            self->documents[self->done].data == refused.data) {
            return false;
        }
    }
    return true;
}

bool archive_write(struct delivery *delivery, struct collection *target, struct error *err) {
    struct archive self = {delivery, target, collection_schema(target),
                           ARENA_ARRAY(&delivery->arena, struct slice, delivery->count)};
    for (size_t i = 0; i < delivery->count; i++) {
        self.documents[i] = fit_to_store(delivery->items[i].document, &delivery->arena);
    }
    bool ok = rule_check_target(delivery->rule, self.schema, err) && insert_all(&self, err);
    delivery->documents = (int64_t)self.done;
    schema_release(self.schema);
    return ok;
}
