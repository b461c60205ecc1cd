#include "command/monitor/profiler.h"

#include <uthash.h>

#include "base/logger.h"
#include "base/memory.h"
#include "command/access/access.h"
#include "command/core/namespace.h"
#include "command/core/request.h"
#include "command/monitor/member_profiles.h"
#include "command/monitor/profile_event.h"
#include "data/ddl/names.h"
#include "data/write/write.h"
#include "doc/match/match.h"

enum {
    PROFILE_BYTES = 1 * MIB, /* Of a system.profile that the user did not create. */
    PROFILED_DATABASES_MAX = 1000,
    PROFILE_FILTER_SIZE_MAX = 16 * KIB,
};

/* A database with a level or a filter. */
struct profiled {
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
    atomic_bool profiles_any;
    pthread_rwlock_t lock; /* Guards `databases`. */
    struct profiled *databases;
    struct member_profiles *member_profiles; /* NULL on a single server. */
};

struct profiler *profiler_new(struct engine *engine) {
    struct profiler *profiler = memory_zeroed(sizeof *profiler);
    profiler->engine = engine;
    profiler->member_profiles = engine_replica(engine) != NULL ? member_profiles_new() : NULL;
    profiler_set_threshold(profiler, PROFILE_SLOW_MS_DEFAULT, 1);
    /* Under load there is always some reader, and the profile command must still get its turn. */
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&profiler->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    return profiler;
}

static void profiled_free(struct profiled *profiled) {
    if (profiled != NULL) {
        struct arena arena = profiled->arena;
        arena_free(&arena);
    }
}

void profiler_free(struct profiler *profiler) {
    if (profiler == NULL) {
        return;
    }
    struct profiled *profiled = profiler->databases;
    HASH_CLEAR(hh, profiler->databases);
    while (profiled != NULL) {
        struct profiled *next = profiled->hh.next;
        profiled_free(profiled);
        profiled = next;
    }
    member_profiles_free(profiler->member_profiles);
    pthread_rwlock_destroy(&profiler->lock);
    free(profiler);
}

static struct profiled *find_profiled(const struct profiler *profiler, struct slice database) {
    struct profiled *profiled = NULL;
    HASH_FIND(hh, profiler->databases, database.data, database.size, profiled);
    return profiled;
}

void profiler_set_threshold(struct profiler *profiler, int64_t slow_ms, double sample_rate) {
    profiler->slow_ms = slow_ms;
    profiler->sample_rate = sample_rate;
}

struct profile_settings profiler_settings(struct profiler *profiler, const char *database, struct arena *arena) {
    struct profile_settings settings = {.slow_ms = profiler->slow_ms, .sample_rate = profiler->sample_rate};
    pthread_rwlock_rdlock(&profiler->lock);
    const struct profiled *profiled = find_profiled(profiler, slice_from_text(database));
    if (profiled != NULL) {
        settings.level = profiled->level;
        settings.filter = arena_copy(arena, profiled->filter);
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

/* *out is NULL if the settings need no entry. */
static bool profiled_new(const char *database, const struct profile_settings *settings, struct profiled **out,
                         struct error *err) {
    if (settings->level == PROFILE_OFF && settings->filter.size == 0) {
        return true;
    }
    if (settings->filter.size > PROFILE_FILTER_SIZE_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "the profiler's filter may have %d bytes", PROFILE_FILTER_SIZE_MAX);
    }
    struct arena arena = {0};
    struct profiled *profiled = *out = ARENA_NEW(&arena, struct profiled);
    profiled->arena = arena;
    profiled->database = arena_copy_text(&profiled->arena, slice_from_text(database));
    profiled->level = settings->level;
    profiled->filter = arena_copy(&profiled->arena, settings->filter);
    return profiled->filter.size == 0 ||
           match_parse_stored(profiled->filter, &profiled->arena, NULL, &profiled->match, err);
}

/* Puts *profiled in the table, and leaves in its place the one to free. */
static bool swap_profiled(struct profiler *profiler, const char *database, struct profiled **profiled,
                          struct error *err) {
    pthread_rwlock_wrlock(&profiler->lock);
    struct profiled *old = find_profiled(profiler, slice_from_text(database));
    if (old != NULL) {
        HASH_DEL(profiler->databases, old);
    }
    bool fits = *profiled == NULL || HASH_COUNT(profiler->databases) < PROFILED_DATABASES_MAX;
    if (fits && *profiled != NULL) {
        HASH_ADD_KEYPTR(hh, profiler->databases, (*profiled)->database, strlen(database), *profiled);
    }
    if (fits) {
        *profiled = old;
    }
    profiler->profiles_any = profiler->databases != NULL;
    pthread_rwlock_unlock(&profiler->lock);
    return fits || error_set(err, ERROR_BAD_VALUE, "at most %d databases can be profiled", PROFILED_DATABASES_MAX);
}

/* In a set the stored collection stays empty. It gives the size, and is there to be listed and dropped. */
static bool prepare_profile(struct profiler *profiler, struct operation *op, const char *database, struct error *err) {
    struct collection *profile = NULL;
    if (engine_is_writable(profiler->engine)) {
        if (!open_profile(profiler, &op->arena, slice_from_text(database), &profile, err)) {
            return false;
        }
    } else {
        profile = catalog_find(profiler->engine, arena_format(&op->arena, "%s." PROFILE_COLLECTION, database));
    }
    const struct schema *schema = profile != NULL ? collection_schema(profile) : NULL;
    size_t bytes = schema != NULL && schema->capped ? (size_t)schema->capped_bytes : PROFILE_BYTES;
    schema_release(schema);
    collection_release(profile);
    return profiler->member_profiles == NULL ||
           member_profiles_keep(profiler->member_profiles, database, bytes, PROFILED_DATABASES_MAX, err);
}

struct slice profiler_member_entries(struct profiler *profiler, const char *database, struct arena *arena) {
    return member_profiles_list(profiler->member_profiles, database, arena);
}

void profiler_drop_member_entries(struct profiler *profiler, const char *database) {
    if (profiler->member_profiles != NULL) {
        member_profiles_drop(profiler->member_profiles, database);
    }
}

bool profiler_configure(struct profiler *profiler, struct operation *op, const char *database,
                        const struct profile_settings *settings, struct error *err) {
    struct profiled *profiled = NULL;
    bool ok = profiled_new(database, settings, &profiled, err) &&
              (settings->level == PROFILE_OFF || prepare_profile(profiler, op, database, err)) &&
              swap_profiled(profiler, database, &profiled, err);
    if (ok) {
        profiler_set_threshold(profiler, settings->slow_ms, settings->sample_rate);
    }
    profiled_free(profiled);
    return ok;
}

/* It writes as an operation of its own, because the one it records may have been killed or have run out of time. */
static void store_entry(struct profiler *profiler, struct slice database, struct slice entry) {
    if (profiler->member_profiles != NULL) {
        member_profiles_add(profiler->member_profiles, database, entry);
        return;
    }
    if (engine_is_frozen(profiler->engine)) { /* A read must not wait for fsyncUnlock. */
        return;
    }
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

static bool is_over_threshold(struct profiler *profiler, int64_t duration_us) {
    return duration_us / 1000 >= profiler->slow_ms;
}

static bool is_sampled(struct profiler *profiler) {
    double rate = profiler->sample_rate;
    return rate >= 1 || arc4random() < rate * UINT32_MAX;
}

static void note_event(struct profiler *profiler, const struct profile_event *event, bool is_verbose) {
    struct slice database = namespace_database(event->ns);
    struct slice entry = {0};
    bool is_slow =
        is_over_threshold(profiler, event->outcome->duration_us - event->report->waited_us) && is_sampled(profiler);

    pthread_rwlock_rdlock(&profiler->lock);
    const struct profiled *profiled = find_profiled(profiler, database);
    enum profile_level level = profiled != NULL ? profiled->level : PROFILE_OFF;
    if (profiled != NULL && profiled->match != NULL) {
        struct error ignored; /* A filter that cannot judge an entry does not choose it. */
        entry = profile_event_describe(event);
        is_slow = match_test(profiled->match, entry, &event->op->arena, NULL, &is_slow, &ignored) && is_slow;
    }
    pthread_rwlock_unlock(&profiler->lock);

    if (is_slow || is_verbose) {
        profile_event_log(event);
    }
    if (level == PROFILE_ALL || (level == PROFILE_SLOW && is_slow)) {
        store_entry(profiler, database, entry.size > 0 ? entry : profile_event_describe(event));
    }
}

void profiler_note_request(struct profiler *profiler, struct request *request, const struct request_outcome *outcome) {
    bool is_verbose =
        verbosity_logs_all(&request->service->parameters.verbosity, request->op->status.use == OPERATION_WRITES);
    if ((!profiler->profiles_any && !is_verbose && !is_over_threshold(profiler, outcome->duration_us)) ||
        (request->command->flags & COMMAND_UNPROFILED) != 0) {
        return;
    }
    if (access_is_unauthenticated(request->client)) {
        return;
    }
    struct slice command = request->report.statement.size > 0 ? request->report.statement : request->body;
    if (request->command->kind == KIND_INSERT) {
        command = document_with(request->arena, command, "documents", value_missing());
    }
    if (!value_is_missing(request->comment)) {
        command = document_with(request->arena, command, "comment", request->comment);
    }
    note_event(profiler,
               &(struct profile_event){.op = request->op,
                                       .kind = request_kind_name(request),
                                       .ns = request->ns,
                                       .command = command,
                                       .counts = request->op->counts,
                                       .report = &request->report,
                                       .outcome = outcome},
               is_verbose);
}

void profiler_note_expiry(void *context, struct operation *op, const struct expiry_removal *removal) {
    struct profiler *profiler = context;
    /* With a TTL on system.profile, each record of a removal would lead to another removal. */
    if ((!profiler->profiles_any && !is_over_threshold(profiler, removal->duration_us)) ||
        strcmp(namespace_collection(removal->ns), PROFILE_COLLECTION) == 0) {
        return;
    }
    struct request_report report = {0};
    *(removal->trims ? &report.modified : &report.deleted) = removal->documents;
    report.matched = report.modified;
    note_event(profiler,
               &(struct profile_event){.op = op,
                                       .kind = removal->trims ? "update" : "remove",
                                       .ns = removal->ns,
                                       .command = removal->command,
                                       .counts = removal->counts,
                                       .report = &report,
                                       .outcome = &(struct request_outcome){.duration_us = removal->duration_us},
                                       .index_name = removal->index_name},
               false);
}
