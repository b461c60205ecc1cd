/* data/rules/archive.h: inserts expired documents into the target of an archive rule. Each commit of those inserts also
 * stores how far the messages have got (OUTBOX-2). */
#pragma once

#include "data/ttl/delivery.h"

/* Where an archived document keeps its _id, if the target already has a document with it. */
#define ARCHIVED_ID_FIELD "_archivedId"

/* After a failure, the documents ahead of its cause have been delivered. One that needs a new _id and has no room for
 * it is set aside in the outbox, which counts as success. */
MUST_USE bool archive_write(struct delivery *delivery, struct collection *target, struct error *err);
