/* doc/match/explain.h: shared by explain.c and schema_explain.c, which say why a document failed validation.
 * Private to doc/match. */
#pragma once

#include "doc/builder.h"
#include "doc/match/schema.h"

struct explanation {
    struct builder out;
    struct match_run run;
    struct slice document;
};

/* False once the details are too large to keep, or the operation has been stopped. Every loop checks it. */
static inline bool explanation_goes_on(struct explanation *explanation) {
    return builder_size(&explanation->out) <= MATCH_DETAILS_SIZE_MAX && match_run_step(&explanation->run);
}

static inline void explanation_add_reason(struct explanation *explanation, const char *reason) {
    builder_add(&explanation->out, "reason", value_text(reason));
}

/* Whether the type that the schema states rules out every document. */
bool schema_accepts_no_document(const struct json_schema *schema);
/* Adds the schema's title and description, and under `name` an array of the rules that the value breaks. */
void explain_schema(struct explanation *explanation, const struct json_schema *schema, const char *name,
                    struct value value);
