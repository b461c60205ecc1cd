/* bin/ebb/primary_call.h: a command to a set's primary that may take any time, but not once another member is primary.
 *
 * No time-out can tell a primary that hangs from one that builds an index for hours, and libmongoc cannot interrupt a
 * command. So a thread runs it while the caller watches the set. A call that is given up keeps its client, and frees
 * that if it ever ends. */
#pragma once

#include <mongoc/mongoc.h>

#include "base/error.h"

struct primary_call {
    mongoc_client_t *client;
    char host[BSON_HOST_NAME_MAX + 7]; /* The primary, as far as is known; or empty. */
    bson_t *answer;                    /* Or NULL. The caller destroys it. */
    bool is_ok;
    bson_error_t failure;
};

/* Takes `client` and `host`, and fills in the rest. Fails only if the command has no outcome. If that is because it was
 * given up, `client` and `host` are new ones, from `uri`. */
MUST_USE bool primary_call_run(struct primary_call *call, const mongoc_uri_t *uri, const char *database,
                               const bson_t *command, struct error *err);

/* Whether a call that was given up may still be using libmongoc. */
bool primary_call_any_given_up(void);
