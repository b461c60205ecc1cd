/* command/access/granting.h: what the commands on users and roles share: reading a name, roles, privileges and
 * restrictions, each with the right to give or take it.
 *
 * Invariant:
 *   GRANT-1  A role or a privilege is given and taken only by those who may do so in the database that it is about. */
#pragma once

#include "command/access/access.h"
#include "command/access/accounts.h"
#include "command/access/authority.h"

/* Reads the name of a user or a role that is to be in that database. */
MUST_USE bool granting_read_name(struct request *request, const struct account_kind *kind, struct value given,
                                 const char *database, struct qualified_name *out, struct error *err);
/* The stored user or role that the command's first field names, which must exist. */
MUST_USE bool granting_find_account(struct request *request, const struct account_kind *kind,
                                    struct qualified_name *name, struct slice *out, struct error *err);

/* GRANT-1. `needs` is ACTION_GRANT_ROLE or ACTION_REVOKE_ROLE. */
MUST_USE bool granting_read_roles(struct request *request, struct slice array, enum action needs, struct grants *out,
                                  struct error *err);
MUST_USE bool granting_read_privileges(struct request *request, struct slice array, enum action needs,
                                       struct privileges *out, struct error *err);
/* For a user or role of that database. The array may be absent. */
MUST_USE bool granting_check_restrictions(struct request *request, const char *database, struct slice array,
                                          struct error *err);

/* Gives all that the roles allow, and fails if one of them does not exist. */
MUST_USE bool granting_resolve(struct request *request, struct grants roles, struct authority *out, struct error *err);
/* Only a role of admin may reach beyond its own database. */
MUST_USE bool granting_check_reach(struct qualified_name role, struct grants roles, struct privileges privileges,
                                   struct error *err);

/* The account with its roles changed, in request->arena. */
MUST_USE bool granting_change_roles(struct request *request, struct slice account, struct grants granted,
                                    struct grants revoked, struct slice *out, struct error *err);
/* The account with these restrictions. An absent array changes nothing, and an empty one lifts them. */
struct slice granting_set_restrictions(struct arena *arena, struct slice account, struct slice array);
