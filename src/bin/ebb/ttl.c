#include "bin/ebb/ttl.h"

#include "bin/ebb/figures.h"
#include "bin/ebb/reply.h"
#include "bin/ebb/shell.h"
#include "data/schema/rule_index.h"

enum { LATE_MS = 5000, LAG_BITS = 48 };

/* From the least. The status page ranks them alike. */
enum concern { CONCERN_NONE, CONCERN_LAGGING, CONCERN_NEVER_EXPIRES, CONCERN_STOPPED, CONCERN_LATE };

bool ttl_ask(struct remote *remote, struct scope scope, struct slice options, struct arena *arena, struct slice *reply,
             struct error *err) {
    const char *database = scope.database != NULL ? scope.database : remote_database(remote);
    if (database == NULL && scope.collection != NULL) {
        return error_set(err, ERROR_USAGE, "--collection needs --db, or a database in the connection string");
    }
    struct builder command = builder_document(arena);
    builder_add(&command, "expiryReport", scope.collection != NULL ? value_text(scope.collection) : value_int32(1));
    builder_add_all(&command, options);
    return remote_run(remote, database != NULL ? database : "admin", builder_finish(&command), arena, reply, err);
}

struct slice ttl_options(struct arena *arena, int64_t step_s, int64_t steps, int64_t entries_max) {
    struct builder options = builder_document(arena);
    if (steps > 0) {
        builder_open_document(&options, "forecast");
        builder_add(&options, "stepSeconds", value_integer(step_s));
        builder_add(&options, "steps", value_integer(steps));
        builder_close(&options);
    }
    builder_add(&options, "maxEntries", entries_max > 0 ? value_integer(entries_max) : value_missing());
    return builder_finish(&options);
}

static const char *hold_words(const char *hold) {
    static const char *const words[][2] = {
        {"brake", "brake on"}, {"secondary", "primary removes"}, {"period", "awaits pass"}};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcmp(hold, words[i][0]) == 0) {
            return words[i][1];
        }
    }
    return NULL; /* The others come from removal settings, which describe_steering() always shows. */
}

/* Each part begins with ", ". */
static void describe_steering(struct arena *arena, struct slice fields, struct buffer *out) {
    const char *hold = hold_words(reply_text(arena, fields, "heldBy"));
    struct slice removal = reply_part(fields, "removal");
    int64_t cap = reply_number(removal, "maxPerSecond");
    int64_t keep_s = min_int64(reply_number(removal, "keepSeconds"), INT32_MAX);
    if (hold != NULL) {
        buffer_format(out, ", %s", hold);
    }
    if (value_is_true(reply_get(removal, "paused"))) {
        buffer_format(out, ", paused");
    }
    if (cap > 0) {
        buffer_format(out, ", at most %s/s", figure_count(arena, cap));
    }
    if (!document_is_empty(reply_part(removal, "hours"))) {
        const char *zone = reply_text(arena, removal, "hours.timezone");
        buffer_format(out, ", %s-%s %s", reply_text(arena, removal, "hours.from"),
                      reply_text(arena, removal, "hours.to"), zone[0] != '\0' ? zone : "UTC");
    }
    if (keep_s > 0) {
        buffer_format(out, ", keeps %s", figure_duration(arena, keep_s * 1000));
    }
}

/* "40 documents will never expire", or NULL. */
static const char *never_words(struct arena *arena, struct slice fields) {
    int64_t never = reply_number(fields, "neverExpire");
    const char *mark = value_is_true(reply_get(fields, "neverExpireEstimated")) ? "~" : "";
    return never > 0 ? arena_format(arena, "%s%s document%s will never expire", mark, figure_count(arena, never),
                                    never == 1 ? "" : "s")
                     : NULL;
}

static void judge(struct arena *arena, struct ttl_index *index) {
    struct slice fields = index->fields;
    int64_t overdue_ms = reply_number(fields, "overdueMillis");
    int64_t keep_ms = min_int64(reply_number(fields, "removal.keepSeconds"), INT32_MAX) * 1000;
    int64_t lag_ms = reply_number(fields, "lagMillis") - keep_ms;
    int64_t never = reply_number(fields, "neverExpire");
    /* The index of a rule holds only dates, so all that is known of other values is that they were written. */
    int64_t wrong = slice_starts_with(slice_from_text(index->name.text), slice_from_text(RULE_INDEX_PREFIX))
                        ? reply_number(fields, "wrongTypeWrites")
                        : 0;
    bool is_stopped =
        value_is_true(reply_get(fields, "removal.paused")) || strcmp(reply_text(arena, fields, "heldBy"), "brake") == 0;
    enum concern concern = overdue_ms >= LATE_MS             ? CONCERN_LATE
                           : is_stopped && lag_ms >= LATE_MS ? CONCERN_STOPPED
                           : never > 0 || wrong > 0          ? CONCERN_NEVER_EXPIRES
                           : lag_ms >= LATE_MS               ? CONCERN_LAGGING
                                                             : CONCERN_NONE;
    index->concern =
        ((int64_t)concern << LAG_BITS) + (lag_ms >= LATE_MS ? min_int64(lag_ms, (1LL << LAG_BITS) - 1) : 0);

    struct buffer words = {.arena = arena};
    if (concern == CONCERN_LATE) {
        buffer_format(&words, ", late by %s", figure_duration(arena, overdue_ms));
    }
    if (never > 0) {
        buffer_format(&words, ", %s%s never expire%s",
                      value_is_true(reply_get(fields, "neverExpireEstimated")) ? "~" : "", figure_count(arena, never),
                      never == 1 ? "s" : "");
    }
    if (wrong > 0) {
        buffer_format(&words, ", %s non-date write%s", figure_count(arena, wrong), wrong == 1 ? "" : "s");
    }
    describe_steering(arena, fields, &words);
    enum tone tone = concern == CONCERN_LATE ? TONE_BAD : concern >= CONCERN_NEVER_EXPIRES ? TONE_WARN : TONE_HELD;
    index->state = words.size == 0
                       ? (struct span){"on time", TONE_GOOD}
                       : (struct span){arena_copy_text(arena, slice_after(buffer_slice(&words), strlen(", "))), tone};
}

static struct ttl_index read_index(struct arena *arena, struct slice fields, int64_t now_ms) {
    const struct span none = {"-", TONE_QUIET};
    int64_t next_ms = reply_number(fields, "nextDeadline");
    int64_t lag_ms = reply_number(fields, "lagMillis");
    int64_t lifetime_s = min_int64(reply_number(fields, "expireAfterSeconds"), INT32_MAX);
    struct ttl_index index = {
        .ns = {reply_text(arena, fields, "ns")},
        .name = {reply_text(arena, fields, "name")},
        .lifetime = {figure_duration(arena, lifetime_s * 1000)},
        .next = next_ms > 0 ? (struct span){next_ms - now_ms < 1000 ? "<1s" : figure_duration(arena, next_ms - now_ms)}
                            : none,
        .lag = lag_ms > 0 ? (struct span){figure_duration(arena, lag_ms)} : none,
        .fields = fields,
    };
    judge(arena, &index);
    return index;
}

struct ttl_indexes ttl_read(struct arena *arena, struct slice reply) {
    struct slice array = reply_part(reply, "indexes");
    struct ttl_indexes indexes = {ARENA_ARRAY(arena, struct ttl_index, document_count(array))};
    int64_t now_ms = reply_number(reply, "now");
    FOR_EACH_FIELD (element, array) {
        if (element.value.type == BSON_TYPE_DOCUMENT) {
            indexes.items[indexes.count++] = read_index(arena, element.value.bytes, now_ms);
        }
    }
    return indexes;
}

const char *ttl_total_backlog(struct arena *arena, struct ttl_indexes indexes, bool only_held) {
    int64_t total = 0;
    bool is_estimate = false;
    for (size_t i = 0; i < indexes.count; i++) {
        struct slice fields = indexes.items[i].fields;
        int64_t backlog =
            !only_held || !value_is_nullish(reply_get(fields, "heldBy")) ? reply_number(fields, "backlog") : 0;
        total = add_saturating(total, backlog);
        is_estimate |= backlog > 0 && value_is_true(reply_get(fields, "estimated"));
    }
    return arena_format(arena, "%s%s", is_estimate ? "~" : "", figure_count(arena, total));
}

struct span ttl_count(struct arena *arena, const struct ttl_index *index, int64_t count) {
    const char *mark = value_is_true(reply_get(index->fields, "estimated")) ? "~" : "";
    return count == 0 ? (struct span){"0", TONE_QUIET}
                      : (struct span){arena_format(arena, "%s%s", mark, figure_count(arena, count))};
}

static void add_rule_warnings(struct slice reply, struct sheet *sheet) {
    enum { LINES_MAX = 5 };
    struct arena *arena = sheet->spans.arena;
    int64_t stuck = 0;
    FOR_EACH_FIELD (element, reply_part(reply, "rules")) {
        struct slice rule = element.value.type == BSON_TYPE_DOCUMENT ? element.value.bytes : document_empty();
        bool fails = reply_number(rule, "error.code") != 0;
        if (!(fails || value_is_true(reply_get(rule, "waiting"))) || ++stuck > LINES_MAX) {
            continue;
        }
        const char *what =
            fails ? arena_format(arena, "cannot write to %s (%s). It keeps %s for later",
                                 reply_text(arena, rule, "target"), reply_text(arena, rule, "error.codeName"),
                                 figure_count(arena, reply_number(rule, "pending")))
                  : arena_format(arena, "waits for the TTL index %s", reply_text(arena, rule, "index"));
        sheet_line(sheet, fails ? TONE_BAD : TONE_WARN, "Rule %s of %s %s.", reply_text(arena, rule, "name"),
                   reply_text(arena, rule, "ns"), what);
    }
    if (stuck > LINES_MAX) {
        sheet_line(sheet, TONE_WARN, "%s rules are stuck in all; see expiryReport.", figure_count(arena, stuck));
    }
}

void ttl_add_warnings(struct slice reply, struct sheet *sheet) {
    struct arena *arena = sheet->spans.arena;
    if (value_is_true(reply_get(reply, "clockGuard.outvoted"))) {
        sheet_line(sheet, TONE_BAD, "The clock is %s ahead of the replica set's majority. Correct the wrong clocks.",
                   figure_duration(arena, reply_number(reply, "clockGuard.leapMillis")));
    } else if (value_is_true(reply_get(reply, "clockGuard.tripped"))) {
        sheet_line(sheet, TONE_BAD, "The clock has leapt %s ahead. Correct it, or accept it with expiryAcceptClock.",
                   figure_duration(arena, reply_number(reply, "clockGuard.leapMillis")));
    }
    if (strcmp(reply_text(arena, reply, "mode"), "brake") == 0) {
        sheet_line(sheet, TONE_WARN, "The brake is on (ttlMonitorEnabled is false), so nothing expires.");
    }
    add_rule_warnings(reply, sheet);
}

void ttl_add_mending(struct ttl_indexes indexes, const char *address, size_t indexes_max, struct sheet *sheet) {
    struct arena *arena = sheet->spans.arena;
    for (const struct ttl_index *index = indexes.items; index < indexes.items + indexes.count && indexes_max > 0;
         index++) {
        const char *words = never_words(arena, index->fields);
        if (words == NULL) {
            continue;
        }
        const char *ns = index->ns.text;
        indexes_max--;
        sheet_end_line(sheet);
        sheet_line(sheet, TONE_WARN, "%s: %s. To see why, and the updates that mend them:", ns, words);
        sheet_line(sheet, TONE_PLOT, "  ebb report %s --db=%s --collection=%s --index=%s", shell_word(arena, address),
                   shell_word(arena, arena_copy_text(arena, slice_of(ns, strcspn(ns, ".")))),
                   shell_word(arena, reply_text(arena, index->fields, "dryRun.expiryReport")),
                   shell_word(arena, index->name.text));
    }
}
