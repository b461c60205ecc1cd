#include "server/members.h"

#include <unistd.h>

#include "command/access/access.h"
#include "command/access/login.h"
#include "log/link/link.h"
#include "log/replica.h"
#include "server/wire.h"

static const _Atomic int64_t prompt_ms = LINK_PROMPT_MS;

/* Always false. */
static bool fail_channel(const struct channel *channel, struct error *err) {
    return error_set(err, ERROR_HOST_UNREACHABLE, "the connection failed: %s",
                     channel->fault.code != 0 ? channel->fault.message : "the other end closed it; see its log");
}

static bool receive_all(struct channel *channel, uint8_t *to, size_t size, struct error *err) {
    for (size_t done = 0, got = 0; done < size; done += got) {
        got = channel_receive(channel, to + done, size - done);
        if (got == 0) {
            return fail_channel(channel, err);
        }
    }
    return true;
}

/* A request has the form of a reply, so one writer and one reader serve for both. */
static bool call(struct channel *channel, struct slice command, struct arena *arena, struct slice *reply,
                 struct error *err) {
    struct compression compression = {0};
    struct wire_reply message;
    wire_write_reply(&(struct wire_request){0}, 1, command, &compression, arena, &message);
    if (!channel_send(channel, message.parts, message.count)) {
        return fail_channel(channel, err);
    }
    uint8_t *bytes = arena_alloc(arena, LOGIN_MESSAGE_MAX);
    size_t size = 0;
    struct wire_request envelope;
    struct client_input contents = {0};
    channel_expect(channel);
    bool ok = receive_all(channel, bytes, sizeof(uint32_t), err) &&
              wire_message_size(bytes, LOGIN_MESSAGE_MAX, &size, err) &&
              receive_all(channel, bytes + sizeof(uint32_t), size - sizeof(uint32_t), err) &&
              wire_read_envelope(slice_of(bytes, size), LOGIN_MESSAGE_MAX, &compression, arena, &envelope, err) &&
              wire_read_contents(&envelope, arena, &contents, err);
    compression_free(&compression);
    *reply = contents.body;
    return ok;
}

/* Ends a saslStart or saslContinue with that payload, sends it, and gives the payload of the reply. */
static bool exchange(struct channel *channel, struct builder *command, const char *payload, struct slice *answer,
                     struct error *err) {
    struct arena *arena = command->bytes.arena;
    struct slice reply;
    builder_add(command, "payload", value_binary(arena, BSON_SUBTYPE_BINARY, slice_from_text(payload)));
    builder_add(command, "$db", value_text(MEMBER_DATABASE));
    if (!call(channel, builder_finish(command), arena, &reply, err)) {
        return false;
    }
    struct value bytes = document_get(reply, "payload");
    if (bytes.type != BSON_TYPE_BINARY) {
        return error_set(err, ERROR_AUTHENTICATION_FAILED,
                         "it does not accept this member's key; give both the same --keyFile");
    }
    *answer = value_binary_bytes(bytes);
    return true;
}

static bool prove_key(struct channel *channel, const char *key, struct error *err) {
    struct arena arena = {0};
    struct scram scram = {.arena = &arena};
    struct builder start = builder_document(&arena);
    builder_add(&start, "saslStart", value_int32(1));
    builder_add(&start, "mechanism", value_text(mechanism_name(MECHANISM_SHA_256)));
    builder_add(&start, "options",
                value_document(document_with(&arena, document_empty(), "skipEmptyExchange", value_bool(true))));
    struct builder next = builder_document(&arena);
    builder_add(&next, "saslContinue", value_int32(1));
    builder_add(&next, "conversationId", value_int32(SASL_CONVERSATION_ID));

    const char *said = scram_greet(&scram, MECHANISM_SHA_256, MEMBER_NAME, scram_new_nonce(&arena));
    struct slice heard;
    bool ok = exchange(channel, &start, said, &heard, err) && scram_prove(&scram, key, heard, &said, err) &&
              exchange(channel, &next, said, &heard, err) && scram_confirm(&scram, heard, err);
    arena_free(&arena);
    return ok;
}

bool members_secure(void *context, const char *name, int *socket, struct error *err) {
    const struct security *security = context;
    bool uses_tls = tls_mode(security->tls) >= TLS_PREFERRED;
    struct channel channel = {*socket, &prompt_ms};
    bool ok = (!uses_tls || channel_connect_tls(&channel, security->tls, name) || fail_channel(&channel, err)) &&
              (security->member_key == NULL || prove_key(&channel, security->member_key, err));
    if (ok && uses_tls && (ok = relay_start(security->relays, &channel, socket, err))) {
        close(channel.socket);
        link_set_timeout(*socket, LINK_PROMPT_MS);
    }
    channel_free(&channel);
    return ok;
}

bool members_serve(const struct security *security, struct channel *channel, struct client *client, struct error *err) {
    struct replica *replica = engine_replica(client->service->engine);
    if (!access_may_link(client)) {
        return error_set(err, ERROR_UNAUTHORIZED, "it speaks as a member, but has not proved the --keyFile");
    }
    if (channel->ssl == NULL) {
        replica_serve_link(replica, channel->socket);
        return true;
    }
    int plain = -1;
    if (!relay_start(security->relays, channel, &plain, err)) {
        return false;
    }
    replica_serve_link(replica, plain);
    close(plain);
    return true;
}
