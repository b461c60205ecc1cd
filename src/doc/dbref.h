/* doc/dbref.h: a DBRef, {$ref, $id, $db}, is data although its names start with "$". */
#pragma once

#include "base/slice.h"

static inline bool dbref_has_field(struct slice name) {
    return slice_is(name, "$ref") || slice_is(name, "$id") || slice_is(name, "$db");
}
