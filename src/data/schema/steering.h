/* data/schema/steering.h: an operator's limits on the removal of expired documents through one index. They never change
 * what is hidden. An expired document that they keep on disk is *held back*; see data/ttl/held.h.
 *
 * Invariants:
 *   STEER-1  No sweep through the index removes more than they allow, but for a purge and a capped collection's need
 *            of room.
 *   STEER-2  A document that two indexes have expired is removed as soon as either allows it.
 *   STEER-3  keepSeconds counts from the moment that a document vanished from reads. If a shortened lifetime expired
 *            it, that moment is the collMod, not its new deadline. */
#pragma once

#include "base/error.h"
#include "doc/expr/calendar.h"
#include "doc/value.h"

struct index;

/* STEER-3. The documents dated from_ms or later vanished no earlier than at_ms. A zeroed one says nothing. */
struct shortening {
    bool happened;
    int64_t from_ms;
    int64_t at_ms;
};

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
    struct shortening shortening;
};

/* The settings that `changes` makes of `settings`, in the arena: a field that is false or 0 is lifted, and one
 * that is null or left out stays. */
MUST_USE bool steering_edit(struct slice settings, struct slice changes, struct arena *arena, struct slice *out,
                            struct error *err);
/* *out borrows the settings. */
MUST_USE bool steering_parse(struct slice settings, struct steering *out, struct error *err);

static inline bool steering_is_set(const struct steering *steering) {
    return !document_is_empty(steering->settings);
}

/* What one step of a sweep may remove. */
struct allowance {
    int64_t until_ms;
    size_t documents;
};

/* These two are for the holder of a sweep's lock. */
struct allowance steering_allow(const struct index *index, int64_t until_ms, int64_t now_ms);
void steering_spend(const struct index *index, int64_t documents);

/* The first moment at which a document with this deadline may be removed, or DEADLINE_NEVER. It is now_ms or earlier
 * only if that is allowed now. */
int64_t steering_ready_ms(const struct index *index, int64_t deadline_ms, int64_t now_ms);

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

/* The setting, if any, that holds the index now. oldest_ms is the earliest deadline in it. */
enum hold steering_hold(const struct index *index, int64_t oldest_ms, int64_t now_ms);
/* When keepSeconds lets go of a document with this deadline. */
int64_t steering_kept_until_ms(const struct index *index, int64_t deadline_ms);

/* "brake", "secondary", "paused", "hours", "keepSeconds", "maxPerSecond" or "period"; NULL for HOLD_NONE. */
const char *hold_name(enum hold hold);
