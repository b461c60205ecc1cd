/* server/http/overview.h: all that HTTP tells of the server, as one BSON document. The metrics and the page are both
 * made from it, so HTTP-1 is kept here: it holds names and counts, and not even a partial index's filter. */
#pragma once

#include "command/core/service.h"
#include "expiry/trend.h"
#include "server/http/forecast.h"

enum { PAST_NONE = -1, PAST_TO_FIT = TREND_SPAN_COUNT };

struct overview_options {
    int64_t span_s; /* As for forecast_report(). */
    int past;       /* The enum trend_span to give the trends of, or one of the above. */
};

/* The work is bounded whatever the size of the indexes, so large counts are estimates. *out lives in the arena. */
MUST_USE bool overview_take(struct service *service, struct overview_options options, struct arena *arena,
                            struct slice *out, struct error *err);

/* Why the server cannot do its whole job, or NULL if it can. */
const char *overview_trouble(struct engine *engine);
