/* bin/ebb/shell.h: values as mongosh or bash takes them, to be pasted there. The results live in the arena. */
#pragma once

#include "doc/value.h"

const char *shell_value(struct arena *arena, struct value value);
/* An expression for the collection "database.name". */
const char *shell_collection(struct arena *arena, const char *ns);
/* One word of a command line for bash. */
const char *shell_word(struct arena *arena, const char *text);
