#include "bin/ebb/figures.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "base/buffer.h"

enum { EIGHTHS = 8 };

const char *figure_count(struct arena *arena, int64_t count) {
    return count < 1000 ? arena_format(arena, "%" PRId64, count)
                        : arena_format(arena, "%s,%03" PRId64, figure_count(arena, count / 1000), count % 1000);
}

const char *figure_bytes(struct arena *arena, int64_t bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 999.5; unit++) {
        amount /= 1000;
    }
    return arena_format(arena, "%.3g %s", amount, units[unit]);
}

const char *figure_duration(struct arena *arena, int64_t ms) {
    static const struct {
        int64_t seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    if (ms < 1000) {
        return ms <= 0 ? "0s" : arena_format(arena, "%" PRId64 "ms", ms);
    }
    int64_t seconds = ms / 1000;
    size_t i = 0;
    while (seconds < units[i].seconds) {
        i++;
    }
    const char *large = arena_format(arena, "%s%c", figure_count(arena, seconds / units[i].seconds), units[i].letter);
    int64_t small = i + 1 < COUNT_OF(units) ? seconds % units[i].seconds / units[i + 1].seconds : 0;
    return small == 0 ? large : arena_format(arena, "%s %" PRId64 "%c", large, small, units[i + 1].letter);
}

const char *figure_time(struct arena *arena, int64_t wall_ms) {
    enum { SIZE = 64 };
    char *text = arena_zeroed(arena, SIZE);
    struct tm parts;
    bool ok = localtime_r(&(time_t){wall_ms / 1000}, &parts) != NULL && strftime(text, SIZE, "%F %T %Z", &parts) > 0;
    return ok ? text : "?";
}

static size_t share(int64_t value, int64_t peak, size_t whole) {
    return value <= 0 ? 0 : max_size((size_t)round((double)value / (double)max_int64(peak, value) * (double)whole), 1);
}

const char *figure_bar(struct arena *arena, int64_t value, int64_t peak, size_t width) {
    static const char *const blocks[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    struct buffer bar = {.arena = arena};
    for (size_t left = share(value, peak, width * EIGHTHS); left > 0; left -= min_size(left, EIGHTHS)) {
        buffer_add(&bar, slice_from_text(blocks[min_size(left, EIGHTHS)]));
    }
    return arena_copy_text(arena, buffer_slice(&bar));
}

const char *figure_sparkline(struct arena *arena, const int64_t *values, size_t count) {
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇"}; /* A full one would join the rows. */
    int64_t peak = 0;
    for (size_t i = 0; i < count; i++) {
        peak = max_int64(peak, values[i]);
    }
    struct buffer line = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        buffer_add(&line, slice_from_text(values[i] < 0 ? "·" : blocks[share(values[i], peak, COUNT_OF(blocks) - 1)]));
    }
    return arena_copy_text(arena, buffer_slice(&line));
}
