#include "command/monitor/profile_event.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/logger.h"
#include "command/access/users.h"
#include "command/core/summary.h"

enum { PROFILE_COMMAND_SIZE_MAX = 50 * KIB };

static void add_count(struct builder *entry, const char *name, int64_t count, bool even_if_zero) {
    if (count != 0 || even_if_zero) {
        builder_add(entry, name, value_integer(count));
    }
}

static void add_flag(struct builder *entry, const char *name, bool is_set) {
    if (is_set) {
        builder_add(entry, name, value_bool(true));
    }
}

static void add_work(struct builder *entry, const struct profile_event *event) {
    const struct request_report *report = event->report;
    bool updates = strcmp(event->kind, "update") == 0 || report->matched + report->upserted > 0;
    bool removes = strcmp(event->kind, "remove") == 0;
    bool reads = strcmp(event->kind, "query") == 0 || strcmp(event->kind, "getmore") == 0;
    bool searches = updates || removes || reads || report->plan_summary != NULL;
    if (report->cursor_id != 0) {
        builder_add(entry, "cursorid", value_int64(report->cursor_id));
    }
    add_count(entry, "keysExamined", event->counts.keys_examined, searches);
    add_count(entry, "docsExamined", event->counts.docs_examined, searches);
    add_flag(entry, "hasSortStage", report->has_sort_stage);
    add_flag(entry, "usedDisk", report->used_disk);
    add_count(entry, "nMatched", report->matched, updates);
    add_count(entry, "nModified", report->modified, updates);
    add_count(entry, "nUpserted", report->upserted, updates);
    add_count(entry, "ninserted", report->inserted, strcmp(event->kind, "insert") == 0);
    add_count(entry, "ndeleted", report->deleted, removes);
    add_count(entry, "keysInserted", event->counts.keys_inserted, updates);
    add_count(entry, "keysDeleted", event->counts.keys_deleted, updates || removes);
    add_flag(entry, "cursorExhausted", report->cursor_exhausted);
    add_count(entry, "nreturned", report->returned, reads);
    if (report->plan_summary != NULL) {
        builder_add(entry, "planSummary", value_text(report->plan_summary));
    }
}

static void add_user(struct builder *entry, struct arena *arena, const char *id) {
    bool is_known = id[0] != '\0';
    builder_open_array(entry, "allUsers");
    builder_push(entry, is_known ? user_describe_id(arena, id) : value_missing());
    builder_close(entry);
    builder_add(entry, "user", value_text(is_known ? user_shown_name(arena, id) : ""));
}

struct slice profile_event_describe(const struct profile_event *event) {
    struct arena *arena = &event->op->arena;
    const struct operation_status *status = &event->op->status;
    const struct error *error = event->outcome->error;
    struct builder entry = builder_document(arena);
    builder_add(&entry, "_id", value_new_oid(arena));
    builder_add(&entry, "op", value_text(event->kind));
    builder_add(&entry, "ns", value_text(event->ns));
    builder_add(&entry, "command", command_summary(arena, event->command, PROFILE_COMMAND_SIZE_MAX));
    builder_add(&entry, "originatingCommand", event->report->cursor_command);
    builder_add(&entry, "opid", value_int32(status->id));
    if (event->index_name != NULL) {
        builder_add(&entry, "index", value_text(event->index_name));
    }
    add_work(&entry, event);
    if (error != NULL) {
        builder_add(&entry, "ok", value_double(0));
        builder_add(&entry, "errMsg", value_text(error->message));
        builder_add(&entry, "errName", value_text(error_code_name(error->code)));
        builder_add(&entry, "errCode", value_int32(error->code));
    }
    add_count(&entry, "responseLength", (int64_t)event->outcome->reply_size, false);
    builder_add(&entry, "millis", value_integer(event->outcome->duration_us / 1000));
    builder_add(&entry, "ts", value_date(clock_wall_ms()));
    builder_add(&entry, "client", value_text(status->client != NULL ? status->client : status->owner));
    add_user(&entry, arena, status->user);
    return builder_finish(&entry);
}

void profile_event_log(const struct profile_event *event) {
    const struct request_report *report = event->report;
    const struct error *error = event->outcome->error;
    struct value command =
        value_is_missing(report->cursor_command) ? value_document(event->command) : report->cursor_command;
    logger_write(LOGGER_INFO, "COMMAND",
                 "slow %s on %s by %s: %" PRId64 " ms, plan %s, %" PRId64 " keys and %" PRId64
                 " documents examined, %" PRId64 " returned, %" PRId64 " written, error %d: %s",
                 event->kind, event->ns, event->op->status.owner, event->outcome->duration_us / 1000,
                 report->plan_summary != NULL ? report->plan_summary : "none", event->counts.keys_examined,
                 event->counts.docs_examined, report->returned,
                 report->inserted + report->upserted + report->modified + report->deleted,
                 error != NULL ? error->code : 0, value_describe(&event->op->arena, command));
}
