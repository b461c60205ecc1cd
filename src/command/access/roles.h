/* command/access/roles.h: MongoDB's built-in roles, what each allows where, and lists of the names of roles. */
#pragma once

#include "command/access/privileges.h"

enum { GRANTS_MAX = 1000 }; /* Roles of one user, or names in one command. */

enum role_reach {
    ROLE_OF_EACH_DATABASE, /* Every database has it, and it counts in that database. */
    ROLE_OF_ADMIN,         /* Only admin has it, and it counts in every database. */
};

/* The numbers are sets of enum action. */
struct role {
    const char *name;
    enum role_reach reach;
    uint64_t ordinary; /* On a database, on its ordinary collections and on system.js. */
    uint64_t internal; /* The same in local and config, for a role of admin. */
    uint64_t profile;  /* On system.profile. */
    uint64_t system;   /* On the other system collections, such as system.users. */
    uint64_t anywhere; /* On the server and on everything in it. */
};

/* The name of a user or a role. */
struct qualified_name {
    const char *name;
    const char *database;
};

/* Names, each once. */
struct grants {
    const struct qualified_name *items;
    size_t count;
};

/* No command grants these: the first is a member's, the second is the localhost exception. */
extern const struct role role_of_member, role_of_localhost_exception;

/* The roles that can be granted, for position 0, 1, ... until NULL. */
const struct role *role_at(size_t position);
/* NULL if the database has no such built-in role. */
const struct role *role_find(struct qualified_name name);
/* `database` is the one that the role was granted from. */
enum action role_actions(const struct role *role, const char *database, struct resource resource);
/* The same as privileges, only to be shown. */
struct privileges role_privileges(const struct role *role, const char *database, struct arena *arena);

bool qualified_name_equal(struct qualified_name a, struct qualified_name b);
/* Reads a string, which is a name in `database`, or {<kind>: name, db: database}, into the arena. */
MUST_USE bool qualified_name_parse(struct value given, const char *kind, const char *database, struct arena *arena,
                                   struct qualified_name *out, struct error *err);
/* Reads one such name, or an array of them. */
MUST_USE bool qualified_names_parse(struct value given, const char *kind, const char *database, struct arena *arena,
                                    struct grants *out, struct error *err);

/* Reads a BSON array of the names of roles, which need not exist. */
MUST_USE bool grants_parse(struct slice array, const char *database, struct arena *arena, struct grants *out,
                           struct error *err);
bool grants_hold(struct grants grants, struct qualified_name name);
/* A BSON array of {role, db}. */
struct value grants_describe(struct grants grants, struct arena *arena);
