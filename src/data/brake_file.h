/* data/brake_file.h: the file that `ebb restore` leaves in a data directory, so that the server does not at once expire
 * what it was restored for. Every start is under the brake until an operator releases that. */
#pragma once

#include "data/core/engine.h"

/* For a start. It logs a warning if so. */
bool brake_file_is_there(struct engine *engine);
/* Succeeds if there is none. */
MUST_USE bool brake_file_remove(struct engine *engine, struct error *err);
