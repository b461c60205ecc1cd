/* command/monitor/log_history.h: the latest lines of the log, for the getLog command. Any thread may use it. */
#pragma once

#include "base/slice.h"

struct log_history *log_history_new(void);
void log_history_free(struct log_history *history); /* Accepts NULL. */

/* Copies the line, and forgets the oldest if there are many. */
void log_history_add(struct log_history *history, struct slice line);
