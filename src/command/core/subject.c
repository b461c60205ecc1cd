#include "command/core/subject.h"

#include "command/core/namespace.h"
#include "data/txn/transaction.h"

static void release_collection(void *collection) {
    collection_release(collection);
}

static void release_schema(void *schema) {
    schema_release(schema);
}

struct subject subject_of(struct request *request, struct collection *collection) {
    const struct schema *schema = collection_schema(collection);
    arena_defer(request->arena, release_schema, (void *)schema);
    return (struct subject){collection, schema};
}

static struct subject adopt(struct request *request, struct collection *collection) {
    arena_defer(request->arena, release_collection, collection);
    return subject_of(request, collection);
}

struct subject subject_find(struct request *request, const char *ns) {
    struct collection *collection = catalog_find_for(request->op, request->service->engine, ns);
    return collection != NULL ? adopt(request, collection) : (struct subject){0};
}

bool subject_ensure(struct request *request, struct slice options, struct subject *out, bool *created,
                    struct error *err) {
    struct collection *collection = NULL;
    if (!transaction_ensure(request->op, request->service->engine, request->ns, options, &collection, created, err)) {
        return false;
    }
    *out = adopt(request, collection);
    return true;
}

bool subject_require(struct request *request, const char *ns, struct subject *out, struct error *err) {
    *out = subject_find(request, ns);
    if (out->collection == NULL) {
        return error_set(err, ERROR_NAMESPACE_NOT_FOUND, "ns not found: collection \"%s\" does not exist", ns);
    }
    return subject_refuse_view(request, *out, err);
}

bool subject_refuse_view(struct request *request, struct subject subject, struct error *err) {
    return subject.schema == NULL || subject.schema->view_on == NULL ||
           error_set(err, ERROR_COMMAND_NOT_SUPPORTED_ON_VIEW, "%s needs a collection, but \"%s\" is a view",
                     request->command->name, subject.schema->ns);
}

static bool has_uuid(const struct schema *schema, struct value uuid) {
    return schema != NULL && schema->view_on == NULL &&
           slice_equal(value_binary_bytes(uuid), slice_of(schema->uuid, SCHEMA_UUID_SIZE));
}

bool subject_check_uuid(struct request *request, const char *ns, struct value uuid, struct error *err) {
    struct collection *named =
        value_is_missing(uuid) ? NULL : catalog_find_for(request->op, request->service->engine, ns);
    if (value_is_missing(uuid) || (named != NULL && has_uuid(adopt(request, named).schema, uuid))) {
        return true;
    }
    const char *database = arena_copy_text(request->arena, namespace_database(ns));
    struct collection_list list = catalog_list(request->service->engine, database, request->arena);
    struct value actual = value_null();
    for (size_t i = 0; i < list.count; i++) {
        const struct schema *schema = subject_of(request, list.items[i]).schema;
        actual = has_uuid(schema, uuid) ? value_text(schema->name) : actual;
    }
    struct builder details = builder_document(request->arena);
    builder_add(&details, "db", value_text(database));
    builder_add(&details, "collectionUUID", uuid);
    builder_add(&details, "expectedCollection", value_text(namespace_collection(ns)));
    builder_add(&details, "actualCollection", actual);
    error_fill(err, ERROR_COLLECTION_UUID_MISMATCH, "\"%s\" is not the collection with the UUID that was given", ns);
    err->details = builder_finish(&details);
    return false;
}

int32_t subject_index_count(const struct schema *schema) {
    int32_t count = 0;
    for (size_t i = schema_first_counted_index(schema); i < schema->index_count; i++) {
        count += schema->indexes[i].state == INDEX_READY && schema->indexes[i].rule == NULL;
    }
    return count;
}

int64_t subject_index_bytes(struct subject subject, const struct index *index) {
    return index->primary ? 0 : collection_disk_bytes(subject.collection, index);
}

struct disk_use subject_disk_use(struct subject subject) {
    struct disk_use use = {.documents = collection_disk_bytes(subject.collection, NULL)};
    for (size_t i = 0; i < subject.schema->index_count; i++) {
        use.indexes += subject_index_bytes(subject, &subject.schema->indexes[i]);
    }
    return use;
}
