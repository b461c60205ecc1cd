#include "server/http/site.h"

#include <microhttpd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "doc/value.h"
#include "server/http/metrics.h"
#include "server/http/overview.h"
#include "server/http/page.h"

enum {
    REST_FACTOR = 9, /* HTTP-2. An answer is given again for this many times as long as it took to make. */
    REST_MAX_US = 10 * 1000 * 1000,
};

static void write_json(struct slice overview, struct buffer *out) {
    bson_t bson;
    bool is_bson = bson_init_static(&bson, overview.data, overview.size);
    ASSERT(is_bson);
    char *json = bson_as_relaxed_extended_json(&bson, NULL);
    buffer_format(out, "%s\n", json);
    bson_free(json);
}

#define STATUS_JSON(span, span_s)                                                                                      \
    { "/status.json", span, span_s, "application/json", write_json }

/* The answers that are made from an overview. */
static const struct view {
    const char *path;
    const char *span;
    int64_t span_s;
    const char *type;
    void (*write)(struct slice overview, struct buffer *out);
} views[] = {
    {"/metrics", NULL, FORECAST_NONE, "text/plain; version=0.0.4; charset=utf-8", metrics_write},
    STATUS_JSON("fit", FORECAST_TO_FIT),
    STATUS_JSON("minute", 60),
    STATUS_JSON("hour", 3600),
    STATUS_JSON("day", 24 * 3600),
    STATUS_JSON("week", 7 * 24 * 3600),
};

struct site {
    struct service *service;
    struct page page;
    pthread_mutex_t mutex; /* Guards the rest, and lets one overview be made at a time. */
    struct recent {
        struct site_answer answer;
        int64_t until_us;
    } recent[COUNT_OF(views)];
};

struct site *site_new(struct service *service) {
    struct site *site = memory_zeroed(sizeof *site);
    site->service = service;
    site->page = page_assemble();
    pthread_mutex_init(&site->mutex, NULL);
    return site;
}

void site_free(struct site *site) {
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        buffer_free(&site->recent[i].answer.body);
    }
    pthread_mutex_destroy(&site->mutex);
    page_free(&site->page);
    free(site);
}

const char *site_policy(const struct site *site) {
    return (const char *)site->page.policy.data;
}

struct site_answer site_say(unsigned status, const char *text) {
    struct site_answer answer = {status, "text/plain; charset=utf-8"};
    buffer_format(&answer.body, "%s\n", text);
    return answer;
}

static struct site_answer answer_with(unsigned status, const char *type, const struct buffer *body) {
    struct site_answer answer = {status, type};
    buffer_add(&answer.body, buffer_slice(body));
    return answer;
}

static struct site_answer make_view(struct service *service, const struct view *view) {
    struct site_answer answer = {MHD_HTTP_OK, view->type};
    struct arena arena = {0};
    struct slice overview;
    struct error err;
    if (overview_take(service, view->span_s, &arena, &overview, &err)) {
        view->write(overview, &answer.body);
    } else {
        answer = site_say(MHD_HTTP_SERVICE_UNAVAILABLE, err.message);
    }
    arena_free(&arena);
    return answer;
}

static struct site_answer get_view(struct site *site, size_t position) {
    struct recent *recent = &site->recent[position];
    pthread_mutex_lock(&site->mutex);
    if (clock_steady_us() >= recent->until_us) {
        int64_t started_us = clock_thread_us();
        buffer_free(&recent->answer.body);
        recent->answer = make_view(site->service, &views[position]);
        recent->until_us = clock_steady_us() + min_int64((clock_thread_us() - started_us) * REST_FACTOR, REST_MAX_US);
    }
    struct site_answer answer = answer_with(recent->answer.status, recent->answer.type, &recent->answer.body);
    pthread_mutex_unlock(&site->mutex);
    return answer;
}

/* It takes no lock of the site's, so it never waits behind a scrape. */
static struct site_answer get_health(struct engine *engine) {
    const char *trouble = overview_trouble(engine);
    return trouble != NULL ? site_say(MHD_HTTP_SERVICE_UNAVAILABLE, trouble) : site_say(MHD_HTTP_OK, "ok");
}

struct site_answer site_get(struct site *site, const char *path, const char *span) {
    if (strcmp(path, "/") == 0) {
        return answer_with(MHD_HTTP_OK, "text/html; charset=utf-8", &site->page.html);
    }
    if (strcmp(path, "/healthz") == 0) {
        return get_health(site->service->engine);
    }
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        if (strcmp(path, views[i].path) != 0) {
            continue;
        }
        if (span == NULL || views[i].span == NULL || strcmp(span, views[i].span) == 0) {
            return get_view(site, i);
        }
        is_known = true;
    }
    return is_known ? site_say(MHD_HTTP_BAD_REQUEST, "span must be fit, minute, hour, day or week")
                    : site_say(MHD_HTTP_NOT_FOUND, "not found; there are /, /metrics and /healthz");
}
