/* data/schema/index.h: the definition of one index. It is immutable and lives as long as the schema that holds it. */
#pragma once

#include "data/schema/steering.h"
#include "doc/collation.h"
#include "doc/path.h"

enum {
    INDEX_FIELDS_MAX = 32,
    INDEXES_MAX = 64, /* Of one collection, with the one on _id. */
};

enum index_state {
    INDEX_FILLING,  /* Writers keep it up to date; queries must not use it. */
    INDEX_CHECKING, /* Complete, and writers respect `unique`; the build looks for earlier duplicates. */
    INDEX_READY,
};

struct index_field {
    struct path path;
    bool descending; /* As stored: see `reversed`. */
    bool derived;    /* It holds what the index's kind works out, such as a hash. No collation applies to that. */
};

/* What the rules that trim documents can do to an index's entries (data/schema/trim_effect.h). Each kind includes
 * those before it. */
enum trim_effect_kind { TRIM_SPARES, TRIM_LOSES, TRIM_GAINS_NULLS, TRIM_GAINS_ANY };

struct trim_effect {
    enum trim_effect_kind kind;
    uint32_t fields;    /* Bit i: an entry may be gained in which field i is new. */
    uint64_t through;   /* Bit i: the schema's index i is that of such a rule. */
    bool empties_first; /* The first field is an array that can become empty, so it gains undefined and not null. */
};

struct index {
    uint32_t id; /* Not used again while the server runs, so it tells an index from a later one of the same name. */
    enum index_state state;
    struct slice spec; /* As listIndexes shows it. */
    const char *name;
    struct slice pattern; /* The spec's "key". */
    const struct index_field *fields;
    size_t field_count;
    const struct index_kind *kind; /* See data/schema/kind.h. */
    const void *detail;            /* The kind's own. */

    /* An index on one field is always stored ascending, so that expiry walks forwards. If it was declared
     * descending this is set, and its declared order is a backward scan. */
    bool reversed;
    /* The _id index, unless the collection is capped or its ids collide. It has no entries: it is the documents
     * themselves. */
    bool primary;
    bool clustered;       /* The _id index of a clustered collection. */
    bool unique;          /* Set for _id too. */
    bool prepares_unique; /* Writers add no duplicate, though it may hold earlier ones. */
    bool sparse;
    bool hidden;
    const struct match *filter; /* A partial index's filter, or NULL. */
    const struct collation *collation;
    /* The versions of the libraries that made the keys, or "" if they are not known; and those of this process. Both
     * are NULL if the keys depend on none. */
    const char *libraries;
    const char *own_libraries;
    uint32_t multikey; /* Bit i: some document has had an array on the path of field i. */

    int64_t lifetime_s; /* expireAfterSeconds, or -1. */
    struct steering steering;
    struct index_activity *activity;

    const struct expiry_rule *rule; /* NULL unless a rule keeps this index (data/schema/rule_index.h). */
    bool trims;                     /* Its lifetime is that of fields or elements, and not of documents. */
    struct trim_effect trimmed;
};

static inline bool index_is_stale(const struct index *index) {
    return index->libraries != NULL && strcmp(index->libraries, index->own_libraries) != 0;
}

/* What changes while the definition stands. Shared by every version of the index; not stored. */
struct index_activity {
    _Atomic int64_t uses; /* Counted by the planner, for $indexStats. */
    int64_t since_ms;
    /* Counted by data/core/ttl_stats.h: */
    _Atomic int64_t removed_documents;
    _Atomic int64_t removed_bytes;
    _Atomic int64_t displaced; /* Held-back documents whose key or room a write took. */
    _Atomic int64_t wrong_type_writes;
};

/* The stored name of a collection's _id index. */
#define INDEX_ID_NAME "_id_"
