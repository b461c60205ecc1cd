#include "command/core/command.h"
#include "server/wire.h"

#include "base/bytes.h"
#include "doc/validate.h"
#include "support/test.h"

enum { ROUNDS = 20000 };

/* A reply is a well-formed OP_MSG, so it serves as a request. */
static struct buffer make_message(const struct wire_request *style, struct slice body, struct compression *compression,
                                  struct arena *arena) {
    struct wire_reply reply;
    struct buffer message = {.arena = arena};
    wire_write_reply(style, 1, body, compression, arena, &reply);
    for (size_t i = 0; i < reply.count; i++) {
        buffer_add(&message, slice_of(reply.parts[i].iov_base, reply.parts[i].iov_len));
    }
    ASSERT(message.data != NULL);
    return message;
}

static struct wire_request random_style(uint64_t *seed) {
    return (struct wire_request){.has_checksum = random_below(seed, 2),
                                 .is_compressed = random_below(seed, 2),
                                 .compressor = random_below(seed, COMPRESSOR_COUNT)};
}

static bool read_message(struct slice message, struct compression *compression, struct arena *arena,
                         struct client_input *out, struct error *err) {
    struct wire_request request;
    return wire_read_envelope(message, COMMAND_MESSAGE_MAX, compression, arena, &request, err) &&
           wire_read_contents(&request, arena, out, err);
}

TEST(what_is_written_is_read_back_in_every_style) {
    struct compression compression = {0};
    uint64_t seed = 1;
    for (int size = 1; size < 300000; size = size * 5 / 4 + 1) {
        struct wire_request style = random_style(&seed);
        struct slice body = json("{'ping': '%0*d'}", size, size);
        struct buffer message = make_message(&style, body, &compression, test_arena());
        struct client_input input = {0};
        assert_int_equal(load_le32(message.data), message.size);
        assert_ok(read_message(buffer_slice(&message), &compression, test_arena(), &input, &err));
        assert_true(slice_equal(input.body, body));
    }
    compression_free(&compression);
}

TEST(a_damaged_message_is_refused_or_yields_valid_bson) {
    struct compression compression = {0};
    struct arena arena = {0};
    struct slice body = json("{'insert': 'c', 'documents': [{'a': [1, 'two', {'b': 3.0}]}], '$db': 'test'}");
    uint64_t seed = 2;
    int refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct wire_request style = random_style(&seed);
        struct buffer message = make_message(&style, body, &compression, &arena);
        message.data[random_below(&seed, message.size)] ^= 1U << random_below(&seed, 8);
        size_t size = message.size - (random_below(&seed, 4) == 0 ? random_below(&seed, 40) : 0);

        /* In a block of exactly its size, where a sanitizer sees any read past the end. */
        uint8_t *exact = malloc(size);
        memcpy(exact, message.data, size);
        struct client_input input;
        struct error failure;
        if (read_message(slice_of(exact, size), &compression, &arena, &input, &failure)) {
            assert_ok(document_validate(input.body, &err));
        } else {
            refused++;
        }
        free(exact);
        arena_reset(&arena);
    }
    assert_in_range(refused, ROUNDS / 2, ROUNDS - 1);
    arena_free(&arena);
    compression_free(&compression);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_is_read_back_in_every_style),
        cmocka_unit_test(a_damaged_message_is_refused_or_yields_valid_bson),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
