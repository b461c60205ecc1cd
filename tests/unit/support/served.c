#include "support/served.h"

#include "base/clock.h"
#include "base/memory.h"
#include "command/core/sessions.h"
#include "data/ddl/names.h"
#include "doc/builder.h"
#include "doc/number.h"

static void start(struct served *served, int64_t now_ms) {
    struct fixture *f = &served->fixture;
    clock_set_wall_ms(now_ms);
    assert_ok(service_open(&served->options, &served->service, &err));
    served->client = client_open(served->service, "test", true);
    f->engine = served->service->engine;
    f->expiry = served->service->expiry;
    operation_attach(&f->op, engine_operations(f->engine), "test", NULL);
    assert_ok(catalog_ensure(f->engine, "test.c", document_empty(), &f->collection, NULL, &err));
    /* Logging a slow command reads the clock, and a history must not depend on the machine's speed. */
    served_run(served, json("{'profile': 0, 'slowms': %d}", INT32_MAX));
}

static void stop(struct served *served) {
    collection_release(served->fixture.collection);
    operation_detach(&served->fixture.op);
    client_close(served->client);
    service_close(served->service);
}

struct served *served_open(void) {
    struct served *served = memory_zeroed(sizeof *served);
    served->fixture.path = test_folder_new();
    served->options =
        (struct service_options){.engine = {.path = served->fixture.path, .cache_bytes = 1}, .holds_reaper = true};
    parameters_set_defaults(&served->options.parameters);
    start(served, 0);
    return served;
}

void served_restart_at(struct served *served, int64_t now_ms) {
    stop(served);
    start(served, now_ms);
}

void served_close(struct served *served) {
    fixture_stored(&served->fixture);
    stop(served);
    test_folder_remove(served->fixture.path);
    free(served);
}

bool served_try(struct served *served, struct slice command, struct slice *reply, struct error *err) {
    struct arena *arena = &served->fixture.op.arena;
    if (value_is_missing(document_get(command, "$db"))) {
        command = document_with(arena, command, "$db", value_text("test"));
    }
    *reply = arena_copy(arena, client_run(served->client, &(struct client_input){.body = command}));
    client_release_reply(served->client);
    struct value write_errors = document_get(*reply, "writeErrors");
    struct slice outcome = value_is_missing(write_errors) ? *reply : document_at(write_errors.bytes, 0).bytes;
    struct value code = document_get(outcome, "code");
    return value_is_missing(code) ||
           error_set(err, code.int32, "%.*s", SLICE_ARGS(document_get(outcome, "errmsg").bytes));
}

struct slice served_run(struct served *served, struct slice command) {
    struct slice reply = {0};
    assert_ok(served_try(served, command, &reply, &err));
    return reply;
}

struct slice served_in_transaction(struct arena *arena, struct slice command, uint8_t session, int64_t number,
                                   bool starts) {
    struct builder out = builder_document(arena);
    builder_add_all(&out, command);
    session_describe(&out, "lsid", (uint8_t[SESSION_ID_SIZE]){session}, arena);
    builder_add(&out, "txnNumber", value_int64(number));
    builder_add(&out, "autocommit", value_bool(false));
    builder_add(&out, "startTransaction", starts ? value_bool(true) : value_missing());
    return builder_finish(&out);
}

struct operation_counts served_examined(struct served *served, const char *command) {
    struct slice reply = served_run(served, json("{'explain': %s, 'verbosity': 'executionStats'}", command));
    struct value stages = document_get(reply, "stages");
    if (!value_is_missing(stages)) {
        reply = document_get(document_at(stages.bytes, 0).bytes, "$cursor").bytes;
    }
    struct slice stats = document_get(reply, "executionStats").bytes;
    assert_true(stats.size > 0);
    return (struct operation_counts){
        .keys_examined = number_to_saturated_int64(document_get(stats, "totalKeysExamined")),
        .docs_examined = number_to_saturated_int64(document_get(stats, "totalDocsExamined"))};
}
