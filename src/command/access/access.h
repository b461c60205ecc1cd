/* command/access/access.h: whether a client may do what it asks. Without access control, it may.
 *
 * Invariants:
 *   ACCESS-1  No handler runs before its row of the command table is satisfied. A row that needs nothing admits nobody.
 *   ACCESS-2  A cursor gives a batch only to the user who opened it, and only while that user may still do all that
 *             opening it needed. */
#pragma once

#include "command/access/roles.h"
#include "command/core/command.h"

/* What a command needs. */
struct access_rule {
    enum action needs; /* All of these, on the request's collection or else its database. */
    /* NULL, or a check of what else the arguments touch. */
    bool (*guard)(struct request *request, const void *args, struct error *err);
};

/* ACCESS-1, in two steps: once the command is known, that the client has logged in; once its fields are, the rest. */
MUST_USE bool access_admit(struct request *request, struct error *err);
MUST_USE bool access_check(struct request *request, const void *args, struct error *err);

/* All that the client may do there. */
enum action access_actions(const struct request *request, struct resource resource);
/* Whether it may do anything with the data of that database, if only in one collection. */
bool access_reaches(const struct request *request, const char *database);
/* Fails with Unauthorized unless it may do all of `needs`. Notes them in request->permits, for ACCESS-2. */
MUST_USE bool access_require(struct request *request, enum action needs, struct resource resource, struct error *err);
MUST_USE bool access_require_permits(struct request *request, struct slice permits, struct error *err);

/* For what belongs to a user: cursors, sessions and operations. Gives the user whose things the client may touch,
 * or NULL for everybody's if it holds this action on the server (0 for none), or if there is no access control. */
const char *access_owner(const struct request *request, enum action over_all);

/* Names the request's session in what is stored. The server forgets whose a session is when it ends or the primary
 * changes, so the name depends on the user too. SESSION_ID_SIZE bytes, which last as long as the request. */
const uint8_t *access_stored_session_id(const struct request *request);

/* Whether it is under access control and has not logged in. */
bool access_is_unauthenticated(const struct client *client);
/* Whether it may speak as a member of the replica set, which can read and change everything. */
bool access_may_link(const struct client *client);
