/* command/core/concern.h: write concern, read concern and read preference. They fill request->demands. */
#pragma once

#include "command/core/command.h"

/* Sets request->wants_sync. A single server refuses a concern that it cannot meet. */
MUST_USE bool concern_read_write_concern(struct request *request, struct slice concern, struct error *err);
/* Every build is committed by a majority. A larger quorum is waited for as a write concern is. */
MUST_USE bool concern_read_commit_quorum(struct request *request, struct value quorum, struct error *err);
MUST_USE bool concern_check_read_concern(struct request *request, struct slice concern, struct error *err);
MUST_USE bool concern_check_read_preference(struct request *request, struct slice preference, struct error *err);

/* Tells in the reply that the write was made, but that its concern was not met. */
void concern_reply_failure(struct request *request, const struct error *failure);
