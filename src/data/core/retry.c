/* A line is stored under the session and its first statement. Its value is the write's number (8 bytes), the wall
 * clock (8), the count of statements (4), a BSON document with the upserted _id and the metadata if any, and the
 * returned document. Erasure cuts off the last two. The line of a transaction has no statements. */
#include "data/core/retry.h"

#include <inttypes.h>
#include <utlist.h>

#include "data/core/state.h"
#include "doc/builder.h"
#include "log/log.h"
#include "store/view.h"

enum { TIME_OFFSET = 8, COUNT_OFFSET = 16, HEADER_SIZE = 20, PRUNED_AT_ONCE = 256 };

struct line {
    size_t first, count;
    struct retry_outcome outcome;
};

struct line_key {
    uint8_t bytes[RETRY_SESSION_SIZE + sizeof(uint32_t)];
};

static struct slice line_key(struct line_key *key, const struct retry_record *retry, uint32_t statement) {
    memcpy(key->bytes, retry->session, RETRY_SESSION_SIZE);
    store_be32(key->bytes + RETRY_SESSION_SIZE, statement);
    return slice_of(key->bytes, sizeof key->bytes);
}

static struct open_retries *peers_of(const struct retry_record *retry) {
    return &retry->engine->open_retries[retry->session[0] % OPEN_RETRY_LISTS];
}

/* The caller holds the list's mutex. */
static bool is_session_busy(const struct retry_record *retry) {
    for (const struct retry_record *other = peers_of(retry)->list; other != NULL; other = other->next) {
        if (memcmp(other->session, retry->session, RETRY_SESSION_SIZE) == 0) {
            return true;
        }
    }
    return false;
}

static bool take_session(struct operation *op, struct retry_record *retry, bool waits, struct error *err) {
    struct open_retries *open = peers_of(retry);
    bool ok = true;
    pthread_mutex_lock(&open->mutex);
    while (ok && is_session_busy(retry)) {
        ok = waits && operation_wait(op, &open->closed, &open->mutex, err);
    }
    if (ok) {
        DL_APPEND(open->list, retry);
    }
    pthread_mutex_unlock(&open->mutex);
    return ok;
}

void retry_close(struct retry_record *retry) {
    struct open_retries *open = peers_of(retry);
    pthread_mutex_lock(&open->mutex);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes a list of one for a longer one after a wait.
    DL_DELETE(open->list, retry);
    pthread_cond_broadcast(&open->closed);
    pthread_mutex_unlock(&open->mutex);
}

static bool read_line(struct retry_record *retry, struct store_item item, struct error *err) {
    int64_t number = (int64_t)load_le64(item.value.data);
    uint32_t first = load_be32(item.key.data + RETRY_SESSION_SIZE);
    retry->written_ms = max_int64(retry->written_ms, (int64_t)load_le64(item.value.data + TIME_OFFSET));
    if (number > retry->number) {
        return error_set(err, ERROR_TRANSACTION_TOO_OLD,
                         "txnNumber %" PRId64 " is too old: the session has gone on to %" PRId64, retry->number,
                         number);
    }
    if (number < retry->number) {
        *BUFFER_PUSH(&retry->outdated, uint32_t) = first;
        return true;
    }
    if (load_le32(item.value.data + COUNT_OFFSET) == 0) {
        retry->is_commit = true;
        return true;
    }
    struct slice rest = arena_copy(retry->lines.arena, slice_after(item.value, HEADER_SIZE));
    bool is_erased = rest.size == 0;
    struct slice id = is_erased ? document_empty() : slice_of(rest.data, load_le32(rest.data));
    struct value metadata = document_get(id, "metadata");
    *BUFFER_PUSH(&retry->lines, struct line) = (struct line){
        .first = first,
        .count = load_le32(item.value.data + COUNT_OFFSET),
        .outcome = {document_get(id, "_id"), is_erased ? rest : slice_after(rest, id.size), is_erased,
                    value_is_missing(metadata) ? (struct slice){0} : metadata.bytes},
    };
    return true;
}

static bool read_lines(struct retry_record *retry, struct error *err) {
    struct line_key lower;
    struct line_key upper;
    struct store_range range = {META_TABLE(META_RETRIES), line_key(&lower, retry, 0),
                                line_key(&upper, retry, UINT32_MAX)};
    struct store_iterator *iterator = store_iterate(store_latest(retry->engine->store), range, STORE_FORWARD);
    struct store_item item;
    bool ok = store_next(iterator, &item, err);
    while (ok && item.key.data != NULL) {
        ok = read_line(retry, item, err) && store_next(iterator, &item, err);
    }
    store_iterator_close(iterator);
    return ok;
}

static void init(struct retry_record *retry, struct engine *engine, const uint8_t *session, int64_t number,
                 struct arena *arena) {
    *retry = (struct retry_record){.engine = engine, .number = number, .lines.arena = arena, .outdated.arena = arena};
    memcpy(retry->session, session, RETRY_SESSION_SIZE);
}

bool retry_open(struct operation *op, struct engine *engine, const uint8_t *session, int64_t number,
                struct retry_record *out, struct error *err) {
    init(out, engine, session, number, &op->arena);
    if (!take_session(op, out, true, err)) {
        return false;
    }
    if (!read_lines(out, err)) {
        retry_close(out);
        return false;
    }
    return true;
}

static int compare_with_line(const void *wanted, const void *item) {
    size_t statement = *(const size_t *)wanted;
    const struct line *line = item;
    return statement < line->first ? -1 : statement >= line->first + line->count;
}

const struct retry_outcome *retry_find(const struct retry_record *retry, size_t statement) {
    if (retry == NULL || retry->lines.size == 0) {
        return NULL;
    }
    const struct line *line = bsearch(&statement, retry->lines.data, BUFFER_COUNT(&retry->lines, struct line),
                                      sizeof(struct line), compare_with_line);
    return line != NULL ? &line->outcome : NULL;
}

size_t retry_count_undone(const struct retry_record *retry, size_t first, size_t end) {
    if (retry == NULL || retry->lines.size == 0) {
        return end - first;
    }
    const struct line *lines = BUFFER_ITEMS(&retry->lines, struct line);
    size_t low = 0;
    size_t count = BUFFER_COUNT(&retry->lines, struct line);
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (lines[middle].first < first) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return (low < count ? min_size(lines[low].first, end) : end) - first;
}

/* The line of statement `kept` is about to be overwritten anyway. */
static void stage_outdated(struct retry_record *retry, struct store_batch *batch, uint32_t kept) {
    for (size_t i = 0; i < BUFFER_COUNT(&retry->outdated, uint32_t); i++) {
        uint32_t statement = BUFFER_ITEMS(&retry->outdated, uint32_t)[i];
        if (statement != kept) {
            store_batch_delete(batch, META_TABLE(META_RETRIES), line_key(&(struct line_key){0}, retry, statement));
        }
    }
    retry->outdated.size = 0;
}

static void stage_line(struct retry_record *retry, struct store_batch *batch, uint32_t first, size_t count) {
    stage_outdated(retry, batch, first);
    struct arena arena = {0};
    struct buffer line = {.arena = &arena};
    uint8_t *header = buffer_extend(&line, HEADER_SIZE);
    store_le64(header, (uint64_t)retry->number);
    store_le64(header + TIME_OFFSET, (uint64_t)horizon_clock_ms(retry->engine->horizon));
    store_le32(header + COUNT_OFFSET, (uint32_t)count);
    struct builder notes = builder_document(&arena);
    builder_add(&notes, "_id", retry->outcome.upserted_id);
    if (retry->outcome.document.size > 0 && retry->outcome.metadata.size > 0) {
        builder_add(&notes, "metadata", value_document(retry->outcome.metadata));
    }
    buffer_add(&line, builder_finish(&notes));
    buffer_add(&line, retry->outcome.document);
    store_batch_put(batch, META_TABLE(META_RETRIES), line_key(&(struct line_key){0}, retry, first),
                    buffer_slice(&line));
    arena_free(&arena);
}

void retry_stage(struct retry_record *retry, struct store_batch *batch, size_t offset, size_t count) {
    if (retry != NULL && count > 0 && !store_batch_is_empty(batch)) {
        stage_line(retry, batch, (uint32_t)(retry->statement + offset), count);
    }
}

void retry_stage_commit(struct retry_record *retry, struct store_batch *batch) {
    if (retry != NULL) {
        stage_line(retry, batch, 0, 0);
    }
}

bool retry_fail_transaction(int64_t number, struct error *err) {
    return error_set(err, ERROR_INCOMPLETE_TRANSACTION_HISTORY,
                     "txnNumber %" PRId64 " is that of a transaction; a retryable write needs a higher one", number);
}

bool retry_line_has_result(struct slice line, int64_t *written_ms) {
    *written_ms = (int64_t)load_le64(line.data + TIME_OFFSET);
    return line.size > HEADER_SIZE + document_empty().size;
}

void retry_line_stage_erased(struct store_batch *batch, struct slice key, struct slice line) {
    store_batch_put(batch, META_TABLE(META_RETRIES), key, slice_of(line.data, HEADER_SIZE));
}

/* Opens the retry records of some idle sessions with an old line, from *resume on. That is empty at the end. */
static bool take_old_sessions(struct operation *op, struct engine *engine, int64_t before_ms, struct buffer *resume,
                              struct retry_record *retries, size_t *count, struct error *err) {
    struct store_range range = {.table = META_TABLE(META_RETRIES), .lower = buffer_slice(resume)};
    struct store_iterator *iterator = store_iterate(store_latest(engine->store), range, STORE_FORWARD_ONCE);
    struct store_item item = {0};
    bool ok = true;
    while ((ok = operation_check(op, err) && store_next(iterator, &item, err)) && item.key.data != NULL &&
           *count < PRUNED_AT_ONCE) {
        if ((int64_t)load_le64(item.value.data + TIME_OFFSET) < before_ms) {
            init(&retries[*count], engine, item.key.data, INT64_MAX, &op->arena);
            *count += take_session(op, &retries[*count], false, err);
        }
    }
    buffer_set(resume, ok && item.key.data != NULL ? item.key : (struct slice){0});
    store_iterator_close(iterator);
    return ok;
}

/* A session is read again once it is taken, and stays taken until the commit: it may have just written. */
bool retry_prune(struct operation *op, struct engine *engine, int64_t before_ms, struct error *err) {
    struct retry_record *retries = ARENA_ARRAY(&op->arena, struct retry_record, PRUNED_AT_ONCE);
    struct buffer resume = {.arena = &op->arena};
    struct store_batch *batch = store_batch_new(engine->store);
    bool ok = true;
    do {
        size_t count = 0;
        ok = take_old_sessions(op, engine, before_ms, &resume, retries, &count, err);
        for (size_t i = 0; ok && i < count; i++) {
            ok = read_lines(&retries[i], err);
            if (retries[i].written_ms < before_ms) {
                stage_outdated(&retries[i], batch, UINT32_MAX);
            }
        }
        ok = ok && (store_batch_is_empty(batch) || log_commit(engine->log, op, batch, err));
        store_batch_clear(batch);
        for (size_t i = 0; i < count; i++) {
            retry_close(&retries[i]);
        }
    } while (ok && resume.size > 0);
    store_batch_free(batch);
    return ok;
}
