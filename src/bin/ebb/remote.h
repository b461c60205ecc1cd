/* bin/ebb/remote.h: a server that `ebb` talks to; with primary_call.h, all that knows libmongoc.
 *
 * Ownership: the main thread opens and closes each. One thread at a time may run commands on it.
 * Invariant: no message and no name that comes from here holds a password. */
#pragma once

#include "base/error.h"
#include "doc/builder.h"

/* The code of a mistake in the command line, which has an exit status of its own. No server gives it. */
enum { ERROR_USAGE = -1 };

struct remote;

/* `address` is a connection string, HOST[:PORT], or NULL for 127.0.0.1:27017. Once read it is blotted out, since
 * anyone on the machine can see a command line. A password that it lacks comes from $EBB_PASSWORD or the terminal.
 * Nothing connects until the first command. Unless the string sets socketTimeoutMS, a reply may take patience_ms, or
 * any time if that is 0. The caller releases *out with remote_close(). */
MUST_USE bool remote_open(char *address, int32_t patience_ms, struct remote **out, struct error *err);
/* The same for a second server, whose password comes from another environment variable, or at another prompt. */
MUST_USE bool remote_open_other(char *address, const char *variable, const char *prompt, int32_t patience_ms,
                                struct remote **out, struct error *err);
/* More connections to the same servers, for another thread. */
MUST_USE bool remote_clone(const struct remote *original, struct remote **out, struct error *err);
void remote_close(struct remote *remote); /* Accepts NULL. */

const char *remote_name(const struct remote *remote);     /* The hosts, with commas. */
const char *remote_database(const struct remote *remote); /* The one in the connection string, or NULL. */

/* Whether the connection string's read preference is the primary. */
bool remote_prefers_primary(const struct remote *remote);
/* Chooses a member now, for all later commands. */
MUST_USE bool remote_pin(struct remote *remote, struct error *err);

/* Drops the connections, and chooses the primary for all later commands. Where a reply could take any time, it may now
 * take patience_ms. */
MUST_USE bool remote_pin_primary(struct remote *remote, int32_t patience_ms, struct error *err);

/* Later commands go to a set's primary, and fail if it has not answered by the time that another member is primary. So
 * do those of later clones. */
void remote_leave_former_primaries(struct remote *remote);

/* Runs a command on the member that the connection string's read preference chooses. *reply lives in the arena.
 * If the server refuses, err has its code; if it cannot be reached, ERROR_SOCKET_EXCEPTION. */
MUST_USE bool remote_run(struct remote *remote, const char *database, struct slice command, struct arena *arena,
                         struct slice *reply, struct error *err);
