/* data/schema/kinds.h: hashed, text and wildcard indexes, and what their planners need to know of them.
 *
 * What an entry holds between the index's ordinary fields, none of which may cross an array:
 *   hashed    the hash of the value
 *   text      a term, then its score in the document, highest first
 *   wildcard  a path without array positions, then a value there. That is never a document with fields.
 *
 * A wildcard index has two more sorts of entry. A *marker* says that a document has an array at a path, so that one
 * array does not spoil the bounds of every other path. And if ordinary fields come first, a document with nothing else
 * to index has MinKey for its path and its value. */
#pragma once

#include "data/schema/kind.h"

extern const struct index_kind index_hashed, index_text, index_wildcard;

/* In a text or wildcard index, the first of the two fields that are the kind's own. */
static inline size_t index_first_derived(const struct index *index) {
    size_t field = 0;
    while (!index->fields[field].derived) {
        field++;
    }
    return field;
}

double text_entry_score(struct value stored);

/* How much of what lies at a path a wildcard index holds. */
enum wildcard_reach {
    WILDCARD_NOTHING,
    WILDCARD_SOME_FIELDS, /* Only some of the paths inside it. */
    WILDCARD_VALUES,      /* Its own values, but not all the paths inside it. */
    WILDCARD_EVERYTHING,
};

enum wildcard_reach wildcard_reach_of(const struct index *index, struct slice path);
/* Appends the bytes with which the markers of a path begin. */
void wildcard_add_marker_key(const struct index *index, struct slice path, struct buffer *out);
