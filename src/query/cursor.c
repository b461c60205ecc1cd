#include "query/cursor.h"

#include <inttypes.h>
#include <sys/random.h>
#include <uthash.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/memory.h"
#include "data/read/origin.h"
#include "query/find.h"

enum {
    ERROR_CURSOR_NEEDS_NO_SESSION = 50736,
    ERROR_CURSOR_NEEDS_SESSION = 50737,
    ERROR_CURSOR_OF_OTHER_SESSION = 50738
};

/* What an array element adds to its document: the type, up to eight digits and a NUL. */
enum { ELEMENT_OVERHEAD = 10 };
enum { LARGE_BATCH_SIZE = MIB, LARGE_BATCH_ROWS = 16 };

struct entry {
    struct cursor cursor;
    int64_t returned;
    struct row leftover; /* A row that was read but did not fit its batch. It lives in the next. */
    struct arena leftover_arena;

    /* The registry's mutex guards the rest. */
    bool in_session;
    uint8_t session[CURSOR_SESSION_SIZE];
    struct operation *pinned_by;
    bool killed;
    int64_t used_us;
    struct entry *next_to_free;
    UT_hash_handle hh;
};

struct cursors {
    pthread_mutex_t mutex;
    struct entry *by_id;
    struct cursors_stats stats;
};

struct cursor *cursor_new(const char *ns) {
    struct entry *entry = memory_zeroed(sizeof *entry);
    entry->cursor.ns = arena_copy_text(&entry->cursor.arena, slice_from_text(ns));
    entry->cursor.user = "";
    return &entry->cursor;
}

void cursor_free(struct cursor *cursor) {
    if (cursor != NULL) {
        source_close(cursor->source);
        arena_free(&cursor->arena);
        collection_release(cursor->awaited);
        arena_free(&((struct entry *)cursor)->leftover_arena);
        free(cursor);
    }
}

/* So the largest document can be sent with a few fields added. What is left of a reply's limit is for the cursor. */
enum { RESULT_SIZE_MAX = DOCUMENT_SIZE_MAX + 15 * KIB };

bool cursor_check_size(struct slice document, struct error *err) {
    return document.size <= RESULT_SIZE_MAX ||
           error_set(err, ERROR_BSON_OBJECT_TOO_LARGE, "a result has %zu bytes, and may have %d", document.size,
                     RESULT_SIZE_MAX);
}

/* Gives the next row whose document has not expired or been trimmed since it was read (CURSOR-3). */
static bool next_row(struct entry *entry, struct operation *op, struct read *judging, struct row *out,
                     struct error *err) {
    for (bool is_stale = true; is_stale;) {
        *out = entry->leftover;
        entry->leftover = (struct row){0};
        if (row_is_end(*out) && !source_next(entry->cursor.source, op, out, err)) {
            return false;
        }
        if (row_is_end(*out) || out->origin == NULL) {
            break;
        }
        struct sighting seen = {out->record, out->serial, out->deadline_ms};
        enum fate fate = FATE_STANDS;
        if (!origin_judge(out->origin, op, judging, seen, &fate, err)) {
            return false;
        }
        is_stale = fate == FATE_EXPIRED || (fate == FATE_TRIMMED && find_replay(entry->cursor.source, *out));
        if (fate == FATE_EXPIRED) {
            source_take_back(entry->cursor.source);
        }
    }
    return true;
}

static bool keep_leftover(struct entry *entry, struct row row, struct error *err) {
    struct sighting seen = {row.record, row.serial, row.deadline_ms};
    if (row.origin != NULL && !origin_complete(row.origin, &seen, err)) {
        return false;
    }
    row.serial = seen.serial;
    row.deadline_ms = seen.deadline_ms;
    struct arena *arena = &entry->leftover_arena;
    arena_reset(arena);
    entry->leftover = row_reshaped(row, arena_copy(arena, row.document), arena);
    return true;
}

/* A batch that grew by doubling would be copied as often, each time into memory that the kernel has yet to clear. So
 * once it is large, it gets room for all the rows that may follow. */
static void make_room(struct builder *array, size_t size, int64_t count, int64_t count_max) {
    size_t rows_left = (size_t)min_int64(count_max - count, DOCUMENT_SIZE_MAX);
    buffer_reserve(&array->bytes,
                   min_size(size / (size_t)count * rows_left, DOCUMENT_SIZE_MAX - min_size(size, DOCUMENT_SIZE_MAX)));
}

static bool fill(struct entry *entry, struct operation *op, struct read *judging, int64_t count_max,
                 struct builder *array, struct cursor_batch *batch, struct error *err) {
    size_t start = builder_size(array);
    bool has_room = false;
    source_expect(entry->cursor.source, min_int64(count_max, DOCUMENT_SIZE_MAX));
    while (batch->count < count_max) {
        struct row row;
        if (!next_row(entry, op, judging, &row, err)) {
            return false;
        }
        if (row_is_end(row)) {
            batch->drained = true;
            break;
        }
        if (!cursor_check_size(row.document, err)) {
            return false;
        }
        if (batch->count > 0 &&
            builder_size(array) - start + ELEMENT_OVERHEAD + row.document.size > DOCUMENT_SIZE_MAX) {
            batch->holds_row = true;
            return keep_leftover(entry, row, err);
        }
        size_t size = builder_size(array) - start;
        if (batch->count >= LARGE_BATCH_ROWS && size >= LARGE_BATCH_SIZE && !has_room) {
            has_room = true;
            make_room(array, size, batch->count, count_max);
        }
        builder_push(array, value_document(row.document));
        batch->count++;
    }
    return true;
}

bool cursor_fill(struct cursor *cursor, struct operation *op, int64_t count_max, struct builder *array,
                 struct cursor_batch *out, struct error *err) {
    struct entry *entry = (struct entry *)cursor;
    *out = (struct cursor_batch){0};
    struct read judging = {0};
    bool ok = fill(entry, op, &judging, count_max, array, out, err);
    read_close(&judging);
    if (!out->holds_row) {
        arena_free(&entry->leftover_arena);
    }
    entry->returned += out->count;
    if ((cursor->limit > 0 && !cursor->tailable && entry->returned >= cursor->limit) ||
        (cursor->stream != NULL && change_stream_is_over(cursor->stream) && !out->holds_row)) {
        out->drained = true;
        cursor->tailable = false;
    }
    if (ok) {
        source_pause(cursor->source);
    }
    return ok;
}

struct cursors *cursors_new(void) {
    struct cursors *cursors = memory_zeroed(sizeof *cursors);
    pthread_mutex_init(&cursors->mutex, NULL);
    return cursors;
}

static struct entry *find_entry(struct cursors *cursors, int64_t id) {
    struct entry *entry = NULL;
    HASH_FIND(hh, cursors->by_id, &id, sizeof id, entry);
    return entry;
}

/* Takes the entry out of the registry. Unless it is pinned, it joins the list for unlock_and_free(). */
static void unregister(struct cursors *cursors, struct entry *entry, struct entry **to_free) {
    ASSERT(cursors->by_id != NULL);
    HASH_DEL(cursors->by_id, entry);
    cursors->stats.open--;
    cursors->stats.no_timeout -= entry->cursor.no_timeout;
    entry->killed = true;
    if (entry->pinned_by != NULL) {
        operation_kill(entry->pinned_by, ERROR_CURSOR_KILLED);
    } else {
        entry->next_to_free = *to_free;
        *to_free = entry;
    }
}

/* Closing a source may remove a file, which should not hold up other cursors. */
static void unlock_and_free(struct cursors *cursors, struct entry *to_free) {
    pthread_mutex_unlock(&cursors->mutex);
    while (to_free != NULL) {
        struct entry *next = to_free->next_to_free;
        cursor_free(&to_free->cursor);
        to_free = next;
    }
}

void cursors_free(struct cursors *cursors) {
    if (cursors == NULL) {
        return;
    }
    struct entry *to_free = NULL;
    pthread_mutex_lock(&cursors->mutex);
    ASSERT(cursors->stats.pinned == 0);
    while (cursors->by_id != NULL) {
        unregister(cursors, cursors->by_id, &to_free);
    }
    unlock_and_free(cursors, to_free);
    pthread_mutex_destroy(&cursors->mutex);
    free(cursors);
}

/* Random, so that a client that outlives a restart does not meet somebody else's cursor. */
static int64_t draw_id(void) {
    int64_t id = 0;
    ssize_t drawn = getrandom(&id, sizeof id, 0);
    return drawn == sizeof id ? id & INT64_MAX : 0;
}

bool cursors_add(struct cursors *cursors, int64_t count_max, struct cursor *cursor, const uint8_t *session, int64_t *id,
                 struct error *err) {
    struct entry *entry = (struct entry *)cursor;
    if (budget_is_overdrawn) {
        cursor_free(cursor);
        return budget_refuse(err);
    }
    entry->in_session = session != NULL;
    if (session != NULL) {
        memcpy(entry->session, session, CURSOR_SESSION_SIZE);
    }
    entry->used_us = clock_steady_us();
    cursor->id = draw_id();
    pthread_mutex_lock(&cursors->mutex);
    if (cursors->stats.open >= count_max) {
        unlock_and_free(cursors, entry);
        return error_set(
            err, ERROR_OPERATION_FAILED,
            "%" PRId64 " cursors are open already; close those that are not needed, or raise the parameter maxCursors",
            count_max);
    }
    while (cursor->id == 0 || find_entry(cursors, cursor->id) != NULL) {
        cursor->id = cursor->id % INT64_MAX + 1;
    }
    *id = cursor->id;
    HASH_ADD(hh, cursors->by_id, cursor.id, sizeof cursor->id, entry);
    cursors->stats.open++;
    cursors->stats.opened++;
    cursors->stats.no_timeout += cursor->no_timeout;
    pthread_mutex_unlock(&cursors->mutex);
    return true;
}

static bool is_in_session(const struct entry *entry, const uint8_t *session) {
    return entry->in_session && memcmp(entry->session, session, CURSOR_SESSION_SIZE) == 0;
}

static bool check_user(const struct entry *entry, const char *user, struct error *err) {
    return entry == NULL || strcmp(entry->cursor.user, user) == 0 ||
           error_set(err, ERROR_UNAUTHORIZED, "cursor %" PRId64 " belongs to another user", entry->cursor.id);
}

static bool check_pin(const struct entry *entry, int64_t id, const char *ns, const uint8_t *session,
                      struct error *err) {
    if (entry == NULL) {
        return error_set(err, ERROR_CURSOR_NOT_FOUND,
                         "cursor id %" PRId64 " not found; it has ended, been killed or timed out", id);
    }
    if (strcmp(entry->cursor.ns, ns) != 0) {
        return error_set(err, ERROR_UNAUTHORIZED, "cursor %" PRId64 " does not belong to %s", id, ns);
    }
    if (session == NULL ? entry->in_session : !is_in_session(entry, session)) {
        int code = session == NULL      ? ERROR_CURSOR_NEEDS_SESSION
                   : !entry->in_session ? ERROR_CURSOR_NEEDS_NO_SESSION
                                        : ERROR_CURSOR_OF_OTHER_SESSION;
        return error_set(err, code, "cursor %" PRId64 " must be read with the lsid, if any, that it was opened with",
                         id);
    }
    return entry->pinned_by == NULL ||
           error_set(err, ERROR_CURSOR_IN_USE, "another operation is reading cursor %" PRId64, id);
}

bool cursors_pin(struct cursors *cursors, struct operation *op, int64_t id, const char *ns, const uint8_t *session,
                 struct cursor **out, struct error *err) {
    pthread_mutex_lock(&cursors->mutex);
    struct entry *entry = find_entry(cursors, id);
    bool ok = check_user(entry, op->status.user, err) && check_pin(entry, id, ns, session, err);
    if (ok) {
        entry->pinned_by = op;
        cursors->stats.pinned++;
        *out = &entry->cursor;
    }
    pthread_mutex_unlock(&cursors->mutex);
    return ok;
}

void cursors_unpin(struct cursors *cursors, struct cursor *cursor, bool keep) {
    struct entry *entry = (struct entry *)cursor;
    struct entry *to_free = NULL;
    pthread_mutex_lock(&cursors->mutex);
    entry->pinned_by = NULL;
    entry->used_us = clock_steady_us();
    cursors->stats.pinned--;
    if (entry->killed) {
        to_free = entry;
    } else if (!keep) {
        unregister(cursors, entry, &to_free);
    }
    unlock_and_free(cursors, to_free);
}

bool cursors_check_user(struct cursors *cursors, int64_t id, const char *user, struct error *err) {
    pthread_mutex_lock(&cursors->mutex);
    bool ok = check_user(find_entry(cursors, id), user, err);
    pthread_mutex_unlock(&cursors->mutex);
    return ok;
}

bool cursors_kill(struct cursors *cursors, int64_t id) {
    struct entry *to_free = NULL;
    pthread_mutex_lock(&cursors->mutex);
    struct entry *entry = find_entry(cursors, id);
    bool found = entry != NULL;
    if (found) {
        unregister(cursors, entry, &to_free);
    }
    unlock_and_free(cursors, to_free);
    return found;
}

void cursors_kill_session(struct cursors *cursors, const uint8_t *session) {
    struct entry *to_free = NULL;
    struct entry *entry = NULL;
    struct entry *next = NULL;
    pthread_mutex_lock(&cursors->mutex);
    HASH_ITER (hh, cursors->by_id, entry, next) {
        if (session == NULL ? entry->in_session : is_in_session(entry, session)) {
            unregister(cursors, entry, &to_free);
        }
    }
    unlock_and_free(cursors, to_free);
}

void cursors_time_out(struct cursors *cursors, int64_t now_us, int64_t timeout_ms) {
    struct entry *to_free = NULL;
    struct entry *entry = NULL;
    struct entry *next = NULL;
    pthread_mutex_lock(&cursors->mutex);
    HASH_ITER (hh, cursors->by_id, entry, next) {
        if (entry->pinned_by == NULL && !entry->cursor.no_timeout && (now_us - entry->used_us) / 1000 >= timeout_ms) {
            unregister(cursors, entry, &to_free);
            cursors->stats.timed_out++;
        }
    }
    unlock_and_free(cursors, to_free);
}

void cursors_visit_idle(struct cursors *cursors, void (*visit)(void *context, const struct idle_cursor *idle),
                        void *context) {
    pthread_mutex_lock(&cursors->mutex);
    for (const struct entry *entry = cursors->by_id; entry != NULL; entry = entry->hh.next) {
        if (entry->pinned_by == NULL) {
            visit(context, &(struct idle_cursor){&entry->cursor, entry->in_session ? entry->session : NULL,
                                                 entry->returned, entry->used_us});
        }
    }
    pthread_mutex_unlock(&cursors->mutex);
}

struct cursors_stats cursors_stats(struct cursors *cursors) {
    pthread_mutex_lock(&cursors->mutex);
    struct cursors_stats stats = cursors->stats;
    pthread_mutex_unlock(&cursors->mutex);
    return stats;
}
