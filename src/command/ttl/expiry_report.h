/* command/ttl/expiry_report.h: what the two forms of expiryReport share. */
#pragma once

#include "command/core/command.h"

struct report_args {
    struct slice forecast;
    int64_t entries_max;
    bool history;
    struct slice pattern;
    const char *name;
    struct value lifetime;
    struct slice filter;
    struct slice rule;
};

static inline void add_count(struct builder *out, const char *name, int64_t count) {
    builder_add(out, name, value_integer(count));
}

/* Adds the fields that begin every reply. */
void expiry_report_heading(struct request *request, int64_t now_ms);
MUST_USE bool expiry_report_dry_run(struct request *request, const struct report_args *args, struct error *err);

/* expiry_erase.c: adds erasedThrough and erasure to the reply. */
void expiry_report_erasure(struct request *request);

/* expiry_rules.c: each adds `rules` to the reply; the first as rule_reports() chooses them, the second for a dry run.
 */
struct rule_effects;
void expiry_report_rules(struct request *request, const char *database, struct collection *collection);
void expiry_report_effects(struct request *request, const struct rule_effects *effects);
