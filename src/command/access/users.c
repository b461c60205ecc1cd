#include "command/access/users.h"

#include <openssl/sha.h>

#include "command/core/namespace.h"
#include "data/read/read.h"
#include "doc/key.h"
#include "query/target.h"

enum { ERROR_USER_EXISTS = 51003 };

const char *user_id(struct arena *arena, const char *database, const char *name) {
    return arena_format(arena, "%s.%s", database, name);
}

const char *user_shown_name(struct arena *arena, const char *id) {
    return arena_format(arena, "%s@%.*s", namespace_collection(id), SLICE_ARGS(namespace_database(id)));
}

struct slice user_digest(struct arena *arena, const char *id) {
    const char *name = id[0] != '\0' ? user_shown_name(arena, id) : "";
    return slice_of(SHA256((const uint8_t *)name, strlen(name), arena_alloc(arena, SHA256_DIGEST_LENGTH)),
                    SHA256_DIGEST_LENGTH);
}

struct value user_describe_id(struct arena *arena, const char *id) {
    struct builder pair = builder_document(arena);
    builder_add(&pair, "user", value_text(namespace_collection(id)));
    builder_add(&pair, "db", value_string(namespace_database(id)));
    return builder_finish_value(&pair);
}

struct value user_mechanisms(struct arena *arena, struct slice user) {
    struct builder names = builder_array(arena);
    FOR_EACH_FIELD (credential, document_get(user, "credentials").bytes) {
        builder_push(&names, value_string(credential.name));
    }
    return builder_finish_value(&names);
}

static struct slice record_of(struct arena *arena, const char *id) {
    struct buffer record = {.arena = arena};
    key_add(&record, value_text(id), NULL);
    return buffer_slice(&record);
}

bool users_find(struct request *request, const char *id, struct slice *out, struct error *err) {
    struct collection *users = catalog_find(request->service->engine, USERS_NS);
    struct operation_counts counts = request->op->counts; /* This is no part of the command's own work. */
    struct read read = {0};
    *out = (struct slice){0};
    bool ok = users == NULL || (read_open(request->op, users, READ_POINT, &read, err) &&
                                read_record(&read, record_of(request->arena, id), request->arena, out, err));
    read_close(&read);
    collection_release(users);
    request->op->counts = counts;
    return ok;
}

static bool visit_scan(struct scan *scan, const char *database, user_visitor visit, void *context, struct error *err) {
    struct scan_entry entry;
    while (scan_next(scan, &entry, err)) {
        struct slice user;
        if (entry.position.size == 0) {
            return true;
        }
        if (!scan_document(scan, &user, err)) {
            return false;
        }
        bool is_wanted =
            user.size > 0 && (database == NULL || value_identical(document_get(user, "db"), value_text(database)));
        if (is_wanted && !visit(context, user, err)) {
            return false;
        }
    }
    return false;
}

bool users_visit(struct request *request, const char *database, user_visitor visit, void *context, struct error *err) {
    struct collection *users = catalog_find(request->service->engine, USERS_NS);
    struct read read = {0};
    bool ok = users == NULL || read_open(request->op, users, READ_SNAPSHOT, &read, err);
    if (ok && users != NULL) {
        struct scan *scan = scan_open(&read, NULL, (struct scan_range){0});
        ok = visit_scan(scan, database, visit, context, err);
        scan_close(scan);
    }
    read_close(&read);
    collection_release(users);
    return ok;
}

static bool stop_at_first(UNUSED void *context, UNUSED struct slice user, UNUSED struct error *err) {
    return false;
}

bool users_are_absent(struct request *request) {
    struct error ignored;
    return users_visit(request, NULL, stop_at_first, NULL, &ignored);
}

bool users_insert(struct request *request, struct slice user, struct error *err) {
    struct target target = target_open(NULL, request->service->engine, USERS_NS);
    size_t inserted = 0;
    bool ok = target_insert(request->op, &target, (struct write_options){.bypass_validation = true}, &user, 1,
                            &inserted, err);
    target_close(&target);
    if (!ok && err->code == ERROR_DUPLICATE_KEY) {
        return error_set(err, ERROR_USER_EXISTS, "user \"%.*s\" already exists; change it with updateUser",
                         SLICE_ARGS(document_get(user, "_id").bytes));
    }
    return ok;
}

bool users_modify(struct request *request, const char *id, write_decide decide, void *context, struct error *err) {
    struct collection *users = catalog_find(request->service->engine, USERS_NS);
    struct slice record = record_of(request->arena, id);
    struct write_result result = {0};
    bool ok = users == NULL || write_modify(request->op, users, (struct write_options){.bypass_validation = true},
                                            &record, 1, decide, context, &result, err);
    collection_release(users);
    return ok && (result.matched > 0 || error_set(err, ERROR_USER_NOT_FOUND, "user \"%s\" not found", id));
}
