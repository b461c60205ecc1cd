/* The status line of `ebb migrate`, and the differences that it has to report. */
#include <unistd.h>

#include "base/clock.h"
#include "bin/ebb/console.h"
#include "bin/ebb/figures.h"
#include "bin/ebb/migrate/migration.h"

enum { TERMINAL_EVERY_US = SECOND_US / 2, FILE_EVERY_US = 5 * SECOND_US, DIFFERENCES_BYTES_MAX = 4096 };

static const char *figures(const struct migration *migration, enum phase phase, struct arena *arena) {
    const char *total = figure_count(arena, migration->documents_total);
    const char *changes = arena_format(arena, "%s changes, lag %s", figure_count(arena, migration->changes),
                                       figure_duration(arena, migration->lag_ms));
    if (phase == PHASE_COPYING) {
        return arena_format(arena, "%s of about %s documents", figure_count(arena, migration->documents_copied), total);
    }
    if (phase == PHASE_COMPARING) {
        return arena_format(arena, "%s of about %s documents; %s", figure_count(arena, migration->documents_compared),
                            total, changes);
    }
    return changes;
}

void progress_show(struct migration *migration, enum phase phase) {
    static const char *const names[] = {"", "Copying", "Comparing", "Following", "Finishing"};
    int64_t now_us = clock_steady_us();
    bool is_new = migration->shown_phase != phase;
    int64_t every_us = isatty(STDOUT_FILENO) ? TERMINAL_EVERY_US : FILE_EVERY_US;
    if (!is_new && now_us - migration->shown_us < every_us) {
        return;
    }
    struct arena arena = {0};
    migration->shown_us = now_us;
    migration->shown_phase = phase;
    console_show_status("%s: %s", names[phase], figures(migration, phase, &arena));
    arena_free(&arena);
}

void progress_add_difference(struct migration *migration, const char *format, ...) {
    if (migration->differences.size < DIFFERENCES_BYTES_MAX) {
        va_list arguments;
        va_start(arguments, format);
        buffer_format_list(&migration->differences, format, arguments);
        va_end(arguments);
        buffer_add_byte(&migration->differences, '\0');
    }
}
