/* data/steering.h: an operator's limits on the removal of expired documents through one index. They never change
 * what is hidden. An expired document that they keep on disk is *held back*.
 *
 * Invariants:
 *   S1  No sweep through the index removes more than they allow, but for a purge and a capped collection's need of
 * room. S2  Each index speaks for itself: a document that another index has expired too goes by whichever allows it
 * first. */
#pragma once

#include "base/error.h"
#include "doc/expr/calendar.h"
#include "doc/value.h"

/* A zeroed one holds nothing back. */
struct steering {
    struct slice settings; /* As users give and see them: {paused, maxPerSecond, hours, keepSeconds}, or empty. */
    bool paused;
    int64_t documents_a_second; /* 0 for no cap. */
    int64_t keep_ms;
    /* Removal runs from the first of these local times of day up to the second, or always if they are equal. */
    int32_t opens_ms;
    int32_t closes_ms;
    struct time_zone zone;
};

/* Why expired documents are not being removed as fast as they could be. */
enum hold {
    HOLD_NONE,
    HOLD_BRAKE,
    HOLD_SECONDARY, /* Only the primary removes. */
    HOLD_PAUSED,
    HOLD_HOURS,
    HOLD_KEEP,
    HOLD_RATE,
    HOLD_PERIOD, /* Periodic mode, between passes. */
};

/* "brake", "secondary", "paused", "hours", "keepSeconds", "maxPerSecond" or "period"; NULL for HOLD_NONE. */
const char *hold_name(enum hold hold);
