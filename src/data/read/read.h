/* data/read/read.h: the one read path. No expired document, field or element comes out of it.
 *
 * A *record key* names a stored document: the key (doc/key.h) of its _id under the collection's collation or, in a
 * capped collection, of its insertion number as an int64.
 *
 * A read holds a schema, a horizon and a snapshot. A snapshot keeps deleted bytes on disk, so
 * close the read before answering a client; a cursor keeps only a position. One thread at a time may use a read and
 * its scans. Fetches and keys are counted in op->counts. */
#pragma once

#include "data/core/catalog.h"
#include "data/schema/record.h"

#define SERIAL_UNREAD UINT64_MAX
#define DEADLINE_UNREAD INT64_MIN

struct read {
    struct operation *op;
    struct collection *collection; /* Borrowed. */
    const struct schema *schema;
    int64_t horizon_ms; /* A document whose deadline is at or before this is gone. */
    struct store_view *view;
    size_t *borrowers; /* If the view is a moment's (data/read/moment.h): its count of open reads. */
    uint64_t moves;    /* The count of data/core/deadline_moves.h, from just before the snapshot. */
    /* See data/read/overdue.h. */
    int64_t frontier_ms;
    struct overdue *overdue;
};

static inline bool read_may_meet_expired(const struct read *read) {
    return deadline_has_passed(read->frontier_ms, read->horizon_ms);
}

enum read_kind {
    READ_SNAPSHOT, /* Everything read belongs to one moment. */
    READ_POINT,    /* Cheaper, for one read_record(); no scans. */
};

/* On success the caller must call read_close(), after closing its scans. */
MUST_USE bool read_open(struct operation *op, struct collection *collection, enum read_kind kind, struct read *out,
                        struct error *err);
void read_close(struct read *read); /* Accepts a zeroed or closed read. */

/* Whether its snapshot is wanted back (store/view.h), and no other read is using it. */
bool read_should_renew(const struct read *read);
/* Gives a read from read_open() a new snapshot, and keeps its horizon. It fails if the schema has changed. Its scans
 * must be closed. */
MUST_USE bool read_renew(struct read *read, struct error *err);

/* *document is in the arena; it is empty if there is no live document with that record key. */
MUST_USE bool read_record(struct read *read, struct slice record, struct arena *arena, struct slice *document,
                          struct error *err);
/* The same, with its serial number. */
MUST_USE bool read_stored(struct read *read, struct slice record, struct arena *arena, struct record *out,
                          struct error *err);

/* For a document that the read has given: when it expires or, if that is sooner, next loses a field or an element. */
int64_t read_deadline(const struct read *read, struct slice document);

/* The number of live documents, on a snapshot. Its cost grows with the expired ones only. */
MUST_USE bool read_count(struct read *read, int64_t *count, struct error *err);

/* A walk over one index, or over the documents, in key order.
 *
 * A *position* is the keys of the index's fields (each inverted if the field is `descending`) followed by the record
 * key. Over the documents, and so over a primary index, it is the record key alone. A missing field is indexed as
 * null, an empty array as undefined, and any other array as each of its elements. */
struct scan;

struct scan_range {
    struct slice lower; /* Inclusive; empty for the start. */
    struct slice upper; /* Exclusive; empty for the end. */
    bool backward;
};

/* Borrowed until the scan moves or closes. It may belong to an expired document: only scan_document() and
 * scan_values() can tell, so call one of them before counting or returning anything. */
struct scan_entry {
    struct slice position; /* Empty at the end. */
    struct slice record;
    bool multikey; /* The document has an array on an indexed path, and may have other entries. */
};

/* `index` is one of read->schema's, or NULL for the documents. The range is copied. A time-series collection has only a
 * forward walk over the documents from range.lower on, with scan_next() and scan_document(); see data/read/readings.h.
 */
struct scan *scan_open(struct read *read, const struct index *index, struct scan_range range);
void scan_close(struct scan *scan); /* Accepts NULL. */
/* Says that the documents of the next `count` entries will all be asked for, so that they may be fetched together. */
void scan_expect(struct scan *scan, int64_t count);
/* From now on scan_deadline() may be DEADLINE_UNREAD for any entry. */
void scan_forgo_deadlines(struct scan *scan);

/* Also checks the operation for a kill or time-out. */
MUST_USE bool scan_next(struct scan *scan, struct scan_entry *out, struct error *err);
/* Entries that a reader only counts. */
struct scan_pass {
    struct slice prefix; /* They begin with this. */
    int64_t live_max;
    bool takes_multikey;
    int64_t live, expired; /* How many were passed. */
};

/* Passes over a bounded number of such entries, and gives the next one as scan_next() does. */
MUST_USE bool scan_pass(struct scan *scan, struct scan_pass *pass, struct scan_entry *out, struct error *err);
/* For a forward scan of the whole of draws->table: gives the entry that store_draw() picks, or an empty one. */
struct store_draws;
MUST_USE bool scan_draw(struct scan *scan, const struct store_draws *draws, uint64_t random, struct scan_entry *out,
                        struct error *err);
/* The next entry will be the first at or after `position`; in a backward scan, the last one before it. */
void scan_seek(struct scan *scan, struct slice position);

/* The current entry's document, borrowed like the entry; empty if it has expired. */
MUST_USE bool scan_document(struct scan *scan, struct slice *document, struct error *err);
/* For covered reads: whether the document is live and, unless `values` is NULL, the value of each index field (null
 * for a missing one), borrowed like the entry. `values` must be NULL for a multikey entry. It fetches the document
 * only if neither the entry nor data/read/overdue.h can tell whether it has expired. */
MUST_USE bool scan_values(struct scan *scan, bool *live, struct value *values, struct error *err);
/* The current entry's read_deadline(), once one of those two has been called. It is DEADLINE_UNREAD if the entry cannot
 * tell and the document was not fetched. */
int64_t scan_deadline(const struct scan *scan);
/* Likewise its serial number (data/schema/record.h), or SERIAL_UNREAD if the document was not fetched. */
uint64_t scan_serial(const struct scan *scan);
/* Whether this index's entries cannot tell a document's deadline. */
bool scan_needs_documents(const struct schema *schema, const struct index *index);
