/* doc/expr/hash.h: the key that a hashed index gives a value. Keys are stored, so this is part of the data format. */
#pragma once

#include "doc/collation.h"
#include "doc/value.h"

/* As $toHashedIndexKey, but values that are equal under the collation, which may be NULL, always hash alike. False if
 * OpenSSL offers no MD5. */
MUST_USE bool hashed_key_of(struct value value, const struct collation *collation, int64_t *out);
