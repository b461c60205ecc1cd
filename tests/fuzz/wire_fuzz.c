/* A client's message, from its header to its documents. What is accepted must be safe to walk. */
#include "base/bytes.h"
#include "doc/compare.h"
#include "fuzz.h"
#include "server/wire.h"

static void walk(struct slice document, struct arena *arena) {
    ASSERT(value_equal(value_document(document), value_document(arena_copy(arena, document)), NULL));
    value_describe(arena, value_document(document));
}

/* The input is all but the message's size. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct compression compression;
    struct arena arena = {0};
    uint8_t *message = arena_alloc(&arena, sizeof(uint32_t) + size);
    store_le32(message, (uint32_t)(sizeof(uint32_t) + size));
    memcpy(message + sizeof(uint32_t), data, size);

    struct wire_request request;
    struct client_input input;
    struct error err;
    if (wire_message_size(message, MIB, &size, &err) &&
        wire_read_envelope(slice_of(message, size), MIB, &compression, &arena, &request, &err) &&
        wire_read_contents(&request, &arena, &input, &err)) {
        walk(input.body, &arena);
        for (size_t i = 0; i < input.sequence_count; i++) {
            for (size_t j = 0; j < input.sequences[i].documents.count; j++) {
                walk(input.sequences[i].documents.items[j], &arena);
            }
        }
        struct wire_reply reply;
        wire_write_reply(&request, 1, input.body, &compression, &arena, &reply);
    }
    arena_free(&arena);
    return 0;
}
