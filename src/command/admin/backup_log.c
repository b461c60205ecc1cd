/* The command behind `ebb backup --follow`; see data/followers.h.
 *
 *     {backupLog: FOLLOWER}                            answers {log, number, time}: the place where it starts
 *     {backupLog: FOLLOWER, log, number, time, parts}  answers {bytes, head}: the records after that place
 *
 * Both also give keptSeconds, which is how long the follower may stay away. */
#include "base/logger.h"
#include "command/core/client.h"
#include "command/core/command.h"
#include "data/followers.h"
#include "doc/number.h"

struct backup_log_args {
    int64_t log, number, time_us, parts;
};

static const struct option_spec backup_log_options[] = {
    {"log", OPTION_INTEGER, offsetof(struct backup_log_args, log)},
    {"number", OPTION_INTEGER, offsetof(struct backup_log_args, number), .max = INT64_MAX},
    {"time", OPTION_INTEGER, offsetof(struct backup_log_args, time_us), .max = INT64_MAX},
    {"parts", OPTION_INTEGER, offsetof(struct backup_log_args, parts), .max = UINT32_MAX},
    {0},
};

static bool begin(struct request *request, struct bookmark bookmark, struct error *err) {
    if (!followers_begin(request->op, request->service->engine, &bookmark, err)) {
        return false;
    }
    logger_write(LOGGER_INFO, "STORE", "keeping commits for a backup that follows, on %s", request->client->name);
    builder_add(&request->reply, "log", value_int64((int64_t)bookmark.log));
    builder_add(&request->reply, "number", value_int64((int64_t)bookmark.place.number));
    builder_add(&request->reply, "time", value_int64(bookmark.place.time_us));
    return true;
}

static bool backup_log_run(struct request *request, const void *arguments, struct error *err) {
    const struct backup_log_args *args = arguments;
    int64_t follower = 0;
    if (!number_to_exact_int64(request->argument, &follower) || follower == 0) {
        return error_set(err, ERROR_BAD_VALUE, "backupLog must be a whole number, other than 0, that names the backup");
    }
    struct bookmark bookmark = {(uint64_t)follower, (uint64_t)args->log, {(uint64_t)args->number, args->time_us}};
    builder_add(&request->reply, "keptSeconds", value_int64(request->service->parameters.backup_log_s));
    if (bookmark.log == 0) {
        return begin(request, bookmark, err);
    }
    struct delivered_records records = {.bytes = {.arena = request->arena}};
    if (!followers_continue(request->op, request->service->engine, bookmark, (uint32_t)args->parts, &records, err)) {
        return false;
    }
    builder_add(&request->reply, "head", value_int64((int64_t)records.head));
    builder_add(&request->reply, "bytes",
                value_binary(request->arena, BSON_SUBTYPE_BINARY, buffer_slice(&records.bytes)));
    return true;
}

const struct command command_backup_log = {.name = "backupLog",
                                           .run = backup_log_run,
                                           .options = backup_log_options,
                                           .args_size = sizeof(struct backup_log_args),
                                           .flags = COMMAND_ADMIN_ONLY | COMMAND_UNPROFILED};
