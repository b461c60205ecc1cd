/* data/schema/entry.h: the entries that a document has in an index. Their layout is part of the data format.
 *
 *     key    the key of each field, then the record key
 *     value  empty, or a byte of flags and then, if flagged:
 *              the document's size, 4 bytes     where an index on one field holds a date, so that any such index
 *                                               can be given a lifetime and swept without reading documents; in
 *                                               an index that trims, the size of what expires at that date
 *              the fields' values, a BSON array where a key does not give its value back */
#pragma once

#include "data/schema/index.h"

enum { ENTRIES_SIZE_MAX = 64 * MIB }; /* Of one document in one index. */

struct entry {
    struct slice key;   /* First, for base/sort.h. */
    size_t fields_size; /* The part of the key before the record key. */
    struct slice value;
};

struct entries {
    const struct entry *items; /* Sorted, no two alike. */
    size_t count;
    uint32_t multikey; /* As in struct index, for this document. */
};

/* The entries live in the arena. There are none for an empty slice, or in a primary index. */
MUST_USE bool entries_of(const struct index *index, struct slice record, struct slice document, struct arena *arena,
                         struct entries *out, struct error *err);

/* How many of them have a lesser key; and the one with this key, or NULL. */
size_t entries_count_below(struct entries entries, struct slice key);
const struct entry *entries_find(struct entries entries, struct slice key);

/* The earliest date among the document's keys in an index on one field, or INT64_MAX. */
int64_t entries_earliest_date(const struct index *index, struct slice document);

/* {field: value, ...} for the entry of this document whose fields have these keys, as errors show it. */
struct slice entries_key_value(const struct index *index, struct slice document, struct slice fields,
                               struct arena *arena);

/* Reading a stored entry. */
size_t entry_fields_size(const struct index *index, struct slice key);
bool entry_is_multikey(struct slice value);
int64_t entry_document_size(struct slice value);
/* For an entry that is not multikey. The values borrow from the entry and the arena. */
void entry_values(const struct index *index, struct slice key, struct slice value, struct arena *arena,
                  struct value *out);
