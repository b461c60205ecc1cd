/* server/wire.h: MongoDB's messages, as bytes. It does no I/O.
 *
 * A request is read in two steps. If its envelope is wrong, nothing says how to answer or where the next message
 * starts, so the connection must end. If only its contents are wrong, the client can be told. */
#pragma once

#include <sys/uio.h>

#include "command/dispatch.h"
#include "server/compression.h"

enum {
    WIRE_HEADER_SIZE = 16,
    WIRE_SEQUENCES_MAX = 2,
    WIRE_REPLY_PREFIX_MAX = WIRE_HEADER_SIZE + 20,
    WIRE_CHECKSUM_SIZE = 4,
};

/* Borrows the message and the arena. */
struct wire_request {
    uint32_t id;
    bool is_legacy; /* OP_QUERY, which is answered with OP_REPLY. */
    bool wants_reply;
    bool allows_many_replies;
    bool has_more_replies; /* Set by the server: the reply says that another will follow unasked. */
    bool has_checksum;
    bool is_compressed;
    enum compressor compressor;
    struct slice contents; /* What follows the flags, without the checksum. */
};

/* The parts to send, in order. They point into this struct, the arena and the reply's document. */
struct wire_reply {
    struct iovec parts[3];
    size_t count;
    uint8_t prefix[WIRE_REPLY_PREFIX_MAX];
    uint8_t checksum[WIRE_CHECKSUM_SIZE];
};

/* The size of a whole message, from its first four bytes. */
MUST_USE bool wire_message_size(const uint8_t *start, size_t size_max, size_t *out, struct error *err);

/* `size_max` bounds a compressed message once it is unpacked. */
MUST_USE bool wire_read_envelope(struct slice message, size_t size_max, struct compression *compression,
                                 struct arena *arena, struct wire_request *out, struct error *err);
/* Validates every document: the layers below trust them. */
MUST_USE bool wire_read_contents(const struct wire_request *request, struct arena *arena, struct client_input *out,
                                 struct error *err);

/* Answers in kind: with a checksum, or compressed, if the request was. */
void wire_write_reply(const struct wire_request *request, uint32_t reply_id, struct slice document,
                      struct compression *compression, struct arena *arena, struct wire_reply *out);
