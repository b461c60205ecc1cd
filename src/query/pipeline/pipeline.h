/* query/pipeline/pipeline.h: aggregation pipelines as sources, the views that are made of them, and pipeline updates.
 */
#pragma once

#include "data/core/catalog.h"
#include "doc/expr/expr.h"
#include "query/source.h"

enum {
    PIPELINE_STAGES_MAX = 1000,          /* Of one pipeline, with those of the views beneath it. */
    PIPELINE_TOTAL_STAGES_MAX = 10000,   /* Counting every nested pipeline. */
    PIPELINE_NESTING_MAX = 20,           /* Pipelines inside stages. */
    PIPELINE_ROW_MEMORY_MAX = 512 * MIB, /* What the stages together take for the row on its way through them. */
    VIEW_DEPTH_MAX = 20,                 /* Views on views. */
};

/* What $currentOp lists beside the client's own active operations. */
struct operations_wanted {
    bool idle; /* Connections and threads. */
    bool idle_sessions, idle_cursors;
    bool all_users;
};

/* What only the server knows. These are called during pipeline_open() alone, and their results are copied. */
struct pipeline_hooks {
    void *context;
    const char *host;
    struct slice (*operations)(void *context, struct operations_wanted wanted); /* A BSON array, for $currentOp. */
    /* BSON arrays too, for $listLocalSessions and $listClusterCatalog. `users` may be empty. */
    bool (*sessions)(void *context, bool all_users, struct slice users, struct slice *out, struct error *err);
    struct slice (*catalog)(void *context);
    struct slice (*storage)(void *context, struct collection *collection, int64_t scale);
    struct slice (*latency)(void *context, const char *ns);
    struct slice (*scans)(void *context, const char *ns);
    /* Whether $out and $merge may write to "database.collection". */
    bool (*check_target)(void *context, struct slice database, struct slice collection, struct error *err);
};

struct pipeline_spec {
    struct engine *engine;
    const char *database;
    const char *collection; /* A collection, a view or a name not in use; NULL for {aggregate: 1}. */
    struct slice stages;    /* A BSON array. */
    struct slice collation; /* The command's option, or an empty slice. */
    struct slice let;
    struct value hint;
    struct slice input; /* If not empty, a BSON array that stands for the collection's documents. */

    size_t sort_memory_bytes;
    size_t group_memory_bytes;
    uint64_t sample_seed; /* Makes $sample repeatable; 0 draws one. */
    bool allow_disk_use;
    bool bypass_validation;
    bool on_buckets;                    /* The input is not the readings of a time series, but buckets of them. */
    bool explaining;                    /* $out and $merge read their input and write nothing. */
    const struct pipeline_hooks *hooks; /* If NULL, the stages that need them are refused. */
};

/* Copies what it keeps of the spec into the arena. The caller ends *out with source_close(). A pipeline that ends in
 * $out or $merge does all its work when it is first asked for a row. */
MUST_USE bool pipeline_open(struct operation *op, const struct pipeline_spec *spec, struct arena *arena,
                            struct source **out, struct error *err);

/* These take a source from pipeline_open(). */
bool pipeline_writes(const struct source *pipeline);
/* The source from find_open() that feeds the stages, which is `pipeline` itself if it does all the work; or NULL. */
struct source *pipeline_scan(struct source *pipeline);
/* Pushes a document for each stage after the scan, first to last, to an open array. */
void pipeline_explain_stages(const struct source *pipeline, bool stats, struct builder *array);

/* For create and collMod: whether `name` may be a view on `view_on` with these stages and this collation (a spec, or
 * an empty slice). Refuses bad stages, cycles, too great a depth and a view beneath with another collation. */
MUST_USE bool pipeline_check_view(struct operation *op, struct engine *engine, const char *database, const char *name,
                                  const char *view_on, struct slice stages, struct slice collation, struct error *err);

/* An update given as stages. It is immutable, lives in the environment's arena and borrows the stages. */
struct pipeline_update;

MUST_USE bool pipeline_update_parse(struct slice stages, const struct expr_env *env, const struct pipeline_update **out,
                                    struct error *err);
/* *out points into the arena, the update or the document. The caller sees to its _id, with document_replace(). */
MUST_USE bool pipeline_update_apply(const struct pipeline_update *update, struct slice document, struct arena *arena,
                                    struct operation *op, struct slice *out, struct error *err);

/* The names of the supported stages, for position 0, 1, ... until NULL. */
const char *pipeline_stage_name(size_t position);

/* Whether a command's `pipeline`, which nothing has checked yet, ends in a stage that writes. */
bool pipeline_has_output(struct value stages);
/* Checks only that each element is a document with the name of one stage. */
MUST_USE bool pipeline_check_names(struct slice stages, struct error *err);
