/* The dbHash command. It is for comparing copies, so it covers what is stored, expired or not. */
#include <openssl/evp.h>
#include <openssl/md5.h>
#include <stdio.h>

#include "base/clock.h"
#include "command/access/access.h"
#include "command/core/subject.h"
#include "command/monitor/profiler.h"
#include "data/clock/horizon.h"
#include "data/read/read.h"
#include "data/schema/extent.h"

struct digest_text {
    char text[2 * MD5_DIGEST_LENGTH + 1];
};

static void free_digest(void *digest) {
    EVP_MD_CTX_free(digest);
}

static bool digest_begin(struct arena *arena, EVP_MD_CTX **out, struct error *err) {
    *out = EVP_MD_CTX_new();
    arena_defer(arena, free_digest, *out);
    return (*out != NULL && EVP_DigestInit_ex(*out, EVP_md5(), NULL) == 1) ||
           error_set(err, ERROR_INTERNAL, "OpenSSL offers no MD5 here, which dbHash needs");
}

static struct digest_text digest_finish(EVP_MD_CTX *digest) {
    uint8_t bytes[MD5_DIGEST_LENGTH] = {0};
    struct digest_text out;
    EVP_DigestFinal_ex(digest, bytes, NULL);
    for (size_t i = 0; i < sizeof bytes; i++) {
        snprintf(out.text + 2 * i, sizeof "ff", "%02x", bytes[i]);
    }
    return out;
}

static bool hash_documents(struct request *request, struct collection *collection, struct digest_text *out,
                           struct error *err) {
    EVP_MD_CTX *digest = NULL;
    struct read read;
    if (!digest_begin(request->arena, &digest, err) || !read_open(request->op, collection, READ_SNAPSHOT, &read, err)) {
        return false;
    }
    read.horizon_ms = HORIZON_NONE;
    struct scan *scan = scan_open(&read, NULL, (struct scan_range){0});
    struct scan_entry entry;
    struct slice document;
    bool ok = true;
    while (ok && (ok = scan_next(scan, &entry, err)) && entry.position.size > 0 &&
           (ok = scan_document(scan, &document, err))) {
        EVP_DigestUpdate(digest, document.data, document.size);
        if (read_should_renew(&read)) {
            struct scan_range rest = {.lower = key_successor(request->arena, entry.position)};
            scan_close(scan);
            scan = (ok = read_renew(&read, err)) ? scan_open(&read, NULL, rest) : NULL;
        }
    }
    scan_close(scan);
    read_close(&read);
    *out = digest_finish(digest);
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
    EVP_MD_CTX *all = NULL;
    bool ok = digest_begin(request->arena, &all, err);
    builder_add(reply, "host", value_text(request->service->host_and_port));
    builder_open_document(reply, "collections");
    for (size_t i = 0; ok && i < list.count; i++) {
        const struct schema *schema = subject_of(request, list.items[i]).schema;
        struct digest_text hash;
        if (is_chosen(request, schema, names) && (ok = hash_documents(request, list.items[i], &hash, err))) {
            builder_add(reply, schema->name, value_text(hash.text));
            builder_push(&capped, schema->capped ? value_text(schema->name) : value_missing());
            builder_add(&uuids, schema->name,
                        value_binary(request->arena, BSON_SUBTYPE_UUID, slice_of(schema->uuid, SCHEMA_UUID_SIZE)));
            EVP_DigestUpdate(all, hash.text, strlen(hash.text));
        }
    }
    if (ok) {
        builder_close(reply);
        builder_add(reply, "capped", builder_finish_value(&capped));
        builder_add(reply, "uuids", builder_finish_value(&uuids));
        struct digest_text hash = digest_finish(all);
        builder_add(reply, "md5", value_text(hash.text));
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
