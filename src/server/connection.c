#include "server/connection.h"

#include "base/budget.h"
#include "base/bytes.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/spares.h"
#include "command/access/access.h"
#include "command/access/login.h"
#include "command/core/service.h"
#include "command/dispatch.h"
#include "command/monitor/usage.h"
#include "log/link/link.h"
#include "server/departure.h"
#include "server/wire.h"

enum {
    INPUT_SMALL = 16 * KIB, /* What a connection holds unless it is sending large messages. */
    INPUT_LINGER_MS = 1000, /* How long a larger buffer waits for the next message of a bulk load. */
};

struct connection {
    struct channel channel;
    struct client *client;
    uint8_t *input; /* Bytes from start to end have arrived and are yet to be run. */
    size_t start, end, capacity;
    struct arena arena; /* For one message. */
    struct compression compression;
    struct departure departure;
    uint32_t replies;
};

/* Moves what is pending to the front of a buffer of that capacity. */
static void resize_input(struct connection *connection, size_t capacity) {
    size_t pending = connection->end - connection->start;
    uint8_t *input = capacity == connection->capacity ? connection->input : spares_allocate(capacity);
    memmove(input, connection->input + connection->start, pending);
    if (input != connection->input) {
        spares_free(connection->input);
        budget_resize(connection->capacity, capacity);
    }
    connection->input = input;
    connection->capacity = capacity;
    connection->start = 0;
    connection->end = pending;
}

/* Waits until `size` bytes are pending. The buffer grows with what has arrived, not with what a header promises. */
static bool receive(struct connection *connection, size_t size) {
    while (connection->end - connection->start < size) {
        if (connection->end == connection->capacity) {
            bool is_full = connection->start == 0;
            if (is_full && connection->capacity >= BUDGET_SMALL_WORK_SIZE && budget_is_overdrawn) {
                return budget_refuse(&connection->channel.fault);
            }
            resize_input(connection, is_full ? min_size(size, connection->capacity * 4) : connection->capacity);
        }
        size_t got = channel_receive(&connection->channel, connection->input + connection->end,
                                     connection->capacity - connection->end);
        if (got == 0) {
            return false;
        }
        connection->end += got;
    }
    return true;
}

static void consume(struct connection *connection, size_t size) {
    connection->start += size;
    if (connection->start < connection->end) {
        channel_expect(&connection->channel);
        return;
    }
    channel_rest(&connection->channel);
    connection->start = connection->end = 0;
    if (connection->capacity > INPUT_SMALL &&
        (size <= INPUT_SMALL || !channel_await(&connection->channel, INPUT_LINGER_MS))) {
        resize_input(connection, INPUT_SMALL);
    }
}

/* The limit is low until the client has logged in, so that anyone who can connect cannot fill the memory. */
static size_t message_size_max(const struct connection *connection) {
    return access_is_unauthenticated(connection->client) ? LOGIN_MESSAGE_MAX : COMMAND_MESSAGE_MAX;
}

/* One reply; or, to a driver that watches a replica set's member, one for each piece of news until it leaves. */
static bool send_replies(struct connection *connection, struct wire_request *request, struct slice document,
                         size_t *sent) {
    struct client *client = connection->client;
    for (;;) {
        struct wire_reply reply;
        request->has_more_replies = request->allows_many_replies && client->sequel.size > 0;
        wire_write_reply(request, ++connection->replies, document, &connection->compression, &connection->arena,
                         &reply);
        *sent += load_le32(reply.prefix);
        if (!channel_send(&connection->channel, reply.parts, reply.count)) {
            return false;
        }
        if (!request->has_more_replies) {
            return true;
        }
        request->id = connection->replies;
        arena_reset(&connection->arena);
        struct client_input sequel = {.body = arena_copy(&connection->arena, client->sequel)};
        client_release_reply(client);
        document = client_run(client, &sequel);
    }
}

/* False ends the connection; err is then filled if the client was at fault. */
static bool answer(struct connection *connection, struct slice message, struct error *err) {
    struct client *client = connection->client;
    struct wire_request request;
    struct client_input input;
    if (!wire_read_envelope(message, message_size_max(connection), &connection->compression, &connection->arena,
                            &request, err)) {
        return false;
    }
    bool is_readable = wire_read_contents(&request, &connection->arena, &input, err);
    if (!is_readable && !request.wants_reply) {
        return false; /* The only way left to tell the client. */
    }
    connection->departure.command = is_readable ? input.body : document_empty();
    struct slice document = is_readable ? client_run(client, &input) : client_refuse(client, err);
    connection->departure.command = document_empty();
    err->code = 0;

    size_t sent = 0;
    bool ok = !request.wants_reply || send_replies(connection, &request, document, &sent);
    usage_count_traffic(client, message.size, sent);
    client_release_reply(client);
    arena_reset(&connection->arena);
    if (request.is_compressed && access_is_unauthenticated(client)) {
        compression_free(&connection->compression);
    }
    return ok;
}

/* Another member says nothing after these four bytes until it is welcomed, so nothing more has been read. */
static bool asks_for_link(const struct connection *connection) {
    return slice_is(slice_of(connection->input + connection->start, connection->end - connection->start), LINK_MAGIC);
}

static bool serve_message(struct connection *connection, struct error *err) {
    size_t size = 0;
    if (!wire_message_size(connection->input + connection->start, message_size_max(connection), &size, err) ||
        !receive(connection, size) || !answer(connection, slice_of(connection->input + connection->start, size), err)) {
        return false;
    }
    consume(connection, size);
    return true;
}

static bool converse(struct connection *connection, const struct security *security, struct error *err) {
    connection->client->subject = tls_verified_subject(connection->channel.ssl);
    while (receive(connection, sizeof(uint32_t))) {
        if (asks_for_link(connection)) {
            return members_serve(security, &connection->channel, connection->client, err);
        }
        if (!serve_message(connection, err)) {
            break;
        }
    }
    return false;
}

void connection_serve(int socket, const struct security *security, struct client *client) {
    struct connection connection = {.channel = {socket, &client->service->parameters.transfer_timeout_ms},
                                    .client = client,
                                    .departure = {socket, document_empty()},
                                    .input = memory_resize(NULL, INPUT_SMALL),
                                    .capacity = INPUT_SMALL};
    struct error *err = &connection.channel.fault;
    departure_watch(&connection.departure, &client->op);
    budget_resize(0, connection.capacity);
    /* A client that must log in has to begin within the time-out, or silent ones could use up --maxConns. */
    if (access_is_unauthenticated(client)) {
        channel_expect(&connection.channel);
    }
    if (!(channel_accept(&connection.channel, security->tls) && converse(&connection, security, err)) &&
        err->code != 0) {
        logger_write(LOGGER_WARNING, "NETWORK", "closing %s from %s: %s", client->name, client->address, err->message);
    }
    client->op.is_abandoned = NULL;
    channel_free(&connection.channel);
    compression_free(&connection.compression);
    arena_free(&connection.arena);
    budget_resize(connection.capacity, 0);
    free(connection.input);
}
