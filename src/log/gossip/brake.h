/* log/gossip/brake.h: what the layers above can ask of log/gossip/gossip.h. Part of log/replica.h. */
#pragma once

#include "log/member/member.h"

/* On the primary (GOSSIP-1). If this fails, the change may still spread. */
MUST_USE bool replica_set_brake(struct replica *replica, struct operation *op, bool is_on, struct error *err);
/* As far as this member has heard. */
bool replica_brake_is_on(struct replica *replica);
/* Whether this member is the only voter. */
bool replica_is_alone(struct replica *replica);
