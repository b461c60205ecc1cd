/* command/member_dispatch.h: running a command on a member of a replica set. */
#pragma once

#include "command/core/command.h"

/* Whether this member may serve the command. */
MUST_USE bool member_check_role(const struct request *request, struct error *err);
/* After that, calls the command's handler, and meets the request's demands before and after. */
MUST_USE bool member_dispatch(struct request *request, const void *args, struct error *err);
