/* bin/ebbd/daemon.h: tells whoever started ebbd that it is ready: systemd, a script that said --fork, or a reader of
 * the pid file. */
#pragma once

#include "base/error.h"

struct daemon {
    const char *pid_file; /* Borrowed; NULL for none. */
    int parent;           /* A pipe to the process that waits, or 0. */
    bool is_ready;
};

/* Opens /dev/null for any standard stream that is closed. Otherwise a socket or a data file would get its number, and
 * be sent the log or be closed by --fork. */
void daemon_fill_streams(void);
/* Whether systemd waits to hear from this very process. It would take a fork for the end of the service. */
bool daemon_is_supervised(void);
/* Call it before any thread starts. It returns only in the child. The parent exits with 0 once the child is ready, or
 * with the child's status if that ends first. */
MUST_USE bool daemon_fork(struct daemon *daemon, struct error *err);
/* Call it once the data is open and the port answers. A second call does nothing. */
MUST_USE bool daemon_announce(struct daemon *daemon, struct error *err);
/* Removes the pid file. */
void daemon_leave(const struct daemon *daemon);
