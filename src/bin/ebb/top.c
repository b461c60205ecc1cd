/* ebb top */
#include <unistd.h>

#include "bin/ebb/screen.h"
#include "bin/ebb/subcommand.h"
#include "bin/ebb/top_view.h"

enum { INTERVAL_MAX_S = 3600, PAST_MAX_MINUTES = 24 * 60, PATIENCE_MS = 10 * 1000 };

struct top_settings {
    struct scope scope;
    int64_t interval_s;
    int64_t past_minutes; /* 0 for as far as the server's start. */
    int64_t count;        /* 0 for no end. */
};

static void obey(struct top_view *view, enum key key) {
    size_t rows = key == PRESSED_PAGE_UP || key == PRESSED_PAGE_DOWN ? view->rows_shown : 1;
    if (key == PRESSED_UP || key == PRESSED_PAGE_UP) {
        view->first_row -= min_size(rows, view->first_row);
    } else if (key == PRESSED_DOWN || key == PRESSED_PAGE_DOWN) {
        view->first_row += rows;
    } else if (key == PRESSED_SORT) {
        view->order = (view->order + 1) % ORDER_COUNT;
        view->first_row = 0;
    } else if (key == PRESSED_PAST) {
        view->past = (view->past + 1) % TREND_SPAN_COUNT;
    }
}

static void follow(struct top_view *view, const char *address, struct sampler *sampler) {
    struct arena arena = {0};
    for (enum key key = PRESSED_OTHER; key != PRESSED_QUIT; key = screen_await_key()) {
        struct sample *sample = sampler_collect(sampler);
        if (sample != NULL) {
            recent_take(&view->recent, sample);
        } else if (key == PRESSED_NOTHING) {
            continue;
        }
        obey(view, key);
        struct sheet sheet = {.spans.arena = &arena, .width = screen_width()};
        screen_show(&sheet, top_view_draw(view, address, screen_height() - 1, &sheet));
        arena_reset(&arena);
    }
    arena_free(&arena);
}

static bool show_on_screen(struct remote *remote, const struct top_settings *settings, struct top_view *view,
                           struct error *err) {
    struct sampler *sampler = NULL;
    bool ok = sampler_start(remote, settings->scope, settings->interval_s * 1000 * 1000, &sampler, err);
    if (ok) {
        follow(view, remote_name(remote), sampler);
    }
    screen_close();
    if (ok && !sampler_stop(sampler)) {
        _exit(EXIT_SUCCESS);
    }
    return ok;
}

/* Fails if the last view could not be had. A failure to write is for main() to tell. */
static bool print_views(struct remote *remote, const struct top_settings *settings, struct top_view *view,
                        struct error *err) {
    for (int64_t printed = 1;; printed++) {
        struct arena arena = {0};
        struct sheet sheet = sheet_for_output(&arena);
        top_view_draw(view, remote_name(remote), SIZE_MAX, &sheet);
        sheet_end_line(&sheet);
        sheet_print(&sheet);
        arena_free(&arena);
        if (fflush(stdout) != 0 || printed == settings->count) {
            return view->recent.failure == NULL ||
                   error_set(err, ERROR_INTERNAL, "%s", view->recent.failure->failure.message);
        }
        sleep((unsigned)settings->interval_s);
        recent_take(&view->recent, sample_take(remote, settings->scope));
    }
}

static bool top_run(struct remote *remote, const void *given, struct error *err) {
    const struct top_settings *settings = given;
    struct sample *first = sample_take(remote, settings->scope);
    if (first->has_failed) {
        *err = first->failure;
        sample_free(first);
        return false;
    }
    struct top_view view = {0};
    recent_take(&view.recent, first);
    view.past = trend_span_for(settings->past_minutes > 0 ? settings->past_minutes * 60 * 1000
                                                          : recent_number(&view.recent, "uptimeMillis"));
    bool ok = settings->count == 0 && screen_open() ? show_on_screen(remote, settings, &view, err)
                                                    : print_views(remote, settings, &view, err);
    recent_free(&view.recent);
    return ok;
}

#define AT(field) offsetof(struct top_settings, field)
static const struct setting top_settings[] = {
    {"db", SETTING_TEXT, AT(scope.database), "NAME", "only this database (default: the connection string's, or all)"},
    {"collection", SETTING_TEXT, AT(scope.collection), "NAME", "only this collection"},
    {"interval", SETTING_INTEGER, AT(interval_s), "SECONDS", "time between views (default 1)", 1, INTERVAL_MAX_S},
    {"pastMinutes", SETTING_INTEGER, AT(past_minutes), "N",
     "plot the last 10, 60 or 1440 minutes (default: since the start)", 1, PAST_MAX_MINUTES},
    {"count", SETTING_INTEGER, AT(count), "N", "print N views one below the other, and stop", 1, INT64_MAX},
    {0},
};
#undef AT

const struct subcommand subcommand_top = {
    .name = "top",
    .summary = "Watch expiry, traffic and disk as they change.",
    .settings = top_settings,
    .defaults = &(const struct top_settings){.interval_s = 1},
    .size = sizeof(struct top_settings),
    .patience_ms = PATIENCE_MS,
    .run = top_run,
};
