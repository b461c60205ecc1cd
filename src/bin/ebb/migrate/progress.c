/* What `ebb migrate` prints. On a terminal the figures keep to one line, which they overwrite. */
#include <unistd.h>

#include "base/clock.h"
#include "bin/ebb/figures.h"
#include "bin/ebb/glyphs.h"
#include "bin/ebb/migrate/migration.h"

enum { TERMINAL_EVERY_US = SECOND_US / 2, FILE_EVERY_US = 5 * SECOND_US, DIFFERENCES_BYTES_MAX = 4096 };

static const char *line_start(void) {
    return isatty(STDOUT_FILENO) ? "\r\033[K" : "";
}

void progress_say(const char *format, ...) {
    struct arena arena = {0};
    struct buffer text = {.arena = &arena};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    printf("%s%s\n", line_start(), glyphs_escape(&arena, buffer_slice(&text)));
    fflush(stdout);
    arena_free(&arena);
}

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
    bool is_terminal = isatty(STDOUT_FILENO);
    if (!is_new && now_us - migration->shown_us < (is_terminal ? TERMINAL_EVERY_US : FILE_EVERY_US)) {
        return;
    }
    struct arena arena = {0};
    migration->shown_us = now_us;
    migration->shown_phase = phase;
    printf("%s%s: %s%s", line_start(), names[phase], figures(migration, phase, &arena), is_terminal ? "" : "\n");
    fflush(stdout);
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
