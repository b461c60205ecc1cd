/* doc/metadata.h: what a query knows of a document beside its fields, and $meta reads.
 *
 * A row's metadata is a BSON document with a field for each kind, or an empty slice. It is made only if it is wanted:
 * whoever parses a $meta adds its bit to env->metadata_wanted. An expression reads it from op->metadata, which
 * source_next() sets. So a stage that evaluates expressions on rows which it has kept must set that itself. */
#pragma once

#include "base/error.h"
#include "doc/value.h"

enum metadata_kind {
    METADATA_NONE,
    METADATA_TEXT_SCORE,
    METADATA_NEAR_DISTANCE,
    METADATA_NEAR_POINT,
    METADATA_INDEX_KEY,
    METADATA_RECORD_ID,
    METADATA_SORT_KEY,
    METADATA_RANDOM,
    METADATA_SCORE, /* That of $text, until a stage gives another. */
    METADATA_SCORE_DETAILS,
};

enum { ERROR_METADATA_UNAVAILABLE = 40218 };

static inline uint32_t metadata_bit(enum metadata_kind kind) {
    return 1U << kind;
}

/* Reads the argument of a $meta, in an expression or in a sort. */
MUST_USE bool metadata_parse(struct value name, bool in_sort, enum metadata_kind *out, struct error *err);
/* Fails if a wanted kind is not given, unless it is one that may be missing. Both are sets of metadata_bit(). */
MUST_USE bool metadata_check_given(uint32_t wanted, uint32_t given, struct error *err);

/* For a stage that gives scores: what later stages want of those is not asked of the scan. */
void metadata_note_scoring(uint32_t *wanted, bool gives_details);
/* The part of what is wanted that the scan must give. */
uint32_t metadata_asked_of_scan(uint32_t wanted);

/* Missing if the row has none of that kind. */
struct value metadata_get(struct slice metadata, enum metadata_kind kind);
struct slice metadata_with(struct arena *arena, struct slice metadata, enum metadata_kind kind, struct value value);
