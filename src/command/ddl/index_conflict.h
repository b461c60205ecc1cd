/* command/ddl/index_conflict.h: whether a request for an index repeats one, or conflicts with it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Both specs are in their listed form (command/ddl/index_spec.h). Sets *same if `wanted` asks for the index `existing`
 * again. Fails if the two differ and cannot both exist. */
MUST_USE bool index_check_conflict(struct arena *arena, struct slice existing, struct slice wanted, bool *same,
                                   struct error *err);
