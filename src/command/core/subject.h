/* command/core/subject.h: the collection that a catalog or statistics command is about.
 * What these functions give is held until the request ends, so nobody releases it. */
#pragma once

#include "command/core/command.h"
#include "data/core/catalog.h"

struct subject {
    struct collection *collection; /* NULL if there is none. */
    const struct schema *schema;   /* As it was when the subject was found. */
};

struct subject subject_find(struct request *request, const char *ns);
struct subject subject_of(struct request *request, struct collection *collection);
/* Finds request->ns, or makes it with these options. */
MUST_USE bool subject_ensure(struct request *request, struct slice options, struct subject *out, bool *created,
                             struct error *err);
/* Fails unless `ns` is a collection. */
MUST_USE bool subject_require(struct request *request, const char *ns, struct subject *out, struct error *err);
/* Fails if it is a view. */
MUST_USE bool subject_refuse_view(struct request *request, struct subject subject, struct error *err);

/* Fails if a UUID is given, and is not that of the collection `ns`. */
MUST_USE bool subject_check_uuid(struct request *request, const char *ns, struct value uuid, struct error *err);

/* The ready indexes, as MongoDB counts them: see schema_first_counted_index(). */
int32_t subject_index_count(const struct schema *schema);

/* Estimates of the bytes in table files. */
struct disk_use {
    int64_t documents;
    int64_t indexes;
};
struct disk_use subject_disk_use(struct subject subject);
int64_t subject_index_bytes(struct subject subject, const struct index *index);
