/* bin/ebb/reply.h: reading a server's reply. A field that is absent or of another type reads as 0 or as empty.
 * A path has dots between its names. */
#pragma once

#include "doc/value.h"

struct value reply_get(struct slice reply, const char *path);
int64_t reply_number(struct slice reply, const char *path);    /* A date gives its milliseconds. Never negative. */
struct slice reply_part(struct slice reply, const char *path); /* A document or an array. */
const char *reply_text(struct arena *arena, struct slice reply, const char *path);

/* As relaxed Extended JSON, on one line. */
const char *reply_json(struct arena *arena, struct slice document);
