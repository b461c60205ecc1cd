/* data/schema/index_walk.h: finds the values that an index holds for a document, by MongoDB's rules for arrays. */
#pragma once

#include "data/schema/index.h"

struct index_walk {
    const struct index *index;
    /* Gets one value for each field, null for a missing one. The same values may come twice. */
    bool (*visit)(struct index_walk *walk, const struct value *values, struct error *err);
    struct arena *arena; /* For the values that a kind works out. An ordinary index needs none. */
    uint32_t multikey;   /* The fields whose path has crossed an array so far. */
};

/* Visits nothing if a sparse or partial index leaves the document out. */
MUST_USE bool index_walk(struct index_walk *walk, struct slice document, struct error *err);
/* The same, taking every field as an ordinary one and leaving a partial filter aside. */
MUST_USE bool index_walk_fields(struct index_walk *walk, struct slice document, struct error *err);

/* For the kinds whose ordinary fields take no arrays. The value at the path, perhaps missing; false if it meets one. */
MUST_USE bool index_plain_value(const struct path *path, struct slice document, struct value *out);
/* The same for all fields but `own` and the next, with null for a missing one. It fails with `code`. */
MUST_USE bool index_plain_values(const struct index *index, size_t own, struct slice document, int code,
                                 struct value *out, struct error *err);
