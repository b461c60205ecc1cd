/* server/connection.h: the conversation with one client: receive a message, run it, send the reply. */
#pragma once

#include "command/client.h"
#include "server/tls.h"

/* Returns when the peer leaves, the socket is shut down or the protocol is broken. It closes no argument.
 * `tls` may be NULL. */
void connection_serve(int socket, const struct tls *tls, struct client *client);
