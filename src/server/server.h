/* server/server.h: accepts connections, and gives each a thread.
 *
 * Ownership: borrows the listener and the service until server_stop() returns. */
#pragma once

#include "command/core/service.h"
#include "server/listener.h"
#include "server/members.h"

struct server;

struct server_options {
    int64_t connections_max;         /* One more is closed at once. */
    const struct security *security; /* Borrowed. */
};

/* The caller releases *out with server_stop(). On failure *out is NULL. */
MUST_USE bool server_start(const struct listener *listener, struct service *service, struct server_options options,
                           struct server **out, struct error *err);

/* Interrupts every operation of the service, for good, and waits for every connection to end. Accepts NULL. */
void server_stop(struct server *server);
