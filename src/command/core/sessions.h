/* command/core/sessions.h: logical sessions. A session begins when a command first names it, and it owns
 * cursors and a transaction, which end with it. Any thread may call these. An id is SESSION_ID_SIZE bytes.
 *
 * A session belongs to the user who began it, named as in an operation's status. Where sessions are ended, a NULL user
 * stands for any. */
#pragma once

#include "command/core/command.h"
#include "query/cursor.h"

/* Borrows both. */
struct sessions *sessions_new(struct cursors *cursors, struct transactions *transactions, int64_t count_max);
void sessions_free(struct sessions *sessions); /* Accepts NULL. */

/* Reads {id: UUID}. *id points into the document. */
MUST_USE bool session_read_id(struct slice document, const uint8_t **id, struct error *err);
/* Adds {id: UUID} under that name. */
void session_describe(struct builder *out, const char *name, const uint8_t *id, struct arena *arena);

/* Begins the session or keeps it alive. Fails if that would make too many, or if it is another user's. */
MUST_USE bool sessions_use(struct sessions *sessions, const uint8_t *id, const char *user, struct error *err);
void sessions_end(struct sessions *sessions, const uint8_t *id, const char *user);
/* Ends those that were last used at or before that time on the steady clock. */
void sessions_end_unused(struct sessions *sessions, const char *user, int64_t since_us);
/* The same for every user. A session counts as used now if one of the operations runs in it, however long ago that
 * began. */
void sessions_time_out(struct sessions *sessions, struct operations *operations, int64_t since_us);

int64_t sessions_count(struct sessions *sessions);
/* Runs under a lock: it must copy and return. */
void sessions_visit(struct sessions *sessions,
                    void (*visit)(void *context, const uint8_t *id, const char *user, int64_t used_us), void *context);
