#include "bin/ebb/glyphs.h"

#include <unicode/uchar.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

static bool is_visible(UChar32 character) {
    return (U_GET_GC_MASK(character) & (U_GC_C_MASK | U_GC_ZL_MASK | U_GC_ZP_MASK)) == 0;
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
