/* The action that runs a transaction, while deadlines pass, the reaper runs and somebody else writes. */
#include "base/clock.h"
#include "doc/number.h"
#include "support/model.h"

enum { STATEMENTS_MAX = 6, STRIDE = IDS / HOT_IDS };

struct trial {
    struct model *m;
    struct model *view; /* What the transaction sees. Nothing dies in it. */
    int64_t number;
    bool has_started;
    int32_t rival_id; /* Written by somebody else since the snapshot, or -1. */
    int32_t key;      /* The one unique key that it gives out. */
    bool took_key;
    bool written[IDS];
    bool deleted[IDS];
};

static bool try_inside(struct trial *t, struct slice command, struct slice *reply, struct error *err) {
    command = served_in_transaction(&t->m->f->op.arena, command, 0, t->number, !t->has_started);
    t->has_started = true;
    return served_try(t->m->served, command, reply, err);
}

static void check_view(struct trial *t) {
    struct model *m = t->m;
    const char *hint = m->lifetimes[AT] != NO_INDEX && below(m, 2) == 0 ? index_names[AT] : INDEX_ID_NAME;
    struct slice find = json("{'find': 'c', 'filter': {'rank': {'$mod': [%d, 0]}}, 'hint': '%s', 'sort': {'_id': %d}}",
                             STRIDE, hint, below(m, 2) == 0 ? 1 : -1);
    struct slice reply = {0};
    assert_ok(try_inside(t, find, &reply, &err));
    int32_t missing = 0;
    for (int32_t id = 0; id < IDS; id += STRIDE) {
        missing += t->view->items[id].fate == LIVE;
    }
    FOR_EACH_FIELD (row, document_get(document_get(reply, "cursor").bytes, "firstBatch").bytes) {
        int32_t id = document_get(row.value.bytes, "_id").int32;
        const struct item *item = &t->view->items[id];
        int64_t version = number_to_saturated_int64(document_get(row.value.bytes, "version"));
        expect(m, item->fate == LIVE && version == item->version, "a transaction saw a wrong document", id);
        m->met->deaths_unseen += !t->written[id] && m->items[id].fate != LIVE;
        missing--;
    }
    expect(m, missing == 0, "a transaction missed a document", -1);
}

static void write_as_rival(struct trial *t) {
    struct model *m = t->m;
    int32_t id = hot_id(m);
    if (m->items[id].fate == LIVE) {
        m->items[id].version = ++m->versions;
        served_run(m->served, json("{'update': 'c', 'updates': [{'q': {'_id': %d}, 'u': {'$set': {'version': "
                                   "{'$number%s': '%d'}}}}]}",
                                   id, m->versions % 2 == 0 ? "Int" : "Long", m->versions));
        t->rival_id = id;
    }
}

static struct slice statement_for(struct model *m, int32_t id, const struct item *item, bool inserts) {
    if (item->fate == ABSENT) {
        return json("{'findAndModify': 'c', 'query': {'_id': %d}, 'remove': true}", id);
    }
    struct slice command =
        json("{'findAndModify': 'c', 'query': {'_id': %d}, 'upsert': %s}", id, inserts ? "true" : "false");
    return document_with(&m->f->op.arena, command, "update", value_document(encode(m, id, item)));
}

/* False if it has rightly aborted the transaction. */
static bool write_inside(struct trial *t) {
    struct model *m = t->m;
    int32_t id = hot_id(m);
    struct item *seen = &t->view->items[id];
    bool inserts = seen->fate != LIVE;
    struct item item = inserts || below(m, 3) > 0 ? random_item(m, false) : (struct item){.fate = ABSENT};
    item.key = item.key % 3 == 1 ? t->key : 0;
    item.first_version = inserts ? item.first_version : seen->first_version;
    bool clashes = m->lifetimes[KEY] != NO_INDEX && key_is_taken(t->view, item.key, id);
    int wanted = id == t->rival_id ? ERROR_WRITE_CONFLICT : clashes ? ERROR_DUPLICATE_KEY : 0;
    struct slice reply;
    struct error err = {0};
    bool ok = try_inside(t, statement_for(m, id, &item, inserts), &reply, &err);
    expect(m, (ok ? 0 : err.code) == wanted, ok ? "a write in a transaction should have failed" : err.message, id);
    t->took_key |= item.key != 0;
    t->written[id] = true;
    t->deleted[id] |= item.fate == ABSENT;
    *seen = item;
    note_deaths(t->view);
    return ok;
}

static void pass_time(struct model *m) {
    m->now_ms += below(m, 4) * 400;
    clock_set_wall_ms(m->now_ms);
    note_deaths(m);
}

static void commit(struct trial *t, const struct model *start) {
    struct model *m = t->m;
    bool is_late = false;
    for (int32_t id = 0; id < IDS; id++) {
        is_late |= t->written[id] && start->items[id].fate == LIVE && m->items[id].fate != LIVE;
    }
    struct slice reply;
    struct error err = {0};
    bool ok = try_inside(t, json("{'commitTransaction': 1, '$db': 'admin'}"), &reply, &err);
    expect(m, is_late ? !ok && err.code == ERROR_WRITE_CONFLICT : ok, ok ? "a late commit succeeded" : err.message, -1);
    m->met->late_commits += !ok;
    m->met->commits += ok;
    m->taken_key = ok && t->took_key && m->lifetimes[KEY] != NO_INDEX ? t->key : 0;
    for (int32_t id = 0; ok && id < IDS; id++) {
        if (t->deleted[id] && m->items[id].fate == LIVE) {
            note_deletion(m, id);
        }
        m->items[id] = t->written[id] ? t->view->items[id] : m->items[id];
    }
}

void transact(struct model *m) {
    static struct model start;
    static struct model view;
    if (m->latest_ms > m->now_ms) {
        return; /* A hiding limit may refuse any deadline. */
    }
    start = view = *m;
    struct trial t = {.m = m, .view = &view, .number = m->step, .rival_id = -1, .key = 1 + below(m, HOT_IDS - 1)};
    check_view(&t);
    write_as_rival(&t);
    for (int32_t left = below(m, STATEMENTS_MAX); left > 0; left--) {
        pass_time(m);
        if (!write_inside(&t)) {
            return;
        }
    }
    pass_time(m);
    if (!m->periodic && below(m, 2) == 0) {
        reap(m);
    }
    check_view(&t);
    struct slice reply;
    if (below(m, 5) == 0) {
        assert_ok(try_inside(&t, json("{'abortTransaction': 1, '$db': 'admin'}"), &reply, &err));
    } else {
        commit(&t, &start);
    }
}
