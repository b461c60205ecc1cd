#include "command/monitor/refusals.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"

enum { LISTED_MAX = 100, LOG_PERIOD_US = 60 * 1000 * 1000 };

struct refusal {
    struct error error; /* Without details. */
    int64_t count;
    int64_t next_log_us;
};

struct refusals {
    pthread_mutex_t mutex;
    int64_t total;
    size_t listed;
    struct refusal list[LISTED_MAX];
};

struct refusals *refusals_new(void) {
    struct refusals *refusals = memory_zeroed(sizeof *refusals);
    pthread_mutex_init(&refusals->mutex, NULL);
    return refusals;
}

void refusals_free(struct refusals *refusals) {
    if (refusals != NULL) {
        pthread_mutex_destroy(&refusals->mutex);
        free(refusals);
    }
}

/* In a full list a new message replaces the one that was logged longest ago, so that old typing mistakes cannot fill
 * the list for good. NULL if that would break REFUSAL-2. */
static struct refusal *find_place(struct refusals *refusals, const struct error *err, int64_t now_us) {
    struct refusal *oldest = refusals->list;
    for (struct refusal *place = refusals->list; place < refusals->list + refusals->listed; place++) {
        if (strcmp(place->error.message, err->message) == 0) {
            return place;
        }
        oldest = place->next_log_us < oldest->next_log_us ? place : oldest;
    }
    struct refusal *place = refusals->listed < LISTED_MAX ? &refusals->list[refusals->listed++] : oldest;
    if (place->next_log_us > now_us) {
        return NULL;
    }
    *place = (struct refusal){0};
    error_fill(&place->error, err->code, "%s", err->message);
    return place;
}

void refusals_note(struct refusals *refusals, const char *client, const char *ns, const struct error *err) {
    if (!err->is_unsupported) {
        return;
    }
    int64_t now_us = clock_steady_us();
    pthread_mutex_lock(&refusals->mutex);
    refusals->total++;
    struct refusal *place = find_place(refusals, err, now_us);
    int64_t count = place != NULL ? ++place->count : 0;
    bool is_due = place != NULL && place->next_log_us <= now_us;
    if (is_due) {
        place->next_log_us = now_us + LOG_PERIOD_US;
    }
    pthread_mutex_unlock(&refusals->mutex);
    if (is_due) {
        logger_write(LOGGER_WARNING, "COMMAND", "refused %s%s%s (%" PRId64 " so far): %s", client,
                     ns != NULL ? " on " : "", ns != NULL ? ns : "", count, err->message);
    }
}

void refusals_report(struct refusals *refusals, struct builder *out) {
    pthread_mutex_lock(&refusals->mutex);
    builder_add(out, "total", value_int64(refusals->total));
    builder_open_array(out, "features");
    for (const struct refusal *place = refusals->list; place < refusals->list + refusals->listed; place++) {
        builder_open_document(out, NULL);
        builder_add(out, "errmsg", value_text(place->error.message));
        builder_add(out, "code", value_int32(place->error.code));
        builder_add(out, "count", value_int64(place->count));
        builder_close(out);
    }
    builder_close(out);
    pthread_mutex_unlock(&refusals->mutex);
}
