/* server/channel.h: the bytes of one connection, plain or under TLS, with a limit on how long a transfer may take.
 *
 * A channel is *at rest* between messages, and may stay so for ever. A *transfer* begins with the first byte of a
 * message, or with a send, and must end within the time-out however the bytes trickle.
 *
 * One thread at a time may use a channel, and it must not move. It does not own its socket, which must block. */
#pragma once

#include <stdatomic.h>
#include <sys/uio.h>

#include "server/tls.h"

enum { CHANNEL_GREETING_SIZE = 3 };

/* Set the first two and zero the rest. */
struct channel {
    int socket;
    const _Atomic int64_t *timeout_ms;

    SSL *ssl; /* NULL for a plain channel. */
    bool is_transferring;
    int64_t deadline_us;                     /* 0 until the transfer first has to wait. */
    uint8_t greeting[CHANNEL_GREETING_SIZE]; /* Read to tell TLS from plain, and not yet passed on. */
    size_t greeting_size;
    struct error fault; /* Why it failed. Its code is 0 if the peer has simply left. */
};

/* For a connection that has come in: shakes hands if the peer starts TLS, and fails if it must and does not. `tls`
 * may be NULL. The handshake and the first message are one transfer. */
MUST_USE bool channel_accept(struct channel *channel, struct tls *tls);
/* For one that goes out: shakes hands, and checks that the peer is `host`. */
MUST_USE bool channel_connect_tls(struct channel *channel, struct tls *tls, const char *host);
/* Hands the TLS state to another channel on the same connection. */
void channel_move_tls(struct channel *from, struct channel *to);
void channel_free(struct channel *channel);

/* Starts the clock without waiting for a first byte. */
void channel_expect(struct channel *channel);
void channel_rest(struct channel *channel);

/* Whether TLS holds bytes that polling the socket would not show. */
bool channel_has_unread(const struct channel *channel);
/* Whether bytes have come, or the peer has left, or either happens within that time. It takes none. */
bool channel_await(const struct channel *channel, int timeout_ms);
/* Waits for at least one byte. 0 is a failure. */
size_t channel_receive(struct channel *channel, uint8_t *to, size_t capacity);
/* Sends all the parts, which it changes, as one transfer, and leaves the channel at rest. */
MUST_USE bool channel_send(struct channel *channel, struct iovec *parts, size_t count);
