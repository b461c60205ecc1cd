/* query/plan/regex_prefix.h: the part of an anchored regular expression that an index can seek to. */
#pragma once

#include "base/arena.h"

/* Literal text that every match starts with, in the arena. It may be empty. */
struct slice regex_prefix_of(struct arena *arena, const char *pattern, const char *options);
