/* Holds the engine against a model of the expiry contract that knows nothing of indexes, batches or reapers: a
 * document dies the moment its deadline is seen to have passed, and only the brake brings one back.
 *
 * EBB_SEED and EBB_SEEDS choose the first seed and how many are run. */
#include <inttypes.h>

#include "base/clock.h"
#include "doc/builder.h"
#include "support/fixture.h"

enum { IDS = 1600, HOT_IDS = 12, BULK_SIZE = 700, STEPS = 500, NO_INDEX = -2, NO_LIFETIME = -1 };

enum fate {
    ABSENT,
    LIVE,
    DEAD, /* Expired. It may or may not have been removed yet; the brake shows which. */
};

struct item {
    enum fate fate;
    int64_t dates[2]; /* Two are stored as an array. */
    int date_count;
    int64_t seen_ms; /* Under the second TTL index, if `flagged`. */
    bool flagged;
    int32_t key; /* Under the unique index, or 0. */
    int32_t version;
};

enum { AT, SEEN, KEY, INDEX_COUNT };
static const char *const index_names[] = {"at", "seen", "key"};

struct model {
    struct fixture *f;
    uint64_t seed;
    uint64_t first_seed;
    int step;
    int64_t now_ms;
    bool brake;
    bool periodic;
    int32_t lifetimes[INDEX_COUNT];
    struct item items[IDS];
    int32_t versions;
};

static int64_t range_deletes;

static int32_t below(struct model *m, int32_t bound) {
    return (int32_t)random_below(&m->seed, (uint64_t)bound);
}

static void expect(const struct model *m, bool condition, const char *what, int32_t id) {
    if (!condition) {
        fail_msg("seed %" PRIu64 ", step %d, _id %d: %s", m->first_seed, m->step, id, what);
    }
}

static bool is_due(const struct model *m, const struct item *item) {
    for (int i = 0; m->lifetimes[AT] >= 0 && i < item->date_count; i++) {
        if (item->dates[i] + m->lifetimes[AT] * 1000 <= m->now_ms) {
            return true;
        }
    }
    return m->lifetimes[SEEN] >= 0 && item->flagged && item->seen_ms + m->lifetimes[SEEN] * 1000 <= m->now_ms;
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
    expect(m, clashes ? !ok && err.code == ERROR_DUPLICATE_KEY : ok, "the insert ended wrongly", id);
    if (ok) {
        m->items[id] = item;
    }
}

static void insert_bulk(struct model *m) {
    struct item item = random_item(m, true);
    struct slice documents[BULK_SIZE];
    size_t count = 0;
    for (int32_t first = below(m, IDS - BULK_SIZE), id = first; id < first + BULK_SIZE; id++) {
        if (m->items[id].fate != LIVE) {
            m->items[id] = item;
            documents[count++] = encode(m, id, &item);
        }
    }
    size_t inserted = 0;
    assert_ok(write_insert(&m->f->op, m->f->collection, (struct write_options){0}, documents, count, &inserted, &err));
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
    expect(m, clashes ? !ok && err.code == ERROR_DUPLICATE_KEY : ok && matched == live, "the write ended wrongly", id);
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
    expect(m, clashes ? !ok && err.code == ERROR_DUPLICATE_KEY : ok, "the unique build ended wrongly", -1);
    m->lifetimes[KEY] = ok ? NO_LIFETIME : NO_INDEX;
}

static void change_ttl_index(struct model *m) {
    int which = below(m, 3) == 0 ? SEEN : AT;
    int32_t lifetime_s = below(m, 6);
    if (m->lifetimes[which] == NO_INDEX) {
        struct slice spec =
            which == AT ? json("{'key': {'at': 1}, 'name': 'at'}")
                        : json("{'key': {'seen': -1}, 'name': 'seen', 'partialFilterExpression': {'flagged': true}}");
        lifetime_s = below(m, 4) == 0 ? NO_LIFETIME : lifetime_s;
        spec = document_with(test_arena(), spec, "background", value_bool(below(m, 2) == 0));
        spec = document_with(test_arena(), spec, "expireAfterSeconds",
                             lifetime_s >= 0 ? value_int32(lifetime_s) : value_missing());
        assert_ok(fixture_try_index(m->f, spec, &err));
    } else if (below(m, which == SEEN ? 2 : 6) == 0) {
        fixture_drop_index(m->f, index_names[which]);
        lifetime_s = NO_INDEX;
    } else {
        fixture_set_lifetime(m->f, index_names[which], lifetime_s);
    }
    m->lifetimes[which] = lifetime_s;
}

static struct slice fetch(struct model *m, int32_t id) {
    struct slice document = {0};
    assert_ok(get_by_id(&m->f->op, m->f->collection, value_int32(id), &document, &err));
    return document;
}

static void change_mode(struct model *m) {
    m->brake = below(m, 5) == 0;
    m->periodic = below(m, 4) == 0;
    fixture_configure(m->f, !m->brake, m->periodic ? 60 : 0);
    for (int32_t id = 0; m->brake && id < IDS; id++) {
        if (m->items[id].fate == DEAD) {
            m->items[id].fate = fetch(m, id).size > 0 ? LIVE : ABSENT;
        }
    }
}

static void reap(struct model *m) {
    fixture_reap(m->f);
    if (!m->brake) {
        expire(m);
    }
    int64_t live = 0;
    for (int32_t id = 0; id < IDS; id++) {
        m->items[id].fate = m->items[id].fate == LIVE ? LIVE : ABSENT;
        live += m->items[id].fate == LIVE;
    }
    expect(m, fixture_stored(m->f) == live, "a pass left something expired, or took something live", -1);
    expect(m, collection_size(m->f->collection).documents == live, "the count in memory is wrong", -1);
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
        {insert_one, 20},      {replace_or_delete, 24},  {step_clock, 24}, {insert_bulk, 7}, {reap, 9},
        {change_ttl_index, 8}, {toggle_unique_index, 3}, {change_mode, 4}, {restart, 1},
    };
    static struct model model;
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
        actions[chosen].act(m);
        if (!m->brake && !m->periodic) {
            expire(m);
        }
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
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_histories_keep_the_expiry_contract)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
