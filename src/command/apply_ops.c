/* applyOps, with which `mongorestore --oplogReplay` replays what a mongod did during its dump.
 *
 * Each entry needs the privileges of the ordinary command that does the same. The dump may hold its effect already, or
 * that of a later one, so an insert replaces, and an entry for what is gone does nothing. The whole is not atomic. */
#include "base/text.h"
#include "command/access/access.h"
#include "command/access/restoring.h"
#include "command/core/namespace.h"
#include "command/crud/writing.h"
#include "command/parse.h"
#include "doc/update/oplog_diff.h"

struct entry {
    char kind; /* 'i', 'u', 'd', 'c' or 'n' */
    const char *ns;
    struct resource resource;
    struct slice object;
    struct value id; /* Of the document that it is about. */
    bool bypasses_validation;
};

static bool apply_entries(struct request *request, struct slice entries, bool bypasses_validation, struct error *err);

/* Runs it with the client's privileges. It is no failure if the dump holds its effect already. */
static bool run_command(struct request *request, const char *database, struct slice body, struct error *err) {
    struct request inner = *request;
    const void *args = NULL;
    inner.database = database;
    inner.reply = builder_document(request->arena);
    inner.permits = (struct buffer){0};
    return (request_enter(&inner, body, &args, err) && inner.command->run(&inner, args, err)) ||
           err->code == ERROR_NAMESPACE_NOT_FOUND || err->code == ERROR_INDEX_NOT_FOUND ||
           (err->code == ERROR_NAMESPACE_EXISTS && strcmp(inner.command->name, "create") == 0);
}

/* The entry holds the one index's spec beside the command's name. */
static struct slice index_command(struct arena *arena, struct slice object) {
    struct builder command = builder_document(arena);
    builder_add(&command, "createIndexes", document_get(object, "createIndexes"));
    builder_open_array(&command, "indexes");
    builder_push(&command, value_document(document_with(arena, object, "createIndexes", value_missing())));
    builder_close(&command);
    return builder_finish(&command);
}

/* Entries for these are skipped or handled apart. mongod's versions and signing keys mean nothing to Ebb, and the
 * collections of users, roles and views are not made by `create`. */
static bool is_servers_own(const char *ns) {
    return accounts_own(ns) || strcmp(ns, "admin.system.keys") == 0 ||
           strcmp(namespace_collection(ns), "system.views") == 0;
}

static bool apply_command(struct request *request, const struct entry *entry, struct error *err) {
    struct arena *arena = request->arena;
    const char *database = entry->resource.database;
    struct field first = value_first_field(value_document(entry->object));
    if (slice_is(first.name, "applyOps") && first.value.type == BSON_TYPE_ARRAY) {
        return apply_entries(request, first.value.bytes, entry->bypasses_validation, err);
    }
    if (slice_is(first.name, "create") && first.value.type == BSON_TYPE_UTF8) {
        const char *ns = arena_format(arena, "%s.%.*s", database, SLICE_ARGS(first.value.bytes));
        return is_servers_own(ns) ||
               run_command(request, database, document_with(arena, entry->object, "temp", value_missing()), err);
    }
    if (slice_is(first.name, "renameCollection")) {
        struct value drops = value_bool(value_is_true(document_get(entry->object, "dropTarget")));
        return run_command(request, "admin", document_with(arena, entry->object, "dropTarget", drops), err);
    }
    if (slice_is(first.name, "createIndexes")) {
        return run_command(request, database, index_command(arena, entry->object), err);
    }
    return text_lists_word(" drop dropDatabase dropIndexes collMod convertToCapped ", first.name)
               ? run_command(request, database, entry->object, err)
               : error_set(err, ERROR_NOT_IMPLEMENTED, "applyOps does not support the command \"%.*s\"",
                           SLICE_ARGS(first.name));
}

/* Missing for an entry that holds a whole document. */
static struct value diff_of(const struct entry *entry) {
    bool has_version = entry->kind == 'u' && !value_is_missing(document_get(entry->object, "$v"));
    return has_version ? document_get(entry->object, "diff") : value_missing();
}

/* mongod keeps a view as a document of system.views, whose _id is its namespace. */
static bool apply_to_view(struct request *request, const struct entry *entry, struct error *err) {
    const char *database = entry->resource.database;
    if (entry->id.type != BSON_TYPE_UTF8 || !value_is_missing(diff_of(entry))) {
        return error_set(err, ERROR_BAD_VALUE, "an entry for system.views must hold a whole view");
    }
    struct value name = value_text(namespace_collection(arena_copy_text(request->arena, entry->id.bytes)));
    struct target target = target_open(NULL, request->service->engine,
                                       account_id(request->arena, database, (const char *)name.bytes.data));
    bool is_view = target_is_view(&target);
    target_close(&target);
    struct builder create = builder_document(request->arena);
    builder_add(&create, "create", name);
    builder_add_all(&create, document_with(request->arena, entry->object, "_id", value_missing()));
    return (!is_view ||
            run_command(request, database, document_with(request->arena, document_empty(), "drop", name), err)) &&
           (entry->kind == 'd' || run_command(request, database, builder_finish(&create), err));
}

static bool apply_to_account(struct request *request, const void *data, struct error *err) {
    const struct entry *entry = data;
    const struct account_kind *kind = strcmp(entry->ns, users_kind.ns) == 0 ? &users_kind : &roles_kind;
    struct slice stored;
    struct slice wanted = entry->object;
    if (entry->id.type != BSON_TYPE_UTF8) {
        return error_set(err, ERROR_BAD_VALUE, "the _id of a %s must be a string", kind->noun);
    }
    if (!accounts_find(request, kind, arena_copy_text(request->arena, entry->id.bytes), &stored, err)) {
        return false;
    }
    if (stored.size == 0 && entry->kind != 'i') {
        return true;
    }
    if (entry->kind == 'd') {
        return restoring_remove(request, kind, stored, err);
    }
    return (value_is_missing(diff_of(entry)) ||
            oplog_diff_apply(diff_of(entry).bytes, stored, request->arena, &wanted, err)) &&
           restoring_put(request, kind, wanted, err);
}

static bool apply_to_document(struct request *request, const struct entry *entry, struct error *err) {
    struct builder filter = builder_document(request->arena);
    builder_open_document(&filter, "_id");
    builder_add(&filter, "$eq", entry->id);
    builder_close(&filter);
    struct modify_spec spec = {.filter = builder_finish(&filter),
                               .is_diff = !value_is_missing(diff_of(entry)),
                               .upsert = entry->kind == 'i',
                               .bypass_validation = entry->bypasses_validation,
                               .keep_empty_timestamps = true};
    if (entry->kind != 'd') {
        spec.update = spec.is_diff ? diff_of(entry) : value_document(entry->object);
    }
    writing_complete_spec(request, &spec);
    enum action needs = (entry->kind == 'd' ? ACTION_REMOVE : ACTION_UPDATE) | (spec.upsert ? ACTION_INSERT : 0) |
                        (spec.bypass_validation ? ACTION_BYPASS_VALIDATION : 0);
    struct modify_result result;
    struct arena scratch = {0};
    struct target target = target_open(request->op, request->service->engine, entry->ns);
    bool ok = access_require(request, needs, entry->resource, err) && namespace_check_writable(entry->ns, err) &&
              modify_run(request->op, &target, &spec, &scratch, &result, err);
    target_close(&target);
    arena_free(&scratch);
    return ok;
}

static bool read_entry(struct arena *arena, struct slice given, struct entry *out, struct error *err) {
    struct value kind = document_get(given, "op");
    struct value ns = document_get(given, "ns");
    struct value object = document_get(given, "o");
    if (kind.type != BSON_TYPE_UTF8 || !text_lists_word(" i u d c n ", kind.bytes) || ns.type != BSON_TYPE_UTF8 ||
        object.type != BSON_TYPE_DOCUMENT) {
        return error_set(err, ERROR_BAD_VALUE, "an entry of applyOps needs op (i, u, d, c or n), ns and o");
    }
    out->kind = (char)kind.bytes.data[0];
    out->ns = arena_copy_text(arena, ns.bytes);
    out->resource = resource_of(arena, out->ns);
    out->object = object.bytes;
    if (out->kind == 'n' || out->kind == 'c') {
        return out->kind == 'n' || namespace_check(arena, ns.bytes, err);
    }
    struct value key = out->kind == 'u' ? document_get(given, "o2") : object;
    out->id = value_get(key, "_id");
    if (value_is_missing(out->id)) {
        return error_set(err, ERROR_NO_SUCH_KEY, "an entry of applyOps needs its document's _id");
    }
    bool is_readable =
        value_is_missing(diff_of(out)) ? !value_is_operator(object) : diff_of(out).type == BSON_TYPE_DOCUMENT;
    return (is_readable ||
            error_set(err, ERROR_NOT_IMPLEMENTED, "applyOps supports only the updates of MongoDB 5.0 and later")) &&
           namespace_check(arena, ns.bytes, err);
}

static bool apply_entry(struct request *request, const struct entry *entry, struct error *err) {
    if (entry->kind == 'n' || entry->kind == 'c') {
        return entry->kind == 'n' || apply_command(request, entry, err);
    }
    if (strcmp(entry->ns, users_kind.ns) == 0 || strcmp(entry->ns, roles_kind.ns) == 0) {
        return accounts_change(request, entry, apply_to_account, err);
    }
    if (strcmp(entry->resource.collection, "system.views") == 0) {
        return apply_to_view(request, entry, err);
    }
    return is_servers_own(entry->ns) || apply_to_document(request, entry, err);
}

/* The depth of the command bounds the recursion. */
static bool apply_entries(struct request *request, struct slice entries, bool bypasses_validation, struct error *err) {
    FOR_EACH_FIELD (given, entries) {
        struct entry entry = {.bypasses_validation = bypasses_validation};
        if (given.value.type != BSON_TYPE_DOCUMENT) {
            return options_refuse_type("applyOps", "applyOps", "an array of documents", given.value, err);
        }
        if (!operation_check(request->op, err) || !read_entry(request->arena, given.value.bytes, &entry, err) ||
            !apply_entry(request, &entry, err)) {
            return false;
        }
    }
    return true;
}

static bool apply_ops_run(struct request *request, const void *bypasses_validation, struct error *err) {
    if (request->argument.type != BSON_TYPE_ARRAY) {
        return options_refuse_type("applyOps", "applyOps", "an array", request->argument, err);
    }
    size_t count = document_count(request->argument.bytes);
    builder_add(&request->reply, "applied", value_integer((int64_t)count));
    builder_open_array(&request->reply, "results");
    for (size_t i = 0; i < min_size(count, COMMAND_BATCH_MAX); i++) {
        builder_push(&request->reply, value_bool(true));
    }
    builder_close(&request->reply);
    return (count == 0 || writing_check_count(count, err)) &&
           apply_entries(request, request->argument.bytes, *(const bool *)bypasses_validation, err);
}

static const struct option_spec apply_ops_options[] = {
    {"bypassDocumentValidation", OPTION_FLAG},
    {"allowAtomic", OPTION_IGNORED}, /* It only permits what neither Ebb nor mongod does any more. */
    {"preCondition", OPTION_UNSUPPORTED},
    {0},
};

/* An entry may hold a user's credentials. */
const struct command command_apply_ops = {.name = "applyOps",
                                          .run = apply_ops_run,
                                          .options = apply_ops_options,
                                          .args_size = sizeof(bool),
                                          .flags = COMMAND_WRITES | COMMAND_SECRET};
