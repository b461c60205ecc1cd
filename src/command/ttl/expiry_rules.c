/* What expiryReport says of expiry rules. */
#include "command/access/access.h"
#include "command/core/namespace.h"
#include "command/core/request.h"
#include "command/ttl/expiry_report.h"
#include "expiry/preview_effects.h"
#include "expiry/rule_report.h"

static bool may(struct request *request, enum action action, const char *ns, const char *collection) {
    struct resource resource = {arena_copy_text(request->arena, namespace_database(ns)), collection};
    return (access_actions(request, resource) & action) != 0;
}

/* The message may quote a document. */
static void add_failure(struct request *request, const struct rule_report *report) {
    struct builder *out = &request->reply;
    bool may_read = may(request, ACTION_FIND, report->ns, namespace_collection(report->ns));
    builder_open_document(out, "error");
    reply_add_code(out, report->failure.code);
    builder_add(out, "errmsg", may_read ? value_text(report->failure.message) : value_missing());
    builder_close(out);
}

static void add_rule(struct request *request, const struct rule_report *report) {
    struct builder *out = &request->reply;
    builder_open_document(out, NULL);
    builder_add(out, "ns", value_text(report->ns));
    builder_add(out, "name", value_text(report->name));
    builder_add(out, "kind", value_text(rule_kind_name(report->kind)));
    builder_add(out, "index", report->is_lifted ? value_missing() : value_text(report->index_name));
    builder_add(out, "lifted", report->is_lifted ? value_bool(true) : value_missing());
    builder_add(out, "waiting", value_bool(report->waits));
    add_count(out, "documents", report->documents);
    if (report->target != NULL) {
        builder_add(out, "target", value_text(report->target));
        add_count(out, "pending", report->pending);
        add_count(out, "pendingBytes", report->pending_bytes);
        add_count(out, "lagMillis", report->lag_ms);
    }
    builder_add(out, "misfits", report->kind == RULE_ROLL_UP ? value_integer(report->misfits) : value_missing());
    builder_add(out, "scansTarget", report->kind == RULE_CASCADE ? value_bool(report->scans_target) : value_missing());
    builder_add(out, "overBudget", report->kind == RULE_EVICT ? value_bool(report->is_over_budget) : value_missing());
    if (report->failure.code != 0) {
        add_failure(request, report);
    }
    builder_close(out);
}

void expiry_report_rules(struct request *request, const char *database, struct collection *collection) {
    struct rule_reports reports = rule_reports(request->service->engine, database, collection, request->arena);
    builder_open_array(&request->reply, "rules");
    for (size_t i = 0; i < reports.count; i++) {
        const struct rule_report *report = &reports.items[i];
        if (may(request, ACTION_COLL_STATS, report->ns, namespace_collection(report->ns))) {
            add_rule(request, report);
        }
    }
    builder_close(&request->reply);
}

/* Counts that are drawn from a target are for those who may read it. */
void expiry_report_effects(struct request *request, const struct rule_effects *effects) {
    struct builder *out = &request->reply;
    builder_open_array(out, "rules");
    for (const struct rule_effect *effect = effects->items; effect < effects->items + effects->count; effect++) {
        const struct expiry_rule *rule = effect->rule;
        bool cascades = rule->kind == RULE_CASCADE;
        bool is_known = !cascades || (!effect->scans_target && may(request, ACTION_FIND, request->ns, rule->target));
        builder_open_document(out, NULL);
        builder_add(out, "name", value_text(rule->name));
        builder_add(out, "kind", value_text(rule_kind_name(rule->kind)));
        builder_add(out, "target", rule->target != NULL ? value_text(rule->target) : value_missing());
        builder_add(out, "documents", is_known ? value_integer(effect->documents) : value_null());
        builder_add(out, "misfits",
                    rule->target != NULL && !cascades ? value_integer(effect->misfits) : value_missing());
        builder_add(out, "scansTarget", cascades ? value_bool(effect->scans_target) : value_missing());
        builder_close(out);
    }
    builder_close(out);
}
