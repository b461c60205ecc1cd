/* command/member_dispatch.h: running a command on a member of a replica set. */
#pragma once

#include "command/core/command.h"

/* Calls the command's handler, if this member may serve it, and meets the request's demands before and after. */
MUST_USE bool membership_run(struct request *request, const void *args, struct error *err);
