/* query/series/update.h: updates in a time-series collection. As in MongoDB, they can only relabel whole series. */
#pragma once

#include "data/schema/timeseries.h"
#include "query/statement.h"

/* Fails unless the statement, which has been parsed, is a delete or such an update. */
MUST_USE bool series_update_check(const struct timeseries *series, const struct statement *statement,
                                  struct error *err);
/* Like update_apply(), for a reading, which need have no _id. */
MUST_USE bool series_update_apply(const struct timeseries *series, const struct update *update, struct slice reading,
                                  struct update_options options, struct arena *arena, struct update_result *out,
                                  struct error *err);
