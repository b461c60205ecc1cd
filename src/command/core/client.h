/* command/core/client.h: one user of a service, such as a connection.
 *
 * One thread at a time may use a client. */
#pragma once

#include "command/core/service.h"

/* A client is named by this and its id. */
#define CLIENT_NAME_PREFIX "conn"

struct ip_address {
    uint8_t bytes[16];
    size_t size; /* 4 or 16; 0 for a client that has none. */
};

struct client {
    struct service *service;
    int64_t id;
    char name[32];                         /* "conn12" */
    char address[64];                      /* "127.0.0.1:50412" */
    struct ip_address source, destination; /* The client's end of the connection, and the server's. */
    char *subject;       /* Owned. Of its certificate, as RFC 2253 writes it; NULL unless that has been verified. */
    bool is_local;       /* On this machine, which shutdown and the localhost exception ask for. */
    bool is_restoring;   /* Its handshake says that it is mongorestore; see ddl/create.c. */
    struct arena arena;  /* Lasts as long as the client. */
    struct login *login; /* See command/access/login.h. */
    struct operation op;
    struct arena reply_arena; /* Apart from the operation's, so that the operation ends before its reply is sent. */
    /* Empty, or the command to run next for a client that takes many replies to one request (exhaustAllowed). It lasts
     * as the reply does. */
    struct slice sequel;
};
