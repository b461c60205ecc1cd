#include "bin/ebbd/log_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/logger.h"

/* A log that cannot be written is no reason to stop serving, so failures are passed over. */
static void write_event(void *context, const struct logger_event *event) {
    static const char *const prefixes[] = {
        [LOGGER_ERROR] = "error: ", [LOGGER_WARNING] = "warning: ", [LOGGER_INFO] = ""};
    struct log_file *log = context;
    if (log->options.uses_syslog) {
        static const int priorities[] = {
            [LOGGER_ERROR] = LOG_ERR, [LOGGER_WARNING] = LOG_WARNING, [LOGGER_INFO] = LOG_INFO};
        syslog(priorities[event->level], "%s", (const char *)event->json.data);
    } else if (log->is_terminal) {
        dprintf(log->descriptor, "%s  %-8s %s%s\n", event->time, event->component, prefixes[event->level],
                event->message);
    } else {
        struct iovec parts[] = {{(void *)event->json.data, event->json.size}, {"\n", 1}};
        UNUSED ssize_t written = writev(log->descriptor, parts, COUNT_OF(parts));
    }
    log_history_add(log->history, event->json);
}

static bool set_aside(const char *path, struct error *err) {
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) {
        return true;
    }
    int64_t now_ms = clock_wall_ms();
    time_t now_s = now_ms / 1000;
    struct tm parts;
    char stamp[sizeof "2000-01-01T00-00-00"] = "";
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H-%M-%S", gmtime_r(&now_s, &parts));

    struct arena arena = {0};
    bool ok = rename(path, arena_format(&arena, "%s.%s.%03" PRId64, path, stamp, now_ms % 1000)) == 0 ||
              error_set(err, ERROR_FILE_NOT_OPEN, "cannot rename the old log \"%s\": %m; try --logappend", path);
    arena_free(&arena);
    return ok;
}

static bool open_path(const char *path, bool appends, int *out, struct error *err) {
    if (!appends && !set_aside(path, err)) {
        return false;
    }
    *out = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return *out >= 0 || error_set(err, ERROR_FILE_NOT_OPEN, "cannot open the log \"%s\": %m", path);
}

static bool rotates_by(const struct log_options *options, const char *how) {
    return strcmp(options->rotation != NULL ? options->rotation : "reopen", how) == 0;
}

bool log_file_check(const struct log_options *options, struct error *err) {
    if (options->uses_syslog && options->path != NULL) {
        return error_set(err, ERROR_BAD_VALUE, "--syslog and --logpath exclude each other");
    }
    return rotates_by(options, "reopen") || rotates_by(options, "rename") ||
           error_set(err, ERROR_BAD_VALUE, "--logRotate must be reopen or rename, not \"%s\"", options->rotation);
}

bool log_file_open(const struct log_options *options, struct log_file *out, struct error *err) {
    *out = (struct log_file){
        .options = *options, .rotation_mutex = PTHREAD_MUTEX_INITIALIZER, .descriptor = STDOUT_FILENO};
    if (options->path != NULL && !open_path(options->path, options->appends, &out->descriptor, err)) {
        return false;
    }
    if (options->uses_syslog) {
        openlog("ebbd", LOG_PID, LOG_USER);
    }
    out->is_terminal = isatty(out->descriptor);
    out->history = log_history_new();
    logger_set_sink(write_event, out);
    return true;
}

bool log_file_reopen(struct log_file *log, struct error *err) {
    int fresh = -1;
    if (log->options.path == NULL) {
        return true;
    }
    pthread_mutex_lock(&log->rotation_mutex);
    bool ok = open_path(log->options.path, rotates_by(&log->options, "reopen"), &fresh, err);
    if (ok) {
        dup3(fresh, log->descriptor, O_CLOEXEC);
        close(fresh);
        logger_write(LOGGER_INFO, "CONTROL", "reopened the log");
    } else {
        logger_write(LOGGER_ERROR, "CONTROL", "the log goes on here: %s", err->message);
    }
    pthread_mutex_unlock(&log->rotation_mutex);
    return ok;
}

void log_file_close(struct log_file *log) {
    logger_set_sink(NULL, NULL);
    if (log->options.path != NULL) {
        close(log->descriptor);
    }
    log_history_free(log->history);
}

static void print_event(UNUSED void *context, const struct logger_event *event) {
    fprintf(stderr, "ebbd: %s\n", event->message);
}

void log_to_stderr(const char *message) {
    logger_set_sink(print_event, NULL);
    logger_write(LOGGER_ERROR, "CONTROL", "%s", message);
    logger_set_sink(NULL, NULL);
}
