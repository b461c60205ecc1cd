/* data/read/verify.h: holds a collection's documents against its indexes and counters, for the validate command. */
#pragma once

#include "data/core/catalog.h"

struct verify_index {
    const char *name;
    struct slice spec;
    int64_t keys;
    int64_t missing;    /* Entries that a document should have and that are absent or wrong. */
    int64_t extra;      /* Entries that no document accounts for. */
    int64_t duplicates; /* Repeated keys in a unique index. */
};

/* Counts what is stored, so it includes expired documents that the reaper has yet to remove. */
struct verify_report {
    bool valid;
    int64_t documents;
    int64_t bytes;
    int64_t invalid_documents;      /* Not BSON, or stored under the wrong key. */
    int64_t noncompliant_documents; /* Refused by the validator; these leave the collection valid. */
    bool counters_match;
    bool counters_unchecked;      /* The documents were read in more than one snapshot. */
    struct verify_index *indexes; /* The ready ones. */
    size_t index_count;
};

/* Works on a snapshot, which it renews if that is wanted back, and blocks nobody. The report lives in op->arena. */
MUST_USE bool verify_collection(struct operation *op, struct collection *collection, struct verify_report *out,
                                struct error *err);
