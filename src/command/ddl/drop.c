/* The commands that take a name away: drop, dropDatabase and renameCollection. */
#include "base/logger.h"
#include "command/access/accounts.h"
#include "command/core/client.h"
#include "command/core/namespace.h"
#include "command/core/subject.h"
#include "command/monitor/profiler.h"
#include "data/ddl/names.h"
#include "data/history/history.h"
#include "data/rules/deliver.h"
#include "doc/number.h"
#include "query/target.h"

enum { ERROR_DROP_DATABASE_ARGUMENT = 5255100 };

/* If somebody else has dropped it first, that is as good. */
static bool drop_collection(struct request *request, struct subject subject, struct error *err) {
    if (!catalog_drop(request->op, subject.collection, err)) {
        return err->code == ERROR_NAMESPACE_NOT_FOUND;
    }
    if (strcmp(subject.schema->name, PROFILE_COLLECTION) == 0) {
        profiler_drop_member_entries(request->service->profiler, subject.schema->database);
    }
    logger_write(LOGGER_INFO, "COMMAND", "%s dropped \"%s\"", request->client->name, subject.schema->ns);
    return true;
}

static bool check_not_in_use(struct request *request, const struct schema *schema, struct error *err) {
    if (accounts_own(schema->ns)) {
        return error_set(err, ERROR_ILLEGAL_OPERATION, "\"%s\" is about users and roles; use dropUser and dropRole",
                         schema->ns);
    }
    return strcmp(schema->name, PROFILE_COLLECTION) != 0 ||
           profiler_settings(request->service->profiler, schema->database, request->arena).level == PROFILE_OFF ||
           error_set(err, ERROR_ILLEGAL_OPERATION, "\"%s\" is in use; set the profiling level to 0 first", schema->ns);
}

static bool drop_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct subject subject = subject_find(request, request->ns);
    if (subject.collection == NULL) {
        return true;
    }
    if (subject.schema->view_on == NULL) {
        builder_add(&request->reply, "nIndexesWas", value_int32(subject_index_count(subject.schema)));
    }
    builder_add(&request->reply, "ns", value_text(request->ns));
    return check_not_in_use(request, subject.schema, err) &&
           deliver_before_drop(request->op, request->service->engine, request->ns, err) &&
           drop_collection(request, subject, err);
}

static bool drop_collections(struct request *request, bool only_with_targets, bool *has_dropped, struct error *err) {
    struct collection_list list = catalog_list(request->service->engine, request->database, request->arena);
    *has_dropped |= list.count > 0;
    for (size_t i = 0; i < list.count; i++) {
        struct subject subject = subject_of(request, list.items[i]);
        bool has_moved_away = strcmp(subject.schema->database, request->database) != 0;
        if (!has_moved_away && (!only_with_targets || rules_include(subject.schema, RULES_WITH_TARGETS)) &&
            !drop_collection(request, subject, err)) {
            return false;
        }
    }
    return true;
}

static bool drop_database_run(struct request *request, UNUSED const void *args, struct error *err) {
    if (!value_is_number(request->argument)) {
        return options_refuse_type("dropDatabase", "dropDatabase", "a number", request->argument, err);
    }
    if (number_to_option(request->argument) != 1) {
        return error_set(err, ERROR_DROP_DATABASE_ARGUMENT,
                         "dropDatabase takes the value 1, and drops the database that it is run on");
    }
    if (strcmp(request->database, "admin") == 0) {
        return error_set(err, ERROR_ILLEGAL_OPERATION, "the database \"admin\" cannot be dropped");
    }
    /* Profiling is turned off first, or the profile entry of this very command would create the database again. */
    struct profiler *profiler = request->service->profiler;
    struct profile_settings settings = profiler_settings(profiler, request->database, request->arena);
    settings.level = PROFILE_OFF;
    settings.filter = (struct slice){0};
    if (!profiler_configure(profiler, request->op, request->database, &settings, err)) {
        return false;
    }
    /* The rules and their messages go first, or they would create their targets again. */
    struct engine *engine = request->service->engine;
    bool has_dropped = false;
    return drop_collections(request, true, &has_dropped, err) &&
           deliver_cancel_database(request->op, engine, request->database, err) &&
           drop_collections(request, false, &has_dropped, err) &&
           (!has_dropped || catalog_note_dropped_database(request->op, engine, request->database, err));
}

struct rename_args {
    const char *to;
    struct value drop_target; /* True, or the UUID of the collection to drop. */
    struct value uuid;
};

static const struct option_spec rename_options[] = {
    {"to", OPTION_STRING, offsetof(struct rename_args, to), .required = true},
    {"dropTarget", OPTION_VALUE, offsetof(struct rename_args, drop_target)},
    {"collectionUUID", OPTION_UUID, offsetof(struct rename_args, uuid)},
    {"stayTemp", OPTION_BOOL, .discarded = true}, /* Users cannot make temporary collections. */
    {0},
};

static bool rename_run(struct request *request, const void *arguments, struct error *err) {
    const struct rename_args *args = arguments;
    struct subject source;
    if (request->argument.type != BSON_TYPE_UTF8) {
        return options_refuse_type("renameCollection", "renameCollection", "a string", request->argument, err);
    }
    bool names_target = args->drop_target.type == BSON_TYPE_BINARY;
    if (!names_target && !value_is_nullish(args->drop_target) && args->drop_target.type != BSON_TYPE_BOOL) {
        return options_refuse_type("renameCollection", "dropTarget", "a boolean or a UUID", args->drop_target, err);
    }
    if ((names_target && !options_check_uuid("dropTarget", args->drop_target, err)) ||
        !namespace_check(request->arena, request->argument.bytes, err) ||
        !namespace_check(request->arena, slice_from_text(args->to), err) ||
        !target_refuse_oplog(request->service->engine, args->to, err)) {
        return false;
    }
    const char *from = arena_copy_text(request->arena, request->argument.bytes);
    if (strcmp(from, args->to) == 0) {
        return error_set(err, ERROR_ILLEGAL_OPERATION, "\"%s\" cannot be renamed to its own name", from);
    }
    bool is_profile = strcmp(namespace_collection(from), PROFILE_COLLECTION) == 0;
    if (!namespace_check_writable(args->to, err) || (!is_profile && !namespace_check_writable(from, err))) {
        err->code = ERROR_ILLEGAL_OPERATION;
        return false;
    }
    if (names_target && !slice_equal(namespace_database(from), namespace_database(args->to))) {
        return error_set(err, ERROR_INVALID_OPTIONS, "dropTarget can be a UUID only within one database");
    }
    if (!subject_check_uuid(request, from, args->uuid, err) ||
        (names_target && !subject_check_uuid(request, args->to, args->drop_target, err)) ||
        !subject_require(request, from, &source, err) || !check_not_in_use(request, source.schema, err)) {
        return false;
    }
    const struct schema *target = subject_find(request, args->to).schema;
    if (target != NULL && target->view_on != NULL) {
        return error_set(err, ERROR_NAMESPACE_EXISTS, "target namespace exists: \"%s\" is a view; drop it first",
                         args->to);
    }
    bool drops_target = value_is_true(args->drop_target);
    return (!drops_target || deliver_before_drop(request->op, request->service->engine, args->to, err)) &&
           history_follow_rename(request->op, request->service->engine, from, args->to, err) &&
           catalog_rename(request->op, source.collection, args->to, drops_target, err);
}

const struct command command_drop = {.name = "drop",
                                     .run = drop_run,
                                     .flags = COMMAND_ON_COLLECTION | COMMAND_WRITES | COMMAND_STABLE_API |
                                              COMMAND_TAKES_UUID};
const struct command command_drop_database = {
    .name = "dropDatabase", .run = drop_database_run, .flags = COMMAND_WRITES | COMMAND_STABLE_API};
const struct command command_rename_collection = {.name = "renameCollection",
                                                  .run = rename_run,
                                                  .options = rename_options,
                                                  .args_size = sizeof(struct rename_args),
                                                  .flags = COMMAND_ADMIN_ONLY | COMMAND_WRITES};
