/* bin/ebbd/log_file.h: where ebbd's log goes: to a file, syslog or standard output, and to the history that getLog
 * shows. A terminal gets plain lines, and anything else JSON. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "command/monitor/log_history.h"

struct log_options {
    const char *path; /* NULL for standard output. */
    bool uses_syslog;
    bool appends;         /* Otherwise a file that is there already is renamed, not lost. */
    const char *rotation; /* "rename", or else "reopen" or NULL. */
};

struct log_file {
    struct log_options options;
    pthread_mutex_t rotation_mutex;
    int descriptor;
    bool is_terminal;
    struct log_history *history;
};

MUST_USE bool log_file_check(const struct log_options *options, struct error *err);

/* Makes it the logger's sink. On success the caller must call log_file_close(), and not move *out. */
MUST_USE bool log_file_open(const struct log_options *options, struct log_file *out, struct error *err);
/* From any thread: opens the path again, while other threads write. No line is lost: if it fails, the old file goes on
 * and says so. */
bool log_file_reopen(struct log_file *log, struct error *err);
void log_file_close(struct log_file *log);

/* Prints "ebbd: " and the message to standard error, escaped as in the log. No log may be open. */
void log_to_stderr(const char *message);
