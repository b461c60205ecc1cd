#include "server/http/metrics.h"

#include <inttypes.h>

#include "doc/value.h"

/* A name that ends in "_total" is a counter, and a field that ends in "Millis" is given in seconds. With a label, a
 * field that is text gives a sample of 1 with that text, and one that is a document a sample for each of its fields. */
struct metric {
    const char *name;
    const char *field;
    const char *help;
    const char *label;
};

static const struct metric server_metrics[] = {
    {"build_info", "version", "The version of Ebb.", "version"},
    {"uptime_seconds", "uptimeMillis", "Time since the data was opened."},
    {"expiry_mode", "mode", "Whether expiry is exact, periodic, or stopped by the brake.", "mode"},
    {"expired_documents_total", "removedDocuments", "Documents removed by expiry, through any index."},
    {"clock_guard_tripped", "clockGuardTripped", "1 while expiry waits for an operator to accept the clock."},
    {"clock_leap_seconds", "clockLeapMillis", "How far the wall clock is ahead of the time that expiry keeps to."},
    {"erased_through_timestamp_seconds", "erasedThroughMillis", "All that was removed before then is erased."},
    {"erase_within_seconds", "eraseWithinMillis", "The parameter eraseWithinSeconds."},
    {"erasure_overdue_seconds", "erasureOverdueMillis", "How far the oldest removal that is not erased is past that."},
    {"erasure_held", "erasureHeld", "1 while something that a user asked for holds erasure back."},
    {"erasure_rounds_total", "erasureRounds", "Rounds of erasure."},
    {"erasure_rewritten_bytes_total", "erasureBytes", "Size of the table files that those rounds have written."},
    {"operations_total", "operations", "Operations of clients; a write counts once for each statement.", "type"},
    {"connections", "connections", "Open connections of clients and members."},
    {"connections_refused_total", "connectionsRefused", "Connections that were turned away."},
    {"network_received_bytes_total", "bytesIn", "Bytes received from clients."},
    {"network_sent_bytes_total", "bytesOut", "Bytes sent to clients."},
    {"store_file_bytes", "tableFileBytes", "Size of the store's table files."},
    {"store_log_bytes", "logBytes", "Size of the store's write-ahead log."},
    {"store_memtable_bytes", "memtableBytes", "Recent writes that are not yet in table files."},
    {"store_cache_bytes", "cacheBytes", "Memory in the store's cache."},
    {"store_compaction_debt_bytes", "compactionDebtBytes", "Bytes that compaction has yet to rewrite."},
    {"disk_size_bytes", "diskTotalBytes", "Size of the file system that holds the data."},
    {"disk_free_bytes", "diskFreeBytes", "Free space on the file system that holds the data."},
    {"disk_full", "diskFull", "1 while writes are refused for lack of space."},
    {"store_failed", "storeFailed", "1 while the store fails every write."},
    {"replica_info", "setName", "The name of the replica set.", "set"},
    {"replica_state", "state", "The state of this member.", "state"},
    {"replica_knows_primary", "knowsPrimary", "1 if this member knows of a primary."},
    {"replica_members", "members", "Members in the set's configuration."},
    {"replica_term", "term", "The election term."},
    {"replica_applied_timestamp_seconds", "appliedSeconds", "When the latest write on this member was made."},
    {0},
};

static const struct metric collection_metrics[] = {
    {"collection_documents", "documents", "Stored documents, with those that have expired."},
    {"collection_data_bytes", "dataBytes", "Size of the stored documents as BSON."},
    {"collection_disk_bytes", "diskBytes",
     "About what the documents and their indexes take in table files and the log."},
    {0},
};

static const struct metric index_metrics[] = {
    {"ttl_lifetime_seconds", "lifetimeSeconds", "The index's expireAfterSeconds."},
    {"ttl_backlog_documents", "backlog", "Expired documents that are still stored."},
    {"ttl_backlog_bytes", "backlogBytes", "Size of the expired documents that are still stored."},
    {"ttl_lag_seconds", "lagMillis", "Time since the deadline of the oldest expired document that is still stored."},
    {"ttl_overdue_seconds", "overdueMillis", "The part of the lag that is not on purpose."},
    {"ttl_removed_documents_total", "removedDocuments", "Documents that this server has removed."},
    {"ttl_removed_bytes_total", "removedBytes", "Size of the documents that this server has removed."},
    {"ttl_displaced_documents_total", "displaced", "Held-back documents whose key or room a write took."},
    {"ttl_wrong_type_writes_total", "wrongTypeWrites", "Writes that put a string or a number in the TTL field."},
    {"ttl_never_expiring_documents", "neverExpire", "Stored documents that have no date to expire by."},
    {"ttl_never_expiring_estimated", "neverExpireEstimated", "1 if their number is an estimate."},
    {"ttl_due_documents", "due", "Documents that fall due from now on.", "within"},
    {"ttl_next_deadline_timestamp_seconds", "nextDeadlineMillis", "The first deadline that has not passed."},
    {"ttl_estimated", "estimated", "1 if the backlog and what falls due are estimates."},
    {"ttl_held", "held", "1 while removal is held back on purpose."},
    {"ttl_held_by", "heldBy", "Why removal is held back.", "reason"},
    {"ttl_paused", "paused", "1 if removal is paused."},
    {"ttl_rate_cap", "maxPerSecond", "The most documents to remove in a second; 0 for no cap."},
    {"ttl_keep_seconds", "keepMillis", "How long expired documents are kept on disk."},
    {"ttl_confined", "hasHours", "1 if removal is confined to given hours."},
    {0},
};

static const struct metric rule_metrics[] = {
    {"rule_documents_total", "documents", "Documents that the rule has acted on, on this server."},
    {"rule_waiting", "waiting", "1 while the rule's TTL index is absent."},
    {"rule_pending_documents", "pending", "Removed documents that are on their way to the target."},
    {"rule_lag_seconds", "lagMillis", "Time since the deadline of the oldest of those."},
    {"rule_failing", "failing", "1 while the target cannot be written."},
    {"rule_misfit_documents_total", "misfits", "Documents on which an expression of the roll-up has failed."},
    {"rule_over_budget", "overBudget", "1 while the collection is over the budget."},
    {0},
};

/* A document of the overview, and the labels that name it, each after a comma. */
struct subject {
    struct slice fields;
    struct slice labels;
};

static struct slice with_label(struct arena *arena, struct slice labels, const char *name, struct slice text) {
    struct buffer out = {.arena = arena};
    buffer_add(&out, labels);
    buffer_format(&out, ",%s=\"", name);
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte == '\\' || byte == '"' || byte == '\n') {
            buffer_add_byte(&out, '\\');
        }
        buffer_add_byte(&out, byte == '\n' ? 'n' : byte);
    }
    buffer_add_byte(&out, '"');
    return buffer_slice(&out);
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static void write_sample(const struct metric *metric, struct slice labels, struct value value, struct buffer *out) {
    int64_t number = value.type == BSON_TYPE_BOOL ? value.boolean : value.int64;
    buffer_format(out, "ebb_%s", metric->name);
    if (labels.size > 0) {
        buffer_format(out, "{%.*s}", SLICE_ARGS(slice_after(labels, 1)));
    }
    if (ends_with(metric->field, "Millis")) {
        buffer_format(out, " %.15g\n", (double)number / 1000);
    } else {
        buffer_format(out, " %" PRId64 "\n", number);
    }
}

static void write_samples(const struct metric *metric, struct subject subject, struct arena *arena,
                          struct buffer *out) {
    struct value value = document_get(subject.fields, metric->field);
    if (value.type == BSON_TYPE_DOCUMENT) {
        FOR_EACH_FIELD (part, value.bytes) {
            write_sample(metric, with_label(arena, subject.labels, metric->label, part.name), part.value, out);
        }
    } else if (value.type == BSON_TYPE_UTF8) {
        write_sample(metric, with_label(arena, subject.labels, metric->label, value.bytes), value_int64(1), out);
    } else if (!value_is_missing(value)) {
        write_sample(metric, subject.labels, value, out);
    }
}

/* The format wants all the samples of a metric together. */
static void write_metrics(const struct metric *metrics, const struct buffer *subjects, struct buffer *out) {
    for (const struct metric *metric = metrics; metric->name != NULL; metric++) {
        buffer_format(out, "# HELP ebb_%s %s\n# TYPE ebb_%s %s\n", metric->name, metric->help, metric->name,
                      ends_with(metric->name, "_total") ? "counter" : "gauge");
        for (size_t i = 0; i < BUFFER_COUNT(subjects, struct subject); i++) {
            write_samples(metric, BUFFER_ITEMS(subjects, struct subject)[i], subjects->arena, out);
        }
    }
}

static void list_rules(struct slice overview, struct buffer *subjects) {
    static const char *const labels_and_fields[][2] = {
        {"db", "db"}, {"collection", "collection"}, {"rule", "name"}, {"kind", "kind"}};
    FOR_EACH_FIELD (rule, document_get(overview, "rules").bytes) {
        struct subject subject = {rule.value.bytes};
        for (size_t i = 0; i < COUNT_OF(labels_and_fields); i++) {
            subject.labels = with_label(subjects->arena, subject.labels, labels_and_fields[i][0],
                                        document_get(subject.fields, labels_and_fields[i][1]).bytes);
        }
        *BUFFER_PUSH(subjects, struct subject) = subject;
    }
}

void metrics_write(struct slice overview, struct buffer *out) {
    struct arena arena = {0};
    struct buffer server = {.arena = &arena};
    struct buffer collections = {.arena = &arena};
    struct buffer indexes = {.arena = &arena};
    struct buffer rules = {.arena = &arena};
    list_rules(overview, &rules);
    *BUFFER_PUSH(&server, struct subject) = (struct subject){overview};
    FOR_EACH_FIELD (collection, document_get(overview, "collections").bytes) {
        struct slice fields = collection.value.bytes;
        struct slice labels = with_label(&arena, (struct slice){0}, "db", document_get(fields, "db").bytes);
        labels = with_label(&arena, labels, "collection", document_get(fields, "name").bytes);
        *BUFFER_PUSH(&collections, struct subject) = (struct subject){fields, labels};
        FOR_EACH_FIELD (index, document_get(fields, "indexes").bytes) {
            *BUFFER_PUSH(&indexes, struct subject) = (struct subject){
                index.value.bytes, with_label(&arena, labels, "index", document_get(index.value.bytes, "name").bytes)};
        }
    }
    write_metrics(server_metrics, &server, out);
    write_metrics(collection_metrics, &collections, out);
    write_metrics(index_metrics, &indexes, out);
    write_metrics(rule_metrics, &rules, out);
    arena_free(&arena);
}
