#include "server/connection.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/logger.h"
#include "base/memory.h"
#include "command/usage.h"
#include "server/wire.h"

enum {
    INPUT_SMALL = 16 * KIB, /* What a connection holds unless it is sending large messages. */
    INPUT_LINGER_MS = 1000, /* How long a larger buffer waits for the next message of a bulk load. */
};

struct connection {
    int socket;
    struct client *client;
    uint8_t *input; /* Bytes from start to end have arrived and are yet to be run. */
    size_t start, end, capacity;
    struct arena arena; /* For one message. */
    struct compression compression;
    uint32_t replies;
};

/* Moves what is pending to the front of a buffer of that capacity. */
static void resize_input(struct connection *connection, size_t capacity) {
    size_t pending = connection->end - connection->start;
    memmove(connection->input, connection->input + connection->start, pending);
    connection->start = 0;
    connection->end = pending;
    if (capacity != connection->capacity) {
        connection->input = memory_resize(connection->input, capacity);
        connection->capacity = capacity;
    }
}

/* Waits until `size` bytes are pending. The buffer grows with what has arrived, not with what a header promises. */
static bool receive(struct connection *connection, size_t size) {
    while (connection->end - connection->start < size) {
        if (connection->end == connection->capacity) {
            bool is_full = connection->start == 0;
            resize_input(connection, is_full ? min_size(size, connection->capacity * 4) : connection->capacity);
        }
        ssize_t got =
            recv(connection->socket, connection->input + connection->end, connection->capacity - connection->end, 0);
        if (got > 0) {
            connection->end += (size_t)got;
        } else if (got == 0 || errno != EINTR) {
            return false;
        }
    }
    return true;
}

static void consume(struct connection *connection, size_t size) {
    connection->start += size;
    if (connection->start < connection->end) {
        return;
    }
    connection->start = connection->end = 0;
    struct pollfd next = {.fd = connection->socket, .events = POLLIN};
    if (connection->capacity > INPUT_SMALL && (size <= INPUT_SMALL || poll(&next, 1, INPUT_LINGER_MS) == 0)) {
        resize_input(connection, INPUT_SMALL);
    }
}

static bool send_reply(int socket, struct wire_reply *reply, size_t *total) {
    struct msghdr message = {.msg_iov = reply->parts, .msg_iovlen = reply->count};
    while (message.msg_iovlen > 0) {
        ssize_t result = sendmsg(socket, &message, MSG_NOSIGNAL);
        if (result < 0 && errno != EINTR) {
            return false;
        }
        size_t sent = result < 0 ? 0 : (size_t)result;
        *total += sent;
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

/* False ends the connection; err is then filled if the client was at fault. */
static bool answer(struct connection *connection, struct slice message, struct error *err) {
    struct client *client = connection->client;
    struct wire_request request;
    struct client_input input;
    if (!wire_read_envelope(message, &connection->compression, &connection->arena, &request, err)) {
        return false;
    }
    bool is_readable = wire_read_contents(&request, &connection->arena, &input, err);
    if (!is_readable && !request.wants_reply) {
        return false; /* The only way left to tell the client. */
    }
    struct slice document = is_readable ? client_run(client, &input) : client_refuse(client, err);
    err->code = 0;

    bool ok = true;
    size_t sent = 0;
    if (request.wants_reply) {
        struct wire_reply reply;
        wire_write_reply(&request, ++connection->replies, document, &connection->compression, &connection->arena,
                         &reply);
        ok = send_reply(connection->socket, &reply, &sent);
    }
    usage_count_traffic(client, message.size, sent);
    client_release_reply(client);
    arena_reset(&connection->arena);
    return ok;
}

void connection_serve(int socket, struct client *client) {
    struct connection connection = {
        .socket = socket, .client = client, .input = memory_resize(NULL, INPUT_SMALL), .capacity = INPUT_SMALL};
    struct error err = {0};
    size_t size = 0;
    while (receive(&connection, sizeof(uint32_t)) &&
           wire_message_size(connection.input + connection.start, &size, &err) && receive(&connection, size) &&
           answer(&connection, slice_of(connection.input + connection.start, size), &err)) {
        consume(&connection, size);
    }
    if (err.code != 0) {
        logger_write(LOGGER_WARNING, "NETWORK", "closing %s from %s: %s", client->name, client->address, err.message);
    }
    compression_free(&connection.compression);
    arena_free(&connection.arena);
    free(connection.input);
}
