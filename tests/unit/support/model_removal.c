/* What may and must leave the store. */
#include "data/core/state.h"
#include "store/view.h"
#include "support/model.h"

static bool is_open(const struct model *m, int which) {
    return !m->rules[which].paused && (!m->rules[which].has_hours || (m->now_ms >= 0 && m->now_ms < MINUTE_MS));
}

static bool may_go(const struct model *m, const struct item *item) {
    bool allowed = false;
    for (int which = AT; which <= SEEN; which++) {
        int64_t deadline_ms = deadline_by(m, item, which);
        int64_t keep_ms = m->rules[which].keep_s * 1000;
        bool is_kept = keep_ms > 0 && (deadline_ms > m->now_ms - keep_ms ||
                                       (item->kept_until_ms[which] != 0 && item->kept_until_ms[which] > m->now_ms));
        allowed |= deadline_ms <= m->latest_ms && (m->purges[which] || (is_open(m, which) && !is_kept));
    }
    return allowed;
}

static bool must_go(const struct model *m, const struct item *item) {
    bool required = false;
    for (int which = AT; which <= SEEN; which++) {
        const struct rule *rule = &m->rules[which];
        int64_t vanished_ms = max_int64(deadline_by(m, item, which), rule->keep_s > 0 ? rule->shortened_ms : INT64_MIN);
        required |= is_open(m, which) && !rule->capped && vanished_ms <= m->now_ms - rule->keep_s * 1000;
    }
    return required && !m->brake;
}

void note_removals(struct model *m, const struct model *before) {
    bool stored[IDS] = {0};
    struct store_iterator *iterator =
        store_iterate(store_latest(m->f->engine->store),
                      (struct store_range){.table = documents_table(m->f->collection)}, STORE_FORWARD);
    for (struct store_item item = {0};; stored[document_get(record_decode(item.value).document, "_id").int32] = true) {
        assert_ok(store_next(iterator, &item, &err));
        if (item.key.data == NULL) {
            break;
        }
    }
    store_iterator_close(iterator);
    for (int32_t id = 0; id < IDS; id++) {
        struct item *item = &m->items[id];
        if (item->fate != ABSENT && !stored[id]) {
            expect(m, item->fate == DEAD || (m->removes_live && is_due(m, item)), "a live document was removed", id);
            expect(m, may_go(m, item) || may_go(before, item) || (item->key != 0 && item->key == m->taken_key),
                   "a document was removed that should have been held back", id);
            item->fate = ABSENT;
        }
    }
}

void reap(struct model *m) {
    fixture_reap(m->f);
    m->removes_live = m->periodic && !m->brake;
    note_removals(m, m);
    int64_t stored = 0;
    for (int32_t id = 0; id < IDS; id++) {
        expect(m, m->items[id].fate == ABSENT || !must_go(m, &m->items[id]), "a pass left something expired", id);
        stored += m->items[id].fate != ABSENT;
    }
    expect(m, fixture_stored(m->f) == stored, "something is stored that should not be", -1);
    expect(m, collection_size(m->f->collection).documents == stored, "the count in memory is wrong", -1);
}
