/* What the answers say about time: the majority's time, and how stale this member's data may be. */
#include "base/clock.h"
#include "log/gossip/shared.h"

enum { ROUNDING_MS = 2 };
#define REPORTED_MS_MAX (INT64_MAX / 4)

/* The latest time that more than half of these have reached. */
static int64_t reached_by_majority(const int64_t *times_ms, size_t count) {
    int64_t majority_ms = UNKNOWN_MS;
    for (size_t i = 0; i < count; i++) {
        size_t reached = 0;
        for (size_t other = 0; other < count; other++) {
            reached += times_ms[other] >= times_ms[i];
        }
        majority_ms = reached > count / 2 ? max_int64(majority_ms, times_ms[i]) : majority_ms;
    }
    return majority_ms;
}

/* Works out the majority's time. This member's own clock counts as having reached any time: all that matters is whether
 * it is ahead of the majority, and if it is, it has reached that time anyway. */
void clocks_find_majority(struct gossip *gossip) {
    int64_t lines_ms[PEERS_MAX];
    for (size_t i = 0; i < gossip->count; i++) {
        lines_ms[i] = gossip->contacts[i].line_ms;
    }
    int64_t majority_ms = reached_by_majority(lines_ms, gossip->count);
    if (majority_ms != UNKNOWN_MS && majority_ms != gossip->majority_line_ms) {
        const struct replica_hooks *hooks = &gossip->replica->options.hooks;
        gossip->majority_line_ms = majority_ms;
        hooks->majority_line(hooks->context, majority_ms);
    }
}

/* The other member read its clock between asked_ms and answered_ms. The earlier estimate is kept while it fits that
 * range, so that it does not jitter with the network. */
void clocks_take(struct gossip *gossip, struct contact *contact, int64_t clock_ms, int64_t asked_ms,
                 int64_t answered_ms) {
    int64_t least_ms = max_int64(min_int64(clock_ms, REPORTED_MS_MAX), -REPORTED_MS_MAX) - answered_ms;
    if (contact->line_ms < least_ms - ROUNDING_MS ||
        contact->line_ms > least_ms + answered_ms - asked_ms + ROUNDING_MS) {
        contact->line_ms = least_ms;
        clocks_find_majority(gossip);
    }
}

/* The last moment at which this member is known to have led: a majority was then in no later term. */
static int64_t last_led_ms(const struct gossip *gossip, int64_t now_ms) {
    int64_t seen_ms[PEERS_MAX];
    for (size_t i = 0; i < gossip->count; i++) {
        const struct contact *contact = &gossip->contacts[i];
        bool follows = contact->term != 0 && contact->term <= gossip->leading_term;
        seen_ms[i] = contact->id == gossip->own_id ? now_ms : follows ? contact->asked_ms : LONG_AGO_MS;
    }
    return reached_by_majority(seen_ms, gossip->count);
}

int64_t clocks_staleness_ms(struct gossip *gossip) {
    int64_t now_ms = clock_boot_ms();
    if (gossip->leading_term != 0 && gossip->replica->state == MEMBER_PRIMARY) {
        gossip->current_ms = max_int64(gossip->current_ms, last_led_ms(gossip, now_ms));
    } else if (gossip->replica->has_base && gossip->replica->applied_index >= gossip->heard.index) {
        gossip->current_ms = max_int64(gossip->current_ms, gossip->heard.at_ms);
    }
    return now_ms - gossip->current_ms;
}

int64_t gossip_staleness_ms(struct gossip *gossip) {
    pthread_mutex_lock(&gossip->mutex);
    int64_t result_ms = clocks_staleness_ms(gossip);
    pthread_mutex_unlock(&gossip->mutex);
    return result_ms;
}

void clocks_take_progress(struct gossip *gossip, struct contact *contact, struct slice reply, int64_t asked_ms) {
    contact->asked_ms = asked_ms;
    contact->term = link_number(reply, "term");
    uint64_t index = link_number(reply, "primaryIndex");
    uint64_t stale_ms = link_number(reply, "staleness");
    if (index != 0 && stale_ms < REPORTED_MS_MAX) {
        clocks_staleness_ms(gossip); /* Uses the report before this one, if its index has been applied. */
        gossip->heard = (struct progress){index, asked_ms - (int64_t)stale_ms};
    }
}

bool gossip_knows_majority_time(struct gossip *gossip) {
    pthread_mutex_lock(&gossip->mutex);
    bool knows = gossip->majority_line_ms != UNKNOWN_MS;
    pthread_mutex_unlock(&gossip->mutex);
    return knows;
}
