/* Hashed indexes: see data/schema/kinds.h. */
#include "data/schema/kinds.h"
#include "doc/expr/hash.h"

enum { ERROR_HASHED_UNIQUE = 16764, ERROR_HASHED_ARRAY = 16766, ERROR_HASHED_TWICE = 31303 };

static bool check(struct kind_request *request, struct error *err) {
    size_t hashed = 0;
    FOR_EACH_FIELD (field, request->key) {
        hashed += field.value.type == BSON_TYPE_UTF8;
    }
    if (hashed > 1) {
        return error_set(err, ERROR_HASHED_TWICE, "an index may have only one hashed field");
    }
    if (value_is_true(document_get(request->given, "unique"))) {
        return error_set(err, ERROR_HASHED_UNIQUE,
                         "a hashed index cannot be unique; make an ordinary unique index on the field as well");
    }
    return kind_refuse_lifetime(request, &index_hashed, err);
}

static bool walk_hashed(struct index_walk *walk, struct slice document, struct error *err) {
    const struct index *index = walk->index;
    struct value values[INDEX_FIELDS_MAX];
    bool any_present = false;
    for (size_t i = 0; i < index->field_count; i++) {
        if (!index_plain_value(&index->fields[i].path, document, &values[i])) {
            return error_set(err, ERROR_HASHED_ARRAY, "hashed index \"%s\" cannot hold an array, as at \"%.*s\"",
                             index->name, SLICE_ARGS(index->fields[i].path.text));
        }
        any_present |= !value_is_missing(values[i]);
        values[i] = value_or_null(values[i]);
        if (index->fields[i].derived) {
            int64_t hash = 0;
            if (!hashed_key_of(values[i], index->collation, &hash)) {
                return error_set(err, ERROR_INTERNAL, "a hashed index needs MD5, which this OpenSSL does not offer");
            }
            values[i] = value_int64(hash);
        }
    }
    return (index->sparse && !any_present) || walk->visit(walk, values, err);
}

const struct index_kind index_hashed = {.name = "hashed", .keeps_to_fields = true, .check = check, .walk = walk_hashed};
