/* command/access/authority.h: all that some roles allow, with the roles that they inherit. A zeroed one allows nothing.
 */
#pragma once

#include "command/access/roles.h"
#include "command/core/client.h"
#include "command/core/command.h"

struct held_role {
    struct qualified_name name;
    const struct role *built_in;  /* NULL for one that users define. */
    struct slice document;        /* Of such a role. Empty if it does not exist, as after a partial restore. */
    struct privileges privileges; /* Its own. */
};

struct authority {
    const struct held_role *roles; /* Each once: first those asked for, then those that they inherit. */
    size_t count;
};

/* No command grants these: the first is a member's, the second is the localhost exception. */
extern const struct authority authority_of_member, authority_of_localhost_exception;

/* Reads the roles into the arena. The result borrows the names. */
MUST_USE bool authority_resolve(struct request *request, struct grants grants, struct arena *arena,
                                struct authority *out, struct error *err);
/* The same for the roles of a user's or a role's document. */
MUST_USE bool authority_of(struct request *request, struct slice account, struct arena *arena, struct authority *out,
                           struct error *err);
/* Whether its roles are still stored as they were read. */
MUST_USE bool authority_check_current(struct request *request, struct authority authority, bool *is_current,
                                      struct error *err);

static inline bool held_role_exists(const struct held_role *role) {
    return role->built_in != NULL || role->document.size > 0;
}

bool authority_holds(struct authority authority, struct qualified_name role);
enum action authority_actions(struct authority authority, struct resource resource);
/* Whether it allows something in that database, if only on one collection. */
bool authority_reaches(struct authority authority, const char *database);
/* Whether the client meets the authenticationRestrictions of every role. */
bool authority_admits(struct authority authority, const struct client *client);

/* BSON arrays: of {role, db}; of {_id, role, db}, which is $$USER_ROLES; of {resource, actions}; and of the
 * authenticationRestrictions of each role that has any. */
struct value authority_describe_roles(struct authority authority, struct arena *arena);
struct value authority_describe_variable(struct authority authority, struct arena *arena);
struct value authority_describe_privileges(struct authority authority, struct arena *arena);
struct value authority_describe_restrictions(struct authority authority, struct arena *arena);
