/* bin/ebb/figures.h: numbers as people read them. The results live in the arena. */
#pragma once

#include "base/arena.h"

const char *figure_count(struct arena *arena, int64_t count);  /* "1,200,000" */
const char *figure_bytes(struct arena *arena, int64_t bytes);  /* "1.25 MB" */
const char *figure_duration(struct arena *arena, int64_t ms);  /* "1h 30m" */
const char *figure_time(struct arena *arena, int64_t wall_ms); /* "2030-01-31 12:00:00 UTC", in the local zone */

/* In both, whatever is more than 0 shows. */
const char *figure_bar(struct arena *arena, int64_t value, int64_t peak, size_t width); /* `width` columns at peak */
/* A column for each, and a dot for one that is negative, which stands for unknown. */
const char *figure_sparkline(struct arena *arena, const int64_t *values, size_t count);
