#include "bin/ebb/ttl.h"

#include "bin/ebb/figures.h"
#include "bin/ebb/reply.h"

enum { LATE_MS = 5000, CONCERN_WRONG_TYPE = 1, CONCERN_LATE = 2 };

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
    return NULL; /* The other holds are settings, which are told whether they hold or not. */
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

static void judge(struct arena *arena, struct ttl_index *index) {
    int64_t overdue_ms = reply_number(index->fields, "overdueMillis");
    int64_t wrong = reply_number(index->fields, "wrongTypeWrites");
    struct buffer words = {.arena = arena};
    if (overdue_ms >= LATE_MS) {
        index->concern += CONCERN_LATE;
        buffer_format(&words, ", late by %s", figure_duration(arena, overdue_ms));
    }
    if (wrong > 0) {
        index->concern += CONCERN_WRONG_TYPE;
        buffer_format(&words, ", %s non-date write%s", figure_count(arena, wrong), wrong == 1 ? "" : "s");
    }
    describe_steering(arena, index->fields, &words);
    enum tone tone = index->concern >= CONCERN_LATE ? TONE_BAD : index->concern > 0 ? TONE_WARN : TONE_HELD;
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

int64_t ttl_total_backlog(struct ttl_indexes indexes, bool only_held) {
    int64_t total = 0;
    for (size_t i = 0; i < indexes.count; i++) {
        struct slice fields = indexes.items[i].fields;
        total += !only_held || !value_is_nullish(reply_get(fields, "heldBy")) ? reply_number(fields, "backlog") : 0;
    }
    return total;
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
