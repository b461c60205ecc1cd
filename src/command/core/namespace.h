/* command/core/namespace.h: which names a database or collection may have. All fail with InvalidNamespace. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define PROFILE_COLLECTION "system.profile"
#define BUCKETS_PREFIX "system.buckets."

enum { DATABASE_NAME_MAX = 63, NAMESPACE_MAX = 255 };

MUST_USE bool namespace_check_database(struct slice database, struct error *err);

/* Checks the collection's name, and gives "database.collection" in the arena. The database must be checked. */
MUST_USE bool namespace_join(struct arena *arena, const char *database, struct slice collection, const char **ns,
                             struct error *err);

/* Checks both halves of "database.collection". */
MUST_USE bool namespace_check(struct arena *arena, struct slice ns, struct error *err);

/* Whether it is local or config, which a role for any database leaves out. */
bool namespace_is_internal(const char *database);

/* Whether a collection's name, without its database's, is one of the server's own. */
bool namespace_is_reserved(const char *collection);

/* Whether clients may create it, or write to it. Call it before a write, and so before making a collection for
 * one: it refuses system.profile and the other reserved names, and a `$`. */
MUST_USE bool namespace_check_writable(const char *ns, struct error *err);

/* The parts before and after the first dot. */
struct slice namespace_database(const char *ns);
const char *namespace_collection(const char *ns);
