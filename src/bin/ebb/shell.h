/* bin/ebb/shell.h: values as mongosh takes them, to be pasted there. The results live in the arena. */
#pragma once

#include "doc/value.h"

const char *shell_value(struct arena *arena, struct value value);
/* An expression for the collection "database.name". */
const char *shell_collection(struct arena *arena, const char *ns);
