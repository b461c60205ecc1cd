/* bin/ebb/backup/session.h: what a backup or a restore shares while it runs: the server, signals and the terminal. */
#pragma once

#include "bin/ebb/remote.h"

struct source {
    struct remote *remote;
    bool is_at_fault; /* The last failure was the server's or the network's, and not this machine's. */
};

/* Runs a command in the database "admin". */
MUST_USE bool source_run(struct source *source, struct builder *command, struct slice *reply, struct error *err);
/* 0 unless the reply has such a field. */
int64_t source_number(struct slice reply, const char *name);

/* From now on the first SIGINT or SIGTERM is only noted. A second one ends the process. */
void interrupts_catch(void);
bool interrupts_seen(void);
/* Fails with Interrupted if there has been one. */
MUST_USE bool interrupts_check(const char *work, struct error *err);

/* Prints a line at once, escaped for the terminal. */
void say(FILE *to, const char *format, ...) PRINTF_LIKE(2, 3);
