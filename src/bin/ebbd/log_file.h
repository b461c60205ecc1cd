/* bin/ebbd/log_file.h: where ebbd's log goes: to a file or standard output, and to the history that getLog shows. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "command/log_history.h"

struct log_file {
    FILE *stream;
    struct log_history *history;
};

/* Makes it the logger's sink. `path` is NULL for standard output. Unless `append` is set, a file that is there
 * already is renamed, not lost. On success the caller must call log_file_close(), and not move *out. */
MUST_USE bool log_file_open(const char *path, bool append, struct log_file *out, struct error *err);
void log_file_close(struct log_file *log); /* Accepts a zeroed one. */
