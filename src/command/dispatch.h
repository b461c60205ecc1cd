/* command/dispatch.h: runs a client's commands. Each comes as BSON, and gets BSON back. */
#pragma once

#include "command/access/login.h"
#include "command/core/client.h"
#include "command/core/options.h"

/* An array of documents that came beside the body, under the name of the field that it stands for. */
struct sequence {
    struct slice name;
    struct documents documents;
};

/* Every document must have passed document_validate(). */
struct client_input {
    struct slice body;
    const struct sequence *sequences;
    size_t sequence_count;
};

/* The caller releases the result with client_close(). */
struct client *client_open(struct service *service, const char *address, bool is_local);
void client_close(struct client *client); /* Accepts NULL. */

/* Runs one command. A failure is a reply too. The reply lasts until client_release_reply(). */
struct slice client_run(struct client *client, const struct client_input *input);
/* The reply for a request that could not even be read. It lasts as long. */
struct slice client_refuse(struct client *client, const struct error *err);
void client_release_reply(struct client *client);
