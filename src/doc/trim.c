#include "doc/trim.h"

#include "doc/layout.h"

static inline const uint8_t *field_end(const uint8_t *field, struct slice name) {
    const uint8_t *at = name.data + name.size + 1;
    return at + stored_size(*field, at);
}

static bool is_listed(struct slice name, const struct buffer *names) {
    for (size_t i = 0; i < BUFFER_COUNT(names, struct slice); i++) {
        if (name_is(name, BUFFER_ITEMS(names, struct slice)[i])) {
            return true;
        }
    }
    return false;
}

struct slice document_trim(struct slice document, const struct buffer *names, struct buffer *out) {
    out->size = 0;
    buffer_extend(out, LENGTH_SIZE);
    for (const uint8_t *field = fields_of(document).next; *field != BSON_TYPE_EOD;) {
        struct slice name = name_at(field);
        const uint8_t *end = field_end(field, name);
        if (is_listed(name, names)) {
            buffer_add(out, slice_of(field, (size_t)(end - field)));
        }
        field = end;
    }
    buffer_add_byte(out, BSON_TYPE_EOD);
    store_le32(out->data, (uint32_t)out->size);
    return buffer_slice(out);
}

struct slice document_locate(struct slice document, struct slice name, struct value *value) {
    const uint8_t *field = fields_of(document).next;
    while (*field != BSON_TYPE_EOD) {
        struct slice candidate = name_at(field);
        const uint8_t *end = field_end(field, candidate);
        if (name_is(candidate, name)) {
            const uint8_t *at = candidate.data + candidate.size + 1;
            *value = stored_value(*field, at, (size_t)(end - at));
            return slice_of(field, (size_t)(end - field));
        }
        field = end;
    }
    return slice_of(field, 0);
}
