#include "command/core/sessions.h"

#include <inttypes.h>
#include <uthash.h>

#include "base/clock.h"
#include "base/memory.h"
#include "command/core/transactions.h"

/* Nearly every request names a session, so the table is striped by id. */
enum { STRIPES = 64 };

struct session {
    uint8_t id[SESSION_ID_SIZE];
    int64_t used_us;
    UT_hash_handle hh;
    char user[];
};

struct session_stripe {
    pthread_mutex_t mutex;
    struct session *table;
};

struct sessions {
    struct cursors *cursors;
    struct transactions *transactions;
    int64_t count_max;
    _Atomic int64_t count;
    struct session_stripe stripes[STRIPES];
};

struct sessions *sessions_new(struct cursors *cursors, struct transactions *transactions, int64_t count_max) {
    struct sessions *sessions = memory_zeroed(sizeof *sessions);
    sessions->cursors = cursors;
    sessions->transactions = transactions;
    sessions->count_max = count_max;
    for (size_t i = 0; i < STRIPES; i++) {
        pthread_mutex_init(&sessions->stripes[i].mutex, NULL);
    }
    return sessions;
}

void sessions_free(struct sessions *sessions) {
    if (sessions == NULL) {
        return;
    }
    for (size_t i = 0; i < STRIPES; i++) {
        struct session *session = sessions->stripes[i].table;
        HASH_CLEAR(hh, sessions->stripes[i].table);
        while (session != NULL) {
            struct session *next = session->hh.next;
            free(session);
            session = next;
        }
        pthread_mutex_destroy(&sessions->stripes[i].mutex);
    }
    free(sessions);
}

bool session_read_id(struct slice document, const uint8_t **id, struct error *err) {
    struct value uuid = document_get(document, "id");
    if (value_is_missing(uuid)) {
        return error_set(err, ERROR_IDL_FAILED_TO_PARSE, "a session needs the field \"id\"");
    }
    if (uuid.type != BSON_TYPE_BINARY || value_binary_subtype(uuid) != BSON_SUBTYPE_UUID ||
        value_binary_bytes(uuid).size != SESSION_ID_SIZE) {
        return options_refuse_type("a session", "id", "a UUID", uuid, err);
    }
    *id = value_binary_bytes(uuid).data;
    return true;
}

void session_describe(struct builder *out, const char *name, const uint8_t *id, struct arena *arena) {
    builder_open_document(out, name);
    builder_add(out, "id", value_binary(arena, BSON_SUBTYPE_UUID, slice_of(id, SESSION_ID_SIZE)));
    builder_close(out);
}

/* Locks the session's stripe, and finds the session if it is there. */
static struct session_stripe *lock_session(struct sessions *sessions, const uint8_t *id, struct session **out) {
    struct session_stripe *stripe = &sessions->stripes[id[0] % STRIPES];
    pthread_mutex_lock(&stripe->mutex);
    HASH_FIND(hh, stripe->table, id, SESSION_ID_SIZE, *out);
    return stripe;
}

bool sessions_use(struct sessions *sessions, const uint8_t *id, const char *user, struct error *err) {
    int64_t now_us = clock_steady_us();
    struct session *session = NULL;
    struct session_stripe *stripe = lock_session(sessions, id, &session);
    if (session == NULL && sessions->count < sessions->count_max) {
        sessions->count++;
        session = memory_zeroed(sizeof *session + strlen(user) + 1);
        memcpy(session->user, user, strlen(user) + 1);
        memcpy(session->id, id, SESSION_ID_SIZE);
        HASH_ADD(hh, stripe->table, id, SESSION_ID_SIZE, session);
    }
    bool is_own = session != NULL && strcmp(session->user, user) == 0;
    if (is_own) {
        session->used_us = now_us;
    }
    pthread_mutex_unlock(&stripe->mutex);
    if (session != NULL && !is_own) {
        return error_set(err, ERROR_UNAUTHORIZED, "the session belongs to another user");
    }
    return session != NULL ||
           error_set(err, ERROR_TOO_MANY_LOGICAL_SESSIONS,
                     "%" PRId64 " sessions are open already; end some, or raise the parameter maxSessions",
                     sessions->count_max);
}

static void end_if_unused(struct sessions *sessions, const uint8_t *id, const char *user, int64_t since_us) {
    struct session *session = NULL;
    struct session_stripe *stripe = lock_session(sessions, id, &session);
    bool ends = session != NULL && session->used_us <= since_us && (user == NULL || strcmp(session->user, user) == 0);
    if (ends) {
        HASH_DEL(stripe->table, session);
        free(session);
        sessions->count--;
    }
    pthread_mutex_unlock(&stripe->mutex);
    if (ends) {
        transactions_end_session(sessions->transactions, id);
        cursors_kill_session(sessions->cursors, id);
    }
}

void sessions_end(struct sessions *sessions, const uint8_t *id, const char *user) {
    end_if_unused(sessions, id, user, INT64_MAX);
}

struct unused_sessions {
    int64_t since_us;
    struct buffer ids;
};

static void note_if_unused(void *context, const uint8_t *id, UNUSED const char *user, int64_t used_us) {
    struct unused_sessions *unused = context;
    if (used_us <= unused->since_us) {
        buffer_add(&unused->ids, slice_of(id, SESSION_ID_SIZE));
    }
}

void sessions_end_unused(struct sessions *sessions, const char *user, int64_t since_us) {
    struct unused_sessions unused = {.since_us = since_us};
    sessions_visit(sessions, note_if_unused, &unused);
    for (size_t at = 0; at < unused.ids.size; at += SESSION_ID_SIZE) {
        end_if_unused(sessions, unused.ids.data + at, user, since_us);
    }
    buffer_free(&unused.ids);
}

static void touch_session(void *sessions, const struct operation_status *status) {
    if (status->session == NULL) {
        return;
    }
    struct session *session = NULL;
    struct session_stripe *stripe = lock_session(sessions, status->session, &session);
    if (session != NULL) {
        session->used_us = clock_steady_us();
    }
    pthread_mutex_unlock(&stripe->mutex);
}

void sessions_time_out(struct sessions *sessions, struct operations *operations, int64_t since_us) {
    operations_visit(operations, touch_session, sessions);
    sessions_end_unused(sessions, NULL, since_us);
}

int64_t sessions_count(struct sessions *sessions) {
    return sessions->count;
}

void sessions_visit(struct sessions *sessions,
                    void (*visit)(void *context, const uint8_t *id, const char *user, int64_t used_us), void *context) {
    for (size_t i = 0; i < STRIPES; i++) {
        pthread_mutex_lock(&sessions->stripes[i].mutex);
        for (struct session *session = sessions->stripes[i].table; session != NULL; session = session->hh.next) {
            visit(context, session->id, session->user, session->used_us);
        }
        pthread_mutex_unlock(&sessions->stripes[i].mutex);
    }
}
