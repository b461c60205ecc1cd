#include "data/series/blocks.h"

#include "data/schema/kind.h"
#include "doc/key.h"
#include "doc/match/match.h"
#include "doc/validate.h"

/* The reclaimer waits until half of a range is garbage. Blocks are small and dear, so theirs counts double. */
enum { GARBAGE_WEIGHT = 2 };

struct block_entry block_entry_decode(struct store_item item) {
    struct block_entry entry = {.key = slice_after(item.key, KEY_DATE_SIZE)};
    struct stream in = {item.value};
    key_read_date(item.key, &entry.first_ms);
    entry.last_ms = (int64_t)((uint64_t)entry.first_ms + stream_varint(&in));
    entry.count = (int64_t)stream_varint(&in);
    entry.document_bytes = (int64_t)stream_varint(&in);
    entry.stored_bytes = (int64_t)stream_varint(&in);
    return entry;
}

static bool is_on_time(const struct schema *schema, const struct index *index) {
    return index == schema->indexes || index->lifetime_s >= 0;
}

/* The filter of a TTL index looks only at the meta field, and has no operator that can fail. */
static bool covers(const struct index *index, struct slice label, struct arena *scratch) {
    bool matches = true;
    struct error unused;
    return index->filter == NULL || (match_test(index->filter, label, scratch, NULL, &matches, &unused) && matches);
}

const struct index *label_deciding_index(const struct schema *schema, struct slice label, struct arena *scratch) {
    const struct index *least = NULL;
    for (const struct index *index = schema->indexes; index < schema->indexes + schema->index_count; index++) {
        if (index_expires(index) && (least == NULL || index->lifetime_s < least->lifetime_s) &&
            covers(index, label, scratch)) {
            least = index;
        }
    }
    return least;
}

int64_t label_lifetime_ms(const struct schema *schema, struct slice label, struct arena *scratch) {
    const struct index *index = label_deciding_index(schema, label, scratch);
    return index != NULL ? index_deadline_of_date(index, 0) : -1;
}

static const struct entry *time_entry(const struct schema *schema, struct store_item block,
                                      const struct block_header *header, struct arena *arena) {
    struct buffer bytes = {.arena = arena};
    key_add(&bytes, value_date(header->first_ms), NULL);
    buffer_add(&bytes, block.key);
    size_t key_end = bytes.size;
    stream_add_varint(&bytes, (uint64_t)header->last_ms - (uint64_t)header->first_ms);
    stream_add_varint(&bytes, header->count);
    stream_add_varint(&bytes, (uint64_t)block_document_bytes(schema->series, header));
    stream_add_varint(&bytes, block.key.size + block.value.size);
    struct entry *entry = arena_alloc(arena, sizeof *entry);
    *entry = (struct entry){slice_of(bytes.data, key_end), KEY_DATE_SIZE, slice_after(buffer_slice(&bytes), key_end)};
    return entry;
}

bool block_entries(const struct schema *schema, const struct index *index, struct store_item block, struct arena *arena,
                   struct entries *out, struct error *err) {
    *out = (struct entries){0};
    bool on_time = is_on_time(schema, index);
    if (!on_time && !timeseries_indexes_labels(schema->series, index)) {
        return true;
    }
    struct block opened = block_open(block.value, NULL, NULL);
    if (!block_check(&opened, err)) {
        return false;
    }
    if (on_time) {
        if (covers(index, opened.header.label, arena)) {
            *out = (struct entries){time_entry(schema, block, &opened.header, arena), 1};
        }
        return true;
    }
    struct index_field field = {.path = index->fields[0].path};
    struct index plain = {.name = index->name, .fields = &field, .field_count = 1, .kind = &index_ordinary};
    bool ok = entries_of(&plain, block.key, opened.header.label, arena, out, err);
    out->multikey = 0; /* Readers assume that any label may have arrays. */
    return ok;
}

struct block_totals blocks_count(struct collection *collection, const struct schema *schema) {
    enum { ENTRIES_MAX = 65536 };
    struct store_range range = {.table = index_table(collection, schema->indexes)};
    struct store_iterator *iterator = store_iterate(store_latest(collection->engine->store), range, STORE_FORWARD_ONCE);
    struct store_item item;
    struct error unused; /* Reads and validate report an index that cannot be read. */
    int64_t count = 0;
    int64_t readings = 0;
    int64_t bytes = 0;
    for (; count < ENTRIES_MAX && store_next(iterator, &item, &unused) && item.key.data != NULL; count++) {
        struct block_entry entry = block_entry_decode(item);
        readings += entry.count;
        bytes += entry.stored_bytes;
    }
    store_iterator_close(iterator);
    return (struct block_totals){count < ENTRIES_MAX ? count : count * collection->documents / max_int64(readings, 1),
                                 bytes / max_int64(count, 1)};
}

bool blocks_get(const struct collection *collection, struct store_view *view, struct slice key, struct codec *codec,
                struct arena *arena, struct block *out, struct error *err) {
    struct slice stored = {0};
    bool ok = store_get(view, documents_table(collection), key, arena, &stored, err);
    *out = block_open(stored, arena, codec);
    return ok && block_check(out, err);
}

struct store_iterator *blocks_iterate(const struct commit *commit, uint8_t region, struct slice segment,
                                      struct instant from, enum store_walk walk, struct arena *scratch) {
    struct buffer lower = {.arena = scratch};
    struct buffer upper = {.arena = scratch};
    struct store_range range = {documents_table(commit->collection), key_of_block(&lower, region, segment, from),
                                key_of_block(&upper, region, segment, INSTANT_LAST)};
    return store_iterate(commit->view, range, walk);
}

void blocks_request_lock(struct commit *commit) {
    commit->lock.sweeps_ms = INT64_MIN + 1;
    commit->lock.touches_ms = INT64_MIN;
}

bool blocks_flush(struct commit *commit, struct error *err) {
    store_batch_mark_as_no_growth(commit->batch);
    return commit_flush(commit, err);
}

static bool stage_entries(struct commit *commit, struct store_item block, bool removes, struct error *err) {
    const struct schema *schema = commit->schema;
    for (const struct index *index = schema->indexes; index < schema->indexes + schema->index_count; index++) {
        struct entries entries;
        if (!block_entries(schema, index, block, &commit->arena, &entries, err)) {
            return false;
        }
        for (size_t i = 0; i < entries.count; i++) {
            if (removes) {
                commit_delete_key(commit, index, entries.items[i].key);
            } else {
                commit_put_entry(commit, index, &entries.items[i]);
                commit->tally.keys_inserted++;
            }
        }
    }
    return true;
}

bool blocks_put(struct commit *commit, struct codec *codec, struct slice segment, struct slice label,
                const struct measurement *items, size_t count, struct error *err) {
    struct buffer key = {.arena = &commit->arena};
    struct buffer value = {0};
    bool ok = true;
    for (struct block_header header; ok && count > 0; items += header.count, count -= header.count) {
        value.size = 0;
        if (codec != NULL) {
            block_encode_packed(label, items, count, codec, &value, &header);
            key_of_block(&key, REGION_PACKED, segment, items[header.count - 1].at);
        } else {
            block_encode_rows(label, items, count, &value, &header);
            key_of_block(&key, REGION_ROWS, segment, items[0].at);
        }
        struct store_item block = {buffer_slice(&key), buffer_slice(&value)};
        ok = stage_entries(commit, block, false, err);
        store_batch_put(commit->batch, documents_table(commit->collection), block.key, block.value);
        commit->tally.counters.values[COUNTER_DOCUMENTS] += (int64_t)header.count;
        commit->tally.counters.values[COUNTER_BYTES] += block_document_bytes(commit->schema->series, &header);
    }
    buffer_free(&value);
    return ok;
}

static void delete_block(struct commit *commit, struct block_entry block) {
    int64_t *counters = commit->tally.counters.values;
    commit_delete_key(commit, NULL, block.key);
    counters[COUNTER_DOCUMENTS] -= block.count;
    counters[COUNTER_BYTES] -= block.document_bytes;
    counters[COUNTER_GARBAGE_BYTES] += block.stored_bytes * GARBAGE_WEIGHT;
}

bool blocks_remove(struct commit *commit, struct store_item block, struct error *err) {
    struct block_header header = block_open(block.value, NULL, NULL).header;
    delete_block(commit, (struct block_entry){.key = block.key,
                                              .count = (int64_t)header.count,
                                              .document_bytes = block_document_bytes(commit->schema->series, &header),
                                              .stored_bytes = (int64_t)(block.key.size + block.value.size)});
    return stage_entries(commit, block, true, err);
}

bool blocks_remove_unread(struct commit *commit, const struct index *index, struct store_item entry) {
    const struct schema *schema = commit->schema;
    for (const struct index *other = schema->indexes; other < schema->indexes + schema->index_count; other++) {
        if (other != index && (is_on_time(schema, other) || timeseries_indexes_labels(schema->series, other))) {
            return false;
        }
    }
    delete_block(commit, block_entry_decode(entry));
    commit_delete_key(commit, index, entry.key);
    return true;
}

bool blocks_unpack(struct slice stored, struct codec *codec, struct arena *arena, struct buffer *list,
                   struct slice *label, struct error *err) {
    struct block block = block_open(arena_copy(arena, stored), arena, codec);
    block_add_measurements(&block, list);
    *label = block.header.label;
    return block_check(&block, err);
}

bool blocks_verify(const struct timeseries *series, struct slice key, struct block *block) {
    const struct block_header *header = &block->header;
    struct buffer list = {.arena = block->arena};
    struct error unused;
    block_add_measurements(block, &list);
    if (!block_check(block, &unused) || !document_validate(header->label, &unused)) {
        return false;
    }
    const struct measurement *items = BUFFER_ITEMS(&list, struct measurement);
    int64_t fields_size = 0;
    bool is_sound = items[0].at.ms == header->first_ms && items[header->count - 1].at.ms == header->last_ms &&
                    partition_of(series, header->first_ms) == partition_of(series, header->last_ms);
    for (size_t i = 0; i < header->count; i++) {
        is_sound &= document_validate(items[i].fields, &unused) &&
                    (i == 0 || instant_compare(items[i - 1].at, items[i].at) < 0);
        fields_size += (int64_t)items[i].fields.size;
    }
    struct buffer own = {.arena = block->arena};
    buffer_add_byte(&own, header->is_packed ? REGION_PACKED : REGION_ROWS);
    key_add_partition(&own, partition_of(series, header->first_ms));
    key_add_series(&own, header->label);
    key_add_instant(&own, items[header->is_packed ? header->count - 1 : 0].at);
    return is_sound && fields_size == header->fields_size && slice_equal(buffer_slice(&own), key);
}
