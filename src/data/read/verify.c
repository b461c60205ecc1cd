#include "data/read/verify.h"

#include "data/core/state.h"
#include "data/read/read.h"
#include "data/schema/entry.h"
#include "data/series/blocks.h"
#include "doc/key.h"
#include "doc/match/match.h"
#include "doc/validate.h"
#include "store/batch.h"
#include "store/view.h"

struct verifier {
    struct read read; /* For its schema and snapshot. Expired documents are checked too, so it reads the store. */
    struct verify_report *report;
    const struct index **indexes; /* For each of the report's. */
    int64_t *found;               /* Entries that a document accounts for, for each of the report's indexes. */
    struct arena scratch;
    struct codec codec;
    bool has_renewed; /* Counts that were taken in different snapshots cannot be compared. */
};

static bool is_well_stored(struct verifier *verifier, struct store_item item) {
    struct error err;
    if (!document_validate(item.value, &err)) {
        return false;
    }
    struct buffer key = {.arena = &verifier->scratch};
    key_add(&key, document_get(item.value, "_id"), verifier->read.schema->collation);
    const struct schema *schema = verifier->read.schema;
    return schema->capped || (schema->ids_collide ? slice_starts_with(item.key, buffer_slice(&key))
                                                  : slice_equal(item.key, buffer_slice(&key)));
}

/* Of a stored document, or a block of readings. */
static bool expected_entries(struct verifier *verifier, const struct index *index, struct store_item item,
                             struct entries *out, struct error *err) {
    const struct schema *schema = verifier->read.schema;
    return schema->series != NULL
               ? block_entries(schema, index, item, &verifier->scratch, out, err)
               : entries_of(index, item.key, record_decode(item.value).document, &verifier->scratch, out, err);
}

static size_t fields_size(const struct verifier *verifier, const struct index *index, struct slice key) {
    return verifier->read.schema->series != NULL ? key_size(key, false) : entry_fields_size(index, key);
}

static bool check_entries(struct verifier *verifier, size_t at, struct store_item item, struct error *err) {
    const struct index *index = verifier->indexes[at];
    struct verify_index *result = &verifier->report->indexes[at];
    struct entries entries;
    if (!expected_entries(verifier, index, item, &entries, err) || (entries.multikey & ~index->multikey) != 0) {
        result->missing++;
    }
    for (size_t i = 0; i < entries.count; i++) {
        struct slice stored;
        if (!store_get(verifier->read.view, index_table(verifier->read.collection, index), entries.items[i].key,
                       &verifier->scratch, &stored, err)) {
            return false;
        }
        verifier->found[at] += stored.data != NULL;
        result->missing += stored.data == NULL || !slice_equal(stored, entries.items[i].value);
    }
    return true;
}

static bool check_all_entries(struct verifier *verifier, struct store_item item, struct error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < verifier->report->index_count; i++) {
        ok = check_entries(verifier, i, item, err);
    }
    return ok;
}

static bool check_block(struct verifier *verifier, struct store_item item, struct error *err) {
    const struct timeseries *series = verifier->read.schema->series;
    struct block block = block_open(item.value, &verifier->scratch, &verifier->codec);
    verifier->report->documents += (int64_t)block.header.count;
    verifier->report->bytes += block_document_bytes(series, &block.header);
    bool is_sound = blocks_verify(series, item.key, &block);
    verifier->report->invalid_documents += !is_sound;
    return !is_sound || check_all_entries(verifier, item, err);
}

static bool check_document(struct verifier *verifier, struct store_item item, struct error *err) {
    if (verifier->read.schema->series != NULL) {
        return check_block(verifier, item, err);
    }
    struct verify_report *report = verifier->report;
    item.value = record_decode(item.value).document;
    report->documents++;
    report->bytes += (int64_t)item.value.size;
    if (!is_well_stored(verifier, item)) {
        report->invalid_documents++;
        return true;
    }
    const struct match *validator = verifier->read.schema->validator;
    bool complies = true;
    if (validator != NULL && !match_test(validator, item.value, &verifier->scratch, NULL, &complies, err)) {
        complies = false;
    }
    report->noncompliant_documents += !complies;
    return check_all_entries(verifier, item, err);
}

static struct store_iterator *iterate(const struct verifier *verifier, const struct index *index, struct slice lower) {
    struct store_range range = {index_table(verifier->read.collection, index), lower};
    return store_iterate(verifier->read.view, range, STORE_FORWARD_ONCE);
}

/* Reads *item, or what now follows it, from a new snapshot. */
static bool renew(struct verifier *verifier, const struct index *index, struct store_iterator **iterator,
                  struct store_item *item, struct error *err) {
    struct slice key = arena_copy(&verifier->scratch, item->key);
    store_iterator_close(*iterator);
    verifier->has_renewed = true;
    *iterator = read_renew(&verifier->read, err) ? iterate(verifier, index, key) : NULL;
    return *iterator != NULL && store_next(*iterator, item, err);
}

static bool check_documents(struct verifier *verifier, struct error *err) {
    struct store_iterator *iterator = iterate(verifier, NULL, (struct slice){0});
    struct store_item item;
    bool ok = store_next(iterator, &item, err);
    while (ok && item.key.data != NULL) {
        ok = read_should_renew(&verifier->read)
                 ? renew(verifier, NULL, &iterator, &item, err)
                 : operation_check(verifier->read.op, err) && check_document(verifier, item, err) &&
                       store_next(iterator, &item, err);
        arena_reset(&verifier->scratch);
    }
    store_iterator_close(iterator);
    return ok;
}

static bool check_counters(struct verifier *verifier, struct error *err) {
    struct verify_report *report = verifier->report;
    struct slice stored;
    if (!store_get(verifier->read.view, META_TABLE(META_COUNTERS), ID_KEY(verifier->read.collection->id),
                   &verifier->scratch, &stored, err)) {
        return false;
    }
    struct store_counters counters = store_counters_decode(stored);
    report->counters_unchecked = verifier->has_renewed;
    report->counters_match = report->counters_unchecked || (counters.values[COUNTER_DOCUMENTS] == report->documents &&
                                                            counters.values[COUNTER_BYTES] == report->bytes);
    return true;
}

/* Counts the entry as extra unless its document should have it. */
static bool check_owner(struct verifier *verifier, size_t at, struct slice key, struct error *err) {
    const struct index *index = verifier->indexes[at];
    struct store_item owner = {slice_after(key, fields_size(verifier, index, key))};
    if (!store_get(verifier->read.view, documents_table(verifier->read.collection), owner.key, &verifier->scratch,
                   &owner.value, err)) {
        return false;
    }
    struct entries entries;
    bool has_entries =
        owner.value.size > 0 &&
        (verifier->read.schema->series != NULL || document_validate(record_decode(owner.value).document, err)) &&
        expected_entries(verifier, index, owner, &entries, err);
    verifier->report->indexes[at].extra += !has_entries || entries_find(entries, key) == NULL;
    return true;
}

/* In the documents' snapshot it is enough to count the entries. In a later one, each is looked up. */
static bool count_entries(struct verifier *verifier, size_t at, struct error *err) {
    const struct index *index = verifier->indexes[at];
    struct verify_index *result = &verifier->report->indexes[at];
    bool looks_up = verifier->has_renewed;
    struct store_iterator *iterator = iterate(verifier, index, (struct slice){0});
    struct buffer previous = {0};
    struct store_item item;
    bool ok = store_next(iterator, &item, err);
    while (ok && item.key.data != NULL && looks_up == verifier->has_renewed) {
        struct slice fields = slice_of(item.key.data, fields_size(verifier, index, item.key));
        bool is_repeated = index->unique && slice_equal(fields, buffer_slice(&previous));
        if (!is_repeated && read_should_renew(&verifier->read)) {
            ok = renew(verifier, index, &iterator, &item, err);
            continue;
        }
        result->keys++;
        result->duplicates += is_repeated;
        buffer_set(&previous, fields);
        ok = operation_check(verifier->read.op, err) && (!looks_up || check_owner(verifier, at, item.key, err)) &&
             store_next(iterator, &item, err);
        arena_reset(&verifier->scratch);
    }
    store_iterator_close(iterator);
    buffer_free(&previous);
    if (ok && looks_up != verifier->has_renewed) {
        result->keys = result->duplicates = 0;
        return count_entries(verifier, at, err);
    }
    result->extra = looks_up ? result->extra : result->keys - verifier->found[at];
    return ok;
}

static void conclude(struct verify_report *report) {
    report->valid = report->counters_match && report->invalid_documents == 0;
    for (size_t i = 0; i < report->index_count; i++) {
        const struct verify_index *index = &report->indexes[i];
        report->valid &= index->missing == 0 && index->extra == 0 && index->duplicates == 0;
    }
}

bool verify_collection(struct operation *op, struct collection *collection, struct verify_report *out,
                       struct error *err) {
    struct verifier verifier = {.report = out};
    if (!read_open(op, collection, READ_SNAPSHOT, &verifier.read, err)) {
        return false;
    }
    const struct schema *schema = verifier.read.schema;
    *out = (struct verify_report){.indexes = ARENA_ARRAY(&op->arena, struct verify_index, schema->index_count)};
    verifier.indexes = ARENA_ARRAY(&op->arena, const struct index *, schema->index_count);
    verifier.found = ARENA_ARRAY(&op->arena, int64_t, schema->index_count);
    for (size_t i = 0; i < schema->index_count; i++) {
        if (schema->indexes[i].state == INDEX_READY) {
            verifier.indexes[out->index_count] = &schema->indexes[i];
            out->indexes[out->index_count++] =
                (struct verify_index){arena_format(&op->arena, "%s", schema->indexes[i].name),
                                      arena_copy(&op->arena, schema->indexes[i].spec)};
        }
    }
    bool ok = check_documents(&verifier, err) && check_counters(&verifier, err);
    for (size_t i = 0; ok && i < out->index_count; i++) {
        if (verifier.indexes[i]->primary) {
            out->indexes[i].keys = out->documents;
        } else {
            ok = count_entries(&verifier, i, err);
        }
    }
    conclude(out);
    arena_free(&verifier.scratch);
    codec_free(&verifier.codec);
    read_close(&verifier.read);
    return ok;
}
