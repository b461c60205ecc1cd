/* server/http/forecast.h: chooses the steps in which the page plots a collection's coming expiries. */
#pragma once

#include "expiry/report.h"

enum { FORECAST_NONE = 0, FORECAST_TO_FIT = -1 };

/* Like report_collection(), in the operation's arena, with a forecast that it sets in *options. `span_s` is how far
 * that looks ahead, or one of the above. */
MUST_USE bool forecast_report(struct expiry *expiry, struct operation *op, struct collection *collection,
                              int64_t span_s, struct report_options *options, struct report *out, struct error *err);
