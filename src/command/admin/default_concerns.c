/* getDefaultRWConcern and setDefaultRWConcern. The defaults are one document, in MongoDB's form. */
#include "base/clock.h"
#include "command/core/concern.h"
#include "command/core/membership.h"
#include "command/core/system_documents.h"

enum { ERROR_NO_DEFAULTS_ALONE = 51300 };

static bool load(struct request *request, struct slice *stored, struct error *err) {
    if (membership_replica(request) == NULL) {
        return error_set(err, ERROR_NO_DEFAULTS_ALONE, "%s needs a replica set", request->command->name);
    }
    return concern_load_defaults(request, stored, err);
}

static void describe(struct request *request, struct slice stored) {
    struct builder *reply = &request->reply;
    struct value read = document_get(stored, "defaultReadConcern");
    struct value write = document_get(stored, "defaultWriteConcern");
    struct slice local = document_with(request->arena, document_empty(), "level", value_text("local"));
    struct slice majority = document_with(request->arena, document_empty(), "w", value_text("majority"));
    majority = document_with(request->arena, majority, "wtimeout", value_int32(0));
    builder_add(reply, "defaultReadConcern", value_is_missing(read) ? value_document(local) : read);
    builder_add(reply, "defaultWriteConcern", value_is_missing(write) ? value_document(majority) : write);
    builder_add(reply, "updateOpTime", document_get(stored, "updateOpTime"));
    builder_add(reply, "updateWallClockTime", document_get(stored, "updateWallClockTime"));
    builder_add(reply, "defaultWriteConcernSource", value_text(value_is_missing(write) ? "implicit" : "global"));
    builder_add(reply, "defaultReadConcernSource", value_text(value_is_missing(read) ? "implicit" : "global"));
    builder_add(reply, "localUpdateWallClockTime", value_date(clock_wall_ms())); /* They are read at each use. */
}

static const struct option_spec get_options[] = {{"inMemory", OPTION_BOOL}, {0}};

static bool get_run(struct request *request, const void *in_memory, struct error *err) {
    struct slice stored = {0};
    if (!load(request, &stored, err)) {
        return false;
    }
    describe(request, stored);
    builder_add(&request->reply, "inMemory", *(const bool *)in_memory ? value_bool(true) : value_missing());
    return true;
}

struct set_args {
    struct slice read, write;
};

static const struct option_spec set_options[] = {
    {"defaultReadConcern", OPTION_DOCUMENT, offsetof(struct set_args, read)},
    {"defaultWriteConcern", OPTION_DOCUMENT, offsetof(struct set_args, write)},
    {0},
};

static bool edit_read_concern(struct request *request, struct slice given, struct slice *defaults, struct error *err) {
    struct value concern = {0};
    if (!concern_parse_default_read(given, request->arena, &concern, err)) {
        return false;
    }
    *defaults = document_with(request->arena, *defaults, "defaultReadConcern", concern);
    return true;
}

static bool edit_write_concern(struct request *request, struct slice given, struct slice *defaults, struct error *err) {
    struct value concern = {0};
    if (document_is_empty(given)) {
        return value_is_missing(document_get(*defaults, "defaultWriteConcern")) ||
               error_set(err, ERROR_ILLEGAL_OPERATION, "a default write concern can be changed, but not unset");
    }
    if (!concern_parse_default_write(given, request->arena, &concern, err)) {
        return false;
    }
    *defaults = document_with(request->arena, *defaults, "defaultWriteConcern", concern);
    return true;
}

static bool change(struct request *request, const struct set_args *args, struct error *err) {
    struct arena *arena = request->arena;
    struct slice stored = {0};
    if (!load(request, &stored, err)) {
        return false;
    }
    if (args->read.size == 0 && args->write.size == 0) {
        return error_set(err, ERROR_BAD_VALUE, "setDefaultRWConcern needs defaultReadConcern or defaultWriteConcern");
    }
    struct slice defaults = document_with(arena, stored, "_id", value_text(CONCERN_DEFAULTS_ID));
    if ((args->read.size > 0 && !edit_read_concern(request, args->read, &defaults, err)) ||
        (args->write.size > 0 && !edit_write_concern(request, args->write, &defaults, err))) {
        return false;
    }
    defaults = document_with(arena, defaults, "updateOpTime", value_timestamp(request->op->cluster_time));
    defaults = document_with(arena, defaults, "updateWallClockTime", value_date(clock_wall_ms()));
    describe(request, defaults);
    struct engine *engine = request->service->engine;
    return stored.size == 0 ? system_document_insert(request->op, engine, CONCERN_DEFAULTS_NS, defaults, err)
                            : system_document_change(request->op, engine, CONCERN_DEFAULTS_NS,
                                                     (struct write_decision){WRITE_REPLACE, defaults}, err);
}

static bool set_run(struct request *request, const void *args, struct error *err) {
    if (!turn_take(&request->service->defaults_turn, request->op, false, err)) {
        return false;
    }
    bool ok = change(request, args, err);
    turn_end(&request->service->defaults_turn);
    return ok;
}

const struct command command_get_default_concerns = {.name = "getDefaultRWConcern",
                                                     .run = get_run,
                                                     .options = get_options,
                                                     .args_size = sizeof(bool),
                                                     .flags = COMMAND_ADMIN_ONLY};
const struct command command_set_default_concerns = {.name = "setDefaultRWConcern",
                                                     .run = set_run,
                                                     .options = set_options,
                                                     .args_size = sizeof(struct set_args),
                                                     .flags = COMMAND_ADMIN_ONLY | COMMAND_WRITES};
