/* data/schema/kind.h: the kinds of index, and what each makes of a spec and of a document.
 *
 * Every kind stores entries of one layout (data/schema/entry.h): a kind only decides which values a document has. So
 * writes, sweeps, builds, validation and erasure treat all alike. How a kind answers queries is in query/plan/kinds.h.
 *
 * Invariants:
 *   KIND-1  A document's values depend only on it, the spec and the kind's library. Old entries are found, in order to
 *           delete them, by working them out again.
 *   KIND-2  Only an ordinary index gives deadlines, or is sure to hold each document. */
#pragma once

#include "data/schema/index_walk.h"
#include "doc/builder.h"

/* A user's spec, on its way to the form that is listed and stored. What all kinds share has been checked. */
struct kind_request {
    struct arena *arena;
    struct slice given;
    struct slice key;       /* The kind may replace it. */
    struct builder options; /* The kind adds those of its own that are to be listed. */
    bool is_collated;       /* By the spec, or by the collection. */
};

struct index_kind {
    const char *name;           /* As a key pattern spells it. */
    const char *const *options; /* The names of its own, up to a NULL; or NULL. */
    bool is_single;             /* A collection may have only one such index. */
    bool keeps_to_fields;       /* It reads nothing of a document but what is at the paths of its fields. */

    /* Any of the functions may be NULL. */
    bool (*check)(struct kind_request *request, struct error *err);
    /* Whether two listed specs with one key pattern hold the same entries, by the kind's own options. */
    bool (*has_same_entries)(struct slice spec, struct slice other, struct arena *arena);
    /* Completes an index from its listed spec: `detail`, `sparse`, and the fields if the pattern does not give them. */
    bool (*parse)(struct index *index, struct arena *arena, struct error *err);
    /* Calls walk->visit for each entry. An entry is multikey if walk->multikey is not 0 at that call. */
    bool (*walk)(struct index_walk *walk, struct slice document, struct error *err);
    /* The name and version of the library that the keys depend on. When it changes, they are made again. */
    const char *(*library)(void);
};

extern const struct index_kind index_ordinary;

/* The kind that one field of a key pattern asks for: the ordinary one for a direction, or NULL for an unknown name. */
const struct index_kind *index_kind_of_field(struct slice path, struct value direction);
/* For a pattern that has been checked. */
const struct index_kind *index_kind_of(struct slice pattern);

/* For `check`: KIND-2 would leave expireAfterSeconds without effect. */
MUST_USE bool kind_refuse_lifetime(const struct kind_request *request, const struct index_kind *kind,
                                   struct error *err);

static inline bool index_is_ordinary(const struct index *index) {
    return index->kind == &index_ordinary;
}
