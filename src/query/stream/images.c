/* Adds fullDocumentBeforeChange to events, and fullDocument to those of updates. */
#include "query/find.h"
#include "query/stream/internal.h"

struct images_stage {
    struct stage base;
    const struct change_stream *stream;
    struct expr_env env;
};

/* The document as it is now; empty if it is gone or has expired. */
static bool look_up(struct images_stage *stage, struct operation *op, struct slice *out, struct error *err) {
    const struct history_item *item = &stage->stream->item;
    struct arena *arena = &stage->base.scratch;
    struct collection *collection = catalog_find(stage->stream->engine, item->origin.ns);
    const struct schema *schema = collection != NULL ? collection_schema(collection) : NULL;
    struct source *source = NULL;
    struct row row = {0};
    bool ok = true;
    if (schema != NULL && schema->view_on == NULL) {
        struct slice equal = document_with(arena, document_empty(), "$eq", item->event.id);
        struct find_spec find = {.filter = document_with(arena, document_empty(), "_id", value_document(equal)),
                                 .limit = 1,
                                 .env = stage->env};
        find.env.collation = schema->collation;
        ok = (find_open(op, collection, &find, arena, &source, err) && source_next(source, op, &row, err)) ||
             err->code == ERROR_QUERY_PLAN_KILLED;
    }
    *out = arena_copy(arena, row.document);
    source_close(source);
    schema_release(schema);
    collection_release(collection);
    return ok;
}

static bool add_image(struct images_stage *stage, const char *name, enum image_mode mode, struct slice image,
                      struct row *row, struct error *err) {
    if (mode == IMAGE_REQUIRED && image.size == 0) {
        return error_set(err, ERROR_NO_MATCHING_DOCUMENT,
                         "%s is required, but changeStreamPreAndPostImages was off when \"%s\" changed", name,
                         stage->stream->item.origin.ns);
    }
    if (mode != IMAGE_OFF) {
        row->document = document_with(&stage->base.scratch, row->document, name,
                                      image.size > 0 ? value_document(image) : value_null());
    }
    return true;
}

static bool images_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct images_stage *stage = (struct images_stage *)source;
    const struct change_stream *stream = stage->stream;
    if (!stage_pull(&stage->base, op, out, err)) {
        return false;
    }
    const struct event *event = &stream->item.event;
    bool updates = event->kind == EVENT_UPDATE || event->kind == EVENT_TRIM;
    if (row_is_end(*out) ||
        !(updates || event->kind == EVENT_REPLACE || event->kind == EVENT_DELETE || event->kind == EVENT_EXPIRE)) {
        return true;
    }
    struct slice after = event->after;
    return add_image(stage, "fullDocumentBeforeChange", stream->before_mode, event->before, out, err) &&
           (!updates || ((stream->after_mode != IMAGE_LOOKUP || look_up(stage, op, &after, err)) &&
                         add_image(stage, "fullDocument", stream->after_mode, after, out, err)));
}

static bool images_keep(const struct stage *base, struct slice name) {
    const struct change_stream *stream = ((const struct images_stage *)base)->stream;
    return !(stream->after_mode != IMAGE_OFF && slice_is(name, "fullDocument")) &&
           !slice_is(name, "fullDocumentBeforeChange");
}

void images_add(struct parser *parser, struct change_stream *stream) {
    static const struct stage_type type = {.source = {.next = images_next, .explain = stage_explain},
                                           .keeps = images_keep};
    struct images_stage *stage = STAGE_ADD(parser, &type, struct images_stage);
    stage->base.name = "$changeStreamImages";
    stage->stream = stream;
    stage->env = parser->scope.env;
    stage->env.metadata_wanted = NULL;
}
