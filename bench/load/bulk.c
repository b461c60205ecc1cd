#include "load.h"

enum { BATCH_DOCUMENTS = 1000 };

typedef void (*add_document)(bson_t *out, const struct job *job, int64_t number, int64_t now_ms);

static void print_result(int64_t documents, int64_t started_us) {
    printf("{\"documents\": %" PRId64 ", \"seconds\": %.4f}\n", documents,
           (double)(bson_get_monotonic_time() - started_us) / 1e6);
}

/* Goes on until `limit` documents are in or, if the job names seconds, until they have passed. */
static void insert_batches(const struct job *job, const char *collection, int64_t limit, add_document add) {
    struct connection connection = connection_open(job, collection);
    FILE *samples = samples_open(job);
    bson_t *options = BCON_NEW("validate", BCON_BOOL(false));
    bson_t *batch[BATCH_DOCUMENTS];
    for (size_t i = 0; i < BATCH_DOCUMENTS; i++) {
        batch[i] = bson_new();
    }
    int64_t started_us = bson_get_monotonic_time();
    int64_t until_us = job->seconds > 0 ? started_us + (int64_t)(job->seconds * 1e6) : INT64_MAX;
    int64_t done = 0;
    for (int64_t now_us = started_us; done < limit && now_us < until_us; now_us = bson_get_monotonic_time()) {
        int64_t now_ms = wall_ms();
        size_t count = 0;
        for (; count < BATCH_DOCUMENTS && done < limit; count++) {
            bson_reinit(batch[count]);
            add(batch[count], job, done++, now_ms);
        }
        bson_error_t error;
        check(
            mongoc_collection_insert_many(connection.collection, (const bson_t **)batch, count, options, NULL, &error),
            &error);
        samples_write(samples, (double[]){(double)now_ms, (double)(bson_get_monotonic_time() - now_us)}, 2);
    }
    print_result(done, started_us);
    for (size_t i = 0; i < BATCH_DOCUMENTS; i++) {
        bson_destroy(batch[i]);
    }
    bson_destroy(options);
    fclose(samples);
    connection_close(&connection);
}

static void add_next_request(bson_t *out, const struct job *job, int64_t number, int64_t now_ms) {
    (void)now_ms;
    add_request(out, &job->requests, number);
}

static void add_next_login(bson_t *out, const struct job *job, int64_t number, int64_t now_ms) {
    (void)job;
    (void)now_ms;
    add_login(out, (uint64_t)number);
}

static void add_next_event(bson_t *out, const struct job *job, int64_t number, int64_t now_ms) {
    (void)job;
    add_event(out, (uint64_t)number, now_ms);
}

void fill_requests(const struct job *job) {
    insert_batches(job, "requests", job->requests.count, add_next_request);
}

void fill_logins(const struct job *job) {
    insert_batches(job, "logins", job->requests.count, add_next_login);
}

void ingest_events(const struct job *job) {
    insert_batches(job, "events", INT64_MAX, add_next_event);
}

/* The tenth that starts in the middle. */
void fetch_tenth(const struct job *job) {
    struct connection connection = connection_open(job, "requests");
    int64_t from_ms = job->requests.end_ms - job->requests.count / 2;
    bson_t *filter = BCON_NEW("createtime", "{", "$gte", BCON_DATE_TIME(from_ms), "$lt",
                              BCON_DATE_TIME(from_ms + job->requests.count / 10), "}");
    int64_t started_us = bson_get_monotonic_time();
    mongoc_cursor_t *cursor = mongoc_collection_find_with_opts(connection.collection, filter, NULL, NULL);
    int64_t documents = 0;
    for (const bson_t *document = NULL; mongoc_cursor_next(cursor, &document);) {
        documents++;
    }
    bson_error_t error;
    check(!mongoc_cursor_error(cursor, &error), &error);
    print_result(documents, started_us);
    mongoc_cursor_destroy(cursor);
    bson_destroy(filter);
    connection_close(&connection);
}
