/* ebb restore: copies a base, and brings it forward. The work is done in a folder inside the target, beside an empty
 * store/ that makes ebbd refuse the target until all is in place. */
#include "data/restore.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bin/ebb/backup/listing.h"
#include "bin/ebb/backup/moments.h"
#include "bin/ebb/backup/segment.h"
#include "bin/ebb/console.h"
#include "bin/ebb/interrupts.h"
#include "bin/ebb/reply.h"
#include "bin/ebb/subcommand.h"

#define WORK_NAME "ebb.restoring"
#define RELEASE "db.adminCommand({ setParameter: 1, ttlMonitorEnabled: true })"

enum { CHANGES_SHOWN = 20, NAMES_SHOWN = 5 };

struct restore_settings {
    const char *path, *target;
    const char *until;
    bool lists, expires;
};

struct job {
    const struct restore_settings *settings;
    struct arena arena;
    struct moment until;
    struct series series;
    const struct reach *base;
    const char *work;

    struct restore restore;
    const char *segment_path;
    int64_t commits;
    int64_t expiring_count;
    struct buffer expiring; /* The first few names, as text. */
};

static bool refuse_moment(struct job *job, const struct reach *earlier, const struct reach *later, struct error *err) {
    struct arena *arena = &job->arena;
    const char *wanted = moment_show(arena, job->until.first_us);
    if (earlier == NULL) {
        return error_set(err, ERROR_BAD_VALUE, "%s is before the backup, which begins at %s", wanted,
                         moment_show(arena, later->info.time_us));
    }
    const char *end = moment_show(arena, earlier->end_us);
    if (earlier->fault != NULL) {
        return error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "%s; so there is a gap after %s", earlier->fault, end);
    }
    if (later == NULL) {
        return error_set(err, ERROR_BAD_VALUE, "%s is after the backup, which ends at %s; leave out --until for that",
                         wanted, end);
    }
    return error_set(err, ERROR_BAD_VALUE, "%s is in a gap: the backup has nothing between %s and %s", wanted, end,
                     moment_show(arena, later->info.time_us));
}

static bool choose_for_moment(struct job *job, struct error *err) {
    const struct reach *earlier = NULL;
    const struct reach *later = NULL;
    for (size_t i = job->series.count; i-- > 0;) {
        const struct reach *base = &job->series.bases[i];
        if (base->info.time_us > job->until.last_us) {
            later = base;
        } else if (base->end_us >= job->until.first_us && base->info.time_us != 0) {
            job->base = base;
            return true;
        } else if (earlier == NULL || (base->end_us > earlier->end_us && earlier->info.time_us != 0)) {
            earlier = base;
        }
    }
    ASSERT(earlier != NULL || later != NULL);
    return earlier != NULL && earlier->info.time_us == 0
               ? error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "%s", earlier->fault)
               : refuse_moment(job, earlier, later, err);
}

static bool choose_base(struct job *job, struct error *err) {
    if (job->settings->until != NULL) {
        return choose_for_moment(job, err);
    }
    const struct reach *base = job->base = series_latest(&job->series);
    if (base->fault == NULL) {
        return true;
    }
    return base->info.time_us == 0
               ? error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "%s", base->fault)
               : error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "%s; so there is a gap, and --until can go up to %s",
                           base->fault, moment_show(&job->arena, base->end_us));
}

static bool copy_base(struct job *job, struct error *err) {
    struct arena *arena = &job->arena;
    const char *from = job->base->path;
    const char *store = path_in(arena, job->work, BASE_STORE_NAME);
    struct buffer files = {.arena = arena};
    struct file_list found;
    struct slice format;
    bool ok = base_read_sums(from, &files, err) &&
              files_list(path_in(arena, from, BASE_STORE_NAME), arena, &found, err) &&
              files_read_part(path_in(arena, from, DIRECTORY_FORMAT_NAME), 0, KIB, arena, &format, err) &&
              files_make_path(store, err);
    size_t count = BUFFER_COUNT(&files, struct listed_file);
    for (size_t i = 0; ok && i < count; i++) {
        struct listed_file file = BUFFER_ITEMS(&files, struct listed_file)[i];
        ok = interrupts_check("restore", err) && base_copy_file(from, file, path_in(arena, store, file.name), err);
    }
    size_t visible = 0; /* File managers and rsync leave hidden ones. */
    for (size_t i = 0; ok && i < found.count; i++) {
        visible += files_name_is_plain(found.items[i].name);
    }
    return ok &&
           (visible == count || error_set(err, ERROR_DATA_CORRUPTION_DETECTED,
                                          "\"%s/" BASE_SUMS_NAME "\" does not list all the files in store/", from)) &&
           files_sync(store, err) && files_replace(path_in(arena, job->work, DIRECTORY_FORMAT_NAME), format, err);
}

static bool fail_foreign(struct job *job, struct error *err) {
    return error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "the commits in \"%s\" are not those that followed \"%s\"",
                     job->segment_path, job->base->path);
}

static bool apply(void *context, const struct redo_record *record, bool *is_done, struct error *err) {
    struct job *job = context;
    struct redo_place after = record->header.after;
    if (after.number <= job->restore.place.number) { /* The base has it. */
        return after.number < job->restore.place.number || redo_place_equal(after, job->restore.place) ||
               fail_foreign(job, err);
    }
    if (after.time_us > job->until.last_us) {
        *is_done = true;
        return true;
    }
    *is_done = after.time_us == job->until.last_us; /* So that what lies beyond may be damaged. */
    job->commits++;
    return (redo_place_equal(record->header.before, job->restore.place) || fail_foreign(job, err)) &&
           interrupts_check("restore", err) && restore_apply(&job->restore, record, err);
}

static bool bring_forward(struct job *job, struct error *err) {
    const struct reach *base = job->base;
    bool is_done = base->info.segment == 0;
    for (int64_t number = base->info.segment; !is_done && number <= base->last_segment; number++) {
        struct segment_header header;
        job->segment_path = series_segment_path(&job->arena, job->series.path, number);
        if (!segment_read_header(job->segment_path, &header, err) ||
            (header.log != job->restore.log && !fail_foreign(job, err)) ||
            !segment_visit(job->segment_path, apply, job, &is_done, err)) {
            return false;
        }
    }
    return true;
}

static void note_collection(void *context, struct slice definition) {
    struct job *job = context;
    if (listing_definition_expires(definition) && ++job->expiring_count <= NAMES_SHOWN) {
        buffer_format(&job->expiring, "%s%s", job->expiring.size > 0 ? ", " : "",
                      reply_text(&job->arena, definition, "ns"));
    }
}

static bool is_braked(const struct job *job) {
    return job->expiring_count > 0 && !job->settings->expires;
}

static bool fill_target(struct job *job, struct error *err) {
    const char *target = job->settings->target;
    if (!files_make_path(path_in(&job->arena, target, BASE_STORE_NAME), err) || !copy_base(job, err)) {
        return false;
    }
    bool ok = restore_open(job->work, &job->restore, err) && bring_forward(job, err) &&
              restore_finish(&job->restore, err) && restore_visit_catalog(&job->restore, note_collection, job, err);
    restore_close(&job->restore);
    struct slice note = slice_from_text("While this file is here, nothing expires. To remove it: " RELEASE "\n");
    return ok && (!is_braked(job) || files_replace(path_in(&job->arena, target, DIRECTORY_BRAKE_NAME), note, err)) &&
           base_move(job->work, target, err) && files_remove_folder(job->work, err);
}

static void empty_target(struct job *job, bool was_there) {
    const char *target = job->settings->target;
    struct error err;
    unlink(path_in(&job->arena, target, DIRECTORY_FORMAT_NAME));
    unlink(path_in(&job->arena, target, DIRECTORY_BRAKE_NAME));
    if (files_remove_folder(job->work, &err) &&
        files_remove_folder(path_in(&job->arena, target, BASE_STORE_NAME), &err) && !was_there) {
        rmdir(target);
    }
}

static void report(struct job *job) {
    const struct restore_settings *settings = job->settings;
    int64_t time_us =
        settings->until != NULL ? job->until.first_us : max_int64(job->base->info.time_us, job->restore.place.time_us);
    console_say(stdout, "Restored %s as of %s, from a base and %" PRId64 " later commits.", settings->target,
                moment_show(&job->arena, time_us), job->commits);
    struct error damage;
    if (job->series.is_series && !listing_print(&job->series, time_us, CHANGES_SHOWN, &damage)) {
        console_say(stderr, "ebb: the restore is whole, but %s", damage.message);
    }
    if (job->expiring_count == 0) {
        return;
    }
    console_say(stdout, "Documents expire in %.*s%s.", SLICE_ARGS(buffer_slice(&job->expiring)),
                job->expiring_count > NAMES_SHOWN ? " and more" : "");
    if (!is_braked(job)) {
        console_say(stdout, "Those whose deadlines have passed since then will be gone as soon as a server starts.");
        return;
    }
    console_say(stdout,
                "So that none is lost, a server starts on it under the brake (ttlMonitorEnabled=false): nothing");
    console_say(stdout,
                "expires, and expired documents can be read. Correct the TTLs or copy out what you need, and then run");
    console_say(stdout, "  " RELEASE);
}

static bool make_target(struct job *job, struct error *err) {
    const char *target = job->settings->target;
    bool was_there = files_exist(target);
    bool is_empty = false;
    job->work = path_in(&job->arena, target, WORK_NAME);
    job->expiring.arena = &job->arena;
    if (!folder_is_empty(target, &is_empty, err)) {
        return false;
    }
    if (!is_empty) {
        return error_set(err, ERROR_BAD_VALUE, "\"%s\" is not empty; a restore needs a new directory or an empty one",
                         target);
    }
    if (!choose_base(job, err)) {
        return false;
    }
    if (!fill_target(job, err)) {
        empty_target(job, was_there);
        return false;
    }
    report(job);
    return true;
}

static bool read_series(struct job *job, struct error *err) {
    const char *path = job->settings->path;
    struct file_list list;
    return files_list(path, &job->arena, &list, err) && series_settle(path, err) &&
           series_read(path, &job->arena, &job->series, err) &&
           (job->series.count > 0 || error_set(err, ERROR_BAD_VALUE, "\"%s\" holds no finished backup", path)) &&
           (!folder_has(path, "ebb.synced") ||
            error_set(err, ERROR_BAD_VALUE,
                      "a server has run on \"%s\", so it is a data directory and no longer a backup", path));
}

static bool restore_run(UNUSED struct remote *remote, const void *given, struct error *err) {
    const struct restore_settings *settings = given;
    if (settings->lists && (settings->target != NULL || settings->until != NULL)) {
        return error_set(err, ERROR_USAGE, "--list takes only DIR");
    }
    if (settings->target == NULL && (settings->until != NULL || settings->expires)) {
        return error_set(err, ERROR_USAGE, "restore needs TARGET");
    }
    struct job job = {.settings = settings, .until = {INT64_MAX, INT64_MAX}};
    interrupts_catch(SIGINT);
    interrupts_catch(SIGTERM);
    bool ok = (settings->until == NULL || moment_parse(settings->until, &job.until, err)) && read_series(&job, err) &&
              (settings->target != NULL ? make_target(&job, err) : listing_print(&job.series, 0, SIZE_MAX, err));
    arena_free(&job.arena);
    return ok;
}

#define AT(field) offsetof(struct restore_settings, field)
const struct subcommand subcommand_restore = {
    .name = "restore",
    .summary = "Make a data directory from a backup, as of any moment that it holds.",
    .settings =
        (const struct setting[]){
            {"until", SETTING_TEXT, AT(until), "TIME", "the moment, as in 2030-01-31T12:00:00Z (default: the end)"},
            {"list", SETTING_SWITCH, AT(lists), NULL, "only show the times, drops and TTL changes that DIR holds"},
            {"expire", SETTING_SWITCH, AT(expires), NULL, "let documents expire as soon as a server starts on TARGET"},
            {0},
        },
    .paths =
        (const struct setting[]){
            {"directory", SETTING_TEXT, AT(path), "DIR", "what ebb backup has written"},
            {"target", SETTING_TEXT, AT(target), "TARGET", "a new or empty directory; without it, the same as --list"},
        },
    .defaults = &(const struct restore_settings){0},
    .size = sizeof(struct restore_settings),
    .run = restore_run,
};
