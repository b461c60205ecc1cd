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

/* The values of a parameter in the address. The first is the default. */
struct choice {
    const char *name;
    int value;
};

static const struct choice spans[] = {
    {"fit", FORECAST_TO_FIT}, {"minute", 60}, {"hour", 3600}, {"day", 24 * 3600}, {"week", 7 * 24 * 3600}};
static const struct choice pasts[] = {
    {"fit", PAST_TO_FIT}, {"minutes", TREND_TEN_MINUTES}, {"hour", TREND_HOUR}, {"day", TREND_DAY}};

/* An answer that is made from an overview. */
struct view {
    struct overview_options options;
    const char *type;
    void (*write)(struct slice overview, struct buffer *out);
};

struct recent {
    struct site_answer answer;
    int64_t until_us;
};

struct site {
    struct service *service;
    struct page page;
    pthread_mutex_t mutex; /* Guards the rest, and lets one overview be made at a time. */
    struct recent metrics;
    struct recent statuses[COUNT_OF(spans) * COUNT_OF(pasts)];
};

struct site *site_new(struct service *service) {
    struct site *site = memory_zeroed(sizeof *site);
    site->service = service;
    site->page = page_assemble();
    pthread_mutex_init(&site->mutex, NULL);
    return site;
}

void site_free(struct site *site) {
    for (size_t i = 0; i < COUNT_OF(site->statuses); i++) {
        buffer_free(&site->statuses[i].answer.body);
    }
    buffer_free(&site->metrics.answer.body);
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
    if (overview_take(service, view->options, &arena, &overview, &err)) {
        view->write(overview, &answer.body);
    } else {
        /* HTTP-1: the message of a failed read may quote a key. */
        answer = site_say(
            MHD_HTTP_SERVICE_UNAVAILABLE,
            arena_format(&arena, "the figures cannot be read (%s); see expiryReport", error_code_name(err.code)));
    }
    arena_free(&arena);
    return answer;
}

static struct site_answer get_view(struct site *site, const struct view *view, struct recent *recent) {
    pthread_mutex_lock(&site->mutex);
    if (clock_steady_us() >= recent->until_us) {
        int64_t started_us = clock_thread_us();
        buffer_free(&recent->answer.body);
        recent->answer = make_view(site->service, view);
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

/* Gives `count` if it is none of them. */
static size_t find_choice(const struct choice *choices, size_t count, const char *name) {
    size_t i = 0;
    while (name != NULL && i < count && strcmp(choices[i].name, name) != 0) {
        i++;
    }
    return i;
}

static struct site_answer get_status(struct site *site, struct site_query query) {
    size_t span = find_choice(spans, COUNT_OF(spans), query.span);
    size_t past = find_choice(pasts, COUNT_OF(pasts), query.past);
    if (span == COUNT_OF(spans) || past == COUNT_OF(pasts)) {
        return site_say(MHD_HTTP_BAD_REQUEST,
                        "span must be fit, minute, hour, day or week, and past must be fit, minutes, hour or day");
    }
    struct view view = {{spans[span].value, pasts[past].value}, "application/json", write_json};
    return get_view(site, &view, &site->statuses[span * COUNT_OF(pasts) + past]);
}

struct site_answer site_get(struct site *site, const char *path, struct site_query query) {
    static const struct view metrics = {
        {FORECAST_NONE, PAST_NONE}, "text/plain; version=0.0.4; charset=utf-8", metrics_write};
    if (strcmp(path, "/") == 0) {
        return answer_with(MHD_HTTP_OK, "text/html; charset=utf-8", &site->page.html);
    }
    if (strcmp(path, "/healthz") == 0) {
        return get_health(site->service->engine);
    }
    if (strcmp(path, "/metrics") == 0) {
        return get_view(site, &metrics, &site->metrics);
    }
    return strcmp(path, "/status.json") == 0
               ? get_status(site, query)
               : site_say(MHD_HTTP_NOT_FOUND, "not found; there are /, /metrics and /healthz");
}
