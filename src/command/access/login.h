/* command/access/login.h: who a client is. A zeroed login is nobody.
 *
 * Invariant:
 *   LOGIN-1  Under access control the documents of the user and its roles are read again for each command, so a change
 *            or a drop counts from the next command on, however it reached this server. */
#pragma once

#include "command/access/authority.h"
#include "command/scram/scram.h"

/* The user that members of a replica set are to each other. No document stands behind it. */
#define MEMBER_NAME "__system"
#define MEMBER_DATABASE "local"

#define CERTIFICATE_MECHANISM "MONGODB-X509"

/* What a client may send before it has logged in, also once it is decompressed. */
enum { LOGIN_MESSAGE_MAX = 16 * KIB };

enum { SASL_CONVERSATION_ID = 1 }; /* A connection has one at a time. */

struct login {
    char *user;         /* "database.name", or NULL. */
    struct arena arena; /* Holds the next two. */
    struct slice document;
    struct authority authority;
    struct conversation *conversation; /* A login under way, or NULL. */
};

/* Logs in a client that has proved to be this user. Fails if it is logged in as another, or if restrictions forbid its
 * address. `document` is empty for a member. */
MUST_USE bool login_begin(struct request *request, const char *id, struct slice document, const char *mechanism,
                          struct error *err);
/* Always false. If err is AuthenticationFailed, its cause goes to the log, and the client learns none of it. A pause
 * slows guessing, and the log's growth. `user` may be NULL. */
bool login_fail(const struct client *client, const char *user, struct error *err);
/* Logs the client out. */
void login_end(struct client *client);
/* LOGIN-1. Ends the login if its user has been dropped, or may no longer log in from there. */
MUST_USE bool login_refresh(struct request *request, struct error *err);

/* sasl.c */

/* Answers saslSupportedMechs and speculativeAuthenticate. */
MUST_USE bool sasl_add_to_hello(struct request *request, struct error *err);
void sasl_abandon(struct login *login);

/* certificate_login.c */

/* Answers an `authenticate` in speculativeAuthenticate, or says nothing if it fails. */
void certificate_speculate(struct request *request, struct slice command);
