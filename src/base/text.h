/* base/text.h: UTF-8. */
#pragma once

#include "base/arena.h"

/* NULs are allowed. */
bool text_is_valid(struct slice text);
/* Replaces each byte that is not part of a character with '?', as after cutting text to a length. */
void text_repair(char *text);
/* The same on a copy, for text that the system gives, such as a path, which may be in any encoding. */
const char *text_repaired(struct arena *arena, const char *text);

static inline bool text_has_nul(struct slice text) {
    return text.size > 0 && memchr(text.data, '\0', text.size) != NULL;
}

static inline bool text_is_continuation(uint8_t byte) {
    return (byte & 0xc0) == 0x80;
}

/* In characters. */
size_t text_length(struct slice text);
/* The offset of the character that is `count` characters after the one at `offset`, or text.size. */
size_t text_advance(struct slice text, size_t offset, size_t count);
