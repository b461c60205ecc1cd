#include "command/ddl/index_pattern.h"

#include "doc/compare.h"
#include "doc/dbref.h"
#include "doc/number.h"

enum { ERROR_TOO_MANY_KEY_FIELDS = 13103 };

static bool check_path(struct slice text, struct value direction, struct arena *arena, struct error *err) {
    bool is_text = value_identical(direction, value_text("text"));
    struct path path;
    if (!path_parse(text, arena, &path, err)) {
        return false;
    }
    for (size_t i = 0; i < path.count; i++) {
        struct slice part = path.parts[i].name;
        bool is_reference = i > 0 && dbref_has_field(part);
        bool is_wildcard =
            slice_is(part, "$**") && (is_text ? path.count == 1 : value_is_number(direction) && i + 1 == path.count);
        if (part.size == 0 || (part.data[0] == '$' && !is_reference && !is_wildcard) ||
            (slice_is(text, "_fts") && !is_text)) {
            return error_set(err, ERROR_CANNOT_CREATE_INDEX,
                             "cannot index \"%.*s\": a part of that path is empty, reserved or starts with $",
                             SLICE_ARGS(text));
        }
    }
    return true;
}

/* Sets *kind, if the field asks for a special one. */
static bool check_direction(struct slice path, struct value direction, const struct index_kind **kind,
                            struct error *err) {
    static const char *const lacking[] = {"2dsphere_bucket", "geoHaystack"};
    const struct index_kind *own = index_kind_of_field(path, direction);
    for (size_t i = 0; own == NULL && i < COUNT_OF(lacking); i++) {
        if (value_identical(direction, value_text(lacking[i]))) {
            return error_set(err, ERROR_NOT_IMPLEMENTED, "Ebb does not support %s indexes", lacking[i]);
        }
    }
    if (own == NULL ||
        (direction.type != BSON_TYPE_UTF8 && !(value_is_number(direction) && number_sign(direction) != 0))) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX,
                         "\"%.*s\" in the key of an index must have 1, -1 or the name of a kind of index",
                         SLICE_ARGS(path));
    }
    if (own != &index_ordinary && *kind != &index_ordinary && own != *kind) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX, "an index cannot be both %s and %s", (*kind)->name, own->name);
    }
    *kind = own != &index_ordinary ? own : *kind;
    return true;
}

bool index_pattern_check(struct slice pattern, struct arena *arena, const struct index_kind **kind, struct error *err) {
    size_t count = document_count(pattern);
    if (count == 0 || count > INDEX_FIELDS_MAX) {
        return error_set(err, count == 0 ? ERROR_CANNOT_CREATE_INDEX : ERROR_TOO_MANY_KEY_FIELDS,
                         "the key of an index must have from 1 to %d fields", INDEX_FIELDS_MAX);
    }
    *kind = &index_ordinary;
    FOR_EACH_FIELD (field, pattern) {
        if (!check_direction(field.name, field.value, kind, err)) {
            return false;
        }
    }
    struct slice seen[INDEX_FIELDS_MAX];
    size_t seen_count = 0;
    FOR_EACH_FIELD (field, pattern) {
        for (size_t i = 0; i < seen_count; i++) {
            if (slice_equal(seen[i], field.name)) {
                return error_set(err, ERROR_BAD_VALUE, "the key of an index has \"%.*s\" twice",
                                 SLICE_ARGS(field.name));
            }
        }
        seen[seen_count++] = field.name;
        if (!check_path(field.name, field.value, arena, err)) {
            return false;
        }
    }
    return true;
}

bool index_pattern_is_on_id(struct slice pattern) {
    return document_count(pattern) == 1 && value_is_number(document_get(pattern, "_id"));
}

bool index_pattern_is_id(struct slice pattern) {
    return index_pattern_is_on_id(pattern) && value_equal(document_get(pattern, "_id"), value_int32(1), NULL);
}

bool index_find_by_pattern(const struct schema *schema, struct slice pattern, const struct index **out,
                           struct error *err) {
    *out = NULL;
    for (size_t i = schema->series != NULL; i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        if (index->rule != NULL || !value_equal(value_document(index->pattern), value_document(pattern), NULL)) {
            continue;
        }
        if (*out != NULL) {
            return error_set(err, ERROR_AMBIGUOUS_INDEX_KEY_PATTERN,
                             "indexes \"%s\" and \"%s\" both have that key; choose one by its name", (*out)->name,
                             index->name);
        }
        *out = index;
    }
    return true;
}

bool index_fail_not_found(const struct schema *schema, struct error *err) {
    return error_set(err, ERROR_INDEX_NOT_FOUND, "cannot find index in \"%s\"; listIndexes shows those it has",
                     schema->ns);
}
