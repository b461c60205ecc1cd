/* bin/ebb/backup/listing.h: what a directory of backups can restore, and the drops and TTL changes among its commits.
 */
#pragma once

#include "bin/ebb/backup/series.h"

/* Prints them. Of the changes it prints at most count_max, those nearest to near_us. It reads every commit, and fails
 * at the end if anything was damaged. */
MUST_USE bool listing_print(const struct series *series, int64_t near_us, size_t count_max, struct error *err);

/* Whether anything expires in a collection with this stored definition. */
bool listing_definition_expires(struct slice definition);
