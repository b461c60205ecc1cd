#include "query/row_identity.h"

#include "doc/metadata.h"

struct identity_source {
    struct source base;
    bool gives_keys;
    struct arena scratch;
};

static bool identity_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct identity_source *self = (struct identity_source *)source;
    arena_reset(&self->scratch);
    if (!source_next(source->input, op, out, err)) {
        return false;
    }
    if (row_is_end(*out)) {
        return true;
    }
    if (self->gives_keys) {
        struct value key = metadata_get(out->metadata, METADATA_INDEX_KEY);
        out->document = value_is_missing(key) ? document_empty() : key.bytes;
    } else {
        struct value id = metadata_get(out->metadata, METADATA_RECORD_ID);
        out->document = document_with(&self->scratch, out->document, "$recordId", id);
    }
    return true;
}

static void identity_release(struct source *source) {
    arena_free(&((struct identity_source *)source)->scratch);
}

static void identity_explain(const struct source *source, UNUSED bool stats, struct builder *out) {
    bool gives_keys = ((const struct identity_source *)source)->gives_keys;
    builder_add(out, "stage", value_text(gives_keys ? "RETURN_KEY" : "PROJECTION_DEFAULT"));
}

static struct source *identity_new(struct arena *arena, struct source *input, bool gives_keys) {
    static const struct source_type type = {
        .next = identity_next, .pause = identity_release, .close = identity_release, .explain = identity_explain};
    struct identity_source *self = ARENA_NEW(arena, struct identity_source);
    *self = (struct identity_source){.base = {.type = &type, .input = input, .is_stateless = true},
                                     .gives_keys = gives_keys};
    return &self->base;
}

struct source *source_of_keys(struct arena *arena, struct source *input) {
    return identity_new(arena, input, true);
}

struct source *source_with_record_ids(struct arena *arena, struct source *input) {
    return identity_new(arena, input, false);
}
