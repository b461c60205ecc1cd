/* query/pipeline/join_prefix.h: the first stages of a $lookup's pipeline that use none of its variables. They give the
 * same rows for every document, so those are kept. */
#pragma once

#include "query/pipeline/bindings.h"
#include "query/pipeline/stage.h"

/* All zero if there is none. */
struct join_prefix {
    struct slice stages; /* Empty unless their rows are worth keeping. */
    struct slice rest;
    bool was_asked;
    struct arena arena;
    struct slice rows; /* A BSON array, or empty if they are not loaded. */
};

/* `stages` must draw no random numbers. */
struct join_prefix join_prefix_of(struct slice stages, struct bindings bindings, struct arena *arena);
/* Opens the whole pipeline in the scope's arena, from the kept rows. *out is NULL if it must be run in full. */
MUST_USE bool join_prefix_ask(struct join_prefix *prefix, const struct scope *scope, const char *from,
                              struct source **out, struct error *err);
/* For a pause, after which the rows may have expired. */
void join_prefix_forget(struct join_prefix *prefix);
