/* The key encoding. The input is a BSON document; each value's key must sort against the one before as the values do.
 */
#include "doc/key.h"
#include "doc/validate.h"
#include "fuzz.h"

static struct slice key_of(struct value value, bool descending, struct arena *arena) {
    struct buffer bytes = {.arena = arena};
    key_add_directed(&bytes, value, NULL, descending);
    struct slice key = buffer_slice(&bytes);
    ASSERT(key_size(key, descending) == key.size);
    ASSERT(!key_is_reversible(value, NULL) || value_identical(key_decode(key, descending, arena), value));
    return key;
}

static int sign_of(int order) {
    return (order > 0) - (order < 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error err;
    if (!document_validate(slice_of(data, size), &err)) {
        return 0;
    }
    struct arena arena = {0};
    struct value before = value_null();
    FOR_EACH_FIELD (field, slice_of(data, size)) {
        int order = sign_of(value_compare(before, field.value, NULL));
        ASSERT(sign_of(slice_compare(key_of(before, false, &arena), key_of(field.value, false, &arena))) == order);
        ASSERT(sign_of(slice_compare(key_of(before, true, &arena), key_of(field.value, true, &arena))) == -order);
        before = field.value;
    }
    arena_free(&arena);
    return 0;
}
