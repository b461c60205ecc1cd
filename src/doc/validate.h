/* doc/validate.h: the check that bytes from outside pass before anything else reads them. */
#pragma once

#include "base/error.h"

/* Well-formed BSON of exactly this size, with UTF-8 text, at most DOCUMENT_WIRE_DEPTH_MAX levels deep. */
MUST_USE bool document_validate(struct slice document, struct error *err);
