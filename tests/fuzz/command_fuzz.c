/* Commands, run on a real engine in $EBB_FUZZ_DATA. The input is extended JSON, which stays well formed under far
 * more changes than BSON does. Every reply must be valid BSON. */
#include "command/core/client.h"
#include "command/dispatch.h"
#include "command/service.h"
#include "doc/builder.h"
#include "doc/validate.h"
#include "fuzz.h"

enum { TIME_LIMIT_MS = 200, INPUTS_PER_DATABASE = 500 };

static struct service *service;
static struct client *client;

static void run(const char *json, size_t size) {
    bson_t *parsed = size > 0 ? bson_new_from_json((const uint8_t *)json, (ssize_t)size, NULL) : NULL;
    struct slice body = parsed != NULL ? slice_of(bson_get_data(parsed), parsed->len) : (struct slice){0};
    struct error err;
    if (parsed != NULL && document_validate(body, &err)) {
        struct arena arena = {0};
        body = document_with(&arena, body, "maxTimeMS", value_int32(TIME_LIMIT_MS));
        body = document_with(&arena, body, "$db", value_text("fuzz"));
        /* A reply may wrap a document of the greatest depth. */
        ASSERT(document_validate(client_run(client, &(struct client_input){.body = body}), &err) ||
               err.code == ERROR_OVERFLOW);
        client_release_reply(client);
        arena_free(&arena);
    }
    bson_destroy(parsed);
}

static void reset_database(void) {
    static const char *const steps[] = {
        "{\"killAllSessions\": []}",
        "{\"dropDatabase\": 1}",
        "{\"createIndexes\": \"c\", \"indexes\": [{\"key\": {\"a\": 1, \"b\": -1}, \"name\": \"i\"}]}",
        ("{\"insert\": \"c\", \"documents\": [{\"_id\": 1, \"a\": 1.5, \"b\": \"text\", \"t\": {\"$date\": 0}},"
         "{\"_id\": 2, \"a\": [1, [2], {\"b\": null}]}, {\"_id\": 3, \"a\": {\"b\": [{\"c\": 3}]}}]}"),
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        run(steps[i], strlen(steps[i]));
    }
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
