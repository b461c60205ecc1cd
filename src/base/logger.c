#include "base/logger.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"

/* Lines are built on the stack, so that running out of memory can be logged too. */
enum { TIME_SIZE = 40 };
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

static void format_time(char out[TIME_SIZE]) {
    int64_t now_ms = clock_wall_ms();
    time_t seconds = now_ms / 1000;
    struct tm utc = {0};
    size_t size = strftime(out, TIME_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    snprintf(out + size, TIME_SIZE - size, ".%03dZ", (int)(now_ms % 1000));
}

/* Escapes the characters in `quoted`, and every control, with DEL and the C1 ones, which a terminal would obey. */
static char *add_escaped(char *line, const char *message, const char *quoted) {
    for (const uint8_t *at = (const uint8_t *)message; *at != '\0'; at++) {
        if (at[0] == 0xc2 && at[1] < 0xa0) {
            line += sprintf(line, "\\u%04x", *++at);
        } else if (*at < ' ' || *at == 0x7f) {
            line += sprintf(line, "\\u%04x", *at);
        } else {
            if (strchr(quoted, *at) != NULL) {
                *line++ = '\\';
            }
            *line++ = (char)*at;
        }
    }
    *line = '\0';
    return line;
}

void logger_write(enum logger_level level, const char *component, const char *format, ...) {
    static const char severities[] = {[LOGGER_ERROR] = 'E', [LOGGER_WARNING] = 'W', [LOGGER_INFO] = 'I'};
    char message[MESSAGE_SIZE_MAX] = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_repair(message);

    char time[TIME_SIZE];
    char plain[LINE_SIZE_MAX];
    char json[LINE_SIZE_MAX];
    format_time(time);
    add_escaped(plain, message, "");
    int heading =
        sprintf(json, "{\"t\":\"%s\",\"s\":\"%c\",\"c\":\"%.32s\",\"msg\":\"", time, severities[level], component);
    char *end = stpcpy(add_escaped(json + heading, message, "\"\\"), "\"}");

    pthread_mutex_lock(&mutex);
    if (current_sink != NULL) {
        current_sink(current_context,
                     &(struct logger_event){level, time, component, plain, slice_of(json, (size_t)(end - json))});
    }
    pthread_mutex_unlock(&mutex);
}
