/* log/set/membership.h: joining a set, probing its members, and the membership thread. */
#pragma once

#include "log/raft/consensus.h"
#include "log/set/set.h"

/* join.c: becomes a member. The founder's store is the set's data, and `founding` its configuration; others pass NULL.
 * The caller holds admin_mutex. */
MUST_USE bool replica_join(struct replica *replica, uint64_t set_id, const char *host,
                           const struct set_config *founding, struct error *err);

/* probe.c */
void probe_answer(struct replica *replica, struct builder *reply);
void probe_member(struct replica *replica, const char *host, struct member_report *out);
/* Whether a server that has answered may be a member of the set with this id. */
MUST_USE bool probe_check_fit(const struct member_report *report, uint64_t set_id, struct error *err);

/* membership.c */
MUST_USE bool membership_start(struct replica *replica, struct error *err);
void membership_stop(struct membership *membership); /* Accepts NULL. Frees it. */
