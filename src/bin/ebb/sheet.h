/* bin/ebb/sheet.h: lines of text in a few tones, for standard output or the screen.
 *
 * `struct sheet sheet = {.spans.arena = arena}` is empty. Whatever is added is escaped, so names stay text. */
#pragma once

#include "base/buffer.h"

enum tone { TONE_PLAIN, TONE_QUIET, TONE_STRONG, TONE_GOOD, TONE_HELD, TONE_WARN, TONE_BAD, TONE_PLOT, TONE_COUNT };

struct span {
    const char *text; /* In a sheet, NULL ends a line. */
    enum tone tone;
};

struct sheet {
    struct buffer spans;
    size_t line_count;
    size_t width; /* What a table must fit into; 0 for any. */
};

void sheet_add(struct sheet *sheet, enum tone tone, const char *format, ...) PRINTF_LIKE(3, 4);
/* The same, and ends the line. */
void sheet_line(struct sheet *sheet, enum tone tone, const char *format, ...) PRINTF_LIKE(3, 4);
void sheet_end_line(struct sheet *sheet);

/* An empty sheet that is as wide as standard output, if that is a terminal. */
struct sheet sheet_for_output(struct arena *arena);
/* To standard output. */
void sheet_print(const struct sheet *sheet);

/* Whether standard output is a terminal, and $NO_COLOR is not set. */
bool colour_is_wanted(void);
/* The terminal's colour for a tone, from 1 to 7, or 0 if it has none. */
short tone_colour(enum tone tone);
