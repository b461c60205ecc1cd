/* command/monitor/refusals.h: logs and counts the requests for things that Ebb lacks, because libraries swallow such
 * errors. A refusal is known by its message. Any thread may call these.
 *
 * Invariants:
 *   REFUSAL-1  At most 100 messages are listed. The total counts every refusal.
 *   REFUSAL-2  Each place in the list writes at most one line a minute to the log. */
#pragma once

#include "base/error.h"
#include "doc/builder.h"

struct refusals *refusals_new(void);
void refusals_free(struct refusals *refusals); /* Accepts NULL. */

/* For each error that a client is told of; it passes over those of other kinds. `ns` may be NULL. */
void refusals_note(struct refusals *refusals, const char *client, const char *ns, const struct error *err);
/* Adds the fields of serverStatus().unsupported. */
void refusals_report(struct refusals *refusals, struct builder *out);
