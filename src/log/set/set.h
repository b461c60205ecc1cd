/* log/set/set.h: what a member does with the other members, besides committing. Part of log/replica.h. */
#pragma once

#include "log/member/member.h"

/* On the primary: waits until that many members have what it has applied, and with `all_voters` every voter among them.
 * A timeout of 0 is none. */
MUST_USE bool replica_await_members(struct replica *replica, struct operation *op, int64_t count, bool all_voters,
                                    int64_t timeout_ms, struct error *err);

/* Has the primary run its hook `commit_for`, and waits for what that commits. If there is no primary, or it does not
 * answer, this fails with NotPrimaryOrSecondary. */
MUST_USE bool replica_ask_to_watch(struct replica *replica, struct operation *op, const char *scope, struct error *err);
/* The same, for an entry that changes nothing but the time. */
MUST_USE bool replica_ask_to_advance(struct replica *replica, struct operation *op, struct error *err);

/* What a server says of itself. */
struct member_report {
    uint64_t id;     /* Of its data directory. */
    uint64_t set_id; /* 0 if it has joined no set. */
    enum member_state state;
    bool has_data;
    bool has_diverged;
    bool is_self;
    bool votes; /* As the member that asked knows it. */
    uint64_t term;
    uint64_t era_term;            /* See log/member/era.h. */
    uint64_t log_index, log_term; /* Of the last entry in its log. */
    int64_t clock_lead_ms;        /* Of its clock over that of the member that asked. */
    uint64_t time;
    uint64_t uptime_s;
    uint64_t copied_bytes, copy_bytes; /* Of a copy that is under way. */
    struct error failure;              /* Why it is MEMBER_DOWN, or has diverged. */
};

/* Asks all the members of `config` at once; out[i] is for config->members[i]. */
void replica_probe(struct replica *replica, const struct set_config *config, struct member_report *out);

/* These three wait a few seconds for new members to become voters; a longer copy goes on afterwards. */
MUST_USE bool replica_initiate(struct replica *replica, struct operation *op, const struct set_config *config,
                               struct error *err);
MUST_USE bool replica_reconfigure(struct replica *replica, struct operation *op, const struct set_config *config,
                                  struct error *err);
/* On any member that has the data, also without a majority. It raises the version by itself. */
MUST_USE bool replica_force_config(struct replica *replica, struct operation *op, const struct set_config *config,
                                   struct error *err);
/* Hands over to a secondary, trying for patience_ms, and stands in no election for aside_ms. */
MUST_USE bool replica_step_down(struct replica *replica, struct operation *op, int64_t aside_ms, int64_t patience_ms,
                                struct error *err);
/* Before a stop: stands in no more elections, and if it leads, hands over. It waits for a few seconds at most. Accepts
 * NULL. */
void replica_leave(struct replica *replica);

/* Serves a connection that began with LINK_MAGIC, until it ends or passes to Raft. The caller closes the socket.
 * `replica` is NULL on a single server, which says so to the other end. */
void replica_serve_link(struct replica *replica, int socket);
