/* doc/compare.h: MongoDB's total order of values. doc/key.h gives the same order as bytes. */
#pragma once

#include "doc/collation.h"
#include "doc/value.h"

/* Values of different classes compare by class alone. */
enum value_class {
    CLASS_MIN_KEY,
    CLASS_UNDEFINED, /* and missing */
    CLASS_NULL,
    CLASS_NUMBER, /* NaN is the least, and equals itself. */
    CLASS_STRING, /* and symbol */
    CLASS_DOCUMENT,
    CLASS_ARRAY,
    CLASS_BINARY,
    CLASS_OID,
    CLASS_BOOL,
    CLASS_DATE,
    CLASS_TIMESTAMP,
    CLASS_REGEX,
    CLASS_DBPOINTER,
    CLASS_CODE,
    CLASS_CODE_WITH_SCOPE,
    CLASS_MAX_KEY,
};

enum value_class value_class_of(bson_type_t type);

/* Returns -1, 0 or 1. The collation may be NULL. */
int value_compare(struct value a, struct value b, const struct collation *collation);

static inline bool value_equal(struct value a, struct value b, const struct collation *collation) {
    return value_compare(a, b, collation) == 0;
}
