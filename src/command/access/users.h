/* command/access/users.h: users as documents of admin.system.users, in MongoDB's form:
 *
 *     {_id: "db.name", userId: UUID, user, db, credentials: {<mechanism>: ...}, customData, roles: [{role, db}]}
 *
 * They go through the one read path and the one write path, so they are as durable as any document and replicate
 * like one. Nothing here remembers a user. Only the user commands can write to the collection. */
#pragma once

#include "command/core/command.h"
#include "data/write/write.h"

#define USERS_NS "admin.system.users"

enum { USER_NAME_MAX = 256, CUSTOM_DATA_SIZE_MAX = 16 * KIB };

/* "database.name", in the arena. A database's name holds no dot, so no two users share an id. */
const char *user_id(struct arena *arena, const char *database, const char *name);
/* "name@database" */
const char *user_shown_name(struct arena *arena, const char *id);
/* The `uid` of a session. The id is empty if nobody has logged in. */
struct slice user_digest(struct arena *arena, const char *id);
/* {user, db} */
struct value user_describe_id(struct arena *arena, const char *id);
/* A BSON array of the names of the mechanisms that the user has a credential for. */
struct value user_mechanisms(struct arena *arena, struct slice user);

/* *out is in request->arena, and empty if there is no such user. */
MUST_USE bool users_find(struct request *request, const char *id, struct slice *out, struct error *err);

/* Calls visit for each user of the database, or of all if it is NULL, in order of id, until it fails. */
typedef bool (*user_visitor)(void *context, struct slice user, struct error *err);
MUST_USE bool users_visit(struct request *request, const char *database, user_visitor visit, void *context,
                          struct error *err);
/* Also false if that cannot be told. */
bool users_are_absent(struct request *request);

MUST_USE bool users_insert(struct request *request, struct slice user, struct error *err);
/* Fails with UserNotFound if there is none. */
MUST_USE bool users_modify(struct request *request, const char *id, write_decide decide, void *context,
                           struct error *err);
