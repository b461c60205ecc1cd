/* command/concern.h: write concern, read concern and read preference, as a single server understands them. */
#pragma once

#include "command/command.h"

/* Sets request->wants_sync. Refuses a concern that one server cannot meet. */
MUST_USE bool concern_read_write_concern(struct request *request, struct slice concern, struct error *err);
MUST_USE bool concern_check_read_concern(struct request *request, struct slice concern, struct error *err);
MUST_USE bool concern_check_read_preference(struct slice preference, struct error *err);
