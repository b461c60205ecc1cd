#include "server/wire.h"

#include <isa-l/crc.h>

#include "base/bytes.h"
#include "base/text.h"
#include "command/core/command.h"
#include "doc/validate.h"

enum opcode { OP_REPLY = 1, OP_QUERY = 2004, OP_COMPRESSED = 2012, OP_MSG = 2013 };
enum header_offset { AT_SIZE = 0, AT_ID = 4, AT_RESPONSE_TO = 8, AT_OPCODE = 12 };
enum section_kind { SECTION_BODY, SECTION_SEQUENCE };

enum {
    FLAG_CHECKSUM = 1 << 0,
    FLAG_MORE_TO_COME = 1 << 1,
    FLAG_EXHAUST_ALLOWED = 1 << 16,
    FLAGS_REQUIRED = 0xffff, /* A receiver must understand these, and may ignore the rest. */
    FLAGS_SIZE = 4,
    COMPRESSED_PREFIX_SIZE = 9, /* The original opcode and size, and the compressor. */
    DOCUMENT_SIZE_MIN = 5,
};

static bool malformed(struct error *err, const char *fault) {
    return error_set(err, ERROR_PROTOCOL_ERROR, "malformed message: %s", fault);
}

static uint32_t checksum_add(uint32_t checksum, struct slice bytes) {
    return ~crc32_iscsi((unsigned char *)bytes.data, (int)bytes.size, ~checksum);
}

static void write_header(uint8_t *to, size_t size, uint32_t id, uint32_t response_to, uint32_t opcode) {
    store_le32(to + AT_SIZE, (uint32_t)size);
    store_le32(to + AT_ID, id);
    store_le32(to + AT_RESPONSE_TO, response_to);
    store_le32(to + AT_OPCODE, opcode);
}

static bool check_message_size(size_t size, size_t size_max, struct error *err) {
    return (size >= WIRE_HEADER_SIZE + FLAGS_SIZE && size <= size_max) ||
           error_set(err, ERROR_PROTOCOL_ERROR, "a message declares %zu bytes, but must have from %d to %zu", size,
                     WIRE_HEADER_SIZE + FLAGS_SIZE, size_max);
}

bool wire_message_size(const uint8_t *start, size_t size_max, size_t *out, struct error *err) {
    *out = load_le32(start + AT_SIZE);
    return check_message_size(*out, size_max, err);
}

/* Replaces *message by the one inside it, header and all, since a checksum covers the original header. */
static bool decompress(struct slice *message, size_t size_max, struct compression *compression, struct arena *arena,
                       struct wire_request *out, struct error *err) {
    if (message->size < WIRE_HEADER_SIZE + COMPRESSED_PREFIX_SIZE) {
        return malformed(err, "OP_COMPRESSED is cut short");
    }
    const uint8_t *prefix = message->data + WIRE_HEADER_SIZE;
    size_t size = WIRE_HEADER_SIZE + (size_t)load_le32(prefix + 4);
    if (!check_message_size(size, size_max, err)) {
        return false;
    }
    if (prefix[8] >= COMPRESSOR_COUNT) {
        return error_set(err, ERROR_PROTOCOL_ERROR, "there is no compressor number %d", prefix[8]);
    }
    out->is_compressed = true;
    out->compressor = prefix[8];

    struct slice packed = slice_after(*message, WIRE_HEADER_SIZE + COMPRESSED_PREFIX_SIZE);
    uint8_t *plain = arena_alloc(arena, size);
    write_header(plain, size, out->id, load_le32(message->data + AT_RESPONSE_TO), load_le32(prefix));
    *message = slice_of(plain, size);
    return compression_unpack(compression, out->compressor, packed, plain + WIRE_HEADER_SIZE, size - WIRE_HEADER_SIZE,
                              err);
}

static bool read_flags(struct slice message, struct wire_request *out, struct error *err) {
    uint32_t flags = load_le32(message.data + WIRE_HEADER_SIZE);
    if ((flags & FLAGS_REQUIRED & ~(FLAG_CHECKSUM | FLAG_MORE_TO_COME)) != 0) {
        return error_set(err, ERROR_PROTOCOL_ERROR, "OP_MSG has unknown flags among 0x%x", flags);
    }
    out->wants_reply = (flags & FLAG_MORE_TO_COME) == 0;
    out->allows_many_replies = out->wants_reply && (flags & FLAG_EXHAUST_ALLOWED) != 0;
    out->has_checksum = (flags & FLAG_CHECKSUM) != 0;
    if (!out->has_checksum) {
        return true;
    }
    if (out->contents.size < WIRE_CHECKSUM_SIZE) {
        return malformed(err, "it has no room for its checksum");
    }
    out->contents.size -= WIRE_CHECKSUM_SIZE;
    struct slice covered = slice_of(message.data, message.size - WIRE_CHECKSUM_SIZE);
    return checksum_add(0, covered) == load_le32(covered.data + covered.size) ||
           error_set(err, ERROR_PROTOCOL_ERROR, "a message does not match its checksum");
}

bool wire_read_envelope(struct slice message, size_t size_max, struct compression *compression, struct arena *arena,
                        struct wire_request *out, struct error *err) {
    *out = (struct wire_request){.id = load_le32(message.data + AT_ID), .wants_reply = true};
    if (load_le32(message.data + AT_OPCODE) == OP_COMPRESSED &&
        !decompress(&message, size_max, compression, arena, out, err)) {
        return false;
    }
    uint32_t opcode = load_le32(message.data + AT_OPCODE);
    out->contents = slice_after(message, WIRE_HEADER_SIZE + FLAGS_SIZE);
    out->is_legacy = opcode == OP_QUERY;
    if (opcode == OP_MSG) {
        return read_flags(message, out, err);
    }
    return out->is_legacy ||
           error_set(err, ERROR_PROTOCOL_ERROR, "opcode %u is not supported; use a driver that sends OP_MSG", opcode);
}

/* Takes from *rest something that starts with its own size. */
static bool take_sized(struct slice *rest, struct slice *out, struct error *err) {
    size_t size = rest->size < DOCUMENT_SIZE_MIN ? 0 : load_le32(rest->data);
    if (size < DOCUMENT_SIZE_MIN || size > rest->size) {
        return error_set(err, ERROR_INVALID_BSON, "a document or section does not fit the message that holds it");
    }
    *out = slice_of(rest->data, size);
    *rest = slice_after(*rest, size);
    return true;
}

static bool take_document(struct slice *rest, struct slice *out, struct error *err) {
    if (!take_sized(rest, out, err)) {
        return false;
    }
    if (out->size > COMMAND_BODY_MAX) {
        return error_set(err, ERROR_BSON_OBJECT_TOO_LARGE, "a document has %zu bytes; the limit is %d", out->size,
                         DOCUMENT_SIZE_MAX);
    }
    return document_validate(*out, err);
}

static bool take_name(struct slice *rest, struct slice *out, struct error *err) {
    const uint8_t *end = memchr(rest->data, '\0', rest->size);
    if (end == NULL) {
        return malformed(err, "a name has no end");
    }
    *out = slice_of(rest->data, (size_t)(end - rest->data));
    *rest = slice_after(*rest, out->size + 1);
    return text_is_valid(*out) || malformed(err, "a name is not UTF-8");
}

static bool take_sequence(struct slice *rest, struct arena *arena, struct sequence *out, struct error *err) {
    struct slice section;
    if (!take_sized(rest, &section, err)) {
        return false;
    }
    section = slice_after(section, sizeof(uint32_t));
    if (!take_name(&section, &out->name, err)) {
        return false;
    }
    struct buffer items = {.arena = arena};
    while (section.size > 0) {
        if (BUFFER_COUNT(&items, struct slice) == COMMAND_BATCH_MAX) {
            return error_set(err, ERROR_INVALID_LENGTH, "\"%.*s\" has more than %d documents; send smaller batches",
                             SLICE_ARGS(out->name), COMMAND_BATCH_MAX);
        }
        if (!take_document(&section, BUFFER_PUSH(&items, struct slice), err)) {
            return false;
        }
    }
    out->documents = (struct documents){BUFFER_ITEMS(&items, struct slice), BUFFER_COUNT(&items, struct slice)};
    return true;
}

static bool read_sections(struct slice rest, struct arena *arena, struct client_input *out, struct error *err) {
    struct sequence *sequences = arena_alloc(arena, sizeof *sequences * WIRE_SEQUENCES_MAX);
    out->sequences = sequences;
    while (rest.size > 0) {
        uint8_t kind = rest.data[0];
        rest = slice_after(rest, 1);
        bool ok = false;
        if (kind == SECTION_BODY) {
            ok = out->body.size == 0 ? take_document(&rest, &out->body, err) : malformed(err, "it has two bodies");
        } else if (kind == SECTION_SEQUENCE) {
            ok = out->sequence_count < WIRE_SEQUENCES_MAX
                     ? take_sequence(&rest, arena, &sequences[out->sequence_count++], err)
                     : malformed(err, "it has too many document sequences");
        } else {
            ok = malformed(err, "it has a section of an unknown kind");
        }
        if (!ok) {
            return false;
        }
    }
    return out->body.size > 0 || malformed(err, "it has no body");
}

static bool is_handshake(struct slice body) {
    static const char *const commands[] = {"hello",     "isMaster",  "ismaster",    "buildInfo",
                                           "buildinfo", "saslStart", "saslContinue"};
    struct fields fields = fields_of(body);
    struct field first;
    if (!fields_next(&fields, &first)) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (slice_is(first.name, commands[i])) {
            return true;
        }
    }
    return false;
}

/* Drivers send their first message as OP_QUERY, because they do not know yet what the server speaks. Older ones keep to
 * it until they have logged in. */
static bool read_legacy_handshake(struct slice rest, struct arena *arena, struct client_input *out, struct error *err) {
    enum { SKIP_AND_LIMIT_SIZE = 8 };
    struct slice ns;
    struct slice query;
    if (!take_name(&rest, &ns, err)) {
        return false;
    }
    rest = slice_after(rest, min_size(rest.size, SKIP_AND_LIMIT_SIZE));
    if (!take_document(&rest, &query, err)) {
        return false;
    }
    struct value wrapped = document_get(query, "$query");
    if (wrapped.type == BSON_TYPE_DOCUMENT) {
        query = wrapped.bytes;
    }
    const char *dot = strchr((const char *)ns.data, '.');
    if (dot == NULL || strcmp(dot, ".$cmd") != 0 || !is_handshake(query)) {
        return error_unsupported(err, ERROR_UNSUPPORTED_OP_QUERY_COMMAND,
                                 "OP_QUERY serves only the handshake and the login; use a driver that sends OP_MSG");
    }
    out->body = document_with(arena, query, "$db", value_string(slice_of(ns.data, ns.size - strlen(dot))));
    return true;
}

bool wire_read_contents(const struct wire_request *request, struct arena *arena, struct client_input *out,
                        struct error *err) {
    *out = (struct client_input){0};
    return request->is_legacy ? read_legacy_handshake(request->contents, arena, out, err)
                              : read_sections(request->contents, arena, out, err);
}

static void add_part(struct wire_reply *reply, struct slice bytes) {
    reply->parts[reply->count++] = (struct iovec){.iov_base = (void *)bytes.data, .iov_len = bytes.size};
}

static void compress_reply(const struct wire_request *request, uint32_t reply_id, struct compression *compression,
                           struct arena *arena, struct wire_reply *reply) {
    struct buffer whole = {.arena = arena};
    buffer_reserve(&whole, load_le32(reply->prefix + AT_SIZE));
    for (size_t i = 0; i < reply->count; i++) {
        buffer_add(&whole, slice_of(reply->parts[i].iov_base, reply->parts[i].iov_len));
    }
    struct slice plain = slice_after(buffer_slice(&whole), WIRE_HEADER_SIZE);
    struct slice packed = compression_pack(compression, request->compressor, plain, arena);

    size_t prefix_size = WIRE_HEADER_SIZE + COMPRESSED_PREFIX_SIZE;
    uint8_t *fields = reply->prefix + WIRE_HEADER_SIZE;
    store_le32(fields, load_le32(reply->prefix + AT_OPCODE));
    store_le32(fields + 4, (uint32_t)plain.size);
    fields[8] = (uint8_t)request->compressor;
    write_header(reply->prefix, prefix_size + packed.size, reply_id, request->id, OP_COMPRESSED);
    reply->count = 0;
    add_part(reply, slice_of(reply->prefix, prefix_size));
    add_part(reply, packed);
}

void wire_write_reply(const struct wire_request *request, uint32_t reply_id, struct slice document,
                      struct compression *compression, struct arena *arena, struct wire_reply *out) {
    *out = (struct wire_reply){0};
    struct slice prefix = slice_of(out->prefix, WIRE_HEADER_SIZE + FLAGS_SIZE + 1);
    if (request->is_legacy) {
        /* After the flags, cursor id and starting position, all zero, comes the number of documents. */
        prefix.size = WIRE_REPLY_PREFIX_MAX;
        store_le32(out->prefix + prefix.size - sizeof(uint32_t), 1);
    }
    size_t size = prefix.size + document.size + (request->has_checksum ? WIRE_CHECKSUM_SIZE : 0);
    write_header(out->prefix, size, reply_id, request->id, request->is_legacy ? OP_REPLY : OP_MSG);
    add_part(out, prefix);
    add_part(out, document);
    store_le32(out->prefix + WIRE_HEADER_SIZE,
               (request->has_checksum ? FLAG_CHECKSUM : 0) | (request->has_more_replies ? FLAG_MORE_TO_COME : 0));
    if (request->has_checksum) {
        store_le32(out->checksum, checksum_add(checksum_add(0, prefix), document));
        add_part(out, slice_of(out->checksum, WIRE_CHECKSUM_SIZE));
    }
    if (request->is_compressed) {
        compress_reply(request, reply_id, compression, arena, out);
    }
}
