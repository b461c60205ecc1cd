/* server/http/visits.h: ends each HTTP connection that lasts too long. libmicrohttpd's own time-out starts again with
 * every byte, so it would let a slow client keep its place for hours. Any thread may call these. */
#pragma once

#include "base/error.h"

struct visits;
struct visit;

/* The caller releases *out with visits_stop(), once every visit has ended. On failure *out is NULL. */
MUST_USE bool visits_start(struct visits **out, struct error *err);
void visits_stop(struct visits *visits); /* Accepts NULL. */

/* The socket must stay open until visit_end(). */
struct visit *visit_begin(struct visits *visits, int socket);
void visit_end(struct visits *visits, struct visit *visit);
