/* SCRAM. The input is two lines: to a server a greeting and a proof, and to a client a challenge and a signature.
 * Neither side may be convinced, since nothing here knows the keys. */
#include "command/scram/scram.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct credential credential = {MECHANISM_SHA_256, 4096, {1}, 1, {{2}}, {{3}}};
    const uint8_t *newline = memchr(data, '\n', size);
    struct slice first = slice_of(data, newline != NULL ? (size_t)(newline - data) : size);
    struct slice second = slice_after(slice_of(data, size), first.size + (newline != NULL));
    struct arena arena = {0};
    const char *answer = NULL;
    struct error err;

    struct scram server = {.arena = &arena};
    if (scram_read_greeting(&server, first, &err)) {
        scram_challenge(&server, &credential, "b");
        ASSERT(!scram_verify(&server, second, &answer, &err));
    }
    struct scram client = {.arena = &arena};
    scram_greet(&client, MECHANISM_SHA_1, "user", "a");
    if (scram_prove(&client, "password", first, &answer, &err)) {
        ASSERT(!scram_confirm(&client, second, &err));
    }
    arena_free(&arena);
    return 0;
}
