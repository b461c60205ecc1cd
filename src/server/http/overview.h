/* server/http/overview.h: all that HTTP tells of the server, as one BSON document. The metrics and the page are both
 * made from it, so HTTP-1 is kept here: it holds names and counts, and not even a partial index's filter. */
#pragma once

#include "command/core/service.h"
#include "server/http/forecast.h"

/* `span_s` is as for forecast_report(). The work is bounded whatever the size of the indexes, so
 * large counts are estimates. *out lives in the arena. */
MUST_USE bool overview_take(struct service *service, int64_t span_s, struct arena *arena, struct slice *out,
                            struct error *err);

/* Why the server cannot do its whole job, or NULL if it can. */
const char *overview_trouble(struct engine *engine);
