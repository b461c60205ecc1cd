#include "query/bucket_source.h"

#include "doc/bucket/bucket.h"

struct bucket_source {
    struct source base;
    const struct schema *schema; /* Which the format borrows. */
    struct bucket_format format;
    struct bucket_packer packer;
    struct arena scratch;
};

static bool bucket_source_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct bucket_source *self = (struct bucket_source *)source;
    struct row reading;
    do {
        if (!operation_check(op, err) || !source_next(source->input, op, &reading, err)) {
            return false;
        }
    } while (!row_is_end(reading) && bucket_add(&self->packer, reading.document));
    arena_reset(&self->scratch);
    *out = row_derived(bucket_finish(&self->packer, &self->scratch));
    if (!row_is_end(reading)) {
        bucket_add(&self->packer, reading.document);
    }
    return true;
}

static void bucket_source_close(struct source *source) {
    struct bucket_source *self = (struct bucket_source *)source;
    bucket_packer_free(&self->packer);
    arena_free(&self->scratch);
    schema_release(self->schema);
}

static void bucket_source_explain(UNUSED const struct source *source, UNUSED bool stats, struct builder *out) {
    builder_add(out, "stage", value_text("PACK_BUCKETS"));
}

bool bucket_source_open(struct operation *op, struct collection *collection, const struct find_spec *spec,
                        struct arena *arena, struct source **out, struct error *err) {
    static const struct source_type type = {
        .next = bucket_source_next, .close = bucket_source_close, .explain = bucket_source_explain};
    if (!find_open(op, collection, spec, arena, out, err)) {
        return false;
    }
    if (collection == NULL) {
        return true;
    }
    struct bucket_source *self = ARENA_NEW(arena, struct bucket_source);
    self->base = (struct source){.type = &type, .input = *out};
    self->schema = collection_schema(collection);
    self->packer.format = &self->format;
    arc4random_buf(&self->packer.serial, sizeof self->packer.serial);
    *out = &self->base;
    if (bucket_format_read(self->schema->options, self->schema->collation, &self->format)) {
        return true;
    }
    source_close(*out);
    *out = NULL;
    return error_set(err, ERROR_QUERY_PLAN_KILLED, "the time series has been replaced by another kind of collection");
}
