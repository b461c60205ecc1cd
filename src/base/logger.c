#include "base/logger.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"

/* Lines are built on the stack, so that running out of memory can be logged too. */
enum { MESSAGE_SIZE_MAX = 2 * KIB, ESCAPE_SIZE = 6, LINE_SIZE_MAX = MESSAGE_SIZE_MAX * ESCAPE_SIZE + 256 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static logger_sink current_sink;
static void *current_context;

void logger_set_sink(logger_sink sink, void *context) {
    pthread_mutex_lock(&mutex);
    current_sink = sink;
    current_context = context;
    pthread_mutex_unlock(&mutex);
}

static char *add_heading(char *line, enum logger_level level, const char *component) {
    static const char severities[] = {[LOGGER_ERROR] = 'E', [LOGGER_WARNING] = 'W', [LOGGER_INFO] = 'I'};
    int64_t now_ms = clock_wall_ms();
    time_t seconds = now_ms / 1000;
    struct tm utc = {0};
    gmtime_r(&seconds, &utc);
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%S", &utc);
    return line + sprintf(line, "{\"t\":\"%s.%03dZ\",\"s\":\"%c\",\"c\":\"%.32s\",\"msg\":\"", stamp,
                          (int)(now_ms % 1000), severities[level], component);
}

/* Escapes what JSON requires, and also DEL and the C1 controls, which a terminal would obey. */
static char *add_escaped(char *line, const char *message) {
    for (const uint8_t *at = (const uint8_t *)message; *at != '\0'; at++) {
        if (at[0] == 0xc2 && at[1] < 0xa0) {
            line += sprintf(line, "\\u%04x", *++at);
        } else if (*at < ' ' || *at == 0x7f) {
            line += sprintf(line, "\\u%04x", *at);
        } else {
            if (*at == '"' || *at == '\\') {
                *line++ = '\\';
            }
            *line++ = (char)*at;
        }
    }
    return line;
}

void logger_write(enum logger_level level, const char *component, const char *format, ...) {
    char message[MESSAGE_SIZE_MAX] = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_repair(message);

    char line[LINE_SIZE_MAX];
    char *end = stpcpy(add_escaped(add_heading(line, level, component), message), "\"}");

    pthread_mutex_lock(&mutex);
    if (current_sink != NULL) {
        current_sink(current_context, level, slice_of(line, (size_t)(end - line)));
    }
    pthread_mutex_unlock(&mutex);
}
