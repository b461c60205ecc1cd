/* The dbHash command. It is for comparing copies, so it covers what is stored, expired or not. */
#include "base/clock.h"
#include "command/access/access.h"
#include "command/core/md5.h"
#include "command/core/namespace.h"
#include "command/core/subject.h"
#include "data/clock/horizon.h"
#include "data/read/read.h"
#include "data/schema/extent.h"

static bool hash_documents(struct request *request, struct collection *collection, struct slice *out,
                           struct error *err) {
    struct md5 digest;
    struct read read;
    if (!md5_begin(request->arena, &digest, err) || !read_open(request->op, collection, READ_SNAPSHOT, &read, err)) {
        return false;
    }
    read.horizon_ms = HORIZON_NONE;
    struct scan *scan = scan_open(&read, NULL, (struct scan_range){0});
    struct scan_entry entry;
    struct slice document;
    bool ok = true;
    while (ok && (ok = scan_next(scan, &entry, err)) && entry.position.size > 0 &&
           (ok = scan_document(scan, &document, err))) {
        md5_add(digest, document);
        if (read_should_renew(&read)) {
            struct scan_range rest = {.lower = key_successor(request->arena, entry.position)};
            scan_close(scan);
            scan = (ok = read_renew(&read, err)) ? scan_open(&read, NULL, rest) : NULL;
        }
    }
    scan_close(scan);
    read_close(&read);
    *out = md5_finish(digest);
    return ok;
}

static bool is_chosen(struct request *request, const struct schema *schema, struct slice names) {
    bool chosen = document_is_empty(names);
    FOR_EACH_FIELD (name, names) {
        chosen |= value_identical(name.value, value_text(schema->name));
    }
    return chosen && schema->view_on == NULL && strcmp(schema->name, PROFILE_COLLECTION) != 0 &&
           (access_actions(request, (struct resource){schema->database, schema->name}) & ACTION_FIND) != 0;
}

static bool db_hash_run(struct request *request, const void *args, struct error *err) {
    struct slice names = *(const struct slice *)args;
    FOR_EACH_FIELD (name, names) {
        if (name.value.type != BSON_TYPE_UTF8) {
            return options_refuse_type("dbHash", "collections", "an array of strings", name.value, err);
        }
    }
    struct collection_list list = catalog_list(request->service->engine, request->database, request->arena);
    struct builder *reply = &request->reply;
    struct builder capped = builder_array(request->arena);
    struct builder uuids = builder_document(request->arena);
    struct md5 all;
    bool ok = md5_begin(request->arena, &all, err);
    builder_add(reply, "host", value_text(request->service->host_and_port));
    builder_open_document(reply, "collections");
    for (size_t i = 0; ok && i < list.count; i++) {
        const struct schema *schema = subject_of(request, list.items[i]).schema;
        struct slice hash = {0};
        if (is_chosen(request, schema, names) && (ok = hash_documents(request, list.items[i], &hash, err))) {
            builder_add(reply, schema->name, value_string(hash));
            builder_push(&capped, schema->capped ? value_text(schema->name) : value_missing());
            builder_add(&uuids, schema->name,
                        value_binary(request->arena, BSON_SUBTYPE_UUID, slice_of(schema->uuid, SCHEMA_UUID_SIZE)));
            md5_add(all, hash);
        }
    }
    if (ok) {
        builder_close(reply);
        builder_add(reply, "capped", builder_finish_value(&capped));
        builder_add(reply, "uuids", builder_finish_value(&uuids));
        builder_add(reply, "md5", value_string(md5_finish(all)));
        builder_add(reply, "timeMillis", value_integer((clock_steady_us() - request->op->status.started_us) / 1000));
    }
    return ok;
}

static const struct option_spec db_hash_options[] = {{"collections", OPTION_ARRAY}, {0}};

const struct command command_db_hash = {.name = "dbHash",
                                        .alias = "dbhash",
                                        .run = db_hash_run,
                                        .options = db_hash_options,
                                        .args_size = sizeof(struct slice)};
