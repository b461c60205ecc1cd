#include <pthread.h>

#include "load.h"

struct sender {
    pthread_t thread;
    const struct job *job;
    void (*send)(struct sender *sender);
    struct connection connection;
    bson_t *first_only; /* The options of a findOne. */
    uint64_t random;
    double *samples;
    size_t sample_count;
    size_t sample_capacity;
};

static uint64_t draw(struct sender *sender, uint64_t limit) {
    sender->random = scramble(sender->random);
    return sender->random % limit;
}

/* A server that answered quickly with nothing would look fast, so the document must come. */
static void find_one(struct sender *sender, const bson_t *filter) {
    mongoc_cursor_t *cursor =
        mongoc_collection_find_with_opts(sender->connection.collection, filter, sender->first_only, NULL);
    const bson_t *document = NULL;
    bool found = mongoc_cursor_next(cursor, &document);
    bson_error_t error;
    check(!mongoc_cursor_error(cursor, &error), &error);
    if (!found) {
        give_up("a document that was stored was not found");
    }
    mongoc_cursor_destroy(cursor);
}

static void refresh(struct sender *sender, const bson_t *filter) {
    bson_t update = BSON_INITIALIZER;
    bson_t set;
    BSON_APPEND_DOCUMENT_BEGIN(&update, "$set", &set);
    add_login_expiry(&set);
    bson_append_document_end(&update, &set);
    bson_error_t error;
    check(mongoc_collection_update_one(sender->connection.collection, filter, &update, NULL, NULL, &error), &error);
    bson_destroy(&update);
}

static void send_insert(struct sender *sender) {
    bson_t document = BSON_INITIALIZER;
    bson_error_t error;
    add_login(&document, ~draw(sender, INT64_MAX));
    check(mongoc_collection_insert_one(sender->connection.collection, &document, NULL, NULL, &error), &error);
    bson_destroy(&document);
}

/* Of ten, seven read a login, two refresh one and one makes a new one. */
static void send_login(struct sender *sender) {
    bson_t document = BSON_INITIALIZER;
    uint64_t kind = draw(sender, 10);
    if (kind == 9) {
        send_insert(sender);
    } else {
        add_login_id(&document, draw(sender, (uint64_t)sender->job->requests.count));
        (kind < 7 ? find_one : refresh)(sender, &document);
    }
    bson_destroy(&document);
}

static void send_ping(struct sender *sender) {
    bson_t command = BSON_INITIALIZER;
    BSON_APPEND_INT32(&command, "ping", 1);
    bson_error_t error;
    check(mongoc_client_command_simple(sender->connection.client, "bench", &command, NULL, NULL, &error), &error);
    bson_destroy(&command);
}

static void send_read(struct sender *sender) {
    const struct requests *requests = &sender->job->requests;
    bson_t filter = BSON_INITIALIZER;
    add_request_id(&filter, requests, (int64_t)draw(sender, (uint64_t)requests->count));
    find_one(sender, &filter);
    bson_destroy(&filter);
}

struct transfer {
    struct sender *sender;
    int64_t from, to, amount;
};

/* The driver takes the reply of a failure, whose labels tell it whether to try again. */
static bool note_outcome(bool ok, bson_t *reply, bson_t **failure) {
    if (!ok) {
        *failure = bson_copy(reply);
    }
    bson_destroy(reply);
    return ok;
}

static bool book(const struct transfer *transfer, int64_t account, const bson_t *options, bson_t **failure,
                 bson_error_t *error) {
    int64_t change = account == transfer->to ? transfer->amount : -transfer->amount;
    bson_t *filter = BCON_NEW("_id", BCON_INT64(account));
    bson_t *update =
        BCON_NEW("$inc", "{", "balance", BCON_INT64(change), "turnover", BCON_INT64(transfer->amount), "}");
    bson_t reply;
    bool ok =
        mongoc_collection_update_one(transfer->sender->connection.collection, filter, update, options, &reply, error);
    bson_destroy(update);
    bson_destroy(filter);
    return note_outcome(ok, &reply, failure);
}

static bool add_receipt(const struct transfer *transfer, const bson_t *options, bson_t **failure, bson_error_t *error) {
    mongoc_collection_t *receipts =
        mongoc_client_get_collection(transfer->sender->connection.client, "bench", "receipts");
    bson_t *receipt = BCON_NEW("amount", BCON_INT64(transfer->amount), "at", BCON_DATE_TIME(wall_ms()));
    bson_t reply;
    bool ok = mongoc_collection_insert_one(receipts, receipt, options, &reply, error);
    bson_destroy(receipt);
    mongoc_collection_destroy(receipts);
    return note_outcome(ok, &reply, failure);
}

static bool write_transfer(mongoc_client_session_t *session, void *context, bson_t **failure, bson_error_t *error) {
    const struct transfer *transfer = context;
    bson_t options = BSON_INITIALIZER;
    bool ok = mongoc_client_session_append(session, &options, error) &&
              book(transfer, transfer->from, &options, failure, error) &&
              book(transfer, transfer->to, &options, failure, error) && add_receipt(transfer, &options, failure, error);
    bson_destroy(&options);
    return ok;
}

/* One transaction of three writes, which the driver repeats until it commits. */
static void send_transfer(struct sender *sender) {
    uint64_t accounts = (uint64_t)sender->job->requests.count;
    uint64_t from = draw(sender, accounts);
    uint64_t to = (from + 1 + draw(sender, accounts - 1)) % accounts;
    struct transfer transfer = {sender, (int64_t)from, (int64_t)to, 1 + (int64_t)draw(sender, 100)};
    bson_error_t error;
    mongoc_client_session_t *session = mongoc_client_start_session(sender->connection.client, NULL, &error);
    check(session != NULL, &error);
    check(mongoc_client_session_with_transaction(session, write_transfer, NULL, &transfer, NULL, &error), &error);
    mongoc_client_session_destroy(session);
}

static void add_sample(struct sender *sender, double value) {
    if (sender->sample_count == sender->sample_capacity) {
        sender->sample_capacity = sender->sample_capacity * 2 + 65536;
        sender->samples = bson_realloc(sender->samples, sender->sample_capacity * sizeof *sender->samples);
    }
    sender->samples[sender->sample_count++] = value;
}

static void *run_sender(void *argument) {
    struct sender *sender = argument;
    int64_t started_ms = wall_ms();
    int64_t started_us = bson_get_monotonic_time();
    for (int64_t began_us = started_us; (double)(began_us - started_us) < sender->job->seconds * 1e6;) {
        sender->send(sender);
        int64_t ended_us = bson_get_monotonic_time();
        add_sample(sender, (double)started_ms + (double)(began_us - started_us) / 1e3);
        add_sample(sender, (double)(ended_us - began_us));
        began_us = ended_us;
    }
    return NULL;
}

static void send_all(const struct job *job, const char *collection, void (*send)(struct sender *)) {
    struct sender *senders = bson_malloc0((size_t)job->connections * sizeof *senders);
    bson_t *first_only = BCON_NEW("limit", BCON_INT64(1), "singleBatch", BCON_BOOL(true));
    for (int i = 0; i < job->connections; i++) {
        senders[i] = (struct sender){.job = job,
                                     .send = send,
                                     .connection = connection_open(job, collection),
                                     .first_only = first_only,
                                     .random = scramble((uint64_t)wall_ms()) + (uint64_t)i};
        if (pthread_create(&senders[i].thread, NULL, run_sender, &senders[i]) != 0) {
            give_up("cannot start a thread");
        }
    }
    for (int i = 0; i < job->connections; i++) {
        pthread_join(senders[i].thread, NULL);
    }
    FILE *samples = samples_open(job);
    size_t requests = 0;
    for (int i = 0; i < job->connections; i++) {
        samples_write(samples, senders[i].samples, senders[i].sample_count);
        requests += senders[i].sample_count / 2;
        bson_free(senders[i].samples);
        connection_close(&senders[i].connection);
    }
    printf("{\"requests\": %zu, \"seconds\": %.4f}\n", requests, job->seconds);
    fclose(samples);
    bson_destroy(first_only);
    bson_free(senders);
}

void send_logins(const struct job *job) {
    send_all(job, "logins", send_login);
}

void send_inserts(const struct job *job) {
    send_all(job, "logins", send_insert);
}

void send_pings(const struct job *job) {
    send_all(job, "logins", send_ping);
}

void send_reads(const struct job *job) {
    send_all(job, "requests", send_read);
}

void send_transfers(const struct job *job) {
    if (job->requests.count < 2) {
        give_up("transfers need at least two accounts");
    }
    send_all(job, "accounts", send_transfer);
}
