/* tests/unit/support/served.h: a fixture whose engine belongs to a service, with one client to send it commands. */
#pragma once

#include "command/dispatch.h"
#include "command/service.h"
#include "support/fixture.h"

struct served {
    struct fixture fixture;         /* For looking beneath the commands. Its reaper is held. */
    struct service_options options; /* For the next start. */
    struct service *service;
    struct client *client;
};

/* Exact mode, the clock at 0, and an empty "test.c". */
struct served *served_open(void);
void served_restart_at(struct served *served, int64_t now_ms);
void served_close(struct served *served);

/* Runs a command on "test", or on the database that it names. The reply is in fixture.op.arena. It fails if the command
 * or one of its writes does. */
MUST_USE bool served_try(struct served *served, struct slice command, struct slice *reply, struct error *err);
struct slice served_run(struct served *served, struct slice command);

/* The keys and documents that the winning plan of a read examines, as explain counts them. */
struct operation_counts served_examined(struct served *served, const char *command);

/* The command as a statement of a numbered transaction, in the arena. Any thread may call it. */
struct slice served_in_transaction(struct arena *arena, struct slice command, uint8_t session, int64_t number,
                                   bool starts);
