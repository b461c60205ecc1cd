/* bin/ebb/sampler.h: asks the server for its figures again and again, on a thread of its own, so that a server that
 * hangs does not hold up the keys or the screen.
 *
 * Ownership: it alone uses the remote until sampler_stop() returns. */
#pragma once

#include "bin/ebb/ttl.h"

enum { SAMPLE_FORECAST_STEPS = 15 }; /* They cover an hour. */

struct sample {
    struct arena arena;
    struct slice status; /* The reply to serverStatus. */
    struct slice report; /* The reply to expiryReport. */
    bool has_failed;     /* Then there is only the error. */
    struct error failure;
};

/* The caller releases the result with sample_free(). */
struct sample *sample_take(struct remote *remote, struct scope scope);
void sample_free(struct sample *sample); /* Accepts NULL. */

struct sampler;

/* The caller releases *out with sampler_stop(). On failure *out is NULL. */
MUST_USE bool sampler_start(struct remote *remote, struct scope scope, int64_t period_us, struct sampler **out,
                            struct error *err);
/* The newest sample, which the caller then owns; NULL if none has come since the last call. */
struct sample *sampler_collect(struct sampler *sampler);
/* False if the thread is stuck waiting for the server. The remote is then still in use, and the process must exit. */
MUST_USE bool sampler_stop(struct sampler *sampler);
