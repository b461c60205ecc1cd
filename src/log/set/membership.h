/* log/set/membership.h: joining a set, probing its members, and the membership thread. */
#pragma once

#include "log/raft/consensus.h"
#include "log/set/set.h"

/* join.c: becomes a member. The founder's store is the set's data, and `founding` its configuration; others pass NULL.
 * The caller holds admin_mutex. */
MUST_USE bool replica_join(struct replica *replica, uint64_t set_id, struct era era, const char *host,
                           const struct set_config *founding, struct error *err);

/* admin.c */
/* What is asked of any new configuration. Gives the members' reports, and this server's place among them or else the
 * count of members. A set_id of 0 is for a set that is being founded. */
MUST_USE bool admin_check_config(struct replica *replica, const struct set_config *config, uint64_t set_id,
                                 struct member_report *reports, size_t *self, struct error *err);
/* Waits a few seconds for a primary, and for each member that has reported to get its role. */
MUST_USE bool admin_await_config(struct replica *replica, struct operation *op, const struct set_config *config,
                                 const struct member_report *reports, struct error *err);
/* The caller releases it with store_batch_free(). */
struct store_batch *admin_config_batch(struct replica *replica, const struct set_config *config, struct arena *arena);
/* One pause of a wait: it is brief, and ends sooner if the member's state changes. */
MUST_USE bool admin_pause(struct replica *replica, struct operation *op, struct error *err);

/* probe.c */
void probe_answer(struct replica *replica, struct builder *reply);
void probe_member(struct replica *replica, const char *host, struct member_report *out);
/* Whether a server that has answered may be a member of the set with this id. */
MUST_USE bool probe_check_fit(const struct member_report *report, uint64_t set_id, struct error *err);

/* membership.c */
MUST_USE bool membership_start(struct replica *replica, struct error *err);
void membership_stop(struct membership *membership); /* Accepts NULL. Frees it. */
