/* doc/sort_key.h: a sort pattern, such as {age: -1, name: 1}, and a document's place under it as bytes.
 *
 * A document with arrays has a key for each element, as in an index, and sorts by the one that comes first. */
#pragma once

#include "doc/collation.h"
#include "doc/metadata.h"
#include "doc/path.h"

enum { SORT_FIELDS_MAX = 32 };

struct sort_field {
    struct path path;
    bool descending;
    enum metadata_kind metadata; /* Or METADATA_NONE. If there is one, no document has the path. */
};

/* Immutable. Borrows the pattern and the collation. */
struct sort_spec {
    struct slice pattern;
    const struct sort_field *fields;
    size_t count;                      /* 0 for an empty pattern. */
    const struct collation *collation; /* May be NULL. */
    uint32_t metadata;                 /* The bits of the kinds that it sorts by. */
};

/* Refuses $natural, which is a hint and not an order of values. */
MUST_USE bool sort_spec_parse(struct slice pattern, const struct collation *collation, struct arena *arena,
                              struct sort_spec *out, struct error *err);

/* Appends bytes that sort as the document does. Fails if two fields cross different arrays. */
MUST_USE bool sort_key_add(const struct sort_spec *spec, struct slice document, struct buffer *out, struct error *err);
/* The same with the row's metadata, for a spec that may sort by $meta. */
MUST_USE bool sort_key_add_with(const struct sort_spec *spec, struct slice document, struct slice metadata,
                                struct buffer *out, struct error *err);
