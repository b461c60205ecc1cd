#include "doc/metadata.h"

#include "doc/builder.h"

enum { ERROR_META_TYPE = 17307, ERROR_META_UNKNOWN = 17308, ERROR_META_CANNOT_SORT = 31138 };

static const struct {
    const char *name;
    const char *source; /* What must give it; NULL if it may be missing. */
    int code;
    bool sorts;
} kinds[] = {
    [METADATA_TEXT_SCORE] = {"textScore", "a filter with $text", ERROR_METADATA_UNAVAILABLE, .sorts = true},
    [METADATA_NEAR_DISTANCE] = {"geoNearDistance", "$near or $geoNear", ERROR_METADATA_UNAVAILABLE, .sorts = true},
    [METADATA_NEAR_POINT] = {"geoNearPoint", "$near or $geoNear", ERROR_METADATA_UNAVAILABLE},
    [METADATA_INDEX_KEY] = {"indexKey"},
    [METADATA_RECORD_ID] = {"recordId"},
    [METADATA_SORT_KEY] = {"sortKey", "mongod's merging of sorted shards, which Ebb lacks", ERROR_BAD_VALUE},
    [METADATA_RANDOM] = {"randVal", .sorts = true},
    [METADATA_SCORE] = {"score", .sorts = true},
    [METADATA_SCORE_DETAILS] = {"scoreDetails", "a stage with scoreDetails: true", ERROR_METADATA_UNAVAILABLE},
};

/* Flags kept in the set of wanted kinds, above the bits of the kinds. */
enum { STAGE_GIVES_SCORE = 1 << 29, STAGE_GIVES_DETAILS = 1 << 30 };

bool metadata_parse(struct value name, bool in_sort, enum metadata_kind *out, struct error *err) {
    if (name.type != BSON_TYPE_UTF8) {
        return error_set(err, in_sort ? ERROR_META_CANNOT_SORT : ERROR_META_TYPE, "$meta takes a string");
    }
    struct slice text = name.bytes;
    for (*out = METADATA_NONE + 1; *out < COUNT_OF(kinds); ++*out) {
        if (slice_is(text, kinds[*out].name)) {
            return !in_sort || kinds[*out].sorts ||
                   error_set(err, ERROR_META_CANNOT_SORT, "cannot sort by $meta \"%s\"", kinds[*out].name);
        }
    }
    bool is_score = slice_is(text, "searchScore") || slice_is(text, "vectorSearchScore");
    int code = is_score ? ERROR_METADATA_UNAVAILABLE : in_sort ? ERROR_META_CANNOT_SORT : ERROR_META_UNKNOWN;
    return error_unsupported(err, code, "Ebb does not support $meta \"%.*s\"", SLICE_ARGS(text));
}

bool metadata_check_given(uint32_t wanted, uint32_t given, struct error *err) {
    for (enum metadata_kind kind = METADATA_NONE + 1; kind < COUNT_OF(kinds); kind++) {
        if ((wanted & ~given & metadata_bit(kind)) != 0 && kinds[kind].source != NULL) {
            return error_set(err, kinds[kind].code, "$meta \"%s\" is not available here: it comes from %s",
                             kinds[kind].name, kinds[kind].source);
        }
    }
    return true;
}

void metadata_note_scoring(uint32_t *wanted, bool gives_details) {
    *wanted = metadata_asked_of_scan(*wanted) | (*wanted & STAGE_GIVES_DETAILS) | STAGE_GIVES_SCORE |
              (gives_details ? STAGE_GIVES_DETAILS : 0);
}

uint32_t metadata_asked_of_scan(uint32_t wanted) {
    uint32_t score = metadata_bit(METADATA_SCORE);
    uint32_t details = (wanted & STAGE_GIVES_DETAILS) != 0 ? metadata_bit(METADATA_SCORE_DETAILS) : 0;
    uint32_t text = (wanted & (score | STAGE_GIVES_SCORE)) == score ? metadata_bit(METADATA_TEXT_SCORE) : 0;
    return (wanted | text) & ~(score | details | STAGE_GIVES_SCORE | STAGE_GIVES_DETAILS);
}

struct value metadata_get(struct slice metadata, enum metadata_kind kind) {
    struct value value = document_get(metadata, kinds[kind].name);
    return kind == METADATA_SCORE && value_is_missing(value) ? metadata_get(metadata, METADATA_TEXT_SCORE) : value;
}

struct slice metadata_with(struct arena *arena, struct slice metadata, enum metadata_kind kind, struct value value) {
    return document_with(arena, metadata, kinds[kind].name, value);
}
