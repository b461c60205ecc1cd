#include "command/monitor/log_history.h"

#include "base/memory.h"
#include "command/core/command.h"

enum { LOG_HISTORY_LINES = 1024 };

struct log_history {
    pthread_mutex_t mutex;
    size_t total; /* Line n is at n % LOG_HISTORY_LINES. */
    struct buffer lines[LOG_HISTORY_LINES];
};

struct log_history *log_history_new(void) {
    struct log_history *history = memory_zeroed(sizeof *history);
    pthread_mutex_init(&history->mutex, NULL);
    return history;
}

void log_history_free(struct log_history *history) {
    if (history == NULL) {
        return;
    }
    for (size_t i = 0; i < LOG_HISTORY_LINES; i++) {
        buffer_free(&history->lines[i]);
    }
    pthread_mutex_destroy(&history->mutex);
    free(history);
}

void log_history_add(struct log_history *history, struct slice line) {
    pthread_mutex_lock(&history->mutex);
    buffer_set(&history->lines[history->total++ % LOG_HISTORY_LINES], line);
    pthread_mutex_unlock(&history->mutex);
}

/* Returns how many lines there have ever been. */
static size_t push_lines(struct log_history *history, struct builder *array) {
    pthread_mutex_lock(&history->mutex);
    size_t total = history->total;
    for (size_t n = total - min_size(total, LOG_HISTORY_LINES); n < total; n++) {
        builder_push(array, value_string(buffer_slice(&history->lines[n % LOG_HISTORY_LINES])));
    }
    pthread_mutex_unlock(&history->mutex);
    return total;
}

static bool get_log_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct builder *reply = &request->reply;
    struct log_history *history = request->service->host.log_history;
    if (request->argument.type != BSON_TYPE_UTF8) {
        return options_refuse_type("getLog", "getLog", "a string", request->argument, err);
    }
    struct slice name = request->argument.bytes;
    if (slice_is(name, "*")) {
        builder_open_array(reply, "names");
        builder_push(reply, value_text("global"));
        builder_push(reply, value_text("startupWarnings"));
        builder_close(reply);
        return true;
    }
    if (!slice_is(name, "global") && !slice_is(name, "startupWarnings")) {
        return error_set(err, ERROR_OPERATION_FAILED, "there is no log named \"%.*s\"", SLICE_ARGS(name));
    }
    builder_open_array(reply, "log");
    size_t total = history != NULL && slice_is(name, "global") ? push_lines(history, reply) : 0;
    builder_close(reply);
    builder_add(reply, "totalLinesWritten", value_integer((int64_t)total));
    return true;
}

const struct command command_get_log = {.name = "getLog", .run = get_log_run, .flags = COMMAND_ADMIN_ONLY};
