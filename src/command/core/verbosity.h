/* command/core/verbosity.h: the parameter logComponentVerbosity, which db.setLogLevel() sets: a level for each of
 * mongod's components. Ebb has no debugging lines, so a level above 0 does one thing: see verbosity_logs_all().
 *
 * Any thread may call these. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "doc/builder.h"

enum { VERBOSITY_COMPONENTS = 32 };

/* Zeroed, it has level 0, and every component inherits that. */
struct verbosity {
    _Atomic int64_t level;                           /* The parameter logLevel. */
    _Atomic int8_t components[VERBOSITY_COMPONENTS]; /* One more than the level, so 0 inherits. */
};

/* Changes the levels that the document names, or none if it fails. */
MUST_USE bool verbosity_set(struct verbosity *verbosity, struct value levels, struct error *err);
struct value verbosity_show(const struct verbosity *verbosity, struct arena *arena);
/* Whether a command is logged however fast it was. "command" decides, and for a write "write" does too. */
bool verbosity_logs_all(const struct verbosity *verbosity, bool is_write);
