/* bin/ebb/top_view.h: what `ebb top` remembers of the samples, and how it shows them. A zeroed view is empty. */
#pragma once

#include "bin/ebb/sampler.h"

enum { TREND_LENGTH = 20 };
enum trend { TREND_REMOVED, TREND_BACKLOG, TREND_TRAFFIC, TREND_DISK, TREND_COUNT };
enum order { ORDER_CONCERN, ORDER_BACKLOG, ORDER_RATE, ORDER_COUNT };

struct top_view {
    struct sample *latest;  /* Of those that did not fail. */
    struct sample *earlier; /* The one before, from the same run of the same server; or NULL. */
    struct sample *failure; /* NULL, or the first of the failures since the latest. */
    int64_t trends[TREND_COUNT][TREND_LENGTH];
    enum order order;
    size_t first_row; /* Drawing lowers it if it is too far down. */
    size_t rows_shown;
};

/* The view takes the sample over. The first must not have failed. */
void top_view_take(struct top_view *view, struct sample *sample);
void top_view_free(struct top_view *view);

/* Fills at most `height` lines, if that leaves room for a row. Returns a line that tells the keys. */
const char *top_view_draw(struct top_view *view, const char *address, size_t height, struct sheet *sheet);
