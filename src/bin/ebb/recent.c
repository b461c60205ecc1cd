#include "bin/ebb/recent.h"

#include "bin/ebb/reply.h"

int64_t recent_number(const struct recent *recent, const char *path) {
    return reply_number(recent->latest->status, path);
}

static int64_t per_second(const struct recent *recent, int64_t now, int64_t before) {
    ASSERT(recent->earlier != NULL);
    int64_t elapsed_ms = recent_number(recent, "uptimeMillis") - reply_number(recent->earlier->status, "uptimeMillis");
    return (int64_t)((double)max_int64(now - before, 0) * 1000 / (double)elapsed_ms + 0.5);
}

int64_t recent_rate(const struct recent *recent, const char *path) {
    return recent->earlier == NULL
               ? RATE_UNKNOWN
               : per_second(recent, recent_number(recent, path), reply_number(recent->earlier->status, path));
}

int64_t recent_operations_rate(const struct recent *recent, struct arena *arena) {
    int64_t total = 0;
    FOR_EACH_FIELD (counter, reply_part(recent->latest->status, "opcounters")) {
        total += recent_rate(recent, arena_format(arena, "opcounters.%.*s", SLICE_ARGS(counter.name)));
    }
    return max_int64(total, RATE_UNKNOWN);
}

static bool is_same_run(struct slice earlier, struct slice later) {
    return value_identical(reply_get(earlier, "host"), reply_get(later, "host")) &&
           reply_number(earlier, "pid") == reply_number(later, "pid") &&
           reply_number(earlier, "uptimeMillis") < reply_number(later, "uptimeMillis");
}

void recent_take(struct recent *recent, struct sample *sample) {
    if (sample->has_failed) {
        /* The first failure tells the cause; later ones may say only that libmongoc is waiting to reconnect. */
        sample_free(recent->failure != NULL ? sample : NULL);
        recent->failure = recent->failure != NULL ? recent->failure : sample;
        return;
    }
    sample_free(recent->failure);
    sample_free(recent->earlier);
    recent->failure = NULL;
    recent->earlier = recent->latest;
    recent->latest = sample;
    if (recent->earlier != NULL && !is_same_run(recent->earlier->status, sample->status)) {
        sample_free(recent->earlier);
        recent->earlier = NULL;
    }
}

void recent_free(struct recent *recent) {
    sample_free(recent->latest);
    sample_free(recent->earlier);
    sample_free(recent->failure);
}

/* Both lists are in the server's order, so the search starts where the last one ended. */
int64_t recent_removal_rate(const struct recent *recent, const struct ttl_index *index, struct ttl_indexes earlier,
                            size_t *position) {
    for (size_t tried = 0; tried < earlier.count; tried++) {
        const struct ttl_index *before = &earlier.items[(*position)++ % earlier.count];
        if (strcmp(before->ns.text, index->ns.text) == 0 && strcmp(before->name.text, index->name.text) == 0) {
            return per_second(recent, reply_number(index->fields, "removed.documents"),
                              reply_number(before->fields, "removed.documents"));
        }
    }
    return RATE_UNKNOWN;
}
