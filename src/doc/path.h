/* doc/path.h: a dotted field name, split into its parts. What a path may hold and how it crosses arrays differs
 * between filters, updates, expressions and indexes, so each of those checks and walks it in its own way. */
#pragma once

#include "base/error.h"
#include "doc/value.h"

enum { PATH_PARTS_MAX = DOCUMENT_WIRE_DEPTH_MAX };

struct path_part {
    struct slice name; /* May be empty. */
    int32_t position;  /* The array position that the name spells ("0", "12", not "012"), or -1. */
};

struct path {
    struct slice text; /* Followed by a NUL. */
    const struct path_part *parts;
    size_t count; /* At least 1. */
};

/* Copies the text into the arena. Fails only if there are more than PATH_PARTS_MAX parts. */
MUST_USE bool path_parse(struct slice text, struct arena *arena, struct path *out, struct error *err);

/* Whether `path` is `prefix` or lies inside it. */
bool path_starts_with(const struct path *path, const struct path *prefix);

/* Follows the path through documents alone; missing if it meets an array or a scalar before its end. */
struct value path_get(const struct path *path, struct slice document);
/* A copy with the value at the path, which is removed if the value is missing. What is in the way and is not a
 * document is replaced by one. */
struct slice document_with_path(struct arena *arena, struct slice document, const struct path *path,
                                struct value value);
