/* command/request.h: turns what a client sent into a struct request and its command's arguments. */
#pragma once

#include "command/client.h"
#include "command/command.h"

/* Fills request->command, then the names and common fields, as far as it gets. *args is in request->arena. */
MUST_USE bool request_read(struct request *request, const struct client_input *input, const void **args,
                           struct error *err);

/* "op", as currentOp and the profiler give it. */
const char *request_kind_name(const struct request *request);
