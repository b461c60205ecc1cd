#include "server/channel.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"

enum { TLS_HANDSHAKE_RECORD = 0x16, TLS_MAJOR_VERSION = 3, TLS_MINOR_VERSION_MAX = 4, TLS_RECORD_SIZE = 16 * KIB };

void channel_expect(struct channel *channel) {
    channel->is_transferring = true;
    channel->deadline_us = 0;
}

void channel_rest(struct channel *channel) {
    channel->is_transferring = false;
    channel->deadline_us = 0;
}

/* After a call on the socket has failed: whether to make it again. A transfer that never waits reads no clock. */
static bool may_retry(struct channel *channel, short event) {
    if (errno != EAGAIN) {
        return errno == EINTR;
    }
    int64_t now_us = clock_steady_us();
    if (channel->deadline_us == 0) {
        channel->deadline_us = now_us + *channel->timeout_ms * 1000;
    }
    struct pollfd ready = {.fd = channel->socket, .events = event};
    return (now_us < channel->deadline_us &&
            poll(&ready, 1, (int)((channel->deadline_us - now_us + 999) / 1000)) != 0) ||
           error_set(&channel->fault, ERROR_SOCKET_EXCEPTION, "it took more than %" PRId64 " ms to %s a message",
                     *channel->timeout_ms, event == POLLIN ? "send" : "take");
}

static size_t receive_raw(struct channel *channel, uint8_t *to, size_t capacity) {
    for (;;) {
        ssize_t got = recv(channel->socket, to, capacity, channel->is_transferring ? MSG_DONTWAIT : 0);
        if (got >= 0) {
            channel->is_transferring = true;
            return (size_t)got;
        }
        if (!may_retry(channel, POLLIN)) {
            return 0;
        }
    }
}

static size_t receive_plain(struct channel *channel, uint8_t *to, size_t capacity) {
    if (channel->greeting_size == 0) {
        return receive_raw(channel, to, capacity);
    }
    size_t size = min_size(capacity, channel->greeting_size);
    memcpy(to, channel->greeting, size);
    channel->greeting_size -= size;
    memmove(channel->greeting, channel->greeting + size, channel->greeting_size);
    return size;
}

static bool send_plain(struct channel *channel, struct iovec *parts, size_t count) {
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    while (message.msg_iovlen > 0) {
        ssize_t result = sendmsg(channel->socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (result < 0 && !may_retry(channel, POLLOUT)) {
            return false;
        }
        size_t sent = result < 0 ? 0 : (size_t)result;
        for (; message.msg_iovlen > 0 && sent >= message.msg_iov->iov_len; message.msg_iov++, message.msg_iovlen--) {
            sent -= message.msg_iov->iov_len;
        }
        if (message.msg_iovlen > 0) {
            message.msg_iov->iov_base = (uint8_t *)message.msg_iov->iov_base + sent;
            message.msg_iov->iov_len -= sent;
        }
    }
    return true;
}

/* OpenSSL reaches the socket through these, and so keeps to the same time-out. */

static int bio_read(BIO *bio, char *to, size_t capacity, size_t *size) {
    *size = receive_plain(BIO_get_data(bio), (uint8_t *)to, capacity);
    return *size > 0;
}

static int bio_write(BIO *bio, const char *bytes, size_t size, size_t *sent) {
    *sent = size;
    return send_plain(BIO_get_data(bio), &(struct iovec){(void *)bytes, size}, 1);
}

static long bio_control(UNUSED BIO *bio, int command, UNUSED long number, UNUSED void *pointer) {
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *bio_method;

static void make_bio_method(void) {
    bio_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "channel");
    ASSERT(bio_method != NULL);
    BIO_meth_set_read_ex(bio_method, bio_read);
    BIO_meth_set_write_ex(bio_method, bio_write);
    BIO_meth_set_ctrl(bio_method, bio_control);
}

/* Always false. */
static bool note_tls_failure(struct channel *channel) {
    bool is_protocols = SSL_get_error(channel->ssl, 0) == SSL_ERROR_SSL;
    long verdict = SSL_get_verify_result(channel->ssl);
    const char *reason = tls_take_failure();
    if (is_protocols && channel->fault.code == 0) {
        bool is_certificates = verdict != X509_V_OK && !SSL_is_init_finished(channel->ssl);
        error_fill(&channel->fault, ERROR_SOCKET_EXCEPTION, "TLS failed: %s",
                   is_certificates ? X509_verify_cert_error_string(verdict) : reason);
    }
    return false;
}

static bool shake_hands(struct channel *channel, SSL *ssl) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_bio_method);
    BIO *bio = BIO_new(bio_method);
    ASSERT(bio != NULL);
    BIO_set_data(bio, channel);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    channel->ssl = ssl;
    return SSL_do_handshake(ssl) == 1 || note_tls_failure(channel);
}

bool channel_accept(struct channel *channel, struct tls *tls) {
    if (tls == NULL) {
        return true;
    }
    uint8_t *greeting = channel->greeting;
    while (channel->greeting_size < CHANNEL_GREETING_SIZE) {
        size_t got =
            receive_raw(channel, greeting + channel->greeting_size, CHANNEL_GREETING_SIZE - channel->greeting_size);
        if (got == 0) {
            return false;
        }
        channel->greeting_size += got;
    }
    /* As the size of a plain message this would be over 64 KiB, which no driver's handshake is. */
    if (greeting[0] == TLS_HANDSHAKE_RECORD && greeting[1] == TLS_MAJOR_VERSION && greeting[2] > 0 &&
        greeting[2] <= TLS_MINOR_VERSION_MAX) {
        return shake_hands(channel, tls_new_server(tls));
    }
    return tls_mode(tls) != TLS_REQUIRED ||
           error_set(&channel->fault, ERROR_SOCKET_EXCEPTION, "it does not use TLS, which --tlsMode requires");
}

bool channel_connect_tls(struct channel *channel, struct tls *tls, const char *host) {
    channel_expect(channel);
    return shake_hands(channel, tls_new_client(tls, host));
}

void channel_move_tls(struct channel *from, struct channel *to) {
    to->ssl = from->ssl;
    from->ssl = NULL;
    BIO_set_data(SSL_get_rbio(to->ssl), to);
}

bool channel_has_unread(const struct channel *channel) {
    return SSL_has_pending(channel->ssl) == 1;
}

bool channel_await(const struct channel *channel, int timeout_ms) {
    struct pollfd ready = {.fd = channel->socket, .events = POLLIN};
    return (channel->ssl != NULL && channel_has_unread(channel)) || poll(&ready, 1, timeout_ms) != 0;
}

void channel_free(struct channel *channel) {
    SSL_free(channel->ssl);
    channel->ssl = NULL;
}

size_t channel_receive(struct channel *channel, uint8_t *to, size_t capacity) {
    size_t size = 0;
    if (channel->ssl == NULL) {
        return receive_plain(channel, to, capacity);
    }
    if (SSL_read_ex(channel->ssl, to, capacity, &size) != 1) {
        note_tls_failure(channel);
    }
    channel->is_transferring = true; /* The bytes may have come with an earlier message. */
    return size;
}

/* Each write is a record and a packet of its own, so the parts are gathered into full records. */
static bool send_records(struct channel *channel, const struct iovec *parts, size_t count) {
    uint8_t record[TLS_RECORD_SIZE];
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        for (struct slice rest = slice_of(parts[i].iov_base, parts[i].iov_len); rest.size > 0;) {
            if (size == sizeof record) {
                if (SSL_write(channel->ssl, record, (int)size) <= 0) {
                    return note_tls_failure(channel);
                }
                size = 0;
            }
            size_t taken = min_size(rest.size, sizeof record - size);
            memcpy(record + size, rest.data, taken);
            size += taken;
            rest = slice_after(rest, taken);
        }
    }
    return SSL_write(channel->ssl, record, (int)size) > 0 || note_tls_failure(channel);
}

bool channel_send(struct channel *channel, struct iovec *parts, size_t count) {
    channel_expect(channel);
    bool ok = channel->ssl != NULL ? send_records(channel, parts, count) : send_plain(channel, parts, count);
    channel_rest(channel);
    return ok;
}
