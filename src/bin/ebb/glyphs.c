#include "bin/ebb/glyphs.h"

#include <stdlib.h>
#include <unicode/uchar.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>
#include <wchar.h>

static bool is_visible(UChar32 character) {
    return (U_GET_GC_MASK(character) & (U_GC_C_MASK | U_GC_ZL_MASK | U_GC_ZP_MASK)) == 0 && wcwidth(character) >= 0;
}

const char *glyphs_escape(struct arena *arena, struct slice text) {
    struct buffer out = {.arena = arena};
    for (size_t at = 0; at < text.size;) {
        size_t start = at;
        UChar32 character = 0;
        U8_NEXT(text.data, at, text.size, character);
        if (character < 0) {
            buffer_format(&out, "\\x%02x", text.data[start]);
            at = start + 1;
        } else if (is_visible(character)) {
            buffer_add(&out, slice_of(text.data + start, at - start));
        } else if (U_IS_BMP(character)) {
            buffer_format(&out, "\\u%04x", character);
        } else {
            buffer_format(&out, "\\u%04x\\u%04x", U16_LEAD(character), U16_TRAIL(character));
        }
    }
    buffer_add_byte(&out, '\0');
    return (const char *)out.data;
}

/* The longest start of the text that is no wider than width_max. */
static struct slice measure(struct slice text, size_t width_max, size_t *width) {
    size_t at = 0;
    for (*width = 0; at < text.size;) {
        size_t next = at;
        UChar32 character = 0;
        U8_NEXT(text.data, next, text.size, character);
        size_t columns = (size_t)abs(wcwidth(character));
        if (*width + columns > width_max) {
            break;
        }
        *width += columns;
        at = next;
    }
    return slice_of(text.data, at);
}

size_t glyphs_width(const char *text) {
    size_t width = 0;
    measure(slice_from_text(text), SIZE_MAX, &width);
    return width;
}

const char *glyphs_fit(struct arena *arena, const char *text, size_t width) {
    if (glyphs_width(text) <= width) {
        return text;
    }
    struct slice start = measure(slice_from_text(text), max_size(width, 1) - 1, &(size_t){0});
    return width == 0 ? "" : arena_format(arena, "%.*s…", SLICE_ARGS(start));
}
