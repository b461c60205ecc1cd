#include "base/text.h"

#include <unicode/utf8.h>

#include "base/buffer.h"
#include "base/bytes.h"

/* The length of the longest valid prefix. */
static size_t valid_size(struct slice text) {
    const uint64_t high_bits = 0x8080808080808080;
    size_t at = 0;
    while (at < text.size) {
        if (text.size - at >= sizeof high_bits && (load_le64(text.data + at) & high_bits) == 0) {
            at += sizeof high_bits;
            continue;
        }
        size_t next = at;
        UChar32 character = 0;
        U8_NEXT(text.data, next, text.size, character);
        if (character < 0) {
            break;
        }
        at = next;
    }
    return at;
}

bool text_is_valid(struct slice text) {
    return valid_size(text) == text.size;
}

const char *text_repaired(struct arena *arena, const char *text) {
    char *copy = arena_copy_text(arena, slice_from_text(text));
    text_repair(copy);
    return copy;
}

void text_repair(char *text) {
    size_t size = strlen(text);
    for (size_t at = valid_size(slice_of(text, size)); at < size; at += valid_size(slice_of(text + at, size - at))) {
        text[at] = '?';
    }
}

struct slice text_escaped(struct arena *arena, struct slice text) {
    struct buffer out = {.arena = arena};
    for (size_t valid = valid_size(text); valid < text.size; valid = valid_size(text)) {
        buffer_add(&out, slice_of(text.data, valid));
        buffer_format(&out, "\\x%02x", text.data[valid]);
        text = slice_after(text, valid + 1);
    }
    buffer_add(&out, text);
    return buffer_slice(&out);
}

size_t text_length(struct slice text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) {
        count += !text_is_continuation(text.data[i]);
    }
    return count;
}

size_t text_advance(struct slice text, size_t offset, size_t count) {
    for (; count > 0 && offset < text.size; count--) {
        do {
            offset++;
        } while (offset < text.size && text_is_continuation(text.data[offset]));
    }
    return offset;
}

bool text_lists_word(const char *words, struct slice word) {
    for (const char *at = words + 1; *at != '\0'; at += strcspn(at, " ") + 1) {
        if (slice_equal(word, slice_of(at, strcspn(at, " ")))) {
            return true;
        }
    }
    return false;
}
