/* doc/validate.h: the check that bytes from outside pass before anything else reads them. */
#pragma once

#include "base/error.h"

/* Well-formed BSON of exactly this size, at most DOCUMENT_WIRE_DEPTH_MAX levels deep. As in MongoDB, its text need
 * not be UTF-8: see doc/readable.h. */
MUST_USE bool document_validate(struct slice document, struct error *err);
