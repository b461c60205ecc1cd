/* server/connection.h: the conversation with one client: receive a message, run it, send the reply. */
#pragma once

#include "command/client.h"

/* Returns when the peer leaves, the socket is shut down or the protocol is broken. It closes neither argument. */
void connection_serve(int socket, struct client *client);
