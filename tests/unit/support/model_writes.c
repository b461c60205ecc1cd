/* The actions that write documents. */
#include "doc/number.h"
#include "support/model.h"

enum { BULK_SIZE = 700, DEATHS_PER_MS = 4 };

struct item random_item(struct model *m, bool plain) {
    struct item item = {.fate = LIVE, .date_count = plain ? 1 : below(m, 3), .version = ++m->versions};
    item.first_version = item.version;
    item.dates[0] = m->now_ms + (below(m, 16) - 6) * 500;
    item.dates[1] = m->now_ms + (below(m, 16) - 6) * 500;
    item.seen_ms = m->now_ms + (below(m, 16) - 6) * 500;
    item.flagged = !plain && below(m, 3) == 0;
    item.key = plain ? 0 : below(m, HOT_IDS);
    return item;
}

/* Hot ids lie among the bulk, so that runs of expired documents have live ones in them. */
int32_t hot_id(struct model *m) {
    return below(m, HOT_IDS) * (IDS / HOT_IDS);
}

static int64_t count_in(struct slice reply) {
    struct value count = document_get(reply, "n");
    return value_is_missing(count) ? 0 : number_to_saturated_int64(count);
}

/* Sends {<name>: "c", <field>: documents}, and gives its n. */
static bool try_write(struct model *m, const char *name, const char *field, const struct slice *documents, size_t count,
                      int64_t *written, struct error *err) {
    struct builder command = builder_document(&m->f->op.arena);
    builder_add(&command, name, value_text("c"));
    builder_open_array(&command, field);
    for (size_t i = 0; i < count; i++) {
        builder_push(&command, value_document(documents[i]));
    }
    builder_close(&command);
    struct slice reply;
    bool ok = served_try(m->served, builder_finish(&command), &reply, err);
    *written = count_in(reply);
    return ok;
}

void insert_one(struct model *m) {
    int32_t id = hot_id(m);
    struct item item = random_item(m, false);
    bool clashes = m->items[id].fate == LIVE || (m->lifetimes[KEY] != NO_INDEX && key_is_taken(m, item.key, id));
    struct error err = {0};
    struct slice document = encode(m, id, &item);
    int64_t inserted = 0;
    bool ok = try_write(m, "insert", "documents", &document, 1, &inserted, &err);
    m->taken_key = ok && m->lifetimes[KEY] != NO_INDEX ? item.key : 0;
    expect(m, met_hiding_limit(m, ok, &err) || (clashes ? !ok && err.code == ERROR_DUPLICATE_KEY : ok),
           "the insert ended wrongly", id);
    if (ok) {
        m->items[id] = item;
    }
}

/* They die one after another, in the order of their ids. */
void insert_bulk(struct model *m) {
    struct item item = random_item(m, true);
    int64_t first_ms = item.dates[0];
    int32_t first = below(m, IDS - BULK_SIZE);
    struct slice documents[BULK_SIZE] = {0};
    size_t count = 0;
    for (int32_t id = first; id < first + BULK_SIZE; id++) {
        item.dates[0] = first_ms + (id - first) / DEATHS_PER_MS;
        if (m->items[id].fate != LIVE) {
            documents[count++] = encode(m, id, &item);
        }
    }
    int64_t inserted = 0;
    struct error err = {0};
    bool ok = count == 0 || try_write(m, "insert", "documents", documents, count, &inserted, &err);
    expect(m, ok || met_hiding_limit(m, ok, &err), err.message, -1);
    for (int64_t i = 0; i < inserted; i++) {
        item.dates[0] = document_get(documents[i], "at").int64;
        m->items[document_get(documents[i], "_id").int32] = item;
    }
}

void replace_or_delete(struct model *m) {
    int32_t id = hot_id(m);
    bool deletes = below(m, 4) == 0;
    struct item item = deletes ? (struct item){.fate = ABSENT} : random_item(m, false);
    bool live = m->items[id].fate == LIVE;
    bool clashes = live && m->lifetimes[KEY] != NO_INDEX && key_is_taken(m, item.key, id);
    item.first_version = m->items[id].first_version;
    struct slice statement = deletes ? json("{'q': {'_id': %d}, 'limit': 1}", id)
                                     : document_with(&m->f->op.arena, json("{'q': {'_id': %d}}", id), "u",
                                                     value_document(encode(m, id, &item)));
    int64_t matched = 0;
    struct error err = {0};
    bool ok =
        try_write(m, deletes ? "delete" : "update", deletes ? "deletes" : "updates", &statement, 1, &matched, &err);
    m->taken_key = matched && m->lifetimes[KEY] != NO_INDEX ? item.key : 0;
    expect(m,
           met_hiding_limit(m, ok, &err) || (clashes ? !ok && err.code == ERROR_DUPLICATE_KEY : ok && matched == live),
           "the write ended wrongly", id);
    if (matched && deletes) {
        note_deletion(m, id);
    } else if (matched) {
        m->items[id] = item;
    }
}

static const char *setting_date(int64_t date_ms) {
    return arena_format(test_arena(), "{'$set': {'at': {'$date': {'$numberLong': '%" PRId64 "'}}}}", date_ms);
}

static void note_date(struct item *item, int64_t date_ms) {
    item->dates[0] = date_ms;
    item->date_count = 1;
    item->kept_until_ms[AT] = item->kept_until_ms[SEEN] = 0;
}

/* Puts off, or brings forward, the deadlines of documents that a cursor may hold. */
void refresh_range(struct model *m) {
    const struct open_cursor *cursor = &m->cursors[below(m, CURSORS)];
    int32_t from =
        cursor->id != 0 && cursor->count > 0 ? cursor->rows[cursor->count - 1].id - below(m, 20) : below(m, IDS);
    int64_t date_ms = m->latest_ms + (below(m, 4) == 0 ? 1 : 20000);
    struct slice statement = json("{'q': {'rank': {'$gte': %d, '$lt': %d}}, 'u': %s, 'multi': true}", from, from + 20,
                                  setting_date(date_ms));
    int64_t matched = 0;
    assert_ok(try_write(m, "update", "updates", &statement, 1, &matched, &err));
    for (int32_t id = from < 0 ? 0 : from; id < from + 20 && id < IDS; id++) {
        if (m->items[id].fate == LIVE) {
            note_date(&m->items[id], date_ms);
            matched--;
        }
    }
    expect(m, matched == 0, "an update of many matched wrongly", from);
}

/* A findAndModify of the least rank from some point on, while that very document dies. */
void modify_first(struct model *m) {
    int32_t from = approach_a_death(m);
    bool removes = below(m, 3) == 0;
    bool upserts = !removes && below(m, 2) == 0;
    int64_t date_ms = max_int64(m->latest_ms, m->now_ms) + 5000;
    struct slice command =
        json("{'findAndModify': 'c', 'query': {'rank': {'$gte': %d}}, 'sort': {'%s': 1}, 'upsert': %s, '%s': %s}", from,
             below(m, 4) == 0 ? "_id" : "rank", upserts ? "true" : "false", removes ? "remove" : "update",
             removes ? "true" : setting_date(date_ms));
    struct slice reply = {0};
    int64_t end_ms = 0;
    assert_ok(try_while_time_passes(m, command, &reply, &end_ms, &err));
    struct value value = document_get(reply, "value");
    int32_t chosen = value.type == BSON_TYPE_DOCUMENT ? document_get(value.bytes, "_id").int32 : IDS;
    for (int32_t id = from; id < chosen; id++) {
        expect(m, !is_seen_at(m, &m->items[id], end_ms), "a sorted write passed over a live document", id);
        m->met->candidates_passed_over += is_seen_at(m, &m->items[id], m->now_ms);
    }
    if (chosen < IDS) {
        expect(m, chosen >= from && is_seen_at(m, &m->items[chosen], m->now_ms), "a write took a dead document",
               chosen);
        if (removes) {
            note_deletion(m, chosen);
        } else {
            note_date(&m->items[chosen], date_ms);
        }
    } else if (upserts) {
        reply = served_run(m->served,
                           json("{'delete': 'c', 'deletes': [{'q': {'_id': {'$type': 'objectId'}}, 'limit': 0}]}"));
        expect(m, count_in(reply) == 1, "an upsert neither matched nor inserted", from);
    }
    m->now_ms = end_ms;
}
