/* command/core/system_documents.h: documents that the server keeps for itself under a string _id, such as users and
 * settings. They go through the one read path and the one write path, past any validator. */
#pragma once

#include "data/write/write.h"

/* *out is in op->arena, and empty if there is none. The read does not count as the operation's own work. */
MUST_USE bool system_document_find(struct operation *op, struct engine *engine, const char *ns, const char *id,
                                   struct slice *out, struct error *err);
/* Creates the collection if need be. */
MUST_USE bool system_document_insert(struct operation *op, struct engine *engine, const char *ns, struct slice document,
                                     struct error *err);
/* Replaces or deletes the one with the _id of the decision's document, if there is one. */
MUST_USE bool system_document_change(struct operation *op, struct engine *engine, const char *ns,
                                     struct write_decision decision, struct error *err);
