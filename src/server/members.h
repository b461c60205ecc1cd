/* server/members.h: TLS and the key file on the links between members (log/link/link.h).
 *
 * A link begins as a client's connection would: TLS if that is on, then a login as the members' user if there is a
 * key. SCRAM proves the key in both directions. Only then does the caller say that it wants a link. */
#pragma once

#include "command/core/client.h"
#include "server/relay.h"

/* All are borrowed, and the first two may be NULL. */
struct security {
    struct tls *tls;
    const char *member_key;
    struct relays *relays;
};

/* The `secure` of a link_guard, whose context is a struct security. */
MUST_USE bool members_secure(void *context, const char *name, int *socket, struct error *err);

/* Serves a connection that has asked for a link, if its client may have one. */
MUST_USE bool members_serve(const struct security *security, struct channel *channel, struct client *client,
                            struct error *err);
