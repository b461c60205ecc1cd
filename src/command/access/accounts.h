/* command/access/accounts.h: users, and the roles that users define, as documents in MongoDB's form:
 *
 *     admin.system.users  {_id: "db.name", userId, user, db, credentials, customData, roles}
 *     admin.system.roles  {_id: "db.name", role, db, privileges, roles}
 *
 * Either may also have authenticationRestrictions.
 *
 * They go through the one read path and the one write path, so they are as durable as any document and replicate
 * like one. None is cached. Clients cannot write to the collections. */
#pragma once

#include "command/core/command.h"
#include "data/write/write.h"

#define EXTERNAL_DATABASE "$external" /* Of users who log in with a certificate. */

enum { ACCOUNT_NAME_MAX = 256 };

struct account_kind {
    const char *noun; /* Also the field that holds the name. */
    const char *ns;
    int absent_code;
    int taken_code;
};

extern const struct account_kind users_kind, roles_kind;

/* "database.name", in the arena. A database's name holds no dot, so no two of a kind share an id. */
const char *account_id(struct arena *arena, const char *database, const char *name);
/* Whether the collection holds accounts, or their version. */
bool accounts_own(const char *ns);

/* *out is in request->arena, and empty if there is none. */
MUST_USE bool accounts_find(struct request *request, const struct account_kind *kind, const char *id, struct slice *out,
                            struct error *err);

/* Calls visit for each document of the collection whose `db` is that database, or for all if it is NULL, in order of
 * id, until it fails. */
typedef bool (*account_visitor)(void *context, struct slice account, struct error *err);
MUST_USE bool accounts_visit(struct request *request, const char *ns, const char *database, account_visitor visit,
                             void *context, struct error *err);
/* The same documents, copied to request->arena. */
MUST_USE bool accounts_list(struct request *request, const char *ns, const char *database, struct documents *out,
                            struct error *err);
/* Also false if that cannot be told. */
bool accounts_have_no_user(struct request *request);

/* Runs a handler that changes accounts while no other does, so that what it has checked stays true. The dispatcher
 * calls it for COMMAND_ON_ACCOUNTS. */
MUST_USE bool accounts_change(struct request *request, const void *args,
                              bool (*run)(struct request *, const void *, struct error *), struct error *err);
/* For such a handler. Each logs who did it. */
MUST_USE bool accounts_insert(struct request *request, const struct account_kind *kind, struct slice account,
                              struct error *err);
MUST_USE bool accounts_replace(struct request *request, const struct account_kind *kind, struct slice account,
                               struct error *err);
MUST_USE bool accounts_remove(struct request *request, const struct account_kind *kind, struct slice account,
                              struct error *err);

/* The version of the documents' form. mongorestore takes no users from a dump that lacks it in admin.system.version. */
enum { ACCOUNTS_VERSION = 5 };
/* Stores it, if there are accounts and it is missing. */
MUST_USE bool accounts_note_version(struct operation *op, struct engine *engine, struct error *err);
