/* The course of a migration: the bulk copy, then rounds that follow, compare and mend until SIGINT, then the end.
 *
 * The end waits until the source has not been written for a second, and then takes a *last look*: it compares again
 * the definitions, the accounts, and the collections that give no change events. The source's expiry may go on
 * meanwhile: whatever that removes later, the target removes too, once its own expiry is on. */
#include <unistd.h>

#include "base/clock.h"
#include "bin/ebb/console.h"
#include "bin/ebb/figures.h"
#include "bin/ebb/interrupts.h"
#include "bin/ebb/migrate/migration.h"

enum {
    IDLE_US = 50 * 1000,
    SURVEY_EVERY_US = 2 * SECOND_US,
    SURVEY_REST_FACTOR = 10,
    QUIET_US = SECOND_US,
    WRITES_PATIENCE_US = 5 * SECOND_US,
    LOOKS_MAX = 3,
    RETRY_US = 250 * 1000,
    RETRIES_MAX = 3,
    OUTAGE_PATIENCE_US = 600 * SECOND_US,
};

struct course {
    struct migration *migration;
    bool has_announced;
    int64_t finish_us; /* When it had first caught up after SIGINT. */
    int64_t looked_us; /* When the last look began, or 0. */
    int failed_looks;
    bool is_equal;
    const char *verdict; /* NULL, or why the migration has failed. */
};

/* Runs a step until it succeeds. After a failover or a restart it tries for OUTAGE_PATIENCE_US. Any other error gets
 * RETRIES_MAX tries too, since it may come from a collection that has just been replaced. */
static bool with_retries(struct course *course, bool (*step)(struct course *, struct error *), struct error *err) {
    struct migration *migration = course->migration;
    int64_t failed_us = 0;
    for (int retries = 0;; usleep(RETRY_US)) {
        arena_reset(&migration->scratch);
        if (step(course, err)) {
            return true;
        }
        bool may_recover = side_may_recover(err);
        if (may_recover && failed_us == 0) {
            failed_us = clock_steady_us();
            console_say(stdout, "Trying again, after: %s", err->message);
        }
        if (may_recover ? clock_steady_us() - failed_us > OUTAGE_PATIENCE_US : ++retries > RETRIES_MAX) {
            return false;
        }
        compare_pause(migration);
        migration->survey_due_us = 0;
        course->finish_us = course->looked_us = 0;
    }
}

/* Whether the rule's index hides documents that it has yet to remove, as a time series does for minutes. Those that
 * steering holds back do not count: the user has been told that they stay behind. */
static bool has_backlog(struct slice report, struct slice rule) {
    FOR_EACH_FIELD (entry, reply_part(report, "indexes")) {
        struct slice index = entry.value.bytes;
        if (value_identical(document_get(index, "ns"), document_get(rule, "ns")) &&
            value_identical(document_get(index, "name"), document_get(rule, "index"))) {
            return reply_number(index, "lagMillis") > 0 && document_get(index, "heldBy").type == BSON_TYPE_NULL;
        }
    }
    return false;
}

/* A document that has expired on the source and not yet reached its rule's target can be read in neither collection, so
 * the copy would lack it. */
static void check_rules(struct migration *migration) {
    struct arena *arena = &migration->scratch;
    FOR_EACH_FIELD (entry, reply_part(migration->report, "rules")) {
        struct slice rule = entry.value.bytes;
        const char *ns = reply_text(arena, rule, "ns");
        const char *name = reply_text(arena, rule, "name");
        if (reply_number(rule, "pending") > 0) {
            progress_add_difference(migration, "%s: on the source, documents still wait for the rule \"%s\"", ns, name);
        } else if (value_is_true(document_get(rule, "waiting"))) {
            progress_add_difference(migration, "%s: the rule \"%s\" " RULE_LACKS_INDEX, ns, name);
        } else if (document_get(rule, "target").type == BSON_TYPE_UTF8 && has_backlog(migration->report, rule)) {
            progress_add_difference(migration,
                                    "%s: the source hides expired documents that the rule \"%s\" has yet to get; set "
                                    "ttlMonitorEnabled to false there, and they are copied",
                                    ns, name);
        }
    }
}

static bool survey(struct course *course, enum schema_stage stage, struct error *err) {
    struct migration *migration = course->migration;
    int64_t started_us = clock_steady_us();
    migration->differences.size = 0;
    if (!marker_check(migration, err) || !schema_read(migration, err)) {
        return false;
    }
    int64_t rest_us = max_int64(SURVEY_EVERY_US, SURVEY_REST_FACTOR * (clock_steady_us() - started_us));
    if (!schema_align(migration, stage, err) || (migration->has_accounts && !accounts_align(migration, err))) {
        return false;
    }
    check_rules(migration);
    migration->survey_due_us = clock_steady_us() + rest_us;
    return true;
}

static bool copy(struct course *course, struct error *err) {
    return survey(course, SCHEMA_COPYING, err) && copy_all(course->migration, err);
}

/* Before the streams open, so that their histories need not outlast the builds. */
static bool build_indexes(struct course *course, struct error *err) {
    return survey(course, SCHEMA_FOLLOWING, err);
}

static bool is_all_compared(const struct migration *migration) {
    FOR_EACH_ENTRY (entry, &migration->collections) {
        const struct collection *collection = entry->value;
        if (collection->exists &&
            (migration->is_finishing ? collection->state != COMPARED : !collection->was_compared)) {
            return false;
        }
    }
    return true;
}

static bool needs_last_look(const struct migration *migration, const struct collection *collection) {
    return collection->exists && (!collection_is_followed(collection) || !side_has_streams(&migration->target));
}

static void print_differences(const struct migration *migration) {
    const struct buffer *texts = &migration->differences;
    for (size_t at = 0; at < texts->size; at += strlen((const char *)texts->data + at) + 1) {
        console_say(stdout, "Differs: %s", (const char *)texts->data + at);
    }
}

static void announce(struct course *course) {
    struct migration *migration = course->migration;
    int64_t look_us = 0;
    FOR_EACH_ENTRY (entry, &migration->collections) {
        const struct collection *collection = entry->value;
        look_us += needs_last_look(migration, collection) || collection->definition.kind == KIND_CAPPED
                       ? collection->pass_us
                       : 0;
    }
    course->has_announced = true;
    print_differences(migration);
    if (look_us > SECOND_US) {
        console_say(stdout, "Note: the end must read some collections again, which took %s the last time",
                    figure_duration(&migration->scratch, look_us / 1000));
    }
    console_say(stdout, "Ready: stop the application's writes, then press Ctrl-C.");
}

static void begin_look(struct migration *migration, bool is_last) {
    migration->survey_due_us = 0;
    FOR_EACH_ENTRY (entry, &migration->collections) {
        struct collection *collection = entry->value;
        if (needs_last_look(migration, collection) && (is_last || !collection_is_followed(collection))) {
            collection->state = UNCOMPARED;
        }
    }
}

/* What has expired during the last look either still waits for its rule, or has given an event in the rule's target. */
static bool recheck_rules(struct migration *migration, struct error *err) {
    if (document_is_empty(reply_part(migration->report, "rules"))) {
        return true;
    }
    if (!schema_read_report(migration, err)) {
        return false;
    }
    check_rules(migration);
    return side_await_majority(&migration->source, &migration->scratch, err) &&
           follow_source(migration, &(bool){false}, err);
}

/* A difference may be one that the next round mends, such as a unique key that two documents are swapping. */
static bool judge(struct course *course, struct error *err) {
    struct migration *migration = course->migration;
    int64_t written_us = migration->written_us;
    if (!mend_list_differences(migration, err) ||
        (migration->differences.size == 0 && !recheck_rules(migration, err))) {
        return false;
    }
    course->looked_us = 0;
    if (migration->written_us > written_us) {
        return true;
    }
    course->is_equal = migration->differences.size == 0;
    if (!course->is_equal && ++course->failed_looks == LOOKS_MAX) {
        print_differences(migration);
        course->verdict =
            "the two sides differ. Running this again overwrites the target's documents with the source's";
    }
    return true;
}

/* After a round that has caught up and left nothing to compare. */
static bool approach_end(struct course *course, struct error *err) {
    struct migration *migration = course->migration;
    int64_t now_us = clock_steady_us();
    bool is_first = course->finish_us == 0;
    course->finish_us = is_first ? now_us : course->finish_us;
    if (migration->written_us > course->finish_us + WRITES_PATIENCE_US) {
        course->verdict =
            arena_format(&migration->arena, "the source is still being written%s%s; stop that, and run this again",
                         migration->written != NULL ? ", in " : "",
                         migration->written != NULL ? migration->written->definition.ns : "");
    } else if (course->looked_us >= migration->written_us + QUIET_US) {
        return judge(course, err);
    } else if (now_us >= migration->written_us + QUIET_US) {
        course->looked_us = now_us;
        begin_look(migration, true);
    } else if (is_first) {
        begin_look(migration, false); /* The last writes to a time series are then found within the same second. */
    } else {
        usleep(IDLE_US);
    }
    return true;
}

static bool run_round(struct course *course, struct error *err) {
    struct migration *migration = course->migration;
    bool is_caught_up = false;
    migration->is_finishing = interrupts_seen();
    if ((migration->is_finishing && !(side_await_majority(&migration->source, &migration->scratch, err) &&
                                      side_await_majority(&migration->target, &migration->scratch, err))) ||
        !follow_source(migration, &is_caught_up, err) || !follow_target(migration, err) ||
        (clock_steady_us() >= migration->survey_due_us && !survey(course, SCHEMA_FOLLOWING, err)) ||
        !compare_step(migration, err) || !mend_stale(migration, err)) {
        return false;
    }
    bool is_compared = is_all_compared(migration);
    enum phase phase = migration->is_finishing ? PHASE_FINISHING : PHASE_FOLLOWING;
    progress_show(migration, is_compared || course->has_announced ? phase : PHASE_COMPARING);
    if (!is_caught_up || !is_compared || migration->survey_due_us == 0) {
        return true;
    }
    if (migration->is_finishing) {
        return approach_end(course, err);
    }
    if (!course->has_announced) {
        announce(course);
    }
    usleep(migration->comparison == NULL ? IDLE_US : 0);
    return true;
}

static bool switch_expiry_on(struct course *course, struct error *err) {
    struct migration *migration = course->migration;
    migration->differences.size = 0;
    return schema_align(migration, SCHEMA_EXPIRING, err);
}

static bool set_rules(struct course *course, struct error *err) {
    return schema_align(course->migration, SCHEMA_RULES, err);
}

static bool remove_marker(struct course *course, struct error *err) {
    return accounts_unstage(course->migration, err) && marker_remove(course->migration, err);
}

bool rounds_run(struct migration *migration, struct error *err) {
    struct course course = {.migration = migration};
    interrupts_catch(SIGINT); /* Not SIGTERM: a machine that shuts down has not stopped the application's writes. */
    console_make_optional();
    if (!with_retries(&course, copy, err) || !with_retries(&course, build_indexes, err)) {
        return false;
    }
    console_say(stdout, "Copied %s documents.", figure_count(&migration->scratch, migration->documents_copied));
    while (!course.is_equal) {
        if (!with_retries(&course, run_round, err)) {
            return false;
        }
        if (course.verdict != NULL) {
            return error_set(err, ERROR_OPERATION_FAILED, "%s", course.verdict);
        }
    }
    if (!with_retries(&course, set_rules, err) || !with_retries(&course, switch_expiry_on, err)) {
        return false;
    }
    if (migration->differences.size > 0) {
        print_differences(migration);
        return error_set(err, ERROR_OPERATION_FAILED, "the target has not taken the source's expiry");
    }
    return with_retries(&course, remove_marker, err);
}
