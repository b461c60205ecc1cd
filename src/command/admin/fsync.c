/* fsync, with its lock, and fsyncUnlock.
 *
 * The lock has two gates. Write commands wait at the first, where they hold nothing that a reader could need. The
 * store's own stops all else: expiry, erasure, the applier, and a write command that is slow to end. */
#include "base/clock.h"
#include "base/logger.h"
#include "command/core/client.h"
#include "command/core/command.h"

enum { DRAIN_US = 1000 * 1000, LOCK_TIMEOUT_DEFAULT_MS = 90 * 1000 };

struct fsync_args {
    bool locks;
    int64_t timeout_ms;
};

static const struct option_spec fsync_options[] = {
    {"lock", OPTION_FLAG, offsetof(struct fsync_args, locks)},
    {"fsyncLockAcquisitionTimeoutMillis", OPTION_INTEGER, offsetof(struct fsync_args, timeout_ms), .min = INT32_MIN,
     .max = INT32_MAX},
    {"async", OPTION_IGNORED},
    {0},
};

static bool lock(struct request *request, int64_t timeout_ms, struct error *err) {
    struct service *service = request->service;
    struct operation *op = request->op;
    int64_t limit_us = clock_steady_us() + (timeout_ms > 0 ? timeout_ms : LOCK_TIMEOUT_DEFAULT_MS) * 1000;
    op->deadline_us = op->deadline_us != 0 ? min_int64(op->deadline_us, limit_us) : limit_us;
    gate_close(&service->writes);
    if (!gate_await_empty(&service->writes, op, clock_steady_us() + DRAIN_US, err) ||
        !engine_freeze(service->engine, op, err)) {
        gate_open(&service->writes);
        return false;
    }
    logger_write(LOGGER_WARNING, "COMMAND", "%s locked the server: writes, removal and erasure wait for fsyncUnlock",
                 request->client->name);
    return true;
}

static bool add_lock(struct request *request, int64_t timeout_ms, struct error *err) {
    struct service *service = request->service;
    if (service->fsync_locks == 0 && !lock(request, timeout_ms, err)) {
        return false;
    }
    builder_add(&request->reply, "info", value_text("writes now wait for db.fsyncUnlock()"));
    builder_add(&request->reply, "lockCount", value_int64(++service->fsync_locks));
    return true;
}

/* A locked store has been flushed already. */
static bool flush(struct request *request, struct error *err) {
    struct engine *engine = request->service->engine;
    builder_add(&request->reply, "numFiles", value_int32(1));
    return request->service->fsync_locks > 0 || (engine_sync(engine, err) && engine_flush(engine, err));
}

static bool fsync_run(struct request *request, const void *data, struct error *err) {
    const struct fsync_args *args = data;
    if (!turn_take(&request->service->fsync_turn, request->op, false, err)) {
        return false;
    }
    bool ok = args->locks ? add_lock(request, args->timeout_ms, err) : flush(request, err);
    turn_end(&request->service->fsync_turn);
    return ok;
}

static bool unlock_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct service *service = request->service;
    if (!turn_take(&service->fsync_turn, request->op, false, err)) {
        return false;
    }
    bool is_locked = service->fsync_locks > 0;
    if (is_locked && --service->fsync_locks == 0) {
        engine_thaw(service->engine);
        gate_open(&service->writes);
        logger_write(LOGGER_INFO, "COMMAND", "%s unlocked the server", request->client->name);
    }
    builder_add(&request->reply, "info", value_text("one lock is released"));
    builder_add(&request->reply, "lockCount", value_int64(service->fsync_locks));
    turn_end(&service->fsync_turn);
    return is_locked || error_set(err, ERROR_ILLEGAL_OPERATION, "fsyncUnlock found the server not locked");
}

const struct command command_fsync = {.name = "fsync",
                                      .run = fsync_run,
                                      .options = fsync_options,
                                      .args_size = sizeof(struct fsync_args),
                                      .flags = COMMAND_ADMIN_ONLY};
const struct command command_fsync_unlock = {.name = "fsyncUnlock", .run = unlock_run, .flags = COMMAND_ADMIN_ONLY};
