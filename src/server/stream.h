/* server/stream.h: the bytes of one connection, plain or under TLS, with a limit on how long a transfer may take.
 *
 * A stream is *at rest* between messages, and may stay so for ever. A *transfer* begins with the first byte of a
 * message, or with a send, and must end within the time-out however the bytes trickle.
 *
 * One thread at a time may use a stream, and it must not move. It does not own its socket, which must block. */
#pragma once

#include <stdatomic.h>
#include <sys/uio.h>

#include "server/tls.h"

enum { STREAM_GREETING_SIZE = 3 };

/* Set the first two and zero the rest. */
struct stream {
    int socket;
    const _Atomic int64_t *timeout_ms;

    SSL *ssl; /* NULL for a plain stream. */
    bool is_transferring;
    int64_t deadline_us;                    /* 0 until the transfer first has to wait. */
    uint8_t greeting[STREAM_GREETING_SIZE]; /* Read to tell TLS from plain, and not yet passed on. */
    size_t greeting_size;
    struct error fault; /* Why it failed. Its code is 0 if the peer has simply left. */
};

/* For a connection that has come in: shakes hands if the peer starts TLS, and fails if it must and does not. `tls`
 * may be NULL. The handshake and the first message are one transfer. */
MUST_USE bool stream_accept(struct stream *stream, const struct tls *tls);
/* For one that goes out: shakes hands, and checks that the peer is `host`. */
MUST_USE bool stream_connect_tls(struct stream *stream, const struct tls *tls, const char *host);
/* Hands the TLS state to another stream on the same connection. */
void stream_move_tls(struct stream *from, struct stream *to);
void stream_free(struct stream *stream);

/* Starts the clock without waiting for a first byte. */
void stream_expect(struct stream *stream);
void stream_rest(struct stream *stream);

/* Whether TLS holds bytes that polling the socket would not show. */
bool stream_has_unread(const struct stream *stream);
/* Whether bytes have come, or the peer has left, or either happens within that time. It takes none. */
bool stream_poll(const struct stream *stream, int timeout_ms);
/* Waits for at least one byte. 0 is a failure. */
size_t stream_receive(struct stream *stream, uint8_t *to, size_t capacity);
/* Sends all the parts, which it changes, as one transfer, and leaves the stream at rest. */
MUST_USE bool stream_send(struct stream *stream, struct iovec *parts, size_t count);
