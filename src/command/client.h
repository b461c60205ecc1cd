/* command/client.h: one user of a service, such as a connection. It gives a command as BSON and gets BSON back.
 *
 * One thread at a time may use a client. */
#pragma once

#include "command/access/login.h"
#include "command/options.h"
#include "command/service.h"

/* A client is named by this and its id. */
#define CLIENT_NAME_PREFIX "conn"

struct client {
    struct service *service;
    int64_t id;
    char name[32];    /* "conn12" */
    char address[64]; /* "127.0.0.1:50412" */
    bool is_local;    /* On this machine, which shutdown and the localhost exception ask for. */
    struct login login;
    struct operation op;
    struct arena reply_arena; /* Apart from the operation's, so that the operation ends before its reply is sent. */
    struct slice
        sequel; /* Empty, or a command to run next if the client takes many replies. It lasts as the reply does. */
};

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
