/* bin/ebb/backup/source.h: the server that is being backed up. */
#pragma once

#include "bin/ebb/remote.h"

struct source {
    struct remote *remote;
    bool is_at_fault; /* The last failure was the server's or the network's, and not this machine's. */
};

/* Runs a command in the database "admin". */
MUST_USE bool source_run(struct source *source, struct builder *command, struct slice *reply, struct error *err);
/* A 64-bit field, or 0 if there is none. Unlike reply_number(), it keeps the sign, since ids use all their bits. */
int64_t source_number(struct slice reply, const char *name);
