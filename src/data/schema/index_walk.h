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
