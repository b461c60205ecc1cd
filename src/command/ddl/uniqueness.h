/* command/ddl/uniqueness.h: the part of collMod that makes an index unique, or no longer so.
 *
 * It takes two commands, so that writes never stop: prepareUnique keeps new duplicates out, and unique then looks for
 * earlier ones. */
#pragma once

#include "command/core/request.h"
#include "data/ddl/alter.h"

/* Each is missing, or as it was given. */
struct uniqueness_request {
    struct value unique;
    struct value prepare;
    struct value force_non_unique;
};

bool uniqueness_is_requested(const struct uniqueness_request *wanted);

/* Edits *spec, the index's, and adds to the reply what changes. A dry run only fails if the change would. */
MUST_USE bool uniqueness_edit(struct request *request, struct alter *alter, const struct index *index,
                              const struct uniqueness_request *wanted, bool dry_run, struct slice *spec,
                              struct error *err);
