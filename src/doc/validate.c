/* libbson's iterator checks every length. Its own bson_validate() is not used: it recurses without a bound. */
#include "doc/validate.h"

#include "base/bytes.h"
#include "doc/value.h"

static bool check_document(struct slice document, int depth, struct error *err);

static bool malformed(struct error *err) {
    return error_set(err, ERROR_INVALID_BSON, "a document is not well-formed BSON");
}

static bool check_terminated_text(struct slice text, struct error *err) {
    return text.data[text.size] == '\0' || malformed(err);
}

static bool check_value(struct value value, int depth, struct error *err) {
    switch (value.type) {
    case BSON_TYPE_UTF8:
    case BSON_TYPE_SYMBOL:
    case BSON_TYPE_CODE:
        return check_terminated_text(value.bytes, err);
    case BSON_TYPE_DOCUMENT:
    case BSON_TYPE_ARRAY:
        return check_document(value.bytes, depth + 1, err);
    case BSON_TYPE_DBPOINTER:
        return check_terminated_text(slice_of(value.bytes.data + sizeof(int32_t), load_le32(value.bytes.data) - 1),
                                     err);
    case BSON_TYPE_CODEWSCOPE:
        return check_terminated_text(value_scoped_code(value), err) &&
               check_document(value_scope(value), depth + 1, err);
    default:
        return true;
    }
}

static bool check_document(struct slice document, int depth, struct error *err) {
    if (depth > DOCUMENT_WIRE_DEPTH_MAX) {
        return error_set(err, ERROR_OVERFLOW, "a document nests more than %d levels", DOCUMENT_WIRE_DEPTH_MAX);
    }
    bson_iter_t checked;
    if (document.size < document_empty().size || load_le32(document.data) != document.size ||
        document.data[document.size - 1] != BSON_TYPE_EOD ||
        !bson_iter_init_from_data(&checked, document.data, document.size)) {
        return malformed(err);
    }
    /* The trusting reader follows libbson field by field, so it reads only what has been checked. */
    struct fields fields = fields_of(document);
    struct field field;
    while (bson_iter_next(&checked) && fields_next(&fields, &field)) {
        if (fields.next != document.data + checked.next_off) {
            return malformed(err);
        }
        if (!check_value(field.value, depth, err)) {
            return false;
        }
    }
    return fields.next == document.data + document.size - 1 || malformed(err);
}

bool document_validate(struct slice document, struct error *err) {
    return check_document(document, 1, err);
}
