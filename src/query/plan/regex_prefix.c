#include "query/plan/regex_prefix.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"

/* What follows the anchor, or NULL if a match may start anywhere or in another way. */
static const char *skip_anchor(const char *pattern, const char *options) {
    if (strpbrk(options, "ix") != NULL || strchr(pattern, '|') != NULL) {
        return NULL;
    }
    if (strncmp(pattern, "\\A", 2) == 0) {
        return pattern + 2;
    }
    return pattern[0] == '^' && strchr(options, 'm') == NULL ? pattern + 1 : NULL;
}

/* Whether what follows a character may repeat it zero times. A comment, \Q\E or \E can stand before the quantifier. */
static bool may_be_optional(const char *rest) {
    return rest[0] == '*' || rest[0] == '?' || rest[0] == '{' || strncmp(rest, "(?", 2) == 0 ||
           strncmp(rest, "\\Q", 2) == 0 || strncmp(rest, "\\E", 2) == 0;
}

struct slice regex_prefix_of(struct arena *arena, const char *pattern, const char *options) {
    struct buffer prefix = {.arena = arena};
    const char *at = skip_anchor(pattern, options);
    if (at == NULL) {
        return (struct slice){0};
    }
    size_t last_character = 0;
    for (; *at != '\0'; at++) {
        if (at[0] == '\\' && ispunct((unsigned char)at[1])) {
            at++;
        } else if (strchr("\\^$.[()*+?{", *at) != NULL) {
            break;
        }
        last_character = text_is_continuation((uint8_t)*at) ? last_character : prefix.size;
        buffer_add_byte(&prefix, (uint8_t)*at);
    }
    return slice_of(prefix.data, may_be_optional(at) ? last_character : prefix.size);
}
