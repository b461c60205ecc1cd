/* server/connection.h: the conversation with one client: receive a message, run it, send the reply. */
#pragma once

#include "server/members.h"

/* Returns when the peer leaves, the socket is shut down or the protocol is broken. It closes no argument. */
void connection_serve(int socket, const struct security *security, struct client *client);
