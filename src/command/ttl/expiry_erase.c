/* expiryErase, and what it and expiryReport say of erasure. */
#include "command/ttl/expiry_report.h"
#include "data/erasure/erasure.h"
#include "expiry/eraser.h"
#include "log/replica.h"

static void add_members(struct replica *replica, int64_t own_ms, struct builder *out) {
    struct replica_view view;
    replica_view(replica, &view);
    if (view.state != MEMBER_PRIMARY) {
        return;
    }
    builder_open_array(out, "members");
    for (size_t i = 0; i < view.config.member_count; i++) {
        const char *host = view.config.members[i].host;
        int64_t through_ms = own_ms;
        struct error err;
        bool is_known = strcmp(host, view.host) == 0 || replica_ask_erased_through(replica, host, &through_ms, &err);
        builder_open_document(out, NULL);
        builder_add(out, "name", value_text(host));
        builder_add(out, "erasedThrough", is_known ? value_date(through_ms) : value_null());
        builder_add(out, "errmsg", is_known ? value_missing() : value_text(err.message));
        builder_close(out);
    }
    builder_close(out);
}

void expiry_report_erasure(struct request *request) {
    struct builder *out = &request->reply;
    struct engine *engine = request->service->engine;
    struct erasure_state state = erasure_state(engine, request->arena);
    struct eraser_stats stats = eraser_stats(request->service->eraser);
    builder_add(out, "erasedThrough", value_date(state.through_ms));
    builder_open_document(out, "erasure");
    builder_add(out, "withinSeconds", value_integer(stats.within_ms / 1000));
    builder_add(out, "overdueMillis", value_integer(stats.overdue_ms));
    builder_add(out, "rounds", value_integer(stats.rounds));
    builder_add(out, "rewrittenBytes", value_integer(stats.rewritten_bytes));
    builder_open_array(out, "heldBy");
    for (size_t i = 0; i < BUFFER_COUNT(&state.holds, struct erasure_hold); i++) {
        const struct erasure_hold *hold = &BUFFER_ITEMS(&state.holds, struct erasure_hold)[i];
        builder_open_document(out, NULL);
        builder_add(out, "reason", value_text(hold->reason));
        builder_add(out, "since", value_date(hold->since_ms));
        builder_close(out);
    }
    builder_close(out);
    if (engine_replica(engine) != NULL) {
        add_members(engine_replica(engine), state.through_ms, out);
    }
    builder_close(out);
}

static bool erase_run(struct request *request, UNUSED const void *args, struct error *err) {
    if (!eraser_run_now(request->service->eraser, request->op, err)) {
        return false;
    }
    struct replica *replica = engine_replica(request->service->engine);
    if (replica != NULL) {
        replica_refresh_erasure_limit(replica, request->op);
    }
    expiry_report_erasure(request);
    return true;
}

const struct command command_expiry_erase = {
    .name = "expiryErase", .run = erase_run, .flags = COMMAND_ADMIN_ONLY | COMMAND_CHANGES_FILES};
