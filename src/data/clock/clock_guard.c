#include "data/clock/clock_guard.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/logger.h"
#include "base/memory.h"

enum {
    /* A reading of the wall clock this soon after one that was checked cannot have leapt far. */
    TRUST_MS = 50,
    READING_MS_MAX = 2,
    READING_TRIES = 100,
    DRIFT_MS_MAX = 500, /* Two time lines that are no further apart count as one. */
    SLIPS_MAX = 8,
    SLIP_MEMORY_MS = 24 * 3600 * 1000,
    MAJORITY_SLACK_MS = 5000, /* Well above the error with which another member's clock is read. */
    WARNING_PERIOD_US = 60 * 1000 * 1000,
};

#define UNKNOWN INT64_MIN
#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

/* A time line that the clock has left by stepping back. */
struct slip {
    int64_t line_ms;
    int64_t forget_ms; /* On the boot clock. */
};

/* What the file holds. */
struct lines {
    int64_t current_ms;
    struct slip slips[SLIPS_MAX]; /* The oldest, and so the highest, first. */
    size_t slip_count;
};

struct clock_guard {
    _Atomic int64_t checked_ms; /* The wall clock at the last check, or UNKNOWN while the guard is tripped. */

    pthread_mutex_t mutex; /* Guards the next six. */
    int64_t tolerance_ms;
    struct lines lines;
    int64_t majority_line_ms;
    int64_t leap_ms; /* Of the wall clock over the current line. */
    int64_t lead_ms; /* Of the current line over the majority's, while it is outvoted. */
    int64_t warned_us;

    pthread_mutex_t file_mutex; /* Guards the next two. Readers of the time never wait for the disk. */
    struct lines saved;
    bool save_failed;

    struct arena arena;
    const char *path;
    struct slice boot_id; /* Empty if the kernel does not tell. */
};

struct reading {
    int64_t wall_ms;
    int64_t line_ms;
};

/* A thread that is stopped between the two clocks would take the pause for a step. */
static struct reading read_clocks(void) {
    for (int tries = 1;; tries++) {
        int64_t boot_ms = clock_boot_ms();
        int64_t wall_ms = clock_wall_ms();
        if (llabs(clock_boot_ms() - boot_ms) <= READING_MS_MAX || tries == READING_TRIES) {
            return (struct reading){.wall_ms = wall_ms, .line_ms = wall_ms - boot_ms};
        }
    }
}

static void warn(struct clock_guard *guard) {
    guard->warned_us = clock_steady_us();
    if (guard->lead_ms > 0) {
        logger_write(LOGGER_ERROR, "EXPIRY",
                     "the clock guard has tripped: this member's clock is %" PRId64
                     " s ahead of any time that a majority of the replica set confirms, and expiry keeps to the "
                     "majority's; correct whichever clocks are wrong",
                     (guard->leap_ms + guard->lead_ms) / 1000);
        return;
    }
    logger_write(LOGGER_ERROR, "EXPIRY",
                 "the clock guard has tripped: the wall clock has leapt forward by %" PRId64
                 " s, and expiry keeps to the old time line; correct the clock or, if it is right, run "
                 "db.adminCommand({expiryAcceptClock: 1})",
                 guard->leap_ms / 1000);
}

static bool is_leap(const struct lines *lines, int64_t line_ms, int64_t tolerance_ms) {
    bool leaps =
        tolerance_ms > 0 && lines->current_ms != UNKNOWN && line_ms > add_saturating(lines->current_ms, tolerance_ms);
    for (size_t i = 0; leaps && i < lines->slip_count; i++) {
        leaps = llabs(line_ms - lines->slips[i].line_ms) > tolerance_ms;
    }
    return leaps;
}

/* Forgets the slips that are old, and those that the clock has since stepped forward to again. */
static void forget_slips(struct lines *lines, int64_t boot_ms) {
    size_t kept = 0;
    for (size_t i = 0; i < lines->slip_count; i++) {
        if (lines->slips[i].forget_ms > boot_ms && lines->slips[i].line_ms > lines->current_ms + DRIFT_MS_MAX) {
            lines->slips[kept++] = lines->slips[i];
        }
    }
    lines->slip_count = kept;
}

/* With too many slips the latest gives way, since the clock is likeliest to return to the oldest. */
static void follow(struct lines *lines, int64_t line_ms, int64_t boot_ms) {
    if (lines->current_ms > line_ms + DRIFT_MS_MAX) {
        lines->slip_count = min_size(lines->slip_count + 1, SLIPS_MAX);
        lines->slips[lines->slip_count - 1] = (struct slip){lines->current_ms, boot_ms + SLIP_MEMORY_MS};
    }
    lines->current_ms = line_ms;
}

static bool has_tripped(const struct clock_guard *guard) {
    return guard->leap_ms > 0 || guard->lead_ms > 0;
}

/* Returns the time. The caller holds the mutex. */
static int64_t check(struct clock_guard *guard) {
    struct reading now = read_clocks();
    struct lines *lines = &guard->lines;
    bool was_tripped = has_tripped(guard);
    bool was_outvoted = guard->lead_ms > 0;
    forget_slips(lines, now.wall_ms - now.line_ms);
    if (!is_leap(lines, now.line_ms, guard->tolerance_ms)) {
        follow(lines, now.line_ms, now.wall_ms - now.line_ms);
    }
    guard->leap_ms = now.line_ms - lines->current_ms;
    bool is_outvoted = lines->current_ms > add_saturating(guard->majority_line_ms, MAJORITY_SLACK_MS);
    guard->lead_ms = is_outvoted ? lines->current_ms - guard->majority_line_ms : 0;
    guard->checked_ms = has_tripped(guard) ? UNKNOWN : now.wall_ms;
    if (has_tripped(guard) && (!was_tripped || is_outvoted != was_outvoted)) {
        warn(guard);
    } else if (was_tripped && !has_tripped(guard)) {
        logger_write(LOGGER_WARNING, "EXPIRY", "the clock guard has cleared; expiry follows the wall clock again");
    }
    return now.wall_ms - guard->leap_ms - guard->lead_ms;
}

int64_t clock_guard_now_ms(struct clock_guard *guard) {
    int64_t checked_ms = guard->checked_ms;
    int64_t now_ms = clock_wall_ms();
    if (now_ms < checked_ms || now_ms > add_saturating(checked_ms, TRUST_MS)) {
        pthread_mutex_lock(&guard->mutex);
        now_ms = check(guard);
        pthread_mutex_unlock(&guard->mutex);
    }
    return now_ms;
}

int64_t clock_guard_own_ms(struct clock_guard *guard) {
    pthread_mutex_lock(&guard->mutex);
    int64_t now_ms = check(guard);
    now_ms += guard->lead_ms;
    pthread_mutex_unlock(&guard->mutex);
    return now_ms;
}

int64_t clock_guard_leap_ms(struct clock_guard *guard) {
    pthread_mutex_lock(&guard->mutex);
    check(guard);
    int64_t leap_ms = guard->leap_ms + guard->lead_ms;
    pthread_mutex_unlock(&guard->mutex);
    return leap_ms;
}

bool clock_guard_is_outvoted(struct clock_guard *guard) {
    pthread_mutex_lock(&guard->mutex);
    check(guard);
    bool is_outvoted = guard->lead_ms > 0;
    pthread_mutex_unlock(&guard->mutex);
    return is_outvoted;
}

void clock_guard_set_majority(struct clock_guard *guard, int64_t line_ms) {
    pthread_mutex_lock(&guard->mutex);
    guard->majority_line_ms = line_ms;
    check(guard);
    pthread_mutex_unlock(&guard->mutex);
}

/* The file holds the boot id, and then a decimal number on each line: the current time line, and two for each slip. */
static void save(struct clock_guard *guard, const struct lines *lines) {
    struct arena arena = {0};
    struct error err;
    const char *text = arena_format(&arena, "%.*s%" PRId64 "\n", SLICE_ARGS(guard->boot_id), lines->current_ms);
    for (const struct slip *slip = lines->slips; slip < lines->slips + lines->slip_count; slip++) {
        text = arena_format(&arena, "%s%" PRId64 "\n%" PRId64 "\n", text, slip->line_ms, slip->forget_ms);
    }
    bool saved = files_replace(guard->path, slice_from_text(text), &err);
    if (saved) {
        guard->saved = *lines;
    } else if (!guard->save_failed) {
        logger_write(LOGGER_WARNING, "EXPIRY", "the clock guard may not survive a restart: %s", err.message);
    }
    guard->save_failed = !saved;
    arena_free(&arena);
}

void clock_guard_watch(struct clock_guard *guard) {
    pthread_mutex_lock(&guard->file_mutex);
    pthread_mutex_lock(&guard->mutex);
    check(guard);
    if (has_tripped(guard) && clock_steady_us() - guard->warned_us >= WARNING_PERIOD_US) {
        warn(guard);
    }
    struct lines lines = guard->lines;
    pthread_mutex_unlock(&guard->mutex);
    if (guard->boot_id.size > 0 && (guard->saved.current_ms == UNKNOWN || lines.slip_count != guard->saved.slip_count ||
                                    llabs(lines.current_ms - guard->saved.current_ms) > DRIFT_MS_MAX)) {
        save(guard, &lines);
    }
    pthread_mutex_unlock(&guard->file_mutex);
}

void clock_guard_set_tolerance(struct clock_guard *guard, int64_t tolerance_s) {
    pthread_mutex_lock(&guard->mutex);
    guard->tolerance_ms = tolerance_s * 1000;
    pthread_mutex_unlock(&guard->mutex);
    clock_guard_watch(guard);
}

int64_t clock_guard_accept(struct clock_guard *guard) {
    pthread_mutex_lock(&guard->mutex);
    check(guard);
    int64_t leap_ms = guard->leap_ms;
    guard->lines = (struct lines){.current_ms = guard->lines.current_ms + leap_ms};
    pthread_mutex_unlock(&guard->mutex);
    clock_guard_watch(guard);
    return leap_ms;
}

static bool take_number(const char **text, int64_t *out) {
    char *end = NULL;
    *out = strtoll(*text, &end, 10);
    bool is_sound = end != *text && *end == '\n' && *out >= INT64_MIN / 4 && *out <= INT64_MAX / 4;
    *text = end + is_sound;
    return is_sound;
}

static struct lines load_lines(struct clock_guard *guard) {
    struct slice stored;
    struct error err;
    size_t id_size = guard->boot_id.size;
    if (id_size == 0 || !files_read(guard->path, &guard->arena, &stored, &err) || stored.size <= id_size ||
        !slice_equal(slice_of(stored.data, id_size), guard->boot_id)) {
        return (struct lines){UNKNOWN};
    }
    const char *text = arena_copy_text(&guard->arena, slice_after(stored, id_size));
    struct lines lines = {0};
    bool ok = take_number(&text, &lines.current_ms);
    while (ok && *text != '\0' && lines.slip_count < SLIPS_MAX) {
        struct slip *slip = &lines.slips[lines.slip_count++];
        ok = take_number(&text, &slip->line_ms) && take_number(&text, &slip->forget_ms);
    }
    if (!ok) {
        logger_write(LOGGER_WARNING, "EXPIRY", "\"%s\" is damaged, so the clock is taken as it is now", guard->path);
        return (struct lines){UNKNOWN};
    }
    return lines;
}

struct clock_guard *clock_guard_open(const char *directory) {
    struct clock_guard *guard = memory_zeroed(sizeof *guard);
    *guard = (struct clock_guard){.checked_ms = UNKNOWN,
                                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                                  .tolerance_ms = CLOCK_TOLERANCE_DEFAULT_S * 1000,
                                  .majority_line_ms = INT64_MAX,
                                  .file_mutex = PTHREAD_MUTEX_INITIALIZER};
    guard->path = arena_format(&guard->arena, "%s/clock", directory);
    struct error err;
    if (!files_read(BOOT_ID_PATH, &guard->arena, &guard->boot_id, &err)) {
        guard->boot_id.size = 0;
    }
    guard->lines = guard->saved = load_lines(guard);
    return guard;
}

void clock_guard_close(struct clock_guard *guard) {
    if (guard != NULL) {
        arena_free(&guard->arena);
        free(guard);
    }
}
