/* command/parse.h: turns what a client sent into a struct request and its command's arguments. */
#pragma once

#include "command/core/command.h"
#include "command/dispatch.h"

/* Fills request->command, then the names and common fields, as far as it gets. *args is in request->arena. */
MUST_USE bool request_read(struct request *request, const struct client_input *input, const void **args,
                           struct error *err);

/* For a command inside explain or applyOps: reads `body` and checks access as request_read() does, so that
 * request->command, body, argument, collection and ns become that command's. The session stays the outer one's. */
MUST_USE bool request_enter(struct request *request, struct slice body, const void **args, struct error *err);

/* The body as currentOp, the profiler and the log may show it. */
struct slice request_shown_body(const struct request *request);

/* The part of reading a request that depends on the catalog. request_read() leaves it out for a request that will read
 * a snapshot: call it once that is the operation's. */
MUST_USE bool request_resolve(struct request *request, struct error *err);
