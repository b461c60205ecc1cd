/* data/core/event.h: how events are stored.
 *
 * A *history record* holds events of one commit to one collection, about 64 KB of them. It is a BSON document whose
 * names repeat: first its origin, then for each event a field that is named by its kind and holds the _id, followed by
 * the parts that it has. So an expiry without a pre-image takes the bytes of its _id and three more. */
#pragma once

#include "doc/builder.h"

struct store_batch;

/* The letters are stored. */
enum event_kind {
    EVENT_INSERT = 'I',
    EVENT_UPDATE = 'U',
    EVENT_REPLACE = 'R',
    EVENT_DELETE = 'D',
    EVENT_EXPIRE = 'E',
    EVENT_TRIM = 'T', /* An update that takes out fields or elements which have expired. */
    EVENT_DROP = 'X',
    EVENT_RENAME = 'N',
    EVENT_DROP_DATABASE = 'B',
    EVENT_CREATE = 'C',
    EVENT_MODIFY = 'M',
    EVENT_CREATE_INDEXES = 'K',
    EVENT_DROP_INDEXES = 'L',
};

/* What an event lacks is missing or empty. */
struct event {
    enum event_kind kind;
    struct value id;
    struct slice before;
    struct slice after;
    struct slice details; /* An update's description; or the fields that showExpandedEvents adds. */
};

struct event_transaction {
    const uint8_t *session; /* Its UUID; NULL outside a transaction. */
    struct slice user;      /* The session's `uid`. */
    int64_t number;
};

struct event_origin {
    const char *ns;         /* Without a dot for a whole database. */
    const char *renamed_to; /* May be NULL. */
    struct slice uuid;      /* Empty for a view or a database. */
    int64_t wall_ms;
    struct event_transaction transaction;
};

/* Stages records in a batch. Set the first two fields and zero the rest. */
struct recorder {
    struct store_batch *batch;
    struct event_origin origin;
    struct arena arena;
    struct builder record;
    int64_t staged_bytes;
};

/* Copies the event. */
void recorder_add(struct recorder *recorder, const struct event *event);
/* Stages what is left. Call it before the batch is committed. */
void recorder_flush(struct recorder *recorder);
/* Forgets what is not yet flushed, and frees the memory. The recorder may be used again. */
void recorder_discard(struct recorder *recorder);

/* Reads the origin, and leaves *events at the first event. Both borrow the record. */
struct event_origin event_record_open(struct slice record, struct fields *events);
/* False after the last. */
bool event_record_next(struct fields *events, struct event *out);

/* Adds a field {db, coll}, as events name a collection; or {db}. */
void event_add_namespace(struct builder *out, const char *name, const char *ns);
