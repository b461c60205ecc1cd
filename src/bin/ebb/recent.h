/* bin/ebb/recent.h: what `ebb top` remembers of the samples, and the rates between them. A zeroed one is empty. */
#pragma once

#include "bin/ebb/sampler.h"

enum { RATE_UNKNOWN = -1 };

struct recent {
    struct sample *latest;  /* Of those that did not fail. */
    struct sample *earlier; /* The one before, from the same run of the same server; or NULL. */
    struct sample *failure; /* NULL, or the first of the failures since the latest. */
};

/* It takes the sample over. The first must not have failed. */
void recent_take(struct recent *recent, struct sample *sample);
void recent_free(struct recent *recent);

/* A field of the latest serverStatus, and how much it grows in a second. */
int64_t recent_number(const struct recent *recent, const char *path);
int64_t recent_rate(const struct recent *recent, const char *path);
int64_t recent_operations_rate(const struct recent *recent, struct arena *arena);
/* For each latest index in turn. `earlier` are those of the earlier sample, and *position starts at 0. */
int64_t recent_removal_rate(const struct recent *recent, const struct ttl_index *index, struct ttl_indexes earlier,
                            size_t *position);
