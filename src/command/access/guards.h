/* command/access/guards.h: the checks of commands whose arguments decide what they need. The command table names
 * them, and they run only under access control. They read the arguments as the handler will get them. */
#pragma once

#include "command/access/access.h"

typedef bool access_guard(struct request *request, const void *args, struct error *err);
access_guard guard_aggregate, guard_current_op, guard_data_size, guard_definition, guard_find_and_modify,
    guard_list_collections, guard_list_databases, guard_profile, guard_rename, guard_update, guard_validation;

/* guard_pipeline.c */

enum pipeline_use {
    PIPELINE_RUN,
    PIPELINE_RUN_UNVALIDATED, /* With bypassDocumentValidation. */
    PIPELINE_DEFINE_UNSEEN, /* For a view that the user who defines it cannot read. Only system collections are checked.
                             */
};

/* Requires all that these stages need, at any depth, when they read that collection ("" for none). */
MUST_USE bool guard_pipeline(struct request *request, const char *collection, struct slice stages,
                             enum pipeline_use use, struct error *err);
