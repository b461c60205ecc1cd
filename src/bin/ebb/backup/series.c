#include "bin/ebb/backup/series.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "bin/ebb/backup/segment.h"

#define BASES_NAME DIRECTORY_BACKUPS_NAME
#define SEGMENTS_NAME DIRECTORY_BACKUP_LOG_NAME
#define INCOMING_NAME "ebb.incoming"
#define OUTGOING_NAME "ebb.outgoing"

static const char *numbered_path(struct arena *arena, const char *path, const char *folder, int64_t number) {
    return arena_format(arena, "%s/%s/%" PRId64, path, folder, number);
}

const char *series_segment_path(struct arena *arena, const char *path, int64_t number) {
    return numbered_path(arena, path, SEGMENTS_NAME, number);
}

/* Adds an int64_t for each name in the folder that is a number, in order. */
static bool list_numbers(const char *path, const char *folder, struct buffer *numbers, struct error *err) {
    enum { DIGITS_MAX = 9 };
    struct file_list list = {0};
    bool ok = files_list(path_in(numbers->arena, path, folder), numbers->arena, &list, err);
    for (size_t i = 0; ok && i < list.count; i++) {
        const char *name = list.items[i].name;
        if (name[0] != '0' && strlen(name) <= DIGITS_MAX && name[strspn(name, "0123456789")] == '\0') {
            *BUFFER_PUSH(numbers, int64_t) = strtoll(name, NULL, 10);
        }
    }
    return ok;
}

static bool follows(const struct segment_header *next, const struct segment_header *before) {
    return next->log == before->log && redo_place_equal(next->start, before->end);
}

/* Finds how far the segments take a base. `later` is the next base, or NULL. It has been walked already, so this walk
 * stops at that one's first segment and takes its result. */
static void walk_segments(const char *path, struct reach *base, const struct reach *later, struct arena *arena) {
    struct segment_header before = {.has_next = true};
    base->last_segment = base->info.segment - 1;
    for (int64_t number = base->info.segment;; number++) {
        const char *file = series_segment_path(arena, path, number);
        struct segment_header header;
        struct error err;
        bool is_sound = segment_read_header(file, &header, &err);
        if (!is_sound || (number > base->info.segment && !follows(&header, &before))) {
            const char *fault =
                is_sound ? arena_format(arena, "\"%s\" does not go on from the file before it", file) : err.message;
            base->fault = before.has_next ? arena_format(arena, "%s", fault) : NULL;
            return;
        }
        if (later != NULL && later->info.segment == number) {
            base->end_us = max_int64(base->end_us, later->end_us);
            base->last_segment = later->last_segment;
            base->fault = later->fault;
            return;
        }
        base->end_us = max_int64(base->info.time_us, header.end.time_us);
        base->last_segment = number;
        before = header;
    }
}

static void read_base(const struct series *series, struct reach *base, const struct reach *later, struct arena *arena) {
    struct error err;
    if (!base_read_info(base->path, !series->is_series, &base->info, &err)) {
        base->fault = arena_format(arena, "%s", err.message);
        return;
    }
    base->end_us = base->info.time_us;
    base->info.segment = series->is_series ? base->info.segment : 0; /* It may have been taken out of one. */
    if (base->info.segment != 0) {
        walk_segments(series->path, base, later, arena);
    }
}

static bool is_series(const char *path) {
    return folder_has(path, BASES_NAME) && folder_has(path, SEGMENTS_NAME);
}

static bool is_base(const char *path) {
    return folder_has(path, DIRECTORY_FORMAT_NAME) && folder_has(path, BASE_SUMS_NAME);
}

bool series_read(const char *path, struct arena *arena, struct series *out, struct error *err) {
    *out = (struct series){.path = path, .is_series = is_series(path)};
    struct buffer bases = {.arena = arena};
    struct buffer segments = {.arena = arena};
    if (out->is_series &&
        !(list_numbers(path, BASES_NAME, &bases, err) && list_numbers(path, SEGMENTS_NAME, &segments, err))) {
        return false;
    }
    if (segments.size > 0) {
        out->first_segment = BUFFER_ITEMS(&segments, int64_t)[0];
        out->last_segment = BUFFER_ITEMS(&segments, int64_t)[BUFFER_COUNT(&segments, int64_t) - 1];
    }
    out->count = out->is_series ? BUFFER_COUNT(&bases, int64_t) : is_base(path);
    out->bases = ARENA_ARRAY(arena, struct reach, out->count + 1);
    for (size_t i = out->count; i-- > 0;) {
        struct reach *base = &out->bases[i];
        base->number = bases.size > 0 ? BUFFER_ITEMS(&bases, int64_t)[i] : 1;
        base->path = out->is_series ? numbered_path(arena, path, BASES_NAME, base->number) : path;
        read_base(out, base, i + 1 < out->count ? base + 1 : NULL, arena);
    }
    return true;
}

/* The last base by number and not by time, since a clock may have been set back. But if that one is a plain backup, an
 * earlier base that was followed may reach further. */
const struct reach *series_latest(const struct series *series) {
    const struct reach *latest = series->count > 0 ? &series->bases[series->count - 1] : NULL;
    for (size_t i = series->count; i-- > 0 && latest->info.segment == 0 && latest->fault == NULL;) {
        const struct reach *base = &series->bases[i];
        latest = base->info.segment != 0 && base->end_us > latest->end_us ? base : latest;
    }
    return latest;
}

static bool move_into_series(const char *path, struct arena *arena, struct error *err) {
    const char *first = numbered_path(arena, path, BASES_NAME, 1);
    return !folder_has(path, DIRECTORY_FORMAT_NAME) || (files_make_path(first, err) && base_move(path, first, err));
}

static bool has_unfinished_move(const char *path) {
    return folder_has(path, is_series(path) ? DIRECTORY_FORMAT_NAME : INCOMING_NAME "/" DIRECTORY_FORMAT_NAME);
}

static bool tidy(const char *path, struct arena *arena, struct error *err) {
    const char *incoming = path_in(arena, path, INCOMING_NAME);
    return (!has_unfinished_move(path) ||
            (is_series(path) ? move_into_series(path, arena, err) : base_move(incoming, path, err))) &&
           files_remove_folder(incoming, err) && files_remove_folder(path_in(arena, path, OUTGOING_NAME), err);
}

static bool check_holds_only_backups(const char *path, struct error *err) {
    bool is_empty = false;
    if (!folder_is_empty(path, &is_empty, err)) {
        return false;
    }
    if (folder_has(path, "scratch") || folder_has(path, "ebb.synced")) {
        return error_set(err, ERROR_BAD_VALUE,
                         "\"%s\" is not empty: a server has run on it, and a backup would replace its data", path);
    }
    return is_empty || is_series(path) || is_base(path) || has_unfinished_move(path) ||
           error_set(err, ERROR_BAD_VALUE,
                     "\"%s\" is not empty, and holds no backup to add to; choose another directory", path);
}

bool series_lock(const char *path, int *lock, struct error *err) {
    *lock = -1;
    if (!files_make_path(path, err)) {
        return false;
    }
    *lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*lock < 0) {
        return files_fail("open", path, err);
    }
    /* Some network file systems cannot lock a directory, and a backup is worth more than the check. */
    if (flock(*lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        return error_set(err, ERROR_DB_PATH_IN_USE, "another backup is writing to \"%s\"", path);
    }
    struct arena arena = {0};
    bool ok = check_holds_only_backups(path, err) && tidy(path, &arena, err);
    arena_free(&arena);
    return ok;
}

bool series_settle(const char *path, struct error *err) {
    int lock = -1;
    bool ok = !has_unfinished_move(path) || series_lock(path, &lock, err);
    if (lock >= 0) {
        close(lock);
    }
    return ok;
}

bool series_begin(const char *path, struct error *err) {
    struct arena arena = {0};
    struct base_info info;
    bool ok = (!is_base(path) || (base_read_info(path, true, &info, err) &&
                                  files_replace(path_in(&arena, path, BASE_INFO_NAME),
                                                base_info_encode((struct base_info){info.time_us}, &arena), err))) &&
              files_make_path(path_in(&arena, path, SEGMENTS_NAME), err) &&
              files_make_path(path_in(&arena, path, BASES_NAME), err) && move_into_series(path, &arena, err);
    arena_free(&arena);
    return ok;
}

const char *series_place_for_base(const struct series *series, struct arena *arena) {
    return series->is_series || series->count > 0 ? path_in(arena, series->path, INCOMING_NAME) : series->path;
}

bool series_add_base(const struct series *series, struct error *err) {
    struct arena arena = {0};
    int64_t number = series->count > 0 ? series->bases[series->count - 1].number + 1 : 1;
    bool ok = series->is_series ? files_move(series_place_for_base(series, &arena),
                                             numbered_path(&arena, series->path, BASES_NAME, number), err)
                                : tidy(series->path, &arena, err);
    arena_free(&arena);
    return ok;
}

static bool is_needed(const struct series *series, const struct reach *base, int64_t cutoff_us) {
    if (base == series_latest(series)) {
        return true;
    }
    for (const struct reach *later = base + 1; later < series->bases + series->count; later++) {
        if (later->info.time_us != 0 && later->info.time_us <= cutoff_us && later->end_us >= base->end_us) {
            return false;
        }
    }
    return base->end_us >= cutoff_us || base->info.time_us == 0;
}

static bool prune(const struct series *series, int64_t keep_us, int64_t open_segment, struct arena *arena,
                  struct error *err) {
    const struct reach *latest = series_latest(series);
    /* The earlier of the server's time and this machine's, so that a clock that leaps ahead removes no backup. */
    int64_t cutoff_us = min_int64(latest != NULL ? latest->end_us : 0, clock_wall_ms() * 1000) - keep_us;
    int64_t first_needed = open_segment != 0 ? open_segment : series->last_segment + 1;
    const char *outgoing = path_in(arena, series->path, OUTGOING_NAME);
    for (const struct reach *base = series->bases; base < series->bases + series->count; base++) {
        if (is_needed(series, base, cutoff_us)) {
            first_needed = base->info.segment != 0 ? min_int64(first_needed, base->info.segment) : first_needed;
        } else if (!files_move(base->path, outgoing, err) || !files_sync_name(base->path, err) ||
                   !files_remove_folder(outgoing, err)) {
            return false;
        }
    }
    for (int64_t number = series->first_segment; number != 0 && number < first_needed; number++) {
        const char *path = series_segment_path(arena, series->path, number);
        if (unlink(path) != 0 && errno != ENOENT) {
            return files_fail("remove", path, err);
        }
    }
    return true;
}

bool series_prune(const char *path, int64_t keep_us, int64_t open_segment, struct error *err) {
    struct arena arena = {0};
    struct series series;
    bool ok = series_read(path, &arena, &series, err) && prune(&series, keep_us, open_segment, &arena, err);
    arena_free(&arena);
    return ok;
}
