/* command/monitor/member_profiles.h: the entries of system.profile on a member of a replica set.
 *
 * All that a member stores is replicated, but its profile is its own, and a secondary needs one too. So the entries
 * stay in memory. Any thread may call these. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { MEMBER_PROFILE_BYTES_MAX = 16 * MIB };

struct member_profiles *member_profiles_new(void);
void member_profiles_free(struct member_profiles *profiles); /* Accepts NULL. */

/* Has the database keep its newest entries up to that size. Fails if count_max others keep some already. */
MUST_USE bool member_profiles_keep(struct member_profiles *profiles, const char *database, size_t bytes_max,
                                   size_t count_max, struct error *err);
void member_profiles_drop(struct member_profiles *profiles, const char *database);

/* Does nothing unless the database keeps entries. */
void member_profiles_add(struct member_profiles *profiles, struct slice database, struct slice entry);
/* A BSON array, in the arena, with the oldest first. */
struct slice member_profiles_list(struct member_profiles *profiles, const char *database, struct arena *arena);
