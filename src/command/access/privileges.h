/* command/access/privileges.h: the privileges of a role that users define, each some actions on a pattern of resources.
 *
 * A privilege keeps the names of actions that Ebb has no use for, so that a dump gives them back. */
#pragma once

#include "base/error.h"
#include "command/access/actions.h"
#include "doc/builder.h"

enum { PRIVILEGES_MAX = 4096, PRIVILEGE_ACTIONS_MAX = 256 }; /* Of one role, and of one privilege. */

struct resource {
    const char *database;   /* "" stands for every database. */
    const char *collection; /* "" stands for the database itself. */
};

/* Of "database.collection", which it borrows. */
struct resource resource_of(struct arena *arena, const char *ns);

enum pattern_kind {
    PATTERN_NAMES,    /* {db, collection} */
    PATTERN_BUCKETS,  /* {db, system_buckets}: the stored form of time series */
    PATTERN_CLUSTER,  /* {cluster: true} */
    PATTERN_ANYTHING, /* {anyResource: true} */
};

struct pattern {
    enum pattern_kind kind;
    const char *database;   /* "" for any; local and config count only if a collection is named. */
    const char *collection; /* "" for the database and all but its system collections. */
};

struct privilege {
    struct pattern pattern;
    struct slice names; /* A BSON array of its actions, sorted. */
    enum action actions;
};

/* No two have the same pattern. */
struct privileges {
    const struct privilege *items;
    size_t count;
};

/* Reads a BSON array of {resource, actions}. The result is in the arena, and borrows the array. */
MUST_USE bool privileges_parse(struct slice array, struct arena *arena, struct privileges *out, struct error *err);
/* Fails for an action that MongoDB does not have. */
MUST_USE bool privileges_check_names(struct privileges privileges, struct error *err);
/* Adds {resource, actions} for each to an open array. */
void privileges_push(struct builder *array, struct privileges privileges);
struct value privileges_describe(struct privileges privileges, struct arena *arena);

struct privileges privileges_add(struct privileges held, struct privileges added, struct arena *arena);
struct privileges privileges_remove(struct privileges held, struct privileges removed, struct arena *arena);

enum action privileges_actions(struct privileges privileges, struct resource resource);
/* Whether any allows something in that database, if only on one collection. */
bool privileges_reach(struct privileges privileges, const char *database);
