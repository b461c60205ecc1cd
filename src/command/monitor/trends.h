/* command/monitor/trends.h: the last day of the server's main figures and of each TTL index's, for the status page and
 * `ebb top`. A thread samples them, and they are kept in memory only. Any thread may read them.
 *
 * Invariants:
 *   TRENDS-1  At most TRENDS_INDEXES_MAX indexes have trends of their own. The server's figures cover them all.
 *   TRENDS-2  Sampling takes at most a hundredth of a core: a sample that costs more is followed by a longer rest.
 *   TRENDS-3  While nothing is written and nothing is due, a sample visits no collection. */
#pragma once

#include "command/core/service.h"
#include "doc/builder.h"
#include "expiry/trend.h"

enum {
    TRENDS_INDEXES_MAX = 1000,
    TRENDS_EXACT_BACKLOG_MAX = 2000, /* A larger one is estimated. */
};

/* The server has the first four, and an index the last three. Its disk and data are those of its collection. */
enum figure { FIGURE_REMOVAL_RATE, FIGURE_OPERATION_RATE, FIGURE_BACKLOG, FIGURE_DISK, FIGURE_DATA, FIGURE_COUNT };

/* Borrows the service, whose expiry must have started. Without `samples` it stays empty. The caller releases *out with
 * trends_stop(), also after a failure. */
MUST_USE bool trends_start(struct service *service, bool samples, struct trends **out, struct error *err);
void trends_stop(struct trends *trends); /* Accepts NULL. */

/* `index` is NULL for the server. */
struct trend_line trends_read(struct trends *trends, const struct index *index, enum figure figure,
                              enum trend_span span);
/* The server's latest sample, or TREND_UNSEEN. */
int64_t trends_latest(struct trends *trends, enum figure figure);

/* Adds the line as an array, from its first step that was seen, with null for any later one that was not. */
void trends_add_line(struct builder *out, const char *name, const struct trend_line *line);
/* Adds stepSeconds and the server's lines, with this one for the backlog. */
void trends_add_server(struct trends *trends, enum trend_span span, const struct trend_line *backlog,
                       struct builder *out);
