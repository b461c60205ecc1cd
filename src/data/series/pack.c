#include "data/series/pack.h"

#include "base/clock.h"
#include "base/logger.h"

enum {
    /* A segment is ripe with any of these. Reads take in all its rows, and each packing has a fixed cost. */
    RIPE_BLOCKS = 32,
    RIPE_READINGS = 256,
    RIPE_BYTES = 256 * 1024,
    /* Sweeps and deletes wait during a step, so it ends with any of these. */
    STEP_BLOCKS = 2048,
    STEP_BYTES = MIB,
    SEGMENT_BYTES_MAX = 4 * MIB, /* Of the rows that one commit takes from a segment. */
    /* New readings take in the blocks before them that are small, or at most this many times their number. So a reading
     * is rewritten a few times only, and a segment ends in a few short blocks only. */
    ABSORB_FACTOR = 8,
    ABSORB_SMALL = 64,
    ABSORB_BYTES_MAX = 512 * 1024,
    BEHIND_BYTES = 64 * MIB,
};

struct packing {
    struct commit *commit;
    struct codec *codec;
    struct slice segment;
    struct slice label;
    struct arena arena;
    struct measurement *rows; /* Those yet to be placed, in order. */
    size_t count;
    bool may_drop_ties; /* All the segment's rows are in hand. */
};

static struct store_iterator *iterate(struct packing *packing, uint8_t region, enum store_walk walk) {
    return blocks_iterate(packing->commit, region, packing->segment, INSTANT_FIRST, walk, &packing->arena);
}

static bool take_block(struct packing *packing, struct store_item item, struct buffer *list, struct error *err) {
    return blocks_unpack(item.value, packing->codec, &packing->arena, list, &packing->label, err) &&
           blocks_remove(packing->commit, item, err);
}

static bool take_rows(struct packing *packing, struct error *err) {
    struct store_iterator *iterator = iterate(packing, REGION_ROWS, STORE_FORWARD_ONCE);
    struct buffer list = {.arena = &packing->arena};
    struct store_item item;
    bool ok = store_next(iterator, &item, err);
    for (size_t bytes = 0; ok && item.key.data != NULL && bytes < SEGMENT_BYTES_MAX;) {
        bytes += item.value.size;
        ok = take_block(packing, item, &list, err) && store_next(iterator, &item, err);
    }
    packing->may_drop_ties = item.key.data == NULL;
    store_iterator_close(iterator);
    packing->rows = BUFFER_ITEMS(&list, struct measurement);
    packing->count = BUFFER_COUNT(&list, struct measurement);
    measurements_sort(packing->rows, packing->count);
    return ok;
}

/* SEGMENT-2, for a row that no reading of its new block shares its time with. `follows_twin` says whether the block
 * before ends at the time of the first row. */
static struct measurement without_needless_tie(const struct packing *packing, size_t position, bool follows_twin) {
    struct measurement row = packing->rows[position];
    bool has_twin = (position > 0 ? packing->rows[position - 1].at.ms == row.at.ms : follows_twin) ||
                    (position + 1 < packing->count && packing->rows[position + 1].at.ms == row.at.ms);
    row.at.tie = has_twin || !packing->may_drop_ties ? row.at.tie : 0;
    return row;
}

/* Merges the next `count` rows with packed readings, and stages all as new blocks. */
static bool put_merged(struct packing *packing, const struct buffer *packed, size_t count, bool follows_twin,
                       bool is_tail, struct error *err) {
    const struct measurement *old = BUFFER_ITEMS(packed, struct measurement);
    size_t old_count = BUFFER_COUNT(packed, struct measurement);
    size_t total = old_count + count;
    struct measurement *merged = arena_alloc(&packing->arena, total * sizeof *merged);
    for (size_t o = 0, r = 0; o + r < total;) {
        if (r == count || (o < old_count && instant_compare(old[o].at, packing->rows[r].at) < 0)) {
            merged[o + r] = old[o];
            o++;
            continue;
        }
        int64_t ms = packing->rows[r].at.ms;
        bool has_twin = (o > 0 && old[o - 1].at.ms == ms) || (o < old_count && old[o].at.ms == ms);
        merged[o + r] = has_twin ? packing->rows[r] : without_needless_tie(packing, r, follows_twin);
        r++;
    }
    packing->rows += count;
    packing->count -= count;
    /* In the middle of a segment the blocks are made alike, or each late reading would leave a short one. */
    size_t blocks = is_tail ? 1 : (total + BLOCK_READINGS_MAX - 1) / BLOCK_READINGS_MAX;
    bool ok = true;
    for (size_t i = 0; ok && i < blocks; i++) {
        size_t first = total * i / blocks;
        ok = blocks_put(packing->commit, packing->codec, packing->segment, packing->label, merged + first,
                        total * (i + 1) / blocks - first, err);
    }
    return ok;
}

/* Places the next rows in the first block that ends after them, or else at the end of the segment. */
static bool place_late(struct packing *packing, struct store_iterator *iterator, struct error *err) {
    struct buffer key = {.arena = &packing->arena};
    struct instant head = packing->rows->at;
    struct store_item item;
    store_seek(iterator, key_of_block(&key, REGION_PACKED, packing->segment, (struct instant){head.ms}));
    bool ok = store_next(iterator, &item, err);
    bool follows_twin = ok && item.key.data != NULL && instant_compare(key_read_instant(item.key), head) < 0;
    if (follows_twin) {
        store_seek(iterator, key_of_block(&key, REGION_PACKED, packing->segment, head));
        ok = store_next(iterator, &item, err);
    }
    struct buffer packed = {.arena = &packing->arena};
    if (!ok || item.key.data == NULL) {
        return ok && put_merged(packing, &packed, packing->count, follows_twin, true, err);
    }
    size_t count = 1;
    while (count < packing->count && instant_compare(packing->rows[count].at, key_read_instant(item.key)) < 0) {
        count++;
    }
    return take_block(packing, item, &packed, err) && put_merged(packing, &packed, count, follows_twin, false, err);
}

static bool absorbs(size_t count, struct slice stored) {
    struct block_header header = block_open(stored, NULL, NULL).header;
    return header.count + count <= BLOCK_READINGS_MAX && header.fields_size < ABSORB_BYTES_MAX &&
           header.count <= max_size(count * ABSORB_FACTOR, ABSORB_SMALL);
}

/* The usual case: no row lies before the end of the packed blocks. Otherwise it does nothing. */
static bool append(struct packing *packing, struct error *err) {
    struct store_iterator *iterator = iterate(packing, REGION_PACKED, STORE_BACKWARD);
    struct store_item item;
    bool ok = store_next(iterator, &item, err);
    struct instant end = ok && item.key.data != NULL ? key_read_instant(item.key) : INSTANT_FIRST;
    if (ok && instant_compare(end, packing->rows->at) < 0) {
        struct buffer packed = {.arena = &packing->arena};
        while (ok && item.key.data != NULL &&
               absorbs(packing->count + BUFFER_COUNT(&packed, struct measurement), item.value)) {
            struct buffer earlier = {.arena = &packing->arena};
            ok = take_block(packing, item, &earlier, err) && store_next(iterator, &item, err);
            buffer_add(&earlier, buffer_slice(&packed));
            packed = earlier;
        }
        ok = ok && put_merged(packing, &packed, packing->count, end.ms == packing->rows->at.ms, true, err);
    }
    store_iterator_close(iterator);
    return ok;
}

/* Late rows may be spread over any number of blocks, so it stops once it has rewritten enough, and puts back the rest.
 */
static bool place_all_late(struct packing *packing, bool *more, struct error *err) {
    struct store_iterator *iterator = iterate(packing, REGION_PACKED, STORE_FORWARD_ONCE);
    size_t size_max = packing->arena.size + (size_t)4 * SEGMENT_BYTES_MAX;
    bool ok = true;
    while (ok && packing->count > 0 && packing->arena.size < size_max) {
        ok = place_late(packing, iterator, err);
    }
    store_iterator_close(iterator);
    *more |= packing->count > 0;
    return ok &&
           blocks_put(packing->commit, NULL, packing->segment, packing->label, packing->rows, packing->count, err);
}

/* It reads the store, so nothing of this segment may be staged yet. *more says whether rows are left, because there
 * were too many for one commit. */
static bool pack_segment(struct commit *commit, struct codec *codec, struct slice segment, bool *more,
                         struct error *err) {
    struct packing packing = {.commit = commit, .codec = codec, .segment = segment};
    bool ok = take_rows(&packing, err);
    *more = !packing.may_drop_ties;
    ok = ok && (packing.count == 0 || append(&packing, err)) &&
         (packing.count == 0 || place_all_late(&packing, more, err));
    arena_free(&packing.arena);
    return ok;
}

bool pack_segment_fully(struct commit *commit, struct codec *codec, struct slice segment, struct error *err) {
    bool ok = true;
    for (bool more = true; ok && more;) {
        ok = operation_check_now(commit->op, err) && pack_segment(commit, codec, segment, &more, err) &&
             blocks_flush(commit, err);
    }
    return ok;
}

/* One pass over a collection's rows. */
struct pass {
    struct operation *op;
    struct collection *collection;
    enum pack_scope scope;
    struct codec codec;
    struct buffer resume; /* The key to go on from, or empty at the end. */
    struct arena arena;   /* For one step. */
    struct buffer chosen; /* Of struct slice: the segments of that step. */
    int64_t left_bytes;   /* Of the rows that were passed over. */
};

struct load {
    size_t blocks, readings, bytes;
};

/* Weighs the rows of the item's segment, and moves the item past them. */
static bool weigh_segment(struct store_iterator *iterator, struct store_item *item, struct slice segment,
                          struct load *out, struct error *err) {
    *out = (struct load){0};
    bool ok = true;
    while (ok && item->key.data != NULL && slice_equal(segment_of_block(item->key), segment)) {
        out->blocks++;
        out->readings += block_open(item->value, NULL, NULL).header.count;
        out->bytes += item->key.size + item->value.size;
        ok = store_next(iterator, item, err);
    }
    return ok;
}

static bool is_in_scope(enum pack_scope scope, struct load load) {
    return scope == PACK_ALL || (scope == PACK_QUIET && load.readings > 1) || load.blocks >= RIPE_BLOCKS ||
           load.readings >= RIPE_READINGS || load.bytes >= RIPE_BYTES;
}

/* It takes no lock, so what it finds is only advice. */
static bool choose_segments(struct pass *pass, struct error *err) {
    enum { PASSED_OVER_MAX = 65536 };
    static const uint8_t rows_end = REGION_ROWS + 1;
    struct store_range range = {documents_table(pass->collection), buffer_slice(&pass->resume), slice_of(&rows_end, 1)};
    struct store_iterator *iterator =
        store_iterate(store_latest(pass->collection->engine->store), range, STORE_FORWARD_ONCE);
    struct store_item item;
    struct load step = {0};
    bool ok = store_next(iterator, &item, err);
    for (size_t met = 0; ok && item.key.data != NULL && step.blocks < STEP_BLOCKS && step.bytes < STEP_BYTES &&
                         met < PASSED_OVER_MAX;) {
        struct slice segment = arena_copy(&pass->arena, segment_of_block(item.key));
        struct load load;
        ok = weigh_segment(iterator, &item, segment, &load, err);
        met += load.blocks;
        if (is_in_scope(pass->scope, load)) {
            *BUFFER_PUSH(&pass->chosen, struct slice) = segment;
            step.blocks += load.blocks + RIPE_BLOCKS;
            step.bytes += load.bytes;
        } else {
            pass->left_bytes += (int64_t)load.bytes;
        }
    }
    buffer_set(&pass->resume, ok && item.key.data != NULL ? item.key : (struct slice){0});
    store_iterator_close(iterator);
    return ok;
}

/* Leaves the segments in the list that have more rows. */
static bool pack_chosen(struct pass *pass, struct error *err) {
    struct slice *segments = BUFFER_ITEMS(&pass->chosen, struct slice);
    size_t kept = 0;
    struct commit commit;
    commit_init(&commit, pass->op, pass->collection);
    blocks_request_lock(&commit);
    bool ok = commit_begin(&commit, err);
    for (size_t i = 0; ok && i < BUFFER_COUNT(&pass->chosen, struct slice); i++) {
        bool more = false;
        ok = pack_segment(&commit, &pass->codec, segments[i], &more, err) &&
             (store_batch_size(commit.batch) < STEP_BYTES || blocks_flush(&commit, err));
        segments[kept] = segments[i];
        kept += more;
    }
    ok = ok && blocks_flush(&commit, err);
    commit_end(&commit);
    pass->chosen.size = kept * sizeof *segments;
    return ok;
}

bool pack_collection(struct operation *op, struct collection *collection, enum pack_scope scope, struct error *err) {
    struct pass pass = {op, collection, scope};
    int64_t new_bytes = atomic_exchange(&collection->rows.new_bytes, 0);
    buffer_add_byte(&pass.resume, REGION_ROWS);
    bool ok = true;
    while (ok && pass.resume.size + pass.chosen.size > 0) {
        if (pass.chosen.size == 0) {
            arena_reset(&pass.arena);
            ok = choose_segments(&pass, err);
        }
        ok = ok && operation_check_now(op, err) && (pass.chosen.size == 0 || pack_chosen(&pass, err));
    }
    if (ok) {
        collection->rows.left_bytes = pass.left_bytes;
        collection->rows.has_left_unripe = scope == PACK_RIPE && pass.left_bytes > 0;
    } else {
        collection->rows.new_bytes += new_bytes;
    }
    codec_free(&pass.codec);
    buffer_free(&pass.resume);
    buffer_free(&pass.chosen);
    arena_free(&pass.arena);
    return ok || err->code == ERROR_NAMESPACE_NOT_FOUND;
}

void pack_look_for_rows(struct collection *collection) {
    if (collection->is_series) {
        collection->rows.new_bytes++;
        alarm_set(&collection->engine->packer_alarm, ALARM_NOW);
    }
}

void pack_after_write(struct operation *op, struct collection *collection, int64_t bytes) {
    collection->rows.written_us = clock_steady_us();
    int64_t new_bytes = atomic_fetch_add(&collection->rows.new_bytes, bytes) + bytes;
    alarm_set(&collection->engine->packer_alarm, ALARM_NOW);
    struct error err;
    if (new_bytes > BEHIND_BYTES + collection->rows.left_bytes && !pack_collection(op, collection, PACK_RIPE, &err)) {
        logger_write(LOGGER_INFO, "WRITE", "a writer left its readings to the packer: %s", err.message);
    }
}
