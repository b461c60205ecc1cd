#include "command/core/system_documents.h"

#include "data/read/read.h"
#include "doc/key.h"
#include "query/target.h"

static struct slice record_of(struct arena *arena, const struct schema *schema, struct value id) {
    struct buffer record = {.arena = arena};
    key_add(&record, id, schema->collation);
    return buffer_slice(&record);
}

bool system_document_find(struct operation *op, struct engine *engine, const char *ns, const char *id,
                          struct slice *out, struct error *err) {
    struct collection *collection = catalog_find(engine, ns);
    struct operation_counts counts = op->counts;
    struct read read = {0};
    *out = (struct slice){0};
    bool ok = collection == NULL ||
              (read_open(op, collection, READ_POINT, &read, err) &&
               read_record(&read, record_of(&op->arena, read.schema, value_text(id)), &op->arena, out, err));
    if (!value_identical(document_get(*out, "_id"), value_text(id))) {
        *out = (struct slice){0}; /* Under a collation, another name may have the same key. */
    }
    read_close(&read);
    collection_release(collection);
    op->counts = counts;
    return ok;
}

bool system_document_insert(struct operation *op, struct engine *engine, const char *ns, struct slice document,
                            struct error *err) {
    struct target target = target_open(NULL, engine, ns);
    size_t inserted = 0;
    bool ok =
        target_insert(op, &target, (struct write_options){.bypass_validation = true}, &document, 1, &inserted, err);
    target_close(&target);
    return ok;
}

static bool decide_as_told(void *decision, UNUSED struct slice current, UNUSED struct arena *arena,
                           struct write_decision *out, UNUSED struct error *err) {
    *out = *(const struct write_decision *)decision;
    return true;
}

bool system_document_change(struct operation *op, struct engine *engine, const char *ns, struct write_decision decision,
                            struct error *err) {
    struct collection *collection = catalog_find(engine, ns);
    if (collection == NULL) {
        return true;
    }
    const struct schema *schema = collection_schema(collection);
    struct slice record = record_of(&op->arena, schema, document_get(decision.document, "_id"));
    schema_release(schema);
    struct write_result result = {0};
    bool ok = write_modify(op, collection, (struct write_options){.bypass_validation = true}, &record, 1,
                           decide_as_told, &decision, &result, err);
    collection_release(collection);
    return ok;
}
