/* expiry/preview.h: the dry run of a TTL rule. It reads every document once and changes nothing.
 *
 * The rule is judged at the moment that the run begins. The documents are read a few thousand to a snapshot, so each
 * counts as it was when the run reached it. */
#pragma once

#include "data/core/catalog.h"
#include "expiry/advice.h"

enum { PREVIEW_SAMPLES_MAX = 5, PREVIEW_SAMPLE_SIZE_MAX = 16 * KIB };

/* The covered documents that will never expire for one reason. */
struct preview_cause {
    bson_type_t type; /* Of the first value on the path, or VALUE_MISSING. */
    int64_t documents;
    struct value sample_ids[PREVIEW_SAMPLES_MAX];
    size_t sample_count;
    struct advice advice;
    int64_t converts;        /* Those to which the advice gives a deadline, */
    int64_t converts_to_due; /* and one that has passed. */
};

/* Each stored document is in one of the counts. Under a pull rule, each element of its array is, if it has any. */
struct preview {
    int64_t now_ms;
    int64_t due;
    int64_t due_bytes;
    int64_t later;
    int64_t hidden;                     /* Expired by the rules in force. */
    int64_t uncovered;                  /* Left out by a partial filter, or without what a rule removes. */
    const struct preview_cause *causes; /* In the order of their types' numbers. */
    size_t cause_count;
};

/* A live document. */
struct preview_sight {
    struct slice document;
    int64_t date_ms; /* INT64_MAX if the index gives it no deadline. */
    bool is_due;
};
typedef bool (*preview_visitor)(void *context, struct preview_sight sight, struct error *err);

/* `spec` is that of an index with a lifetime, in its listed form. *out lives in op->arena. `visit` may be NULL. */
MUST_USE bool preview_rule(struct operation *op, struct collection *collection, struct slice spec,
                           preview_visitor visit, void *context, struct preview *out, struct error *err);
