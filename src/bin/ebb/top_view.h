/* bin/ebb/top_view.h: how `ebb top` shows the recent samples. A zeroed view is empty. */
#pragma once

#include "bin/ebb/recent.h"
#include "expiry/trend.h"

enum order { ORDER_CONCERN, ORDER_BACKLOG, ORDER_RATE, ORDER_COUNT };

struct top_view {
    struct recent recent;
    enum order order;
    enum trend_span past;
    size_t first_row; /* Drawing lowers it if it is too far down. */
    size_t rows_shown;
};

/* Fills at most `height` lines, if that leaves room for a row. Returns a line that tells the keys. */
const char *top_view_draw(struct top_view *view, const char *address, size_t height, struct sheet *sheet);
