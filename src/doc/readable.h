/* doc/readable.h: stored text need not be UTF-8, but JSON, metric labels and the errors that drivers decode must be. */
#pragma once

#include "base/arena.h"

/* The document itself if all its text is UTF-8. Otherwise a copy with \xNN for each other byte, in which such code with
 * a scope, or such a DBPointer, is only the name of its type. */
struct slice document_readable(struct arena *arena, struct slice document);
