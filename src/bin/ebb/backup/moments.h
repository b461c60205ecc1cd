/* bin/ebb/backup/moments.h: times and durations as people type them. A time is microseconds since 1970. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { SECOND_US = 1000 * 1000 };

/* Most clocks tell milliseconds, so a time with up to three decimals stands for the whole of its millisecond. */
struct moment {
    int64_t first_us, last_us;
};

/* ISO 8601, with a space or a T. Without a zone it is local time. A mistake fails with ERROR_USAGE. */
MUST_USE bool moment_parse(const char *text, struct moment *out, struct error *err);
/* Such as "36h", "1d12h" or "2 weeks". */
MUST_USE bool duration_parse(const char *text, int64_t *out_us, struct error *err);

/* "2030-01-31T12:00:00.000000Z", which moment_parse() reads back exactly. */
const char *moment_show(struct arena *arena, int64_t time_us);
