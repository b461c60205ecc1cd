/* The jobs of ebb_load. Each ends the process on a failure, and prints its result as one line of JSON. */
#pragma once

#include <mongoc/mongoc.h>

#include "documents.h"

struct job {
    const char *uri;
    struct requests requests; /* Its `count` is also the number of logins, or of accounts. */
    int connections;
    double seconds;
    const char *samples_path; /* Gets two doubles for each request: when it began (wall ms) and its length (µs). */
};

struct connection {
    mongoc_client_t *client;
    mongoc_collection_t *collection;
};

/* main.c */
struct connection connection_open(const struct job *job, const char *collection);
void connection_close(struct connection *connection);
_Noreturn void give_up(const char *why);
void check(bool ok, const bson_error_t *error);
FILE *samples_open(const struct job *job);
void samples_write(FILE *file, const double *values, size_t count);

/* bulk.c: one connection, many documents to a request. */
void fill_requests(const struct job *job);
void fill_logins(const struct job *job);
void ingest_events(const struct job *job);
void fetch_tenth(const struct job *job);

/* traffic.c: several connections, each sending one small request after another. */
void send_logins(const struct job *job);
void send_inserts(const struct job *job);
void send_pings(const struct job *job);
void send_reads(const struct job *job);
void send_transfers(const struct job *job);
