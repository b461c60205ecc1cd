/* query/pipeline/granularity.h: the series of round numbers that $bucketAuto can take its bounds from. */
#pragma once

#include "base/error.h"
#include "doc/value.h"

struct granularity;

MUST_USE bool granularity_find(struct slice name, const struct granularity **out, struct error *err);
/* Whether the value can be rounded: a number that is not negative. */
MUST_USE bool granularity_check(struct value value, struct error *err);
/* The nearest number of the series strictly above or below. Zero and infinity stay as they are. */
struct value granularity_round(const struct granularity *granularity, struct value number, bool up);
