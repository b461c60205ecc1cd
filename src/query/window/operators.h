/* query/window/operators.h: the list of window operators. */
#pragma once

#include <stddef.h>

/* Their names, for position 0, 1, ... until NULL. */
const char *window_operator_name_at(size_t position);
