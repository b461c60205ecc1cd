/* libebb: include/ebb.h over a service. Each call copies what the host lent it, and has a worker do the rest. */
#include "ebb.h"

#include <stdio.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/files.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/text.h"
#include "bin/libebb/workers.h"
#include "command/core/client.h"
#include "command/core/command.h"
#include "command/dispatch.h"
#include "command/service.h"
#include "doc/validate.h"

/* The handle is the service. */
static struct service *service_of(struct ebb *ebb) {
    return (struct service *)ebb;
}

/* What goes to a worker and comes back. It is on the heap, because after a halt it outlives the call. */
struct call {
    struct service *service;
    struct service_options options; /* To open. */
    struct ebb_reply reply;
    struct error err; /* Its code is 0 for success. */
    struct slice command;
    char name[]; /* The directory's or the database's. The command follows it. */
};

static int report(const struct error *err, struct ebb_error *out) {
    if (err->code != 0 && out != NULL) {
        out->code = err->code;
        snprintf(out->message, sizeof out->message, "%s", err->message);
    }
    return err->code;
}

static int refuse(int code, const char *message, struct ebb_error *out) {
    struct error err;
    error_fill(&err, code, "%s", message);
    return report(&err, out);
}

static struct call *call_new(const char *name, struct slice command) {
    size_t name_size = strlen(name) + 1;
    struct call *call = malloc(sizeof *call + name_size + command.size);
    if (call != NULL) {
        *call = (struct call){.command = slice_of(call->name + name_size, command.size)};
        memcpy(mempcpy(call->name, name, name_size), command.data, command.size);
    }
    return call;
}

/* Frees the call, and leaves what came of it in *out. */
static void call_finish(struct call *call, void (*work)(void *), struct call *out) {
    *out = (struct call){0};
    enum work_outcome outcome = workers_run(work, call, &out->err);
    if (outcome == WORK_DONE) {
        *out = *call;
    }
    if (outcome != WORK_ABANDONED) {
        free(call);
    }
}

/* The host may change its working directory while the store is open. */
static const char *absolute_path(const char *path, struct arena *arena) {
    char working[PATH_MAX];
    if (path[0] == '/' || path[0] == '\0') {
        return path;
    }
    return getcwd(working, sizeof working) != NULL ? arena_format(arena, "%s/%s", working, path) : NULL;
}

/* The budget is the process's, so a handle that does not set it leaves it as another has. */
static void set_budget(int64_t wanted_bytes) {
    static atomic_bool is_set;
    if (!atomic_exchange(&is_set, true) || wanted_bytes > 0) {
        budget_set_limit(wanted_bytes);
    }
}

static void open_work(void *argument) {
    struct call *call = argument;
    struct arena arena = {0};
    struct error err;
    const char *path = call->options.engine.path = absolute_path(call->name, &arena);
    set_budget(call->options.parameters.working_memory_bytes);
    if (!(path != NULL ? service_open(&call->options, &call->service, &err) : files_fail("find", call->name, &err))) {
        call->err = err;
    }
    arena_free(&arena);
}

static bool read_options(const struct ebb_options *options, struct service_options *out, struct error *err) {
    *out = (struct service_options){.engine.cache_bytes = options->cache_bytes};
    parameters_set_defaults(&out->parameters);
    for (size_t i = 0; options->parameters != NULL && options->parameters[i] != NULL; i++) {
        if (!parameters_assign(&out->parameters, options->parameters[i], err)) {
            return false;
        }
    }
    return true;
}

int ebb_open(const char *path, const struct ebb_options *options, struct ebb **out, struct ebb_error *error) {
    if (out != NULL) {
        *out = NULL;
    }
    if (path == NULL || out == NULL) {
        return refuse(ERROR_BAD_VALUE, "ebb_open needs a path, and a place for the handle", error);
    }
    struct call done = {0};
    if (!read_options(options != NULL ? options : &(struct ebb_options){0}, &done.options, &done.err)) {
        return report(&done.err, error);
    }
    struct call *call = call_new(path, slice_from_text(""));
    if (call == NULL) {
        return refuse(ERROR_EXCEEDED_MEMORY_LIMIT, "there is no memory for the call", error);
    }
    call->options = done.options;
    call_finish(call, open_work, &done);
    workers_dismiss();
    *out = (struct ebb *)done.service;
    return report(&done.err, error);
}

/* bulkWrite has a result for each operation in a cursor, whose first batch need not reach the first failure. */
static struct value first_bulk_failure(struct slice reply) {
    FOR_EACH_FIELD (result, document_get(document_get(reply, "cursor").bytes, "firstBatch").bytes) {
        if (!value_is_true(document_get(result.value.bytes, "ok"))) {
            return result.value;
        }
    }
    return value_missing();
}

/* Sets err to the first failure that a reply reports, if there is one. */
static void read_failure(struct slice reply, struct error *err) {
    struct value write_errors = document_get(reply, "writeErrors");
    struct value failure = document_get(reply, "writeConcernError");
    if (!value_is_true(document_get(reply, "ok"))) {
        failure = value_document(reply);
    } else if (write_errors.type == BSON_TYPE_ARRAY) {
        failure = document_at(write_errors.bytes, 0);
    } else if (value_is_true(document_get(reply, "nErrors"))) {
        failure = first_bulk_failure(reply);
        error_fill(err, ERROR_OPERATION_FAILED, "some of the operations failed; getMore gives their errors");
    }
    if (failure.type == BSON_TYPE_DOCUMENT) {
        error_fill(err, document_get(failure.bytes, "code").int32, "%.*s",
                   SLICE_ARGS(document_get(failure.bytes, "errmsg").bytes));
    }
}

static struct slice answer(struct client *client, const struct call *call, struct arena *arena) {
    struct error err;
    if (!document_validate(call->command, &err)) {
        return client_refuse(client, &err);
    }
    return client_run(
        client, &(struct client_input){.body = document_with(arena, call->command, "$db", value_text(call->name))});
}

static void run_work(void *argument) {
    struct call *call = argument;
    struct arena arena = {0};
    struct client *client = client_open(call->service, "embedded", true);
    struct slice reply = answer(client, call, &arena);
    read_failure(reply, &call->err);
    call->reply = (struct ebb_reply){memcpy(memory_resize(NULL, reply.size), reply.data, reply.size), reply.size};
    client_close(client);
    arena_free(&arena);
}

int ebb_run(struct ebb *ebb, const char *database, const void *command, size_t size, struct ebb_reply *reply,
            struct ebb_error *error) {
    if (reply != NULL) {
        *reply = (struct ebb_reply){0};
    }
    if (ebb == NULL || database == NULL || command == NULL) {
        return refuse(ERROR_BAD_VALUE, "ebb_run needs a handle, a database and a command", error);
    }
    if (!text_is_valid(slice_from_text(database))) {
        return refuse(ERROR_INVALID_NAMESPACE, "the name of a database must be UTF-8", error);
    }
    if (size > COMMAND_BODY_MAX) {
        return refuse(ERROR_BSON_OBJECT_TOO_LARGE, "a command can have at most 16 MiB and 16 KiB", error);
    }
    struct call *call = call_new(database, slice_of(command, size));
    if (call == NULL) {
        return refuse(ERROR_EXCEEDED_MEMORY_LIMIT, "there is no memory for a copy of the command", error);
    }
    struct call done;
    call->service = service_of(ebb);
    call_finish(call, run_work, &done);
    if (reply != NULL) {
        *reply = done.reply;
    } else {
        ebb_reply_free(&done.reply);
    }
    return report(&done.err, error);
}

void ebb_reply_free(struct ebb_reply *reply) {
    if (reply != NULL) {
        free(reply->data);
        *reply = (struct ebb_reply){0};
    }
}

static void close_work(void *service) {
    service_close(service);
}

/* With no worker to be had, the directory stays open until the process ends, as after a halt. */
void ebb_close(struct ebb *ebb) {
    struct error err;
    if (ebb != NULL && workers_run(close_work, service_of(ebb), &err) == WORK_DONE) {
        workers_dismiss();
    }
}

static struct {
    pthread_mutex_t mutex;
    void (*receive)(void *context, const char *line);
} log_receiver = {PTHREAD_MUTEX_INITIALIZER};

static void pass_event(void *context, const struct logger_event *event) {
    log_receiver.receive(context, (const char *)event->json.data);
}

void ebb_set_log(void (*receive)(void *context, const char *line), void *context) {
    pthread_mutex_lock(&log_receiver.mutex);
    logger_set_sink(NULL, NULL);
    log_receiver.receive = receive;
    logger_set_sink(receive != NULL ? pass_event : NULL, context);
    pthread_mutex_unlock(&log_receiver.mutex);
}

const char *ebb_version(void) {
    return EBB_VERSION;
}
