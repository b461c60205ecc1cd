#include "bin/ebbd/log_file.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/logger.h"

/* A log that cannot be written is no reason to stop serving, so failures are passed over. */
static void write_line(void *context, UNUSED enum logger_level level, struct slice line) {
    struct log_file *log = context;
    fprintf(log->stream, "%.*s\n", SLICE_ARGS(line));
    fflush(log->stream);
    log_history_add(log->history, line);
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

bool log_file_open(const char *path, bool append, struct log_file *out, struct error *err) {
    if (path != NULL && !append && !set_aside(path, err)) {
        return false;
    }
    out->stream = path != NULL ? fopen(path, "ae") : stdout;
    if (out->stream == NULL) {
        return error_set(err, ERROR_FILE_NOT_OPEN, "cannot open the log \"%s\": %m", path);
    }
    out->history = log_history_new();
    logger_set_sink(write_line, out);
    return true;
}

void log_file_close(struct log_file *log) {
    logger_set_sink(NULL, NULL);
    if (log->stream != NULL && log->stream != stdout) {
        fclose(log->stream);
    }
    log_history_free(log->history);
    *log = (struct log_file){0};
}
