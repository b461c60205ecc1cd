/* command/access/restoring.h: takes users and roles as a dump or an oplog holds them, with their credentials.
 *
 * Invariant:
 *   RESTORE-1  A document is stored only if the client could have made the same user or role with commands. It may name
 *              roles that do not exist, since a dump of one database lacks the roles of others. */
#pragma once

#include "command/access/accounts.h"

/* Each runs under accounts_change(). */

/* Adds the account, or replaces the one of its name. */
MUST_USE bool restoring_put(struct request *request, const struct account_kind *kind, struct slice dumped,
                            struct error *err);
/* Removes a stored account. */
MUST_USE bool restoring_remove(struct request *request, const struct account_kind *kind, struct slice stored,
                               struct error *err);
