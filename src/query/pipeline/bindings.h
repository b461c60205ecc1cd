/* query/pipeline/bindings.h: the `let` of $lookup and $merge, whose variables take new values for each document. */
#pragma once

#include "doc/expr/expr.h"

struct binding {
    struct slice name;
    const struct expr *expr;
};

struct bindings {
    const struct binding *items;
    size_t count;
};

/* `let` may be an empty slice. */
MUST_USE bool bindings_parse(struct slice let, const struct expr_env *env, struct bindings *out, struct error *err);
/* Makes the environment fit to check what uses the variables, though not to run it. */
void bindings_declare(struct bindings bindings, struct expr_env *env);
/* Defines the variables for one document, which they may borrow. */
MUST_USE bool bindings_define(struct bindings bindings, struct slice document, struct expr_env *env, struct error *err);
/* Like expr_add_fields_read(). */
bool bindings_add_fields_read(struct bindings bindings, struct buffer *names);
