#include "query/series/shortcut.h"

#include "base/memory.h"

enum { SERVED_BYTES_MAX = 32 * MIB };

/* The field of the time, if the order has that and otherwise looks only at the label. Else NULL. */
static const struct sort_field *time_in_order(const struct timeseries *series, const struct sort_field *fields,
                                              size_t count) {
    const struct sort_field *time = NULL;
    for (const struct sort_field *field = fields; field < fields + count; field++) {
        if (field->metadata != METADATA_NONE) {
            return NULL;
        }
        if (slice_equal(field->path.text, series->time_field)) {
            time = field;
        } else if (!timeseries_is_meta(series, field->path.parts[0].name)) {
            return NULL;
        }
    }
    return time;
}

static bool groups_by_label(const struct timeseries *series, const struct grouping *grouping) {
    bool does = grouping != NULL;
    for (size_t i = 0; does && i < grouping->key_count; i++) {
        does = timeseries_is_meta(series, grouping->keys[i].parts[0].name);
    }
    return does;
}

static bool sorts_by_time_first(const struct query *query) {
    return query->sort_count > 0 && time_in_order(query->schema->series, query->sort, 1) != NULL;
}

struct shortcut shortcut_of(const struct query *query) {
    const struct timeseries *series = query->schema->series;
    const struct grouping *grouping = query->grouping;
    const struct sort_field *time = time_in_order(series, query->sort, query->sort_count);
    if (query->natural != 0) {
        return (struct shortcut){.backward = query->natural < 0};
    }
    if (time != NULL && query->wanted > 0) {
        return (struct shortcut){time->descending, query->wanted, .is_per_series = query->sort_count > 1};
    }
    if (groups_by_label(series, grouping) && grouping->order.count > 0) {
        time = time_in_order(series, grouping->order.fields, grouping->order.count);
    }
    if (time == NULL || !groups_by_label(series, grouping)) {
        return (struct shortcut){.backward = sorts_by_time_first(query) && query->sort->descending};
    }
    struct arena *arena = memory_zeroed(sizeof *arena);
    return (struct shortcut){time->descending != grouping->wants_last, 1, true, .arena = arena, .served.arena = arena};
}

bool shortcut_follows_sort(const struct shortcut *shortcut, const struct query *query) {
    return sorts_by_time_first(query) && shortcut->backward == query->sort->descending;
}

void shortcut_close(struct shortcut *shortcut) {
    if (shortcut->arena != NULL) {
        arena_free(shortcut->arena);
        free(shortcut->arena);
    }
}

bool shortcut_enter(struct shortcut *shortcut, struct slice segment) {
    bool has_left_partition = key_read_partition(segment) != shortcut->partition;
    shortcut->partition = key_read_partition(segment);
    shortcut->series = series_of_segment(segment);
    shortcut->taken = key_table_find(&shortcut->served, shortcut->series) != NULL;
    return shortcut->quota == 0 || shortcut->is_per_series || !has_left_partition ||
           shortcut->taken_in_all < shortcut->quota;
}

void shortcut_note_row(struct shortcut *shortcut, struct block *block, size_t row, struct selection *selection) {
    shortcut->taken_in_all++;
    if (++shortcut->taken != shortcut->quota) {
        return;
    }
    if (shortcut->arena != NULL && shortcut->arena->size < SERVED_BYTES_MAX) {
        key_table_add(&shortcut->served, shortcut->series, NULL);
    }
    if (shortcut->is_per_series) {
        return;
    }
    /* This segment has filled the limit, so later ones matter only for times that sort before this row. */
    if (shortcut->backward) {
        selection->from_ms = add_saturating(block_times(block)[row], 1);
    } else {
        selection->to_ms = add_saturating(block_times(block)[row], -1);
    }
}
