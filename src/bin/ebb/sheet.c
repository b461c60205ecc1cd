#include "bin/ebb/sheet.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "bin/ebb/glyphs.h"

static PRINTF_LIKE(3, 0) void add_span(struct sheet *sheet, enum tone tone, const char *format, va_list arguments) {
    struct buffer text = {0};
    buffer_format_list(&text, format, arguments);
    const char *escaped = glyphs_escape(sheet->spans.arena, buffer_slice(&text));
    *BUFFER_PUSH(&sheet->spans, struct span) = (struct span){escaped, tone};
    buffer_free(&text);
}

void sheet_add(struct sheet *sheet, enum tone tone, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_span(sheet, tone, format, arguments);
    va_end(arguments);
}

void sheet_line(struct sheet *sheet, enum tone tone, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_span(sheet, tone, format, arguments);
    va_end(arguments);
    sheet_end_line(sheet);
}

void sheet_end_line(struct sheet *sheet) {
    *BUFFER_PUSH(&sheet->spans, struct span) = (struct span){0};
    sheet->line_count++;
}

struct sheet sheet_for_output(struct arena *arena) {
    struct winsize size;
    return (struct sheet){.spans.arena = arena,
                          .width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0};
}

short tone_colour(enum tone tone) {
    enum { RED = 1, GREEN, YELLOW, BLUE, MAGENTA, CYAN };
    static const short colours[TONE_COUNT] = {
        [TONE_GOOD] = GREEN, [TONE_HELD] = MAGENTA, [TONE_WARN] = YELLOW, [TONE_BAD] = RED, [TONE_PLOT] = CYAN};
    return colours[tone];
}

bool colour_is_wanted(void) {
    const char *terminal = getenv("TERM");
    const char *refusal = getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && terminal != NULL && strcmp(terminal, "dumb") != 0 &&
           (refusal == NULL || refusal[0] == '\0');
}

void sheet_print(const struct sheet *sheet) {
    enum { ANSI_BOLD = 1, ANSI_FAINT = 2, ANSI_COLOURS = 30 };
    bool in_colour = colour_is_wanted();
    for (size_t i = 0; i < BUFFER_COUNT(&sheet->spans, struct span); i++) {
        struct span span = BUFFER_ITEMS(&sheet->spans, struct span)[i];
        if (!in_colour || span.tone == TONE_PLAIN) {
            fputs(span.text != NULL ? span.text : "\n", stdout);
            continue;
        }
        int code = span.tone == TONE_STRONG  ? ANSI_BOLD
                   : span.tone == TONE_QUIET ? ANSI_FAINT
                                             : ANSI_COLOURS + tone_colour(span.tone);
        printf("\033[%dm%s\033[m", code, span.text);
    }
}
