#include "data/series/segments.h"

#include "doc/key.h"

enum { STEPS_BEFORE_SEEK = 3 };

static struct region_walk walk_open(const struct segments *segments, uint8_t region) {
    uint8_t end = region + 1;
    struct store_range range = {segments->table, slice_of(&region, 1), slice_of(&end, 1)};
    return (struct region_walk){
        store_iterate(segments->view, range, segments->backward ? STORE_BACKWARD : STORE_FORWARD), region};
}

void segments_open(struct segments *out, const struct collection *collection, struct store_view *view, bool backward) {
    *out = (struct segments){.view = view, .table = documents_table(collection), .backward = backward};
    out->packed_walk = walk_open(out, REGION_PACKED);
    out->rows_walk = walk_open(out, REGION_ROWS);
}

void segments_close(struct segments *segments) {
    store_iterator_close(segments->packed_walk.iterator);
    store_iterator_close(segments->rows_walk.iterator);
    buffer_free(&segments->key);
    buffer_free(&segments->label);
    buffer_free(&segments->target);
    codec_free(&segments->codec);
    arena_free(&segments->packed_arena);
    arena_free(&segments->rows_arena);
    *segments = (struct segments){0};
}

static bool has_reached(const struct segments *segments, const struct region_walk *walk) {
    return walk->item.key.data == NULL ||
           (slice_compare(walk->item.key, buffer_slice(&segments->target)) < 0) == segments->backward;
}

/* Moves on to segments->target, whose first byte it sets. A step costs a tenth of a seek. */
static bool reach_target(struct segments *segments, struct region_walk *walk, struct error *err) {
    segments->target.data[0] = walk->region;
    for (int steps = 0; !walk->has_begun || !has_reached(segments, walk); steps++) {
        if (!walk->has_begun || steps == STEPS_BEFORE_SEEK) {
            store_seek(walk->iterator, buffer_slice(&segments->target));
        }
        walk->has_begun = true;
        if (!store_next(walk->iterator, &walk->item, err)) {
            return false;
        }
    }
    return true;
}

static bool enter_at_target(struct segments *segments, struct error *err) {
    if (!reach_target(segments, &segments->packed_walk, err) || !reach_target(segments, &segments->rows_walk, err)) {
        return false;
    }
    struct store_item next = segments->packed_walk.item;
    struct store_item rival = segments->rows_walk.item;
    if (next.key.data == NULL ||
        (rival.key.data != NULL &&
         (slice_compare(segment_of_block(rival.key), segment_of_block(next.key)) < 0) != segments->backward)) {
        next = rival;
    }
    segments->key.size = 0;
    segments->packed = segments->rows = (struct block_range){0};
    segments->has_rows = segments->has_packed = segments->packed_have_ended = false;
    segments->from = INSTANT_FIRST;
    segments->to = INSTANT_LAST;
    if (next.key.data == NULL) {
        return true;
    }
    struct block block = block_open(next.value, NULL, NULL);
    buffer_set(&segments->key, segment_of_block(next.key));
    buffer_set(&segments->label, block.header.label);
    return block_check(&block, err);
}

bool segments_seek(struct segments *segments, struct slice key, struct error *err) {
    segments->target.size = 0;
    buffer_add_byte(&segments->target, 0);
    buffer_add(&segments->target, key);
    return enter_at_target(segments, err);
}

bool segments_next(struct segments *segments, struct error *err) {
    key_of_block(&segments->target, 0, buffer_slice(&segments->key), INSTANT_LAST);
    segments->target.size -= segments->backward ? INSTANT_KEY_SIZE : 0;
    return enter_at_target(segments, err);
}

static bool is_in_segment(const struct segments *segments, const struct region_walk *walk) {
    return walk->item.key.data != NULL && slice_equal(segment_of_block(walk->item.key), buffer_slice(&segments->key));
}

static bool overlaps(const struct segments *segments, const struct block_header *header) {
    return header->last_ms >= segments->from.ms && header->first_ms <= segments->to.ms;
}

static struct block_range wanted_range(const struct segments *segments, struct block *block) {
    struct block_range range = {block, block_rank(block, segments->from, false), block_rank(block, segments->to, true)};
    return range.first < range.end ? range : (struct block_range){0};
}

static bool load_rows(struct segments *segments, struct error *err) {
    struct region_walk *walk = &segments->rows_walk;
    struct arena *arena = &segments->rows_arena;
    struct buffer rows = {.arena = arena};
    segments->has_rows = true;
    if (arena->size > 0) {
        arena_reset(arena);
    }
    while (is_in_segment(segments, walk)) {
        struct block block = block_open(walk->item.value, arena, NULL);
        if (overlaps(segments, &block.header)) {
            block.body.rest = arena_copy(arena, block.body.rest);
            block_add_measurements(&block, &rows);
        }
        if (!block_check(&block, err) || !store_next(walk->iterator, &walk->item, err)) {
            return false;
        }
    }
    size_t count = BUFFER_COUNT(&rows, struct measurement);
    if (count > 0) {
        measurements_sort(BUFFER_ITEMS(&rows, struct measurement), count);
        segments->rows_block =
            block_of_rows(buffer_slice(&segments->label), BUFFER_ITEMS(&rows, struct measurement), count, arena);
        segments->rows = wanted_range(segments, &segments->rows_block);
    }
    return true;
}

/* Walking backward: skips to the first block that ends after `to`, which a forward seek has to find. */
static bool skip_back(struct segments *segments, struct error *err) {
    struct slice key = key_of_block(&segments->target, REGION_PACKED, buffer_slice(&segments->key), segments->to);
    struct store_iterator *probe =
        store_iterate(segments->view, (struct store_range){segments->table, key}, STORE_FORWARD);
    struct store_item item;
    bool ok = store_next(probe, &item, err);
    if (ok && item.key.data != NULL) {
        buffer_set(&segments->target, item.key);
        buffer_add_byte(&segments->target, 0);
        ok = reach_target(segments, &segments->packed_walk, err);
    }
    store_iterator_close(probe);
    return ok;
}

static bool load_packed(struct segments *segments, struct error *err) {
    struct region_walk *walk = &segments->packed_walk;
    struct block *block = &segments->packed_block;
    if (!segments->has_packed && !segments->backward && segments->from.ms > INT64_MIN) {
        key_of_block(&segments->target, REGION_PACKED, buffer_slice(&segments->key), segments->from);
        if (!reach_target(segments, walk, err)) {
            return false;
        }
    }
    for (int passed = 0; segments->packed.block == NULL && !segments->packed_have_ended; passed++) {
        if ((segments->has_packed && !store_next(walk->iterator, &walk->item, err)) ||
            (segments->backward && passed == STEPS_BEFORE_SEEK && is_in_segment(segments, walk) &&
             !skip_back(segments, err))) {
            return false;
        }
        segments->has_packed = true;
        if ((segments->packed_have_ended = !is_in_segment(segments, walk))) {
            break;
        }
        arena_reset(&segments->packed_arena);
        *block = block_open(walk->item.value, &segments->packed_arena, &segments->codec);
        segments->packed = wanted_range(segments, block);
        segments->packed_have_ended =
            segments->backward ? block->header.first_ms < segments->from.ms : block->header.last_ms > segments->to.ms;
        if (!block_check(block, err)) {
            return false;
        }
    }
    return true;
}

/* Takes the readings off one range that come before the next of the other, which may be empty. */
static struct block_range take_before(struct block_range *range, const struct block_range *other, bool backward) {
    struct block_range taken = *range;
    if (other->block != NULL) {
        struct instant limit = block_instant(other->block, backward ? other->end - 1 : other->first);
        size_t cut = min_size(max_size(block_rank(range->block, limit, !backward), range->first), range->end);
        *(backward ? &taken.first : &taken.end) = cut;
    }
    *(backward ? &range->end : &range->first) = backward ? taken.first : taken.end;
    range->block = range->first < range->end ? range->block : NULL;
    return taken;
}

bool segments_read(struct segments *segments, struct block_range *out, struct error *err) {
    *out = (struct block_range){0};
    if (!block_check(&segments->packed_block, err) || (!segments->has_rows && !load_rows(segments, err)) ||
        !load_packed(segments, err)) {
        return false;
    }
    if (segments->packed.block != NULL) {
        *out = take_before(&segments->packed, &segments->rows, segments->backward);
    }
    if (out->first == out->end && segments->rows.block != NULL) {
        *out = take_before(&segments->rows, &segments->packed, segments->backward);
    }
    /* Readings that are not in order could keep both ranges from moving. */
    segments->packed_block.body.is_damaged |= out->block != NULL && out->first == out->end;
    return block_check(&segments->packed_block, err);
}
