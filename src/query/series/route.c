#include "query/series/route.h"

#include "base/key_table.h"
#include "query/plan/bounds.h"

/* If an index names more series than this, it is dropped and each label is tested. */
enum { LISTED_SERIES_MAX = 65536 };

static struct intervals bounds_at(const struct query *query, const struct selection *selection,
                                  const struct path *path) {
    struct bounds_target target = {query->arena, query->arena_size_max, path, .multikey = true};
    return bounds_of_all(selection->on_label.items, selection->on_label.count, &target, NULL).keys;
}

/* A series is keyed by its whole meta value, or by a digest of a long one. The bounds say nothing of arrays or digests,
 * so those are always read. */
static bool bound_by_key(const struct query *query, struct route *route, struct error *err) {
    static const uint8_t digests = SERIES_KEY_LONG;
    struct path path;
    if (!path_parse(route->series->meta_field, query->arena, &path, err)) {
        return false;
    }
    struct intervals keys = bounds_at(query, route->selection, &path);
    struct buffer list = {.arena = query->arena};
    buffer_add(&list, slice_of(keys.items, keys.count * sizeof *keys.items));
    *BUFFER_PUSH(&list, struct interval) = (struct interval){cut_at_class(query->arena, CLASS_ARRAY, false),
                                                             cut_at_class(query->arena, CLASS_ARRAY, true)};
    *BUFFER_PUSH(&list, struct interval) = (struct interval){{slice_of(&digests, 1)}, CUT_LAST};
    route->keys = intervals_are_all(keys) ? keys : intervals_union(&list);
    return true;
}

/* Adds bytes that lie where the cut does, among keys that go on with an instant. */
static void add_cut(struct buffer *out, struct cut cut) {
    buffer_add(out, cut.prefix);
    if (cut.after) {
        memset(buffer_extend(out, INSTANT_KEY_SIZE + 1), KEY_AFTER, INSTANT_KEY_SIZE + 1);
    }
}

static int64_t first_partition(const struct route *route) {
    return max_int64(partition_of(route->series, route->selection->from_ms), route->earliest);
}

static int64_t last_partition(const struct route *route) {
    return min_int64(partition_of(route->series, route->selection->to_ms), route->latest);
}

/* What an index says of the series that have some values. */
struct listing {
    struct key_table series;
    int64_t earliest, latest; /* Partitions. */
};

/* The entries of one value and region are in order of time, so those outside the range are skipped by a seek. */
static void note_entry(struct route *route, struct store_iterator *iterator, struct slice key, struct listing *found) {
    size_t value_size = key_size(key, false);
    struct slice segment = segment_of_block(slice_after(key, value_size));
    int64_t partition = key_read_partition(segment);
    route->keys_examined++;
    if (partition < first_partition(route) || partition > last_partition(route)) {
        buffer_set(&route->target, slice_of(key.data, value_size + 1));
        key_add_partition(&route->target, partition < first_partition(route) ? first_partition(route) : INT64_MAX);
        store_seek(iterator, buffer_slice(&route->target));
        return;
    }
    found->earliest = min_int64(found->earliest, partition);
    found->latest = max_int64(found->latest, partition);
    if (key_table_find(&found->series, series_of_segment(segment)) == NULL) {
        key_table_add(&found->series, series_of_segment(segment), NULL);
    }
}

static bool list_series(struct route *route, struct read *read, const struct index *index, struct intervals values,
                        struct listing *found, struct error *err) {
    struct store_iterator *iterator =
        store_iterate(read->view, (struct store_range){.table = index_table(read->collection, index)}, STORE_FORWARD);
    bool ok = true;
    for (size_t i = 0; ok && i < values.count && found->series.count <= LISTED_SERIES_MAX; i++) {
        struct store_item item;
        route->target.size = 0;
        add_cut(&route->target, values.items[i].lower);
        store_seek(iterator, buffer_slice(&route->target));
        while (found->series.count <= LISTED_SERIES_MAX &&
               (ok = operation_check(read->op, err) && store_next(iterator, &item, err)) && item.key.data != NULL &&
               !cut_precedes(values.items[i].upper, item.key)) {
            note_entry(route, iterator, item.key, found);
        }
    }
    store_iterator_close(iterator);
    return ok;
}

static bool bound_by_index(const struct query *query, struct read *read, struct route *route, struct error *err) {
    const struct schema *schema = query->schema;
    struct intervals best = intervals_all();
    for (const struct index *index = schema->indexes; index < schema->indexes + schema->index_count; index++) {
        if (index->state == INDEX_READY && !index->hidden && timeseries_indexes_labels(route->series, index) &&
            (query->hinted == NULL || query->hinted == index)) {
            struct intervals values = bounds_at(query, route->selection, &index->fields[0].path);
            if (!intervals_are_all(values) && (route->index == NULL || !intervals_are_points(best))) {
                best = values;
                route->index = index;
            }
        }
    }
    struct listing found = {{.arena = query->arena}, INT64_MAX, INT64_MIN};
    if (route->index == NULL || !list_series(route, read, route->index, best, &found, err)) {
        return route->index == NULL;
    }
    read->op->counts.keys_examined += route->keys_examined;
    route->index->activity->uses++;
    if (found.series.count > LISTED_SERIES_MAX) {
        return true;
    }
    struct buffer list = {.arena = query->arena};
    for (const struct key_entry *entry = found.series.first; entry != NULL; entry = entry->next) {
        struct slice key = slice_of(entry->key, entry->key_size);
        *BUFFER_PUSH(&list, struct interval) = (struct interval){{key}, {key, .after = true}};
    }
    route->keys = intervals_union(&list);
    route->earliest = found.earliest;
    route->latest = found.latest;
    return true;
}

bool route_plan(const struct query *query, struct read *read, const struct selection *selection, struct route *out,
                struct error *err) {
    *out = (struct route){selection, query->schema->series, intervals_all(), INT64_MIN, INT64_MAX};
    if (selection->on_label.count == 0 || out->series->meta_field.data == NULL) {
        return true;
    }
    return bound_by_key(query, out, err) && (!intervals_are_all(out->keys) || bound_by_index(query, read, out, err));
}

void route_close(struct route *route) {
    buffer_free(&route->target);
    arena_free(&route->scratch);
}

static void aim(struct route *route, int64_t partition, struct cut cut) {
    route->target.size = 0;
    key_add_partition(&route->target, partition);
    add_cut(&route->target, cut);
}

/* If the series of the current segment is outside the keys, aims at the next that may be inside. */
static bool must_seek(struct route *route, const struct segments *segments) {
    struct intervals keys = route->keys;
    struct slice segment = buffer_slice(&segments->key);
    int64_t partition = key_read_partition(segment);
    size_t passed = intervals_before(keys, series_of_segment(segment));
    if (passed < keys.count && cut_precedes(keys.items[passed].lower, series_of_segment(segment))) {
        return false;
    }
    if (segments->backward) {
        aim(route, partition - (passed == 0), keys.items[(passed > 0 ? passed : keys.count) - 1].upper);
    } else {
        aim(route, partition + (passed == keys.count), keys.items[passed % keys.count].lower);
    }
    return true;
}

static bool test_label(struct route *route, struct operation *op, struct slice label, bool *passes, struct error *err) {
    struct match_list conditions = route->selection->on_label;
    bool ok = true;
    *passes = true;
    arena_reset(&route->scratch);
    for (size_t i = 0; ok && *passes && i < conditions.count; i++) {
        ok = match_test(&conditions.items[i], label, &route->scratch, op, passes, err);
    }
    return ok;
}

static bool has_ended(const struct route *route, const struct segments *segments) {
    if (segments->key.size == 0 || route->keys.count == 0 || route->selection->from_ms > route->selection->to_ms) {
        return true;
    }
    int64_t partition = key_read_partition(buffer_slice(&segments->key));
    return segments->backward ? partition < first_partition(route) : partition > last_partition(route);
}

/* Goes on until the current segment is one of the route. */
static bool advance(struct route *route, struct operation *op, struct segments *segments, bool *ended,
                    struct error *err) {
    bool ok = true;
    for (bool passes = false; ok && !passes && !(*ended = has_ended(route, segments));) {
        if (must_seek(route, segments)) {
            ok = segments_seek(segments, buffer_slice(&route->target), err);
        } else {
            ok = test_label(route, op, buffer_slice(&segments->label), &passes, err) &&
                 (passes || segments_next(segments, err));
        }
        ok = ok && operation_check(op, err);
    }
    return ok;
}

bool route_begin(struct route *route, struct operation *op, struct segments *segments, struct slice resume, bool *ended,
                 struct error *err) {
    if (resume.size > 0) {
        route->target.size = 0;
        add_cut(&route->target, (struct cut){resume, .after = segments->backward});
    } else {
        aim(route, segments->backward ? last_partition(route) : first_partition(route),
            segments->backward ? CUT_LAST : CUT_FIRST);
    }
    return segments_seek(segments, buffer_slice(&route->target), err) && advance(route, op, segments, ended, err);
}

bool route_next(struct route *route, struct operation *op, struct segments *segments, bool *ended, struct error *err) {
    return segments_next(segments, err) && advance(route, op, segments, ended, err);
}
