#include "data/schema/duplicate.h"

#include "data/schema/entry.h"
#include "doc/builder.h"

/* Larger values are left out of the details, so that the reply stays within the size of a document. */
enum { KEY_VALUE_SIZE_MAX = 1 * MIB };

void duplicate_fill_error(const struct schema *schema, const struct index *index, struct slice document,
                          struct slice fields, struct arena *arena, struct error *err) {
    struct slice key_value = entries_key_value(index, document, fields, arena);
    struct buffer shown = {.arena = arena};
    FOR_EACH_FIELD (field, key_value) {
        buffer_format(&shown, "%s %.*s: %s", shown.size > 0 ? "," : "", SLICE_ARGS(field.name),
                      value_describe(arena, field.value));
    }
    /* Applications and libraries pick this message apart, so its shape is part of the protocol. */
    error_fill(err, ERROR_DUPLICATE_KEY, "E11000 duplicate key error collection: %s index: %s dup key: {%.*s }",
               schema->ns, index->name, SLICE_ARGS(shown));

    struct builder details = builder_document(arena);
    builder_add(&details, "keyPattern", value_document(index->pattern));
    if (key_value.size <= KEY_VALUE_SIZE_MAX) {
        builder_add(&details, "keyValue", value_document(key_value));
    }
    err->details = builder_finish(&details);
}
