/* bin/ebb/glyphs.h: text as a terminal shows it. Whatever comes from a server or a user passes through here. */
#pragma once

#include "base/buffer.h"

/* The text with each character that is not plainly visible written as \uXXXX: controls, which could command the
 * terminal, and those that reorder or hide others. Bytes that are not UTF-8 become \xXX. */
const char *glyphs_escape(struct arena *arena, struct slice text);

/* These two take escaped text, and count in the terminal's columns. They need a UTF-8 locale. */
size_t glyphs_width(const char *text);
/* The text or, if it is wider, its start and an ellipsis. */
const char *glyphs_fit(struct arena *arena, const char *text, size_t width);
