/* data/clock/clock_guard.h: the time that expiry goes by. It is the wall clock, unless that has leapt forward against
 * the boot clock by more than the tolerance. Then the guard has *tripped*, and counts on from the old *time line* until
 * the wall clock comes back or an operator accepts it. Any thread may use a guard.
 *
 * A time line is the wall clock's lead over the boot clock, which only a step changes. It is kept in a file with the
 * kernel's boot id, so that it outlives the process but not the boot. The file also has the lines that the clock left
 * within the last day by stepping back: a step forward to one of them puts a slip right, and is no leap.
 *
 * In a replica set the guard also trips if its time is several seconds ahead of the majority's (log/gossip/gossip.h).
 * It is then *outvoted*, and gives the majority's time, whatever the tolerance or an operator says. */
#pragma once

#include "base/error.h"

enum { CLOCK_TOLERANCE_DEFAULT_S = 300 };

struct clock_guard;

/* `directory` is where the file is. The caller releases the result with clock_guard_close(). */
struct clock_guard *clock_guard_open(const char *directory);
void clock_guard_close(struct clock_guard *guard); /* Accepts NULL. */

/* Unless the guard has tripped, this costs little more than reading the wall clock. */
int64_t clock_guard_now_ms(struct clock_guard *guard);
/* The same, but as if it could not be outvoted. */
int64_t clock_guard_own_ms(struct clock_guard *guard);
/* How far the wall clock is ahead of clock_guard_now_ms(); 0 unless the guard has tripped. */
int64_t clock_guard_leap_ms(struct clock_guard *guard);
bool clock_guard_is_outvoted(struct clock_guard *guard);

/* The time line of a replica set's majority, or INT64_MAX for none. */
void clock_guard_set_majority(struct clock_guard *guard, int64_t line_ms);
/* 0 accepts every leap. */
void clock_guard_set_tolerance(struct clock_guard *guard, int64_t tolerance_s);
/* Takes the wall clock as right, and returns the leap that this accepts. */
int64_t clock_guard_accept(struct clock_guard *guard);
/* Call it about once a second: it notices a leap on an idle server, repeats the warning and saves the time line. */
void clock_guard_watch(struct clock_guard *guard);
