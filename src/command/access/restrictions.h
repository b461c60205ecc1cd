/* command/access/restrictions.h: authenticationRestrictions, which say from and at which addresses one may log in.
 *
 * They are a BSON array of {clientSource, serverAddress}, each an array of addresses and CIDR ranges. An empty array
 * restricts nothing. Otherwise one of its documents must be met, in each field that it has. */
#pragma once

#include "command/core/client.h"

enum { RESTRICTIONS_SIZE_MAX = 64 * KIB };

MUST_USE bool restrictions_check(struct slice restrictions, struct arena *arena, struct error *err);
/* They must have passed the check. */
bool restrictions_admit(struct slice restrictions, const struct client *client);
