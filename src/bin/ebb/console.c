#include "bin/ebb/console.h"

#include <signal.h>
#include <unistd.h>

#include "bin/ebb/glyphs.h"

static bool is_status_showing;
static bool is_optional;

static PRINTF_LIKE(3, 0) void print(FILE *to, bool ends_line, const char *format, va_list arguments) {
    struct arena arena = {0};
    struct buffer text = {.arena = &arena};
    buffer_format_list(&text, format, arguments);
    if (is_status_showing) {
        fputs("\r\033[K", stdout);
        fflush(stdout);
    }
    fprintf(to, "%s%s", glyphs_escape(&arena, buffer_slice(&text)), ends_line ? "\n" : "");
    fflush(to);
    is_status_showing = !ends_line;
    arena_free(&arena);
}

void console_say(FILE *to, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print(to, true, format, arguments);
    va_end(arguments);
}

void console_show_status(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print(stdout, !isatty(STDOUT_FILENO), format, arguments);
    va_end(arguments);
}

void console_make_optional(void) {
    is_optional = true;
    signal(SIGPIPE, SIG_IGN);
}

bool console_flush(struct error *err) {
    return (fflush(stdout) == 0 && !ferror(stdout)) || is_optional ||
           error_set(err, ERROR_INTERNAL, "cannot write the output: %m");
}
