/* query/series/fold.h: feeds a group's accumulators from the columns of readings, without making documents of them.
 *
 * It serves where the key stays the same for a *run* of readings (query/series/grain.h), and each accumulator takes
 * such an expression or a plain path. The results are those of adding the readings one by one, to the last bit. */
#pragma once

#include "doc/expr/accumulator.h"
#include "query/series/source.h"

/* The stage that groups. */
struct fold_target {
    void *context;
    /* Gives the states of the group of this document, or NULL if its readings must be added one by one. */
    bool (*find_states)(void *context, struct slice document, struct operation *op, struct accumulator_state ***out,
                        struct error *err);
    bool (*add_document)(void *context, struct slice document, struct operation *op, struct error *err);
};

struct fold;

/* NULL unless the input is a time-series source and can be folded so. The result lives in the arena. */
struct fold *fold_plan(struct source *input, const struct expr *key, const struct accumulator *const *accumulators,
                       size_t count, struct arena *arena);
/* Reads the input to its end. */
MUST_USE bool fold_run(struct fold *fold, struct operation *op, struct fold_target target, struct error *err);
