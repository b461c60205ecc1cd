/* An insert of mongod's buckets into a time series, as mongorestore makes it. Their readings are stored. */
#include "command/crud/writing.h"
#include "doc/bucket/bucket.h"

enum { READINGS_MAX = INT32_MAX }; /* Of one command. Each is a statement to the retry record. */
enum { CHUNK_SIZE = 4 * MIB };

struct restoration {
    struct request *request;
    struct target target;
    struct bucket_format format;
    size_t statement;      /* The number of the next reading. */
    struct arena columns;  /* For one bucket. */
    struct arena readings; /* For one chunk of it. */
};

static bool store(struct restoration *self, const struct slice *readings, size_t count, struct error *err) {
    struct retry_record *retry = self->request->retry;
    for (size_t next = 0, done = 0; next < count; next += done) {
        size_t statement = self->statement + next;
        done = 1;
        if (retry_find(retry, statement) != NULL) {
            continue;
        }
        if (retry != NULL) {
            retry->statement = statement;
        }
        if (!target_insert(self->request->op, &self->target, (struct write_options){.retry = retry}, readings + next,
                           retry_count_undone(retry, statement, self->statement + count), &done, err)) {
            return false;
        }
    }
    self->statement += count;
    return true;
}

/* Counts the bucket's readings, and with `stores` stores them. */
static bool unpack(struct restoration *self, struct slice bucket, bool stores, size_t *count, struct error *err) {
    struct bucket_reader reader;
    arena_reset(&self->columns);
    bool ok = bucket_open(&self->format, bucket, &self->columns, &reader, err);
    for (bool has_more = true; ok && has_more;) {
        arena_reset(&self->readings);
        struct buffer chunk = {.arena = &self->readings};
        while (ok && has_more && self->readings.size < CHUNK_SIZE) {
            struct slice reading = {0};
            ok = operation_check(self->request->op, err) && bucket_next(&reader, &self->readings, &reading, err);
            has_more = reading.size > 0;
            if (has_more) {
                *BUFFER_PUSH(&chunk, struct slice) = reading;
            }
        }
        ok =
            ok && (!stores || store(self, BUFFER_ITEMS(&chunk, struct slice), BUFFER_COUNT(&chunk, struct slice), err));
    }
    *count = (size_t)reader.row;
    return ok;
}

/* A bucket may unpack to much more than fits in memory. So it is read twice, and a malformed one stores nothing. */
static bool insert_bucket(struct restoration *self, struct slice bucket, struct error *err) {
    size_t count = 0;
    if (!unpack(self, bucket, false, &count, err)) {
        return false;
    }
    size_t end = self->statement + count;
    if (end > READINGS_MAX) {
        return error_set(err, ERROR_INVALID_LENGTH, "the buckets of one insert may hold at most %d readings",
                         READINGS_MAX);
    }
    bool ok = unpack(self, bucket, true, &count, err);
    self->statement = end; /* Also after a failure, so that a retry gives later readings the same numbers. */
    return ok;
}

bool writing_insert_buckets(struct request *request, struct documents buckets, struct write_errors *errors,
                            struct error *err) {
    struct restoration self = {request, target_open(request->op, request->service->engine, request->ns)};
    const struct schema *schema = self.target.schema != NULL ? schema_retain(self.target.schema) : NULL;
    bool ok = (schema != NULL && bucket_format_read(schema->options, NULL, &self.format)) ||
              error_set(err, ERROR_NAMESPACE_NOT_FOUND, "the time series %s has been dropped", request->ns);
    for (size_t i = 0; ok && i < buckets.count && !write_errors_stop(errors); i++) {
        if (insert_bucket(&self, buckets.items[i], err)) {
            request->report.inserted++;
        } else {
            ok = write_errors_add(errors, i, err);
        }
    }
    arena_free(&self.columns);
    arena_free(&self.readings);
    schema_release(schema);
    target_close(&self.target);
    return ok;
}
