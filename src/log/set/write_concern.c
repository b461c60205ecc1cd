/* Waiting for more members than a majority to have a write. */
#include <inttypes.h>

#include "base/clock.h"
#include "log/set/membership.h"

static bool is_replicated(struct replica *replica, uint64_t index, int64_t count, bool all_voters) {
    struct roster roster;
    replica->options.backend->list_peers(replica->consensus, &roster);
    for (size_t i = 0; i < roster.count; i++) {
        if (roster.peers[i].match >= index) {
            count--;
        } else if (all_voters && roster.peers[i].role == PEER_VOTER) {
            return false;
        }
    }
    return count <= 0;
}

bool replica_await_members(struct replica *replica, struct operation *op, int64_t count, bool all_voters,
                           int64_t timeout_ms, struct error *err) {
    struct set_config config;
    replica_config(replica, &config);
    if (count > (int64_t)config.member_count) {
        return error_set(err, ERROR_UNSATISFIABLE_WRITE_CONCERN, "w is %" PRId64 ", but the set has %zu members", count,
                         config.member_count);
    }
    uint64_t index = replica->applied_index;
    int64_t until_us = timeout_ms > 0 ? clock_steady_us() + min_int64(timeout_ms, INT32_MAX) * 1000 : INT64_MAX;
    while (!is_replicated(replica, index, count, all_voters)) {
        if (operations_term(replica->options.operations) != op->term) {
            return error_set(err, ERROR_INTERRUPTED_DUE_TO_REPL_STATE_CHANGE,
                             "this member stopped being primary while it waited for the others");
        }
        if (clock_steady_us() >= until_us) {
            return error_set(err, ERROR_WRITE_CONCERN_TIMEOUT,
                             "waiting for replication timed out: a majority has the write, but not %" PRId64 " members",
                             count);
        }
        if (!admin_pause(replica, op, err)) {
            return false;
        }
    }
    return true;
}
