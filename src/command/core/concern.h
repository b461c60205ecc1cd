/* command/core/concern.h: write concern, read concern and read preference. They fill request->demands. */
#pragma once

#include "command/core/command.h"

/* Also sets request->wants_sync. A single server refuses a concern that it cannot meet. */
MUST_USE bool concern_take_write(struct request *request, struct slice concern, struct error *err);
/* Every build is committed by a majority. A larger quorum is waited for as a write concern is. */
MUST_USE bool concern_take_commit_quorum(struct request *request, struct value quorum, struct error *err);
MUST_USE bool concern_take_read(struct request *request, struct slice concern, struct error *err);
MUST_USE bool concern_take_read_preference(struct request *request, struct slice preference, struct error *err);

#define CONCERN_DEFAULTS_NS "config.settings"
#define CONCERN_DEFAULTS_ID "ReadWriteConcernDefaults"

/* A replica set's default concerns. *out is in the request's arena, and empty if none were ever set. */
MUST_USE bool concern_load_defaults(struct request *request, struct slice *out, struct error *err);
/* For a write that gives no w. A default read concern needs no such step: the levels that it may have all read the same
 * data in Ebb. */
MUST_USE bool concern_apply_default(struct request *request, struct error *err);
/* These check a default, and give its stored form in the arena. A read concern with no level gives a missing value. */
MUST_USE bool concern_parse_default_read(struct slice concern, struct arena *arena, struct value *out,
                                         struct error *err);
MUST_USE bool concern_parse_default_write(struct slice concern, struct arena *arena, struct value *out,
                                          struct error *err);

/* Tells in the reply that the write was made, but that its concern was not met. */
void concern_reply_failure(struct request *request, const struct error *failure);
