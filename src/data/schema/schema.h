/* data/schema/schema.h: one version of a collection's name, options and indexes.
 *
 * A schema is immutable and counted: a change publishes a new one, and whoever holds the old one may go on reading
 * it. Views have a schema too, with no indexes. */
#pragma once

#include "data/schema/deadline.h"
#include "data/schema/index.h"

enum { SCHEMA_UUID_SIZE = 16 };

struct schema {
    const char *ns;       /* "db.name" */
    const char *database; /* "db" */
    const char *name;     /* "name" */
    struct slice options; /* As listCollections shows them. The fields below are read from these. */
    uint8_t uuid[SCHEMA_UUID_SIZE];

    const struct collation *collation;
    /* A rekey (data/ddl/rekey.h) has found equal ids. All but one of them have a suffix on their record keys, so the
     * _id index has entries, like any unique index. */
    bool ids_collide;
    bool clustered;
    bool capped;
    int64_t capped_bytes;
    int64_t capped_count; /* 0 for no limit. */
    bool keeps_images;    /* Change events hold the document before and after. */

    const struct match *validator; /* NULL if there is none or validationLevel is "off". */
    bool validation_moderate;
    bool validation_warns;

    const struct timeseries *series;  /* See data/schema/timeseries.h. NULL for any other collection. */
    const struct expiry_rules *rules; /* See data/schema/rules.h. NULL if there are none. */

    const char *view_on; /* A collection's name in the same database, or NULL if this is not a view. */
    struct slice view_pipeline;

    const struct index *indexes; /* In order of creation, so _id is first. Some may not be ready. */
    size_t index_count;
    bool expires;              /* Some index is swept. */
    bool steered;              /* Some index has steering. */
    const struct index *stale; /* The first whose keys another library has made, or NULL. */
};

const struct schema *schema_retain(const struct schema *schema);
void schema_release(const struct schema *schema); /* Accepts NULL. */
/* Retains it until the arena is reset. */
void schema_keep(const struct schema *schema, struct arena *arena);

/* REKEY-1: fails if the schema has a stale index. */
MUST_USE bool schema_check_keys(const struct schema *schema, struct error *err);

/* The position of the first index that counts as one: a clustered or time-series collection's own does not. */
static inline size_t schema_first_counted_index(const struct schema *schema) {
    return schema->clustered || schema->series != NULL;
}

/* These find indexes in any state. */
const struct index *schema_index_named(const struct schema *schema, struct slice name);
const struct index *schema_index_with_id(const struct schema *schema, uint32_t id);

/* When the document expires: the least deadline over the ready TTL indexes that cover it, or DEADLINE_NEVER. */
int64_t schema_deadline(const struct schema *schema, struct slice document);

/* Whether its entries have deadlines: those of documents or, if it trims, of fields and elements. */
static inline bool index_is_swept(const struct index *index) {
    return index->lifetime_s >= 0 && index->state == INDEX_READY;
}

static inline bool index_expires(const struct index *index) {
    return index_is_swept(index) && !index->trims;
}

/* The deadline that an index with a lifetime gives to a date, and to a document. */
int64_t index_deadline_of_date(const struct index *index, int64_t date_ms);
int64_t index_deadline(const struct index *index, struct slice document);
/* The latest date to which it gives this deadline or an earlier one. */
int64_t index_date_of_deadline(const struct index *index, int64_t deadline_ms);
