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
    SAVED_DRIFT_MS_MAX = 500,
    WARNING_PERIOD_US = 60 * 1000 * 1000,
};

#define UNKNOWN INT64_MIN
#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

struct clock_guard {
    _Atomic int64_t checked_ms; /* The wall clock at the last check, or UNKNOWN while the guard is tripped. */

    pthread_mutex_t mutex; /* Guards the next four. */
    int64_t tolerance_ms;
    int64_t line_ms;
    int64_t leap_ms;
    int64_t warned_us;

    pthread_mutex_t file_mutex; /* Guards the next two. Readers of the time never wait for the disk. */
    int64_t saved_line_ms;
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
    logger_write(LOGGER_ERROR, "EXPIRY",
                 "the clock guard has tripped: the wall clock has leapt forward by %" PRId64
                 " s, and expiry keeps to the old time line; correct the clock or, if it is right, run "
                 "db.adminCommand({expiryAcceptClock: 1})",
                 guard->leap_ms / 1000);
}

/* Returns the time. The caller holds the mutex. */
static int64_t check(struct clock_guard *guard) {
    struct reading now = read_clocks();
    bool was_tripped = guard->leap_ms > 0;
    bool trips = guard->tolerance_ms > 0 && guard->line_ms != UNKNOWN &&
                 now.line_ms > add_saturating(guard->line_ms, guard->tolerance_ms);
    guard->line_ms = trips ? guard->line_ms : now.line_ms;
    guard->leap_ms = now.line_ms - guard->line_ms;
    guard->checked_ms = trips ? UNKNOWN : now.wall_ms;
    if (trips && !was_tripped) {
        warn(guard);
    } else if (was_tripped && !trips) {
        logger_write(LOGGER_WARNING, "EXPIRY", "the clock guard has cleared; expiry follows the wall clock again");
    }
    return now.wall_ms - guard->leap_ms;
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

int64_t clock_guard_leap_ms(struct clock_guard *guard) {
    pthread_mutex_lock(&guard->mutex);
    check(guard);
    int64_t leap_ms = guard->leap_ms;
    pthread_mutex_unlock(&guard->mutex);
    return leap_ms;
}

/* The file holds the boot id, and then the time line in decimal. */
static void save(struct clock_guard *guard, int64_t line_ms) {
    struct arena arena = {0};
    struct error err;
    const char *text = arena_format(&arena, "%.*s%" PRId64 "\n", SLICE_ARGS(guard->boot_id), line_ms);
    bool saved = files_replace(guard->path, slice_from_text(text), &err);
    if (saved) {
        guard->saved_line_ms = line_ms;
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
    if (guard->leap_ms > 0 && clock_steady_us() - guard->warned_us >= WARNING_PERIOD_US) {
        warn(guard);
    }
    int64_t line_ms = guard->line_ms;
    pthread_mutex_unlock(&guard->mutex);
    if (guard->boot_id.size > 0 &&
        (guard->saved_line_ms == UNKNOWN || llabs(line_ms - guard->saved_line_ms) > SAVED_DRIFT_MS_MAX)) {
        save(guard, line_ms);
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
    guard->line_ms += leap_ms;
    pthread_mutex_unlock(&guard->mutex);
    clock_guard_watch(guard);
    return leap_ms;
}

static int64_t load_line(struct clock_guard *guard) {
    struct slice stored;
    struct error err;
    size_t id_size = guard->boot_id.size;
    if (id_size == 0 || !files_read(guard->path, &guard->arena, &stored, &err) || stored.size <= id_size ||
        !slice_equal(slice_of(stored.data, id_size), guard->boot_id)) {
        return UNKNOWN;
    }
    const char *digits = arena_copy_text(&guard->arena, slice_after(stored, id_size));
    char *end = NULL;
    int64_t line_ms = strtoll(digits, &end, 10);
    if (end == digits || *end != '\n' || line_ms < INT64_MIN / 4 || line_ms > INT64_MAX / 4) {
        logger_write(LOGGER_WARNING, "EXPIRY", "\"%s\" is damaged, so the clock is taken as it is now", guard->path);
        return UNKNOWN;
    }
    return line_ms;
}

struct clock_guard *clock_guard_open(const char *directory) {
    struct clock_guard *guard = memory_zeroed(sizeof *guard);
    *guard = (struct clock_guard){.checked_ms = UNKNOWN,
                                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                                  .tolerance_ms = CLOCK_TOLERANCE_DEFAULT_S * 1000,
                                  .file_mutex = PTHREAD_MUTEX_INITIALIZER};
    guard->path = arena_format(&guard->arena, "%s/clock", directory);
    struct error err;
    if (!files_read(BOOT_ID_PATH, &guard->arena, &guard->boot_id, &err)) {
        guard->boot_id.size = 0;
    }
    guard->line_ms = guard->saved_line_ms = load_line(guard);
    return guard;
}

void clock_guard_close(struct clock_guard *guard) {
    if (guard != NULL) {
        arena_free(&guard->arena);
        free(guard);
    }
}
