/* base/logger.h: the server's log, one JSON line an event. Any thread may write to it.
 *
 * The message is escaped, so users' text in it stays text. Nothing is written until a sink is set. */
#pragma once

#include "base/slice.h"

enum logger_level { LOGGER_ERROR, LOGGER_WARNING, LOGGER_INFO };

struct logger_event {
    enum logger_level level;
    const char *time; /* "2030-01-31T12:00:00.000Z" */
    const char *component;
    const char *message; /* One line of UTF-8, with nothing that a terminal would obey. */
    struct slice json;   /* All of these. It has no newline, and is followed by a NUL. */
};

/* Gets each event, one call at a time. */
typedef void (*logger_sink)(void *context, const struct logger_event *event);
void logger_set_sink(logger_sink sink, void *context); /* NULL silences the log. */

/* `component` is a short constant such as "EXPIRY". Messages are cut at 2 KiB. */
void logger_write(enum logger_level level, const char *component, const char *format, ...) PRINTF_LIKE(3, 4);
