/* server/http/http.h: --httpPort: the status page, /metrics and /healthz.
 *
 * Ownership: borrows the listener and the service until http_stop() returns.
 * Invariants:
 *   HTTP-1  No request changes anything, and no answer holds any part of a document. So nobody is asked to log in.
 *   HTTP-2  Connections are bounded in number and in time, and the work that they cause in its share of a core. */
#pragma once

#include "command/core/service.h"
#include "server/listener.h"

struct http;

/* The caller releases *out with http_stop(). *out is NULL on failure, and if the listener has no sockets. */
MUST_USE bool http_start(const struct listener *listener, struct service *service, struct http **out,
                         struct error *err);
void http_stop(struct http *http); /* Accepts NULL. */
