#include "command/profiler.h"

#include <inttypes.h>
#include <uthash.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "command/access/access.h"
#include "command/access/users.h"
#include "command/namespace.h"
#include "command/reports.h"
#include "command/request.h"
#include "data/write.h"
#include "doc/match/match.h"

enum {
    PROFILE_BYTES = 1 * MIB, /* Of a system.profile that the user did not create. */
    PROFILED_DATABASES_MAX = 1000,
    PROFILE_FILTER_SIZE_MAX = 16 * KIB,
    PROFILE_COMMAND_SIZE_MAX = 50 * KIB,
};

/* A database with a level or a filter. */
struct watch {
    struct arena arena; /* Holds this struct too. */
    const char *database;
    enum profile_level level;
    struct slice filter;
    const struct match *match;
    UT_hash_handle hh;
};

struct profiler {
    struct engine *engine;
    _Atomic int64_t slow_ms;
    _Atomic double sample_rate;
    atomic_bool watches_any;
    pthread_rwlock_t lock; /* Guards the watches. */
    struct watch *watches;
};

/* One operation, whoever ran it. */
struct event {
    struct operation *op;
    const char *kind;
    const char *ns;
    struct slice command;
    struct operation_counts counts;
    const struct request_report *report;
    const struct request_outcome *outcome;
    const char *index_name; /* Of the TTL index, for the reaper. */
};

struct profiler *profiler_new(struct engine *engine) {
    struct profiler *profiler = memory_zeroed(sizeof *profiler);
    profiler->engine = engine;
    profiler_set_threshold(profiler, PROFILE_SLOW_MS_DEFAULT, 1);
    /* Under load there is always some reader, and the profile command must still get its turn. */
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&profiler->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    return profiler;
}

static void watch_free(struct watch *watch) {
    if (watch != NULL) {
        struct arena arena = watch->arena;
        arena_free(&arena);
    }
}

void profiler_free(struct profiler *profiler) {
    if (profiler == NULL) {
        return;
    }
    struct watch *watch = profiler->watches;
    HASH_CLEAR(hh, profiler->watches);
    while (watch != NULL) {
        struct watch *next = watch->hh.next;
        watch_free(watch);
        watch = next;
    }
    pthread_rwlock_destroy(&profiler->lock);
    free(profiler);
}

static struct watch *find_watch(const struct profiler *profiler, struct slice database) {
    struct watch *watch = NULL;
    HASH_FIND(hh, profiler->watches, database.data, database.size, watch);
    return watch;
}

void profiler_set_threshold(struct profiler *profiler, int64_t slow_ms, double sample_rate) {
    profiler->slow_ms = slow_ms;
    profiler->sample_rate = sample_rate;
}

struct profile_settings profiler_settings(struct profiler *profiler, const char *database, struct arena *arena) {
    struct profile_settings settings = {.slow_ms = profiler->slow_ms, .sample_rate = profiler->sample_rate};
    pthread_rwlock_rdlock(&profiler->lock);
    const struct watch *watch = find_watch(profiler, slice_from_text(database));
    if (watch != NULL) {
        settings.level = watch->level;
        settings.filter = arena_copy(arena, watch->filter);
    }
    pthread_rwlock_unlock(&profiler->lock);
    return settings;
}

static bool open_profile(struct profiler *profiler, struct arena *arena, struct slice database, struct collection **out,
                         struct error *err) {
    struct builder options = builder_document(arena);
    builder_add(&options, "capped", value_bool(true));
    builder_add(&options, "size", value_int32(PROFILE_BYTES));
    const char *ns = arena_format(arena, "%.*s." PROFILE_COLLECTION, SLICE_ARGS(database));
    return catalog_ensure(profiler->engine, ns, builder_finish(&options), out, NULL, err);
}

/* *out is NULL if the settings need no watch. */
static bool watch_new(const char *database, const struct profile_settings *settings, struct watch **out,
                      struct error *err) {
    if (settings->level == PROFILE_OFF && settings->filter.size == 0) {
        return true;
    }
    if (settings->filter.size > PROFILE_FILTER_SIZE_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "the profiler's filter may have %d bytes", PROFILE_FILTER_SIZE_MAX);
    }
    struct arena arena = {0};
    struct watch *watch = *out = ARENA_NEW(&arena, struct watch);
    watch->arena = arena;
    watch->database = arena_copy_text(&watch->arena, slice_from_text(database));
    watch->level = settings->level;
    watch->filter = arena_copy(&watch->arena, settings->filter);
    return watch->filter.size == 0 || match_parse_stored(watch->filter, &watch->arena, NULL, &watch->match, err);
}

/* Puts *watch in the table, and leaves in its place the one to free. */
static bool swap_watch(struct profiler *profiler, const char *database, struct watch **watch, struct error *err) {
    pthread_rwlock_wrlock(&profiler->lock);
    struct watch *old = find_watch(profiler, slice_from_text(database));
    if (old != NULL) {
        HASH_DEL(profiler->watches, old);
    }
    bool fits = *watch == NULL || HASH_COUNT(profiler->watches) < PROFILED_DATABASES_MAX;
    if (fits && *watch != NULL) {
        HASH_ADD_KEYPTR(hh, profiler->watches, (*watch)->database, strlen(database), *watch);
    }
    if (fits) {
        *watch = old;
    }
    profiler->watches_any = profiler->watches != NULL;
    pthread_rwlock_unlock(&profiler->lock);
    return fits || error_set(err, ERROR_BAD_VALUE, "at most %d databases can be profiled", PROFILED_DATABASES_MAX);
}

bool profiler_configure(struct profiler *profiler, struct operation *op, const char *database,
                        const struct profile_settings *settings, struct error *err) {
    if (settings->level != PROFILE_OFF && engine_replica(profiler->engine) != NULL) {
        return error_set(err, ERROR_NOT_IMPLEMENTED,
                         "Ebb has no system.profile in a replica set; slow operations are in the log");
    }
    struct watch *watch = NULL;
    struct collection *profile = NULL;
    bool ok = watch_new(database, settings, &watch, err) &&
              (settings->level == PROFILE_OFF ||
               open_profile(profiler, &op->arena, slice_from_text(database), &profile, err)) &&
              swap_watch(profiler, database, &watch, err);
    if (ok) {
        profiler_set_threshold(profiler, settings->slow_ms, settings->sample_rate);
    }
    collection_release(profile);
    watch_free(watch);
    return ok;
}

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

static void add_work(struct builder *entry, const struct event *event) {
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

static struct slice make_entry(const struct event *event) {
    struct arena *arena = &event->op->arena;
    const struct operation_status *status = &event->op->status;
    const struct error *error = event->outcome->error;
    struct builder entry = builder_document(arena);
    builder_add(&entry, "_id", value_new_oid(arena));
    builder_add(&entry, "op", value_text(event->kind));
    builder_add(&entry, "ns", value_text(event->ns));
    builder_add(&entry, "command", report_command(arena, event->command, PROFILE_COMMAND_SIZE_MAX));
    builder_add(&entry, "opid", value_int32(status->id));
    if (event->index_name != NULL) {
        builder_add(&entry, "index", value_text(event->index_name));
    }
    add_work(&entry, event);
    if (error != NULL) {
        const char *name = error_code_name(error->code);
        builder_add(&entry, "ok", value_double(0));
        builder_add(&entry, "errMsg", value_text(error->message));
        builder_add(&entry, "errName", name != NULL ? value_text(name) : value_missing());
        builder_add(&entry, "errCode", value_int32(error->code));
    }
    add_count(&entry, "responseLength", (int64_t)event->outcome->reply_size, false);
    builder_add(&entry, "millis", value_integer(event->outcome->duration_us / 1000));
    builder_add(&entry, "ts", value_date(clock_wall_ms()));
    builder_add(&entry, "client", value_text(status->client != NULL ? status->client : status->owner));
    add_user(&entry, arena, status->user);
    return builder_finish(&entry);
}

/* It writes as an operation of its own, because the one it records may have been killed or have run out of time. */
static void store_entry(struct profiler *profiler, struct slice database, struct slice entry) {
    struct operation op;
    struct collection *profile = NULL;
    struct error err;
    size_t inserted = 0;
    operation_attach(&op, engine_operations(profiler->engine), "Profiler", NULL);
    operation_begin(&op, "insert", "", (struct slice){0});
    if ((!open_profile(profiler, &op.arena, database, &profile, &err) ||
         !write_insert(&op, profile, (struct write_options){.bypass_validation = true}, &entry, 1, &inserted, &err)) &&
        err.code != ERROR_INTERRUPTED_AT_SHUTDOWN) {
        logger_write(LOGGER_WARNING, "COMMAND", "cannot profile database \"%.*s\": %s", SLICE_ARGS(database),
                     err.message);
    }
    collection_release(profile);
    operation_end(&op);
    operation_detach(&op);
}

static void log_slow(const struct event *event) {
    const struct request_report *report = event->report;
    const struct error *error = event->outcome->error;
    logger_write(LOGGER_INFO, "COMMAND",
                 "slow %s on %s by %s: %" PRId64 " ms, plan %s, %" PRId64 " keys and %" PRId64
                 " documents examined, %" PRId64 " returned, %" PRId64 " written, error %d: %s",
                 event->kind, event->ns, event->op->status.owner, event->outcome->duration_us / 1000,
                 report->plan_summary != NULL ? report->plan_summary : "none", event->counts.keys_examined,
                 event->counts.docs_examined, report->returned,
                 report->inserted + report->upserted + report->modified + report->deleted,
                 error != NULL ? error->code : 0, value_describe(&event->op->arena, value_document(event->command)));
}

static bool is_over_threshold(struct profiler *profiler, int64_t duration_us) {
    return duration_us / 1000 >= profiler->slow_ms;
}

static bool is_sampled(struct profiler *profiler) {
    double rate = profiler->sample_rate;
    return rate >= 1 || arc4random() < rate * UINT32_MAX;
}

static void note_event(struct profiler *profiler, const struct event *event) {
    struct slice database = namespace_database(event->ns);
    struct slice entry = {0};
    bool is_slow =
        is_over_threshold(profiler, event->outcome->duration_us - event->report->waited_us) && is_sampled(profiler);

    pthread_rwlock_rdlock(&profiler->lock);
    const struct watch *watch = find_watch(profiler, database);
    enum profile_level level = watch != NULL ? watch->level : PROFILE_OFF;
    if (watch != NULL && watch->match != NULL) {
        struct error ignored; /* A filter that cannot judge an entry does not choose it. */
        entry = make_entry(event);
        is_slow = match_test(watch->match, entry, &event->op->arena, NULL, &is_slow, &ignored) && is_slow;
    }
    pthread_rwlock_unlock(&profiler->lock);

    if (is_slow) {
        log_slow(event);
    }
    if (level == PROFILE_ALL || (level == PROFILE_SLOW && is_slow)) {
        store_entry(profiler, database, entry.size > 0 ? entry : make_entry(event));
    }
}

void profiler_note_request(struct profiler *profiler, struct request *request, const struct request_outcome *outcome) {
    if ((!profiler->watches_any && !is_over_threshold(profiler, outcome->duration_us)) ||
        (request->command->flags & COMMAND_UNPROFILED) != 0) {
        return;
    }
    if (access_is_stranger(request->client)) {
        return;
    }
    struct slice command = request->report.statement.size > 0 ? request->report.statement : request->body;
    if (request->command->kind == KIND_INSERT) {
        command = document_with(request->arena, command, "documents", value_missing());
    } else if (request->report.statement.size > 0 && !value_is_missing(request->comment)) {
        command = document_with(request->arena, command, "comment", request->comment);
    }
    note_event(profiler, &(struct event){.op = request->op,
                                         .kind = request_kind_name(request),
                                         .ns = request->ns,
                                         .command = command,
                                         .counts = request->op->counts,
                                         .report = &request->report,
                                         .outcome = outcome});
}

void profiler_note_expiry(void *context, struct operation *op, const struct expiry_removal *removal) {
    struct profiler *profiler = context;
    /* With a TTL on system.profile, each record of a removal would lead to another removal. */
    if ((!profiler->watches_any && !is_over_threshold(profiler, removal->duration_us)) ||
        strcmp(namespace_collection(removal->ns), PROFILE_COLLECTION) == 0) {
        return;
    }
    note_event(profiler, &(struct event){.op = op,
                                         .kind = "remove",
                                         .ns = removal->ns,
                                         .command = removal->command,
                                         .counts = removal->counts,
                                         .report = &(struct request_report){.deleted = removal->documents},
                                         .outcome = &(struct request_outcome){.duration_us = removal->duration_us},
                                         .index_name = removal->index_name});
}
