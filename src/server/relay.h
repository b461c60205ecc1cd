/* server/relay.h: gives a TLS channel the form of a plain socket, for libraft, which knows no TLS.
 *
 * A thread for each channel copies bytes both ways until either side closes. It blocks on one direction at a time,
 * which is safe because the two ends of a link take turns, or only one of them speaks. Any thread may call these. */
#pragma once

#include "server/channel.h"

struct relays;

struct relays *relays_new(void);
/* Waits for the threads, so every socket from relay_start() must be closed. Accepts NULL. */
void relays_free(struct relays *relays);

/* Takes the channel's TLS state and a duplicate of its socket. The caller closes *plain. */
MUST_USE bool relay_start(struct relays *relays, struct channel *channel, int *plain, struct error *err);
