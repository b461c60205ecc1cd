/* command/access/roles.h: MongoDB's built-in roles, and what each allows where. There are no other roles. */
#pragma once

#include "base/error.h"
#include "command/access/actions.h"
#include "doc/builder.h"

enum { GRANTS_MAX = 1000 }; /* Roles of one user, or in one command. */

struct resource {
    const char *database;   /* "" stands for every database. */
    const char *collection; /* "" stands for the database itself. */
};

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

/* A role in the database that it was taken from. */
struct grant {
    const struct role *role;
    const char *database;
};

struct grants {
    const struct grant *items;
    size_t count;
};

/* No command grants these: the first is a member's, the second is the localhost exception. */
extern const struct grants grants_of_member, grants_of_first_visitor;

/* The roles that can be granted, for position 0, 1, ... until NULL. */
const struct role *role_at(size_t position);
bool role_is_in(const struct role *role, const char *database);
/* NULL if the database has no such role. */
const struct role *role_find(const char *name, const char *database);

enum action grants_actions(struct grants grants, struct resource resource);
bool grants_hold(struct grants grants, struct grant grant);

/* Reads a BSON array of names of roles of `database`, or of {role, db}, into the arena, each once. */
MUST_USE bool grants_parse(struct slice array, const char *database, struct arena *arena, struct grants *out,
                           struct error *err);
/* A BSON array of {role, db}. */
struct value grants_describe(struct grants grants, struct arena *arena);
/* A BSON array of {resource, actions}. */
struct value grants_describe_privileges(struct grants grants, struct arena *arena);

/* The name of a user or a role: a string, which is in `database`, or {<kind>: name, db: database}. */
struct qualified_name {
    const char *name;
    const char *database;
};
MUST_USE bool qualified_name_parse(struct value given, const char *kind, const char *database, struct arena *arena,
                                   struct qualified_name *out, struct error *err);
