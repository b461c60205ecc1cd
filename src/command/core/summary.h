/* command/core/summary.h: a command as currentOp and the profiler show it. */
#pragma once

#include "base/arena.h"
#include "doc/value.h"

/* The command itself or, if it is large or too deep to nest, {$truncated: text, comment}. */
struct value command_summary(struct arena *arena, struct slice command, size_t size_max);
