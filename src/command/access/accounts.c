#include "command/access/accounts.h"

#include "base/logger.h"
#include "command/core/client.h"
#include "command/core/system_documents.h"
#include "data/read/read.h"
#include "query/target.h"

#define VERSION_NS "admin.system.version"

enum { ERROR_ROLE_EXISTS = 51002, ERROR_USER_EXISTS = 51003, LIST_SIZE_MAX = 256 * MIB };

const struct account_kind users_kind = {"user", "admin.system.users", ERROR_USER_NOT_FOUND, ERROR_USER_EXISTS};
const struct account_kind roles_kind = {"role", "admin.system.roles", ERROR_ROLE_NOT_FOUND, ERROR_ROLE_EXISTS};

const char *account_id(struct arena *arena, const char *database, const char *name) {
    return arena_format(arena, "%s.%s", database, name);
}

bool accounts_own(const char *ns) {
    return strcmp(ns, users_kind.ns) == 0 || strcmp(ns, roles_kind.ns) == 0 || strcmp(ns, VERSION_NS) == 0;
}

bool accounts_find(struct request *request, const struct account_kind *kind, const char *id, struct slice *out,
                   struct error *err) {
    return system_document_find(request->op, request->service->engine, kind->ns, id, out, err);
}

static bool visit_scan(struct scan *scan, const char *database, account_visitor visit, void *context,
                       struct error *err) {
    struct scan_entry entry;
    while (scan_next(scan, &entry, err)) {
        struct slice account;
        if (entry.position.size == 0) {
            return true;
        }
        if (!scan_document(scan, &account, err)) {
            return false;
        }
        bool is_wanted = account.size > 0 &&
                         (database == NULL || value_identical(document_get(account, "db"), value_text(database)));
        if (is_wanted && !visit(context, account, err)) {
            return false;
        }
    }
    return false;
}

bool accounts_visit(struct request *request, const char *ns, const char *database, account_visitor visit, void *context,
                    struct error *err) {
    struct target target = target_open(NULL, request->service->engine, ns);
    struct read read = {0};
    bool ok = target.collection == NULL || (target_refuse_view(&target, err) &&
                                            read_open(request->op, target.collection, READ_SNAPSHOT, &read, err));
    if (ok && target.collection != NULL) {
        struct scan *scan = scan_open(&read, NULL, (struct scan_range){0});
        ok = visit_scan(scan, database, visit, context, err);
        scan_close(scan);
    }
    read_close(&read);
    target_close(&target);
    return ok;
}

static bool add_to_list(void *context, struct slice account, struct error *err) {
    struct buffer *list = context;
    *BUFFER_PUSH(list, struct slice) = arena_copy(list->arena, account);
    return list->arena->size <= LIST_SIZE_MAX ||
           error_set(err, ERROR_EXCEEDED_MEMORY_LIMIT, "one command may change %d MiB of users and roles",
                     LIST_SIZE_MAX / MIB);
}

bool accounts_list(struct request *request, const char *ns, const char *database, struct documents *out,
                   struct error *err) {
    struct buffer list = {.arena = request->arena};
    bool ok = accounts_visit(request, ns, database, add_to_list, &list, err);
    *out = (struct documents){BUFFER_ITEMS(&list, struct slice), BUFFER_COUNT(&list, struct slice)};
    return ok;
}

static bool stop_at_first(UNUSED void *context, UNUSED struct slice account, UNUSED struct error *err) {
    return false;
}

bool accounts_have_no_user(struct request *request) {
    struct error ignored;
    return accounts_visit(request, users_kind.ns, NULL, stop_at_first, NULL, &ignored);
}

bool accounts_change(struct request *request, const void *args,
                     bool (*run)(struct request *, const void *, struct error *), struct error *err) {
    if (!turn_take(&request->service->accounts_turn, request->op, false, err)) {
        return false;
    }
    bool ok = run(request, args, err) && accounts_note_version(request->op, request->service->engine, err);
    turn_end(&request->service->accounts_turn);
    return ok;
}

/* Always true. */
static bool log_change(const struct request *request, const struct account_kind *kind, struct slice account) {
    logger_write(LOGGER_INFO, "ACCESS", "%s, logged in as \"%s\", ran %s on the %s \"%.*s\"", request->client->name,
                 request->op->status.user, request->command->name, kind->noun,
                 SLICE_ARGS(document_get(account, "_id").bytes));
    return true;
}

bool accounts_insert(struct request *request, const struct account_kind *kind, struct slice account,
                     struct error *err) {
    if (system_document_insert(request->op, request->service->engine, kind->ns, account, err)) {
        return log_change(request, kind, account);
    }
    return err->code == ERROR_DUPLICATE_KEY && error_set(err, kind->taken_code, "%s \"%.*s\" already exists",
                                                         kind->noun, SLICE_ARGS(document_get(account, "_id").bytes));
}

static bool modify(struct request *request, const struct account_kind *kind, struct write_decision decision,
                   struct error *err) {
    return system_document_change(request->op, request->service->engine, kind->ns, decision, err) &&
           log_change(request, kind, decision.document);
}

bool accounts_replace(struct request *request, const struct account_kind *kind, struct slice account,
                      struct error *err) {
    return modify(request, kind, (struct write_decision){WRITE_REPLACE, account}, err);
}

bool accounts_remove(struct request *request, const struct account_kind *kind, struct slice account,
                     struct error *err) {
    /* Dropping the last user must not bring the localhost exception back. */
    request->service->access.has_had_users = true;
    return modify(request, kind, (struct write_decision){WRITE_DELETE, account}, err);
}

static bool exists(struct engine *engine, const char *ns) {
    struct collection *collection = catalog_find(engine, ns);
    bool found = collection != NULL;
    collection_release(collection);
    return found;
}

bool accounts_note_version(struct operation *op, struct engine *engine, struct error *err) {
    struct slice stored;
    if (!exists(engine, users_kind.ns) && !exists(engine, roles_kind.ns)) {
        return true;
    }
    if (!system_document_find(op, engine, VERSION_NS, "authSchema", &stored, err)) {
        return false;
    }
    struct builder version = builder_document(&op->arena);
    builder_add(&version, "_id", value_text("authSchema"));
    builder_add(&version, "currentVersion", value_int32(ACCOUNTS_VERSION));
    return stored.size > 0 || system_document_insert(op, engine, VERSION_NS, builder_finish(&version), err) ||
           err->code == ERROR_DUPLICATE_KEY;
}
