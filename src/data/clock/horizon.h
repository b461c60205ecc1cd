/* data/clock/horizon.h: the moment against which deadlines are judged. A document whose deadline is at or before the
 * horizon is gone for every reader and writer.
 *
 * In exact mode the horizon follows the clock (data/clock/clock_guard.h). In periodic mode and under the brake it is
 * HORIZON_NONE. When the clock steps back, or the mode changes to periodic, a horizon that simply followed would show
 * expired documents again. So it stays *pinned* where it was until they have been removed, and only then *falls* back.
 *
 * A restart must not revive anything either, so a start pins the horizon at the *bound*: a time on disk that is no
 * earlier than any deadline that has been seen to pass. While documents expire, the bound is kept a short *lease* ahead
 * of the horizon (data/ttl/lease.h), so that readers need not wait for the disk. While none does, it is left alone.
 *
 * Invariants:
 *   HORIZON-1  But for the brake, the horizon falls only once every document up to it has been removed, or is hidden by
 *              its collection's own limit (data/ttl/held.h), and that is on disk.
 *   HORIZON-2  A stored document is hidden only once the bound on disk has reached its deadline, so no crash brings it
 *              back.
 *   HORIZON-3  A start waits out what is left of the lease, so the bound hides nothing early. */
#pragma once

#include "base/alarm.h"
#include "data/clock/clock_guard.h"
#include "data/schema/deadline.h"

enum horizon_mode { HORIZON_BRAKE, HORIZON_EXACT, HORIZON_PERIODIC };

struct horizon;

/* Starts under the brake, and keeps the bound as it finds it until a mode is set. `reaper` is set whenever the horizon
 * is found to be pinned. The clock is borrowed. */
struct horizon *horizon_open(const char *directory, struct clock_guard *clock, struct alarm *reaper);
/* Before a mode is set: takes a bound that was stored elsewhere. */
void horizon_import(struct horizon *horizon, int64_t bound_ms);
/* HORIZON-3, before a mode is set. */
void horizon_await_lease(struct horizon *horizon);
/* Accepts NULL. Saves the horizon itself as the bound, so the next start need not wait. */
void horizon_close(struct horizon *horizon);

int64_t horizon_now(struct horizon *horizon);
/* The time that expiry goes by, whatever the mode. */
int64_t horizon_clock_ms(struct horizon *horizon);
/* What may be removed now: the horizon, or in periodic mode the clock. */
int64_t horizon_removal_limit(struct horizon *horizon);

/* The mode that is in force: the brake while a replica set's brake acts here, or else the one that was set. */
enum horizon_mode horizon_mode(struct horizon *horizon);
void horizon_set_mode(struct horizon *horizon, enum horizon_mode mode);
void horizon_set_shared_brake(struct horizon *horizon, bool is_on);

/* Where the horizon is pinned, or HORIZON_NONE if it is not. */
int64_t horizon_pinned_ms(struct horizon *horizon);
/* HORIZON-1: lets it fall, if it still stands at pinned_ms. held_release_horizon() calls this. */
void horizon_release(struct horizon *horizon, int64_t pinned_ms);
/* Lets the horizon fall at once, without the removal that HORIZON-1 asks for. */
void horizon_forget(struct horizon *horizon);
/* While this is off, the horizon and its bound do not remember the clock. It is off on a member of a set until that
 * first becomes primary, or a reader could pin the horizon at a time that the majority then puts years back. */
void horizon_set_pinning(struct horizon *horizon, bool pins);

/* After a document with this deadline has been stored; INT64_MIN if any deadline may have changed. Also wakes the
 * reaper in time. */
void horizon_note_deadline(struct horizon *horizon, int64_t deadline_ms);
/* A renewal of the lease (data/ttl/lease.h), by one thread at a time. horizon_begin_renewal() returns the bound. The
 * caller finds the first stored deadline after it and passes that to horizon_end_renewal(), which moves the bound on if
 * that deadline is near. The alarm rings when the next renewal is due. */
int64_t horizon_begin_renewal(struct horizon *horizon);
void horizon_end_renewal(struct horizon *horizon, int64_t next_deadline_ms);
struct alarm *horizon_renewal_alarm(struct horizon *horizon);
