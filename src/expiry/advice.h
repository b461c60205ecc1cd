/* expiry/advice.h: writes the update that turns values which never expire into dates. */
#pragma once

#include "data/schema/index.h"

struct advice {
    const char *note; /* What the update does, or why there is none. */
    /* For updateMany(). They are empty if no update can do it. */
    struct slice filter;
    struct slice pipeline;
    struct value field_value; /* The expression that the pipeline gives the path's first field. */
};

/* For the documents that the index covers, and that have this type, or none, on its path. It lives in the arena. */
struct advice advice_for(const struct index *index, bson_type_t cause, struct arena *arena);
