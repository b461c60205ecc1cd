/* command/access/users.h: the parts of a user's document (command/access/accounts.h), and of its id. */
#pragma once

#include "base/error.h"
#include "doc/builder.h"

/* "name@database" */
const char *user_shown_name(struct arena *arena, const char *id);
/* The `uid` of a session. The id is empty if nobody has logged in. */
struct slice user_digest(struct arena *arena, const char *id);
/* {user, db} */
struct value user_describe_id(struct arena *arena, const char *id);
/* A BSON array of the names of the mechanisms that the user has a credential for. */
struct value user_mechanisms(struct arena *arena, struct slice user);

/* A `userId`, which tells a user from an earlier one of the same name. */
struct value user_new_uuid(struct arena *arena);
/* The `credentials` of one who logs in with a certificate. */
struct value user_external_credentials(struct arena *arena);
MUST_USE bool user_check_custom_data(struct slice custom_data, struct error *err);
