#include "command/ddl/index_conflict.h"

#include "command/ddl/index_spec.h"
#include "data/schema/kind.h"
#include "doc/builder.h"
#include "doc/compare.h"
#include "doc/match/match.h"

static bool agree(struct slice a, struct slice b, const char *option) {
    return value_equal(document_get(a, option), document_get(b, option), NULL);
}

static bool agree_on_flag(struct slice a, struct slice b, const char *option) {
    return value_is_true(document_get(a, option)) == value_is_true(document_get(b, option));
}

/* NULL if it has none. */
static const struct match *filter_of(struct slice spec, struct arena *arena) {
    struct value given = document_get(spec, "partialFilterExpression");
    const struct match *filter = NULL;
    struct error unused; /* It has been checked. */
    return !value_is_missing(given) && match_parse_stored(given.bytes, arena, NULL, &filter, &unused) ? filter : NULL;
}

/* {a: 1, b: 1} and {b: {$eq: 1}, a: 1} are one filter. */
static bool agree_on_filter(struct slice a, struct slice b, struct arena *arena) {
    if (agree(a, b, "partialFilterExpression")) {
        return true;
    }
    const struct match *one = filter_of(a, arena);
    const struct match *other = filter_of(b, arena);
    return one != NULL && other != NULL && match_same(one, other);
}

static bool have_same_entries(const struct index_kind *kind, struct slice a, struct slice b, struct arena *arena) {
    return agree(a, b, "key") && (kind->has_same_entries == NULL || kind->has_same_entries(a, b, arena)) &&
           agree(a, b, "collation") && agree_on_filter(a, b, arena) && agree_on_flag(a, b, "unique") &&
           agree_on_flag(a, b, "sparse");
}

/* Without the version of a text index, so that a program which names none accepts a restored index of an older one. */
static struct value kind_settings(struct slice spec, struct arena *arena) {
    return value_document(
        document_with(arena, index_spec_kind_options(arena, spec), "textIndexVersion", value_missing()));
}

/* A kind's options count as settings, unless the kind compares them as part of its entries. */
static bool have_same_settings(const struct index_kind *kind, struct slice a, struct slice b, struct arena *arena) {
    return agree(a, b, "expireAfterSeconds") && agree_on_flag(a, b, "hidden") &&
           (kind->has_same_entries != NULL || value_equal(kind_settings(a, arena), kind_settings(b, arena), NULL));
}

bool index_check_conflict(struct arena *arena, struct slice existing, struct slice wanted, bool *same,
                          struct error *err) {
    const struct index_kind *kind = index_kind_of(document_get(existing, "key").bytes);
    struct slice name = document_get(existing, "name").bytes;
    bool same_name = agree(existing, wanted, "name");
    bool same_entries = have_same_entries(kind, existing, wanted, arena);
    bool same_settings = have_same_settings(kind, existing, wanted, arena);
    *same = same_name && same_entries && same_settings;
    if (*same) {
        return true;
    }
    if (!same_name && !same_entries) {
        return !kind->is_single || kind != index_kind_of(document_get(wanted, "key").bytes) ||
               error_set(err, ERROR_CANNOT_CREATE_INDEX,
                         "only one %s index per collection is allowed, and \"%.*s\" is one", kind->name,
                         SLICE_ARGS(name));
    }
    const char *shown = value_describe(arena, value_document(existing));
    if (!same_entries) {
        return error_set(err, ERROR_INDEX_KEY_SPECS_CONFLICT,
                         "a different index is already named \"%.*s\"; drop it or choose another name: %s",
                         SLICE_ARGS(name), shown);
    }
    if (same_settings) {
        return error_set(err, ERROR_INDEX_OPTIONS_CONFLICT, "Index already exists with a different name: %.*s",
                         SLICE_ARGS(name));
    }
    return error_set(
        err, ERROR_INDEX_OPTIONS_CONFLICT,
        "index \"%.*s\" already exists with different options; collMod changes expireAfterSeconds and hidden: %s",
        SLICE_ARGS(name), shown);
}
