/* base/text.h: UTF-8. Stored text may be invalid, and each function is safe on any bytes. */
#pragma once

#include "base/arena.h"

/* NULs are allowed. */
bool text_is_valid(struct slice text);
/* Replaces each byte that is not part of a character with '?', as after cutting text to a length. */
void text_repair(char *text);
/* The same on a copy, for text that the system gives, such as a path, which may be in any encoding. */
const char *text_repaired(struct arena *arena, const char *text);
/* A copy with \xNN for each byte that is not part of a character, so that names which differ still do. */
struct slice text_escaped(struct arena *arena, struct slice text);

static inline bool text_has_nul(struct slice text) {
    return text.size > 0 && memchr(text.data, '\0', text.size) != NULL;
}

static inline bool text_is_continuation(uint8_t byte) {
    return (byte & 0xc0) == 0x80;
}

/* The size that a character's first byte announces. It is 1 for a continuation too, and up to 8 for other bad bytes. */
static inline size_t text_announced_size(uint8_t byte) {
    return byte < 0x80 ? 1 : (size_t)__builtin_clz(~((unsigned)byte << 24));
}

/* In characters. */
size_t text_length(struct slice text);
/* The offset of the character that is `count` characters after the one at `offset`, or text.size. */
size_t text_advance(struct slice text, size_t offset, size_t count);

/* Whether `word` is one of `words`, each of which stands between spaces. */
bool text_lists_word(const char *words, struct slice word);
