/* command/parse.h: turns what a client sent into a struct request and its command's arguments. */
#pragma once

#include "command/core/command.h"
#include "command/dispatch.h"

/* Fills request->command, then the names and common fields, as far as it gets. *args is in request->arena. */
MUST_USE bool request_read(struct request *request, const struct client_input *input, const void **args,
                           struct error *err);

/* For explain: looks up the command in `body` and reads it as the dispatcher would, so that request->command, body,
 * argument, collection and ns become that command's. The caller then calls request->command->explain, if there is
 * one, with *args. */
MUST_USE bool request_enter(struct request *request, struct slice body, const void **args, struct error *err);

/* The body as currentOp, the profiler and the log may show it. */
struct slice request_shown_body(const struct request *request);
