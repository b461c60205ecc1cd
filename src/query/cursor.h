/* query/cursor.h: a result that a client reads in batches, and the registry that keeps it between them.
 *
 * Ownership: a cursor owns its arena and its source. It belongs to its maker until cursors_add(), and then to whoever
 * has it pinned. Any thread may use the registry.
 * Invariants:
 *   CURSOR-1  A cursor that is not pinned holds no snapshot.
 *   CURSOR-2  A cursor that is killed while pinned stops its operation, and is freed by cursors_unpin().
 *   CURSOR-3  A row that an earlier batch read is left out if its document has expired since, and then does not
 *             count towards a limit. If the document may have lost a field or an element, the row is made again. */
#pragma once

#include "data/core/engine.h"
#include "query/stream/stream.h"

enum { CURSOR_SESSION_SIZE = 16 };

struct cursor {
    /* The maker builds the source in the arena, from copies of whatever the request lent it, and sets the options. */
    struct arena arena;
    struct source *source;
    int64_t limit; /* If not 0, the source is known to end after this many rows, which saves a getMore. */
    bool no_timeout;
    bool tailable;
    struct collection *awaited;   /* For awaitData: where to wait. The cursor releases it. */
    struct change_stream *stream; /* If the source is a change stream, which is tailable and awaits data too. */

    const char *user;     /* Who opened it, as an operation's status names users; "" at first. */
    struct value command; /* The one that opened it, or a summary of that. */
    struct value comment; /* That command's. May be missing. */
    struct slice permits; /* For the maker: what that user had to be allowed. */

    int64_t transaction_number; /* Of the transaction that it was opened in, or -1. */
    uint64_t snapshot_time;     /* Of the snapshot that it reads outside one, or 0. */

    int64_t time_left_us; /* What remains of the maker's maxTimeMS; 0 for no limit. */

    int64_t id; /* 0 until it is added. */
    const char *ns;
};

/* Copies `ns`. */
struct cursor *cursor_new(const char *ns);
void cursor_free(struct cursor *cursor); /* Accepts NULL. Only for a cursor that was never added. */

struct cursor_batch {
    int64_t count;
    bool drained;   /* The source has no more for now, and unless the cursor is tailable, for good. */
    bool holds_row; /* One more row has been read, which did not fit. */
};

/* Adds up to count_max documents, and up to 16 MiB of them, to the open array, then pauses the source. */
MUST_USE bool cursor_fill(struct cursor *cursor, struct operation *op, int64_t count_max, struct builder *array,
                          struct cursor_batch *out, struct error *err);

/* Fails if a computed document is too large to send. */
MUST_USE bool cursor_check_size(struct slice document, struct error *err);

struct cursors;

struct cursors *cursors_new(void);
void cursors_free(struct cursors *cursors); /* Accepts NULL. None may be pinned. Call it before closing the engine. */

/* Takes the cursor, also on failure, and gives its id. `session` is CURSOR_SESSION_SIZE bytes, or NULL for none.
 * Fails if count_max are open, or if the memory budget is overdrawn. */
MUST_USE bool cursors_add(struct cursors *cursors, int64_t count_max, struct cursor *cursor, const uint8_t *session,
                          int64_t *id, struct error *err);

/* Lends the cursor to one operation, which must be its user's, name its namespace and be in its session. */
MUST_USE bool cursors_pin(struct cursors *cursors, struct operation *op, int64_t id, const char *ns,
                          const uint8_t *session, struct cursor **out, struct error *err);
/* Gives it back, or frees it if `keep` is false. */
void cursors_unpin(struct cursors *cursors, struct cursor *cursor, bool keep);

/* Fails if the cursor exists and is another user's. */
MUST_USE bool cursors_check_user(struct cursors *cursors, int64_t id, const char *user, struct error *err);
/* False if there is no such cursor. */
bool cursors_kill(struct cursors *cursors, int64_t id);
/* Kills the cursors of one session or, if it is NULL, of every session. */
void cursors_kill_session(struct cursors *cursors, const uint8_t *session);
/* Frees the cursors that were last used at or before now_us - timeout_ms, on the steady clock. */
void cursors_time_out(struct cursors *cursors, int64_t now_us, int64_t timeout_ms);

struct idle_cursor {
    const struct cursor *cursor;
    const uint8_t *session; /* May be NULL. */
    int64_t returned;
    int64_t used_us; /* On the steady clock. */
};
/* Calls visit for each cursor that is not pinned. It runs under a lock: it must copy and return. */
void cursors_visit_idle(struct cursors *cursors, void (*visit)(void *context, const struct idle_cursor *idle),
                        void *context);

struct cursors_stats {
    int64_t open;
    int64_t pinned;
    int64_t no_timeout;
    int64_t opened; /* Since the start, like the next. */
    int64_t timed_out;
};
struct cursors_stats cursors_stats(struct cursors *cursors);
