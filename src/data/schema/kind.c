#include "data/schema/kind.h"

#include "data/schema/geo.h"
#include "data/schema/kinds.h"

const struct index_kind index_ordinary = {.name = "ordinary", .walk = index_walk_fields};

static const struct index_kind *const kinds[] = {
    &index_2dsphere, &index_2d, &index_hashed, &index_text, &index_wildcard, NULL,
};

/* NULL if no kind has this name. */
static const struct index_kind *kind_named(struct slice name) {
    const struct index_kind *const *kind = kinds;
    while (*kind != NULL && !slice_is(name, (*kind)->name)) {
        kind++;
    }
    return *kind;
}

const struct index_kind *index_kind_of_field(struct slice path, struct value direction) {
    if (direction.type == BSON_TYPE_UTF8) {
        const struct index_kind *named = kind_named(direction.bytes);
        return named != &index_wildcard ? named : NULL;
    }
    const uint8_t *dot = memrchr(path.data, '.', path.size);
    struct slice last = dot != NULL ? slice_after(path, (size_t)(dot + 1 - path.data)) : path;
    return slice_is(last, "$**") ? &index_wildcard : &index_ordinary;
}

const struct index_kind *index_kind_of(struct slice pattern) {
    FOR_EACH_FIELD (field, pattern) {
        const struct index_kind *kind = index_kind_of_field(field.name, field.value);
        if (kind != &index_ordinary) {
            return kind;
        }
    }
    return &index_ordinary;
}

bool kind_refuse_lifetime(const struct kind_request *request, const struct index_kind *kind, struct error *err) {
    return value_is_missing(document_get(request->given, "expireAfterSeconds")) ||
           error_set(err, ERROR_CANNOT_CREATE_INDEX,
                     "a %s index cannot have expireAfterSeconds; make an ordinary index on the date", kind->name);
}
