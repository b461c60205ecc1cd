#include "data/schema/steering.h"

#include "data/schema/runtime.h"

enum {
    /* maxPerSecond is a token bucket. It gains maxPerSecond units of credit each millisecond, and a document costs
     * 1,000. */
    CREDIT_A_DOCUMENT = SECOND_MS,
    CREDIT_MS_MAX = 250,
    /* If the reaper has not asked for credit for this long, it is the reaper that is late, and the report must not
     * blame the cap. */
    RATE_HOLDS_MS = 5 * SECOND_MS,
    /* keepSeconds still counts as the reason for this long after it has let the oldest document go. In a steady flow
     * that has always just happened, while the rest are still kept. */
    KEEP_HOLDS_MS = SECOND_MS,
    /* No change of a zone's offset is smaller, so looking this often misses no opening by much. */
    HOURS_LOOK_MS = 15 * MINUTE_MS,
};

const char *hold_name(enum hold hold) {
    static const char *const names[] = {
        [HOLD_BRAKE] = "brake",      [HOLD_SECONDARY] = "secondary", [HOLD_PAUSED] = "paused", [HOLD_HOURS] = "hours",
        [HOLD_KEEP] = "keepSeconds", [HOLD_RATE] = "maxPerSecond",   [HOLD_PERIOD] = "period",
    };
    return names[hold];
}

/* 0 within the hours. Otherwise how long until they begin, if the zone's offset stays as it is. */
static int64_t closed_for_ms(const struct steering *steering, int64_t now_ms) {
    int64_t open_for_ms = floor_modulo(steering->closes_ms - steering->opens_ms, DAY_MS);
    if (open_for_ms == 0) {
        return 0;
    }
    int64_t since_opening_ms = floor_modulo(time_zone_to_local(steering->zone, now_ms) - steering->opens_ms, DAY_MS);
    return since_opening_ms < open_for_ms ? 0 : DAY_MS - since_opening_ms;
}

static int64_t first_shortened_deadline(const struct index *index) {
    const struct shortening *shortening = &index->steering.shortening;
    return shortening->happened ? index_deadline_of_date(index, shortening->from_ms) : DEADLINE_NEVER;
}

int64_t steering_kept_until_ms(const struct index *index, int64_t deadline_ms) {
    const struct steering *steering = &index->steering;
    if (steering->keep_ms > 0 && deadline_ms >= first_shortened_deadline(index)) {
        deadline_ms = max_int64(deadline_ms, steering->shortening.at_ms);
    }
    return add_saturating(deadline_ms, steering->keep_ms);
}

static int64_t credit_at(const struct index *index, int64_t now_ms) {
    const struct rate_credit *credit = &index_runtime(index)->credit;
    int64_t rate = index->steering.documents_a_second;
    int64_t earned = rate * min_int64(max_int64(now_ms - credit->counted_ms, 0), SECOND_MS);
    return min_int64(credit->amount + earned, max_int64(rate * CREDIT_MS_MAX, CREDIT_A_DOCUMENT));
}

struct allowance steering_allow(const struct index *index, int64_t until_ms, int64_t now_ms) {
    const struct steering *steering = &index->steering;
    struct allowance allowance = {.until_ms = until_ms, .documents = SIZE_MAX};
    if (steering->paused || closed_for_ms(steering, now_ms) > 0) {
        return (struct allowance){.until_ms = HORIZON_NONE};
    }
    if (steering->keep_ms > 0) {
        allowance.until_ms = min_int64(until_ms, now_ms - steering->keep_ms);
        if (steering_kept_until_ms(index, allowance.until_ms) > now_ms) {
            allowance.until_ms = add_saturating(first_shortened_deadline(index), -1);
        }
    }
    if (steering->documents_a_second > 0) {
        struct rate_credit *credit = &index_runtime(index)->credit;
        credit->amount = credit_at(index, now_ms);
        credit->counted_ms = now_ms;
        allowance.documents = (size_t)(credit->amount / CREDIT_A_DOCUMENT);
    }
    return allowance;
}

void steering_spend(const struct index *index, int64_t documents) {
    if (index->steering.documents_a_second > 0) {
        index_runtime(index)->credit.amount -= documents * CREDIT_A_DOCUMENT;
    }
}

int64_t steering_ready_ms(const struct index *index, int64_t deadline_ms, int64_t now_ms) {
    const struct steering *steering = &index->steering;
    if (steering->paused) {
        return DEADLINE_NEVER;
    }
    int64_t ready_ms = steering_kept_until_ms(index, deadline_ms);
    int64_t closed_ms = closed_for_ms(steering, now_ms);
    if (closed_ms > 0) {
        ready_ms = max_int64(ready_ms, now_ms + min_int64(closed_ms, HOURS_LOOK_MS));
    }
    return ready_ms;
}

enum hold steering_hold(const struct index *index, int64_t oldest_ms, int64_t now_ms) {
    const struct steering *steering = &index->steering;
    if (steering->paused) {
        return HOLD_PAUSED;
    }
    if (closed_for_ms(steering, now_ms) > 0) {
        return HOLD_HOURS;
    }
    if (oldest_ms > now_ms) {
        return HOLD_NONE;
    }
    if (steering->keep_ms > 0 && steering_kept_until_ms(index, oldest_ms) > now_ms - KEEP_HOLDS_MS) {
        return HOLD_KEEP;
    }
    bool is_served = now_ms - index_runtime(index)->credit.counted_ms < RATE_HOLDS_MS;
    return steering->documents_a_second > 0 && is_served ? HOLD_RATE : HOLD_NONE;
}
