/* Commands, run on a real engine in $EBB_FUZZ_DATA. The input is extended JSON, which stays well formed under far
 * more changes than BSON does. Every reply must be valid BSON, and each collection's indexes must stay in
 * step with its documents. */
#include "command/core/client.h"
#include "command/dispatch.h"
#include "command/service.h"
#include "doc/builder.h"
#include "doc/validate.h"
#include "fuzz.h"

enum { TIME_LIMIT_MS = 200, INPUTS_PER_DATABASE = 500 };

static struct service *service;
static struct client *client;

/* Whether the reply says `valid: false`. */
static bool run(const char *json, size_t size) {
    bson_t *parsed = size > 0 ? bson_new_from_json((const uint8_t *)json, (ssize_t)size, NULL) : NULL;
    struct slice body = parsed != NULL ? slice_of(bson_get_data(parsed), parsed->len) : (struct slice){0};
    struct error err;
    bool is_invalid = false;
    if (parsed != NULL && document_validate(body, &err)) {
        struct arena arena = {0};
        body = document_with(&arena, body, "maxTimeMS", value_int32(TIME_LIMIT_MS));
        if (value_is_missing(document_get(body, "$db"))) {
            body = document_with(&arena, body, "$db", value_text("fuzz"));
        }
        struct slice reply = client_run(client, &(struct client_input){.body = body});
        /* A reply may wrap a document of the greatest depth. */
        ASSERT(document_validate(reply, &err) || err.code == ERROR_OVERFLOW);
        is_invalid = value_identical(document_get(reply, "valid"), value_bool(false));
        client_release_reply(client);
        arena_free(&arena);
    }
    bson_destroy(parsed);
    return is_invalid;
}

/* Runs each line of $EBB_FUZZ_SETUP, which seeds.js writes: they validate the collections, and make them anew. */
static void reset_database(void) {
    FILE *steps = fopen(getenv("EBB_FUZZ_SETUP"), "r");
    ASSERT(steps != NULL);
    char line[4 * KIB];
    while (fgets(line, sizeof line, steps) != NULL) {
        ASSERT(!run(line, strlen(line)));
    }
    fclose(steps);
}

static void stop(void) {
    client_close(client);
    service_close(service);
}

static void start(void) {
    struct service_options options = {.engine = {.path = getenv("EBB_FUZZ_DATA"), .cache_bytes = 64 * MIB}};
    struct error err;
    parameters_set_defaults(&options.parameters);
    ASSERT(options.engine.path != NULL && service_open(&options, &service, &err));
    client = client_open(service, "fuzzer", false);
    atexit(stop);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint64_t inputs;
    if (inputs == 0) {
        start();
    }
    if (inputs++ % INPUTS_PER_DATABASE == 0) {
        reset_database();
    }
    run((const char *)data, size);
    return 0;
}
