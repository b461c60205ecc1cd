/* base/error.h: a failure, as MongoDB's code, the cause and, where there is one, the remedy. */
#pragma once

#include "base/error_codes.h"
#include "base/slice.h"

struct error {
    int code;
    char message[512];    /* Inline, so that reporting a failure never allocates. Always valid UTF-8. */
    struct slice details; /* Empty, or a BSON document of more fields for the reply, such as keyValue. */
    bool is_unsupported;  /* What was asked for is something that Ebb lacks. Code 238 always says so. */
};

/* Fills err, with no details. The arguments may point into err->message, to add context to an earlier error. */
void error_fill(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);

static inline bool error_failed(void) {
    return false;
}

/* Fills err and is false, so a check can end in `return error_set(...)`. It is a macro because compilers and
 * analysers do not look into a variadic function to see what it returns. */
#define error_set(err, ...) (error_fill(err, __VA_ARGS__), error_failed())

/* The same for something that Ebb lacks, when the code is not NotImplemented. The messages of both are logged and
 * counted (command/monitor/refusals.h), so they name the feature and hold no data. */
#define error_unsupported(err, ...) (error_fill(err, __VA_ARGS__), (err)->is_unsupported = true, error_failed())
