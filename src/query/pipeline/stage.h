/* query/pipeline/stage.h: what a stage is, and what the stages share.
 *
 * A pipeline is parsed into a list of stages, rearranged (rearrange.c), and then linked into a chain of sources.
 *
 * Ownership: a stage lives in its scope's arena and borrows its spec. It hands heap memory to that arena with
 * arena_defer(), so a pipeline that is dropped before it is linked leaks nothing. */
#pragma once

#include "query/pipeline/pipeline.h"
#include "query/sorter.h"

/* Where a list of stages stands, which decides the stages it may hold. */
enum place { PLACE_COMMAND, PLACE_VIEW, PLACE_LOOKUP, PLACE_UNION, PLACE_FACET, PLACE_UPDATE };

/* What parsing needs. A stage that opens pipelines as it runs keeps a copy: see scope_reenter(). */
struct scope {
    const struct pipeline_spec *spec; /* The command's, for the engine, database and limits. NULL in an update. */
    struct expr_env env;
    const struct pipeline_hooks *hooks; /* May be NULL. */
    struct moment *moment;              /* For all that the command reads; NULL if it reads nothing. */
    const char *collection;             /* What these stages read, or NULL. */
    const char *defined_view;           /* The view being checked, which nothing may read; or NULL. */
    enum place place;
    int depth;
    size_t *stage_count; /* Parsed so far, at every depth. */
    bool *is_random;     /* NULL, or set if a pipeline that is opened beneath may draw random numbers. */
};

/* What a stage reads of its input, beyond the fields it names. */
enum needs {
    NEEDS_NO_MORE,      /* Its output is made from those fields alone. */
    NEEDS_WHAT_FOLLOWS, /* It passes the others on. */
    NEEDS_EVERYTHING,
};

/* The stages that the planner moves or merges. */
enum role { ROLE_OTHER, ROLE_MATCH, ROLE_SORT, ROLE_SKIP, ROLE_LIMIT, ROLE_SAMPLE };

struct stage;

/* One condition of a filter, such as {"a.b": {$gt: 1}}. */
struct field_condition {
    struct slice head;            /* The top-level field: "a". */
    const struct path_part *rest; /* The other parts of the path: "b". */
    size_t rest_count;
    struct value test;
};

/* Only source.next and source.explain, which is stage_explain, are required. */
struct stage_type {
    struct source_type source;
    enum role role;
    bool writes;
    bool summarizes; /* It reads all its input before it gives a row, and passes none of it on. */
    bool trims;      /* It copies documents, and so has a use for `kept`. */
    bool joins;      /* It adds a field to each document, and while its source is stateless gives each just once. */
    /* For a stage that makes one document of each; its `next` is stage_transform_next. */
    bool (*transform)(const struct stage *stage, struct slice document, struct arena *arena, struct operation *op,
                      struct slice *out, struct error *err);
    /* For a stage whose work is that of a plain source, put before it; its `next` is stage_pass_on. */
    struct source *(*wrap)(struct stage *stage, struct source *input);
    /* Adds the top-level fields it reads to an array of struct slice. If NULL, it needs everything. */
    enum needs (*add_needs)(const struct stage *stage, struct buffer *names);
    /* Whether a filter on this top-level field may run before the stage instead of after it. */
    bool (*keeps)(const struct stage *stage, struct slice name);
    /* Whether one condition may run before the stage all the same. If so, it is given the path that it has there. */
    bool (*admits)(const struct stage *stage, struct field_condition *condition);
    /* For a stage that adds rows to its input: takes a filter for those, so that the filter may run before it. */
    void (*take_filter)(struct stage *stage, struct slice filter);
    /* Called once the stages are rearranged. */
    bool (*prepare)(struct stage *stage, struct error *err);
    bool (*has_spilled)(const struct stage *stage);
    /* Takes over the work of the following stage, if it can. */
    bool (*absorb)(struct stage *stage, const struct stage *following);
};

/* The first member of each kind of stage. */
struct stage {
    struct source source;
    const struct stage_type *type;
    const char *name;
    struct value spec;
    struct arena *arena;          /* Where it lives. */
    struct arena scratch;         /* For the current row. */
    const struct stage *previous; /* In the chain, or NULL. */
    size_t bytes_before;          /* Of the scratch memory of all earlier stages. */
    int64_t count;                /* Of $skip, $limit and $sample; for $sort, how many rows are wanted, or 0. */
    /* If the stage trims: NULL, or the only top-level fields that it and those after it read (struct slice). */
    const struct buffer *kept;
};

struct stage_list {
    struct stage **items;
    size_t count;
};

struct parser {
    struct scope scope;
    struct buffer stages; /* Of struct stage *. */
    const char *name;     /* Of the stage being parsed, like the next. */
    struct value spec;
};

/* Each adds one or more stages, with STAGE_ADD(). */
typedef bool stage_parse(struct parser *parser, struct value spec, struct error *err);
stage_parse add_fields_parse, bucket_auto_parse, bucket_parse, change_stream_parse, coll_stats_parse, count_parse,
    current_op_parse, documents_parse, facet_parse, graph_lookup_parse, group_parse, index_stats_parse, limit_parse,
    list_cluster_catalog_parse, list_local_sessions_parse, list_sessions_parse, lookup_parse, match_stage_parse,
    merge_parse, out_parse, project_parse, redact_parse, replace_root_parse, replace_with_parse, sample_parse,
    skip_parse, sort_by_count_parse, sort_parse, split_large_event_parse, union_with_parse, unset_parse, unwind_parse;

/* table.c */

/* `stages` is a BSON array. *reads_input is false if the first stage makes its own documents; it may be NULL. */
MUST_USE bool stages_parse(const struct scope *scope, struct slice stages, struct stage_list *out, bool *reads_input,
                           struct error *err);
/* Whether a BSON array of stages starts with one of this name. */
bool stages_start_with(struct slice stages, const char *name);

/* rearrange.c */

/* Rearranges stages that were parsed in this scope so that they give the same result with less work. */
MUST_USE bool stages_improve(const struct scope *scope, struct stage_list *stages, struct error *err);
/* How many rows these stages will ask for, or 0 if there is no bound. */
int64_t stages_rows_wanted(struct stage_list stages);

/* plan.c */

/* Adds the top-level fields that the stages read of their input. False if they need whole documents. */
bool stages_add_needs(struct stage_list stages, struct buffer *names);
/* Chains the stages after `input`, and gives the end of the chain. */
struct source *stages_link(struct stage_list stages, struct source *input);
/* Opens the stages on a collection (NULL if it does not exist), leaving to its planner what that can do. */
MUST_USE bool stages_open(const struct scope *scope, struct stage_list stages, struct collection *collection,
                          struct slice filter, struct source **out, struct error *err);

/* pipeline.c */

/* Opens a pipeline inside a stage, on a collection or view (NULL if it starts with $documents). It takes only the
 * documents that match `filter`. The filter and the stages may be empty slices. */
MUST_USE bool scope_open_nested(const struct scope *outer, enum place place, const char *collection,
                                struct slice filter, struct slice stages, struct source **out, struct error *err);
/* Opens stages inside a $lookup on a BSON array of documents, which must live as long as the scope's arena. */
MUST_USE bool scope_open_on_array(const struct scope *outer, struct slice documents, struct slice stages,
                                  struct source **out, struct error *err);
/* Checks a pipeline that a stage will open as it runs. Unless `is_random` is NULL, it tells whether the pipeline, or a
 * view that it reads, may give another result each time. */
MUST_USE bool scope_check_nested(const struct scope *outer, const char *collection, struct slice stages,
                                 bool *is_random, struct error *err);

/* stage.c */

#define STAGE_ADD(parser, type, kind) ((kind *)stage_add(parser, type, sizeof(kind)))
struct stage *stage_add(struct parser *parser, const struct stage_type *type, size_t size);

/* Parses and adds a stage that the one being parsed stands for, such as the $sort of $sortByCount. */
MUST_USE bool stage_add_implied(struct parser *parser, const char *name, stage_parse *parse, struct slice spec,
                                struct error *err);
bool stage_pass_on(struct source *source, struct operation *op, struct row *out, struct error *err);
bool stage_transform_next(struct source *source, struct operation *op, struct row *out, struct error *err);
enum needs stage_reads_nothing(const struct stage *stage, struct buffer *names);
void stage_explain(const struct source *source, bool stats, struct builder *out);

/* Ends the current row's scratch memory, checks the operation, and gives the next row of the input. */
MUST_USE bool stage_pull(struct stage *stage, struct operation *op, struct row *out, struct error *err);
/* Pushes every row of the source to an open array. Fails with `code` if the builder outgrows a computed value. */
MUST_USE bool stage_collect(const struct stage *stage, struct source *source, struct operation *op, int code,
                            struct builder *array, struct error *err);

/* A copy of a stage's scope, for parsing or searching while the stage runs. */
struct scope scope_reenter(const struct scope *kept, struct arena *arena, struct operation *op, size_t *stage_count);
/* For a stage whose scan can give these kinds of metadata. An input of $unionWith or of a fusion does not know
 * the stages that read its rows, so it gives all that it can. */
void scope_offer_metadata(const struct scope *scope, uint32_t kinds);
struct sorter_options scope_sorter_options(const struct scope *scope);
/* A sorter that ends with the arena. */
struct sorter *sorter_in_arena(struct arena *arena, struct sorter_options options);

/* One field of a stage's spec. */
struct stage_option {
    const char *name; /* NULL ends the table. */
    struct value *out;
    bson_type_t type; /* VALUE_MISSING takes any. */
    int type_code;    /* The error for another type. If 0, it is TypeMismatch, and null counts as absent. */
};
/* Fails with `document_code` unless the spec is a document, and with `unknown_code` for a field not in the table. */
MUST_USE bool stage_read_options(const struct parser *parser, struct value spec, const struct stage_option *options,
                                 int document_code, int unknown_code, struct error *err);
/* Fails with `code` unless the stage's spec, or a part of it named `what`, has this type. `what` may be NULL. */
MUST_USE bool stage_require_type(const struct parser *parser, const char *what, struct value value, bson_type_t type,
                                 int code, struct error *err);
/* Fails if the option's value is missing. */
MUST_USE bool stage_require_option(const struct parser *parser, const char *name, struct value value,
                                   struct error *err);
/* Gives the position of a string among `names`, which end with NULL. A missing value stands for the first. */
MUST_USE bool stage_read_mode(const char *option, struct value given, const char *const *names, int *out,
                              struct error *err);
/* Reads the name of a collection in the pipeline's database. */
MUST_USE bool stage_read_collection(const struct parser *parser, struct value name, int type_code, const char **out,
                                    struct error *err);

/* Whether an expression's spec is a "$path" or an operator, rather than a literal or a document of fields. */
bool spec_is_computed(struct value spec);

/* query/stream/open.c. Both do nothing unless the stages so far start with $changeStream. */

/* Whether the stage that is about to be parsed may come next. */
MUST_USE bool change_stream_admit(const struct parser *parser, bool is_permitted, struct error *err);
/* After the last stage: has the changes recorded, and fixes where the stream starts. */
MUST_USE bool change_stream_finish(struct parser *parser, struct error *err);

/* geo_near.c */

stage_parse geo_near_stage_parse;
bool geo_near_is_first(struct stage_list stages);
/* If the first stage is $geoNear, adds its search and its query to the scan's filter. */
MUST_USE bool geo_near_add_filter(const struct scope *scope, struct stage_list stages, struct collection *collection,
                                  struct slice *filter, struct error *err);

/* sort.c */

/* For stages that end in a sort of their own making. */
MUST_USE bool sort_add(struct parser *parser, const char *field, int direction, struct error *err);

/* unwind.c */

struct unwinding {
    struct path path;
    struct path index_path; /* Its count is 0 for none. */
    bool preserve;          /* Documents with nothing to unwind are kept. */
};
/* NULL unless the stage is an $unwind. */
const struct unwinding *unwinding_of(const struct stage *stage);
/* The document with one element in place of the array. A negative position gives a null index. */
MUST_USE bool unwinding_apply(const struct unwinding *unwinding, struct slice document, struct value element,
                              int64_t position, struct arena *arena, struct slice *out, struct error *err);
