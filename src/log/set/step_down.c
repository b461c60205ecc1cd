/* Giving up the lead on request, or before a stop. log/raft/succession.c chooses who gets it. */
#include <unistd.h>

#include "base/clock.h"
#include "base/logger.h"
#include "log/set/membership.h"

enum { PATIENCE_MIN_US = 100000, LEAVE_MAX_US = 3000000, ELECTION_MAX_US = 1000000, POLL_US = 10000 };
/* A driver retries a write that is refused, but not always one whose connection closes as it learns of a change. */
enum { DRIVERS_NOTICE_US = 500000 };

bool replica_step_down(struct replica *replica, struct operation *op, int64_t aside_ms, int64_t patience_ms,
                       struct error *err) {
    if (replica->state != MEMBER_PRIMARY) {
        return replica_fail_not_primary(err);
    }
    int64_t until_us = clock_steady_us() + max_int64(patience_ms * 1000, PATIENCE_MIN_US);
    while (
        replica->state == MEMBER_PRIMARY &&
        (replica->options.backend->hand_over(replica->consensus, until_us, aside_ms) || clock_steady_us() < until_us)) {
        if (!admin_pause(replica, op, err)) {
            return false;
        }
    }
    return replica->state != MEMBER_PRIMARY ||
           error_set(err, ERROR_EXCEEDED_TIME_LIMIT, "no secondary has taken over; see rs.status()");
}

/* The successor may need this member's vote. False if there is none. */
static bool await_successor(struct replica *replica) {
    int64_t until_us = clock_steady_us() + ELECTION_MAX_US;
    pthread_mutex_lock(&replica->mutex);
    while (replica->leader[0] == '\0' && clock_steady_us() < until_us) {
        clock_wait_us(&replica->published, &replica->mutex, POLL_US);
    }
    bool has_successor = replica->leader[0] != '\0' && replica->leading_term == 0;
    if (has_successor) {
        logger_write(LOGGER_INFO, "REPL", "handed over to %s", replica->leader);
    }
    pthread_mutex_unlock(&replica->mutex);
    return has_successor;
}

void replica_leave(struct replica *replica) {
    if (replica == NULL || replica->consensus == NULL) {
        return;
    }
    pthread_mutex_lock(&replica->mutex);
    bool leads = replica->leading_term != 0;
    pthread_mutex_unlock(&replica->mutex);
    replica->leaving = true;
    if (!leads) {
        return;
    }
    int64_t until_us = clock_steady_us() + LEAVE_MAX_US;
    while (clock_steady_us() < until_us && replica->options.backend->hand_over(replica->consensus, until_us, 0)) {
        pthread_mutex_lock(&replica->mutex);
        clock_wait_us(&replica->published, &replica->mutex, POLL_US);
        pthread_mutex_unlock(&replica->mutex);
    }
    if (await_successor(replica)) {
        usleep(DRIVERS_NOTICE_US);
    }
}
