/* data/erasure/copies.h: erases the copies of users' values that the server keeps for a while: the results in retry
 * records, and the entries of system.profile. Neither says which documents it is about, so they go by age. */
#pragma once

#include "data/core/catalog.h"

/* Copies made from first_ms to last_ms stay. A later one is from a clock that has since been set back. */
struct recent_copies {
    int64_t first_ms, last_ms;
    int64_t oldest_ms; /* Lowered to the time of each that stays. */
};

MUST_USE bool copies_erase_results(struct operation *op, struct engine *engine, struct recent_copies *recent,
                                   struct error *err);

bool copies_is_profile(const struct schema *schema);
MUST_USE bool copies_erase_profile(struct operation *op, struct collection *profile, struct recent_copies *recent,
                                   struct error *err);
