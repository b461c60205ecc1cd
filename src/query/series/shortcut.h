/* query/series/shortcut.h: the readings that a read can leave out, because its reader would drop them.
 *
 * Within a series readings come in order of time. So the first few rows of a sort by time are among the first few of
 * each series, and a group that picks the earliest or latest reading of some series needs only one of each. */
#pragma once

#include "base/key_table.h"
#include "query/plan/plan.h"
#include "query/series/selection.h"

struct shortcut {
    bool backward;
    int64_t quota; /* The most that are needed of one segment, or 0 for all. */
    bool is_per_series;

    int64_t partition;
    int64_t taken, taken_in_all;
    struct slice series;
    struct arena *arena;
    struct key_table served; /* The series that have given their one reading, while those are not too many. */
};

/* The caller ends it with shortcut_close(). */
struct shortcut shortcut_of(const struct query *query);
void shortcut_close(struct shortcut *shortcut);
/* Whether partitions are read in the order of the query's sort. */
bool shortcut_follows_sort(const struct shortcut *shortcut, const struct query *query);

/* False if neither this segment nor a later one is needed. Its key is borrowed until the next call. */
bool shortcut_enter(struct shortcut *shortcut, struct slice segment);
/* For each row that is given. It may narrow the range of times that later segments are read for. */
void shortcut_note_row(struct shortcut *shortcut, struct block *block, size_t row, struct selection *selection);

/* Whether no more is needed of the current segment. */
static inline bool shortcut_has_enough(const struct shortcut *shortcut) {
    return shortcut->quota > 0 && shortcut->taken >= shortcut->quota;
}
