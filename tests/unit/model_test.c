/* Holds the engine against a model of the expiry contract that knows nothing of indexes, batches or reapers: a
 * document dies the moment its deadline is seen to have passed, and only the brake brings one back. A dead
 * document leaves the store only when an index that has expired it allows that, on a purge, or for its key.
 *
 * EBB_SEED and EBB_SEEDS choose the first seed and how many are run. */
#include <inttypes.h>

#include "base/clock.h"
#include "data/core/state.h"
#include "doc/builder.h"
#include "store/view.h"
#include "support/fixture.h"

enum { IDS = 1600, HOT_IDS = 12, BULK_SIZE = 700, STEPS = 500, NO_INDEX = -2, NO_LIFETIME = -1 };

enum { AT, SEEN, KEY, INDEX_COUNT };

enum fate {
    ABSENT,
    LIVE,
    DEAD, /* Expired, and still stored. */
};

struct item {
    enum fate fate;
    int64_t dates[2]; /* Two are stored as an array. */
    int date_count;
    int64_t seen_ms; /* Under the second TTL index, if `flagged`. */
    bool flagged;
    int32_t key; /* Under the unique index, or 0. */
    int32_t version;
    int64_t kept_until_ms[SEEN + 1]; /* Unless 0: it died of a shortened lifetime, while keepSeconds was set. */
};

static const char *const index_names[] = {"at", "seen", "key"};

struct rule {
    bool paused;
    bool capped;
    bool has_hours; /* The first minute of the day. */
    int32_t keep_s;
    int64_t shortened_ms;
};

struct model {
    struct fixture *f;
    uint64_t seed;
    uint64_t first_seed;
    int step;
    int64_t now_ms;
    bool brake;
    bool periodic;
    int32_t lifetimes[INDEX_COUNT];
    struct rule rules[SEEN + 1];
    int64_t latest_ms; /* That the clock has shown. */
    int32_t taken_key; /* By the current step, or 0. */
    bool removes_live; /* The current step is a pass or a purge in periodic mode. */
    bool purges[SEEN + 1];
    struct item items[IDS];
    int32_t versions;
};

static int64_t range_deletes;
static int64_t refusals;

static int32_t below(struct model *m, int32_t bound) {
    return (int32_t)random_below(&m->seed, (uint64_t)bound);
}

static void expect(const struct model *m, bool condition, const char *what, int32_t id) {
    if (!condition) {
        fail_msg("seed %" PRIu64 ", step %d, _id %d: %s", m->first_seed, m->step, id, what);
    }
}

static int64_t deadline_by(const struct model *m, const struct item *item, int which) {
    int64_t date_ms = which == SEEN && item->flagged ? item->seen_ms : DEADLINE_NEVER;
    for (int i = 0; which == AT && i < item->date_count; i++) {
        date_ms = min_int64(date_ms, item->dates[i]);
    }
    return m->lifetimes[which] >= 0 ? add_saturating(date_ms, m->lifetimes[which] * 1000) : DEADLINE_NEVER;
}

static bool is_due(const struct model *m, const struct item *item) {
    return min_int64(deadline_by(m, item, AT), deadline_by(m, item, SEEN)) <= m->now_ms;
}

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

/* Sees what has left the store, and whether it was allowed to under the rules of `m` or of `before`. */
static void note_removals(struct model *m, const struct model *before) {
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

/* Whether a step was refused for the sake of dead documents that the clock, under the rules of `m`, would show. */
static bool is_refusal(struct model *m, bool ok, const struct error *err, bool whatever_the_clock) {
    if (ok || err->code != ERROR_OPERATION_FAILED) {
        return false;
    }
    bool has_cause = false;
    for (int32_t id = 0; id < IDS; id++) {
        has_cause |= m->items[id].fate == DEAD && (whatever_the_clock || !is_due(m, &m->items[id]));
    }
    expect(m, has_cause, err->message, -1);
    refusals++;
    return true;
}

/* A floor refuses new deadlines, but only while the clock is behind where it has been. */
static bool met_floor(struct model *m, bool ok, const struct error *err) {
    return m->latest_ms > m->now_ms && is_refusal(m, ok, err, true);
}

static void expire(struct model *m) {
    for (int32_t id = 0; id < IDS; id++) {
        if (m->items[id].fate == LIVE && is_due(m, &m->items[id])) {
            m->items[id].fate = DEAD;
        }
    }
}

static struct slice encode(struct model *m, int32_t id, const struct item *item) {
    struct builder document = builder_document(&m->f->op.arena);
    builder_add(&document, "_id", value_int32(id));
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
    return builder_finish(&document);
}

static struct item random_item(struct model *m, bool plain) {
    struct item item = {.fate = LIVE, .date_count = plain ? 1 : below(m, 3), .version = ++m->versions};
    item.dates[0] = m->now_ms + (below(m, 16) - 6) * 500;
    item.dates[1] = m->now_ms + (below(m, 16) - 6) * 500;
    item.seen_ms = m->now_ms + (below(m, 16) - 6) * 500;
    item.flagged = !plain && below(m, 3) == 0;
    item.key = plain ? 0 : below(m, HOT_IDS);
    return item;
}

/* Hot ids lie among the bulk, so that runs of expired documents have live ones in them. */
static int32_t hot_id(struct model *m) {
    return below(m, HOT_IDS) * (IDS / HOT_IDS);
}

static bool key_is_taken(const struct model *m, int32_t key, int32_t own_id) {
    for (int32_t id = 0; key != 0 && id < IDS; id++) {
        if (id != own_id && m->items[id].fate == LIVE && m->items[id].key == key) {
            return true;
        }
    }
    return false;
}

static void insert_one(struct model *m) {
    int32_t id = hot_id(m);
    struct item item = random_item(m, false);
    bool clashes = m->items[id].fate == LIVE || (m->lifetimes[KEY] != NO_INDEX && key_is_taken(m, item.key, id));
    struct error err = {0};
    bool ok = put_new(&m->f->op, m->f->collection, encode(m, id, &item), &err);
    m->taken_key = ok && m->lifetimes[KEY] != NO_INDEX ? item.key : 0;
    expect(m, met_floor(m, ok, &err) || (clashes ? !ok && err.code == ERROR_DUPLICATE_KEY : ok),
           "the insert ended wrongly", id);
    if (ok) {
        m->items[id] = item;
    }
}

static void insert_bulk(struct model *m) {
    struct item item = random_item(m, true);
    struct slice documents[BULK_SIZE] = {0};
    size_t count = 0;
    for (int32_t first = below(m, IDS - BULK_SIZE), id = first; id < first + BULK_SIZE; id++) {
        if (m->items[id].fate != LIVE) {
            documents[count++] = encode(m, id, &item);
        }
    }
    size_t inserted = 0;
    struct error err = {0};
    bool ok = write_insert(&m->f->op, m->f->collection, (struct write_options){0}, documents, count, &inserted, &err);
    expect(m, ok || met_floor(m, ok, &err), err.message, -1);
    for (size_t i = 0; i < inserted; i++) {
        m->items[document_get(documents[i], "_id").int32] = item;
    }
}

static void replace_or_delete(struct model *m) {
    int32_t id = hot_id(m);
    bool deletes = below(m, 4) == 0;
    struct item item = deletes ? (struct item){.fate = ABSENT} : random_item(m, false);
    bool live = m->items[id].fate == LIVE;
    bool clashes = live && m->lifetimes[KEY] != NO_INDEX && key_is_taken(m, item.key, id);
    bool matched = false;
    struct error err = {0};
    bool ok = put_over(&m->f->op, m->f->collection, value_int32(id), deletes ? (struct slice){0} : encode(m, id, &item),
                       &matched, &err);
    m->taken_key = matched && m->lifetimes[KEY] != NO_INDEX ? item.key : 0;
    expect(m, met_floor(m, ok, &err) || (clashes ? !ok && err.code == ERROR_DUPLICATE_KEY : ok && matched == live),
           "the write ended wrongly", id);
    if (matched) {
        m->items[id] = item;
    }
}

static void step_clock(struct model *m) {
    static const int64_t steps_ms[] = {1, 499, 500, 500, 1000, 1000, 2500, 8000, -1, -500, -6000};
    m->now_ms += steps_ms[below(m, COUNT_OF(steps_ms))];
    clock_set_wall_ms(m->now_ms);
}

static void toggle_unique_index(struct model *m) {
    if (m->lifetimes[KEY] != NO_INDEX) {
        fixture_drop_index(m->f, "key");
        m->lifetimes[KEY] = NO_INDEX;
        return;
    }
    bool clashes = false;
    for (int32_t id = 0; id < IDS; id++) {
        clashes |= m->items[id].fate == LIVE && key_is_taken(m, m->items[id].key, id);
    }
    struct error err = {0};
    bool ok = fixture_try_index(m->f, json("{'key': {'key': 1}, 'name': 'key', 'unique': true, 'sparse': true}"), &err);
    expect(m, clashes ? !ok && err.code == ERROR_DUPLICATE_KEY : ok || is_refusal(m, ok, &err, true),
           "the unique build ended wrongly", -1);
    m->lifetimes[KEY] = ok ? NO_LIFETIME : NO_INDEX;
}

static void create_ttl_index(struct model *m, int which, int32_t lifetime_s) {
    struct slice spec =
        which == AT ? json("{'key': {'at': 1}, 'name': 'at'}")
                    : json("{'key': {'seen': -1}, 'name': 'seen', 'partialFilterExpression': {'flagged': true}}");
    spec = document_with(test_arena(), spec, "background", value_bool(below(m, 2) == 0));
    spec = document_with(test_arena(), spec, "expireAfterSeconds",
                         lifetime_s >= 0 ? value_int32(lifetime_s) : value_missing());
    struct error err = {0};
    bool ok = fixture_try_index(m->f, spec, &err);
    expect(m, ok || met_floor(m, ok, &err), err.message, -1);
    m->lifetimes[which] = ok ? lifetime_s : NO_INDEX;
    m->rules[which] = (struct rule){.shortened_ms = INT64_MIN};
}

static void note_shortening(struct model *m, int which, const bool *was_due) {
    int64_t until_ms = m->now_ms + m->rules[which].keep_s * 1000;
    m->rules[which].shortened_ms = max_int64(m->rules[which].shortened_ms, m->now_ms);
    for (int32_t id = 0; id < IDS; id++) {
        int64_t *kept_until_ms = &m->items[id].kept_until_ms[which];
        bool dies = !was_due[id] && deadline_by(m, &m->items[id], which) <= m->now_ms;
        *kept_until_ms = dies ? until_ms : *kept_until_ms > m->now_ms ? min_int64(*kept_until_ms, until_ms) : 0;
    }
}

static void change_ttl_index(struct model *m) {
    int which = below(m, 3) == 0 ? SEEN : AT;
    int32_t old_s = m->lifetimes[which];
    int32_t new_s = below(m, 6);
    if (old_s == NO_INDEX) {
        create_ttl_index(m, which, below(m, 4) == 0 ? NO_LIFETIME : new_s);
        return;
    }
    bool was_due[IDS];
    for (int32_t id = 0; id < IDS; id++) {
        was_due[id] = deadline_by(m, &m->items[id], which) <= m->now_ms;
    }
    new_s = below(m, which == SEEN ? 2 : 6) == 0 ? NO_INDEX : new_s;
    m->purges[which] = below(m, 4) == 0;
    struct error err = {0};
    bool ok = fixture_try_lifetime(m->f, index_names[which], new_s >= 0 ? value_int32(new_s) : value_missing(),
                                   m->purges[which], &err);
    m->lifetimes[which] = new_s;
    bool shortens = new_s >= 0 && (old_s < 0 || new_s < old_s);
    expect(m, ok || (shortens ? met_floor(m, ok, &err) : !m->purges[which] && is_refusal(m, ok, &err, false)),
           err.message, -1);
    m->lifetimes[which] = ok ? new_s : old_s;
    if (ok && shortens) {
        note_shortening(m, which, was_due);
    }
}

static void steer(struct model *m) {
    int which = below(m, 3) == 0 ? SEEN : AT;
    if (m->lifetimes[which] < 0) {
        return;
    }
    if (!m->brake && below(m, 5) == 0) {
        m->purges[which] = true;
        m->removes_live = m->periodic;
        fixture_purge(m->f, index_names[which]);
        return;
    }
    struct rule *rule = &m->rules[which];
    *rule = (struct rule){.paused = below(m, 4) == 0,
                          .capped = below(m, 6) == 0,
                          .has_hours = below(m, 5) == 0,
                          .keep_s = below(m, 3) == 0 ? 1 + below(m, 6) : 0,
                          .shortened_ms = rule->shortened_ms};
    for (int32_t id = 0; id < IDS; id++) {
        m->items[id].kept_until_ms[which] = 0;
    }
    fixture_steer(m->f, index_names[which],
                  json("{'paused': %s, 'maxPerSecond': %d, 'hours': %s, 'keepSeconds': %d}",
                       rule->paused ? "true" : "false", rule->capped ? 1200 : 0,
                       rule->has_hours ? "{'from': '00:00', 'to': '00:01'}" : "false", rule->keep_s));
}

static struct slice fetch(struct model *m, int32_t id) {
    struct slice document = {0};
    assert_ok(get_by_id(&m->f->op, m->f->collection, value_int32(id), &document, &err));
    return document;
}

static void change_mode(struct model *m) {
    struct expiry_settings settings = {.enabled = below(m, 5) != 0, .sleep_s = below(m, 4) == 0 ? 60 : 0};
    struct error err = {0};
    bool ok = expiry_configure(m->f->expiry, &m->f->op, settings, &err);
    expect(m, ok || (settings.enabled && settings.sleep_s > 0 && is_refusal(m, ok, &err, true)), err.message, -1);
    if (ok) {
        m->f->options.settings = settings;
        m->brake = !settings.enabled;
        m->periodic = settings.sleep_s > 0;
    }
    for (int32_t id = 0; m->brake && id < IDS; id++) {
        m->items[id].fate = m->items[id].fate == DEAD ? LIVE : m->items[id].fate;
    }
}

static void reap(struct model *m) {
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

static void restart(struct model *m) {
    range_deletes += expiry_metrics(m->f->expiry).range_deletes;
    m->now_ms += (below(m, 5) - 2) * 2000;
    fixture_restart_at(m->f, m->now_ms);
}

static void check_reads(struct model *m) {
    int64_t live = 0;
    int64_t flagged = 0;
    int64_t keyed = 0;
    int64_t dates = 0;
    for (int32_t id = 0; id < IDS; id++) {
        const struct item *item = &m->items[id];
        bool is_live = item->fate == LIVE;
        if (id % (IDS / HOT_IDS) == 0) {
            struct slice expected = is_live ? encode(m, id, item) : (struct slice){0};
            expect(m, slice_equal(fetch(m, id), expected), "a read by _id is wrong", id);
        }
        live += is_live;
        flagged += is_live && item->flagged;
        keyed += is_live && item->key != 0;
        dates += is_live ? 1 + (item->date_count == 2 && item->dates[0] != item->dates[1]) : 0;
    }
    const int64_t entries[INDEX_COUNT] = {[AT] = dates, [SEEN] = flagged, [KEY] = keyed};
    int which = below(m, INDEX_COUNT);
    expect(m, fixture_count(m->f, NULL) == live, "a scan is wrong", -1);
    expect(m, m->lifetimes[which] == NO_INDEX || fixture_count(m->f, index_names[which]) == entries[which],
           "an index scan is wrong", -1);
}

static void run_seed(uint64_t seed) {
    static const struct {
        void (*act)(struct model *m);
        int32_t percent;
    } actions[] = {
        {insert_one, 18}, {replace_or_delete, 22}, {step_clock, 24},         {steer, 4},       {insert_bulk, 7},
        {reap, 9},        {change_ttl_index, 8},   {toggle_unique_index, 3}, {change_mode, 4}, {restart, 1},
    };
    static struct model model;
    static struct model before;
    struct model *m = &model;
    *m = (struct model){.seed = seed, .first_seed = seed, .lifetimes = {NO_INDEX, NO_INDEX, NO_INDEX}};
    m->f = fixture_open(REAPER_HELD, "{}");
    for (m->step = 0; m->step < STEPS; m->step++) {
        size_t chosen = 0;
        for (int32_t roll = below(m, 100); roll >= actions[chosen].percent; chosen++) {
            roll -= actions[chosen].percent;
        }
        if (m->step % 2 == 0) {
            fixture_seem_quiet(m->f);
        }
        before = *m;
        actions[chosen].act(m);
        m->latest_ms = max_int64(m->latest_ms, m->now_ms);
        if (!m->brake && !m->periodic) {
            expire(m);
        }
        memcpy(before.purges, m->purges, sizeof before.purges);
        note_removals(m, &before);
        m->taken_key = 0;
        m->removes_live = m->purges[AT] = m->purges[SEEN] = false;
        check_reads(m);
        arena_reset(&m->f->op.arena);
    }
    range_deletes += expiry_metrics(m->f->expiry).range_deletes;
    fixture_close(m->f);
}

static uint64_t setting(const char *name, uint64_t usual) {
    const char *text = getenv(name);
    return text != NULL ? strtoull(text, NULL, 10) : usual;
}

TEST(random_histories_keep_the_expiry_contract) {
    uint64_t first = setting("EBB_SEED", 1);
    for (uint64_t seed = first; seed < first + setting("EBB_SEEDS", 10); seed++) {
        run_seed(seed);
    }
    assert_true(range_deletes > 0);
    assert_true(refusals > 0 || getenv("EBB_SEEDS") != NULL); /* A few seeds may meet none. */
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_histories_keep_the_expiry_contract)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
