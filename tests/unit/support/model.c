#include "support/model.h"

#include "base/clock.h"

const char *const index_names[INDEX_COUNT] = {"at", "seen", "key"};

int32_t below(struct model *m, int32_t bound) {
    return (int32_t)random_below(&m->seed, (uint64_t)bound);
}

void expect(const struct model *m, bool condition, const char *what, int32_t id) {
    if (!condition) {
        fail_msg("seed %" PRIu64 ", step %d, _id %d: %s", m->first_seed, m->step, id, what);
    }
}

int64_t deadline_by(const struct model *m, const struct item *item, int which) {
    int64_t date_ms = which == SEEN && item->flagged ? item->seen_ms : DEADLINE_NEVER;
    for (int i = 0; which == AT && i < item->date_count; i++) {
        date_ms = min_int64(date_ms, item->dates[i]);
    }
    return m->lifetimes[which] >= 0 ? add_saturating(date_ms, m->lifetimes[which] * 1000) : DEADLINE_NEVER;
}

int64_t deadline_of(const struct model *m, const struct item *item) {
    return min_int64(deadline_by(m, item, AT), deadline_by(m, item, SEEN));
}

bool is_due(const struct model *m, const struct item *item) {
    return deadline_of(m, item) <= m->now_ms;
}

bool is_seen_at(const struct model *m, const struct item *item, int64_t at_ms) {
    return item->fate == LIVE && (m->brake || m->periodic || deadline_of(m, item) > at_ms);
}

bool key_is_taken(const struct model *m, int32_t key, int32_t own_id) {
    for (int32_t id = 0; key != 0 && id < IDS; id++) {
        if (id != own_id && m->items[id].fate == LIVE && m->items[id].key == key) {
            return true;
        }
    }
    return false;
}

struct slice encode(struct model *m, int32_t id, const struct item *item) {
    struct builder document = builder_document(&m->f->op.arena);
    builder_add(&document, "_id", value_int32(id));
    builder_add(&document, "rank", value_int32(id));
    if (item->date_count == 2) {
        builder_open_array(&document, "at");
        builder_push(&document, value_date(item->dates[0]));
        builder_push(&document, value_date(item->dates[1]));
        builder_close(&document);
    } else {
        builder_add(&document, "at", item->date_count == 1 ? value_date(item->dates[0]) : value_text("never"));
    }
    builder_add(&document, "seen", value_date(item->seen_ms));
    builder_add(&document, "flagged", value_bool(item->flagged));
    builder_add(&document, "key", item->key != 0 ? value_int32(item->key) : value_missing());
    builder_add(&document, "version", item->version % 2 == 0 ? value_int32(item->version) : value_int64(item->version));
    /* A few are large, so that their changes are stored as patches. */
    static const uint8_t filler[10 * KIB];
    builder_add(&document, "page",
                id % (4 * (IDS / HOT_IDS)) == 0 ? value_string(slice_of(filler, sizeof filler)) : value_missing());
    return builder_finish(&document);
}

bool is_refusal(struct model *m, bool ok, const struct error *err, bool whatever_the_clock) {
    if (ok || err->code != ERROR_OPERATION_FAILED) {
        return false;
    }
    bool has_cause = false;
    for (int32_t id = 0; id < IDS; id++) {
        has_cause |= m->items[id].fate == DEAD && (whatever_the_clock || !is_due(m, &m->items[id]));
    }
    expect(m, has_cause, err->message, -1);
    m->met->refusals++;
    return true;
}

bool met_hiding_limit(struct model *m, bool ok, const struct error *err) {
    return m->latest_ms > m->now_ms && is_refusal(m, ok, err, true);
}

void note_deaths(struct model *m) {
    m->latest_ms = max_int64(m->latest_ms, m->now_ms);
    for (int32_t id = 0; id < IDS; id++) {
        if (m->items[id].fate == LIVE && !is_seen_at(m, &m->items[id], m->now_ms)) {
            m->items[id].fate = DEAD;
        }
    }
}

int32_t approach_a_death(struct model *m) {
    int32_t first = below(m, IDS);
    int64_t first_ms = m->now_ms + 3000;
    for (int32_t id = 0; id < IDS; id++) {
        if (m->items[id].fate == LIVE && !is_due(m, &m->items[id]) && deadline_of(m, &m->items[id]) < first_ms) {
            first = id;
            first_ms = deadline_of(m, &m->items[id]);
        }
    }
    if (first_ms < m->now_ms + 3000) {
        m->now_ms = max_int64(m->now_ms, first_ms - 1 - below(m, 8));
        clock_set_wall_ms(m->now_ms);
    }
    return first;
}

bool try_while_time_passes(struct model *m, struct slice command, struct slice *reply, int64_t *end_ms,
                           struct error *err) {
    clock_set_ticking(true);
    bool ok = served_try(m->served, command, reply, err);
    clock_set_ticking(false);
    *end_ms = clock_wall_ms();
    return ok;
}
