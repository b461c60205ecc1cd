/* ebb_load: the client that the benchmarks aim at Ebb and at mongod alike. */
#include <unistd.h>

#include "load.h"

static const struct {
    const char *name;
    void (*run)(const struct job *job);
} jobs[] = {
    {"fill", fill_requests}, {"fill-logins", fill_logins}, {"ingest", ingest_events},
    {"fetch", fetch_tenth},  {"logins", send_logins},      {"ping", send_pings},
    {"reads", send_reads},   {"inserts", send_inserts},    {"transfers", send_transfers},
};

_Noreturn void give_up(const char *why) {
    fprintf(stderr, "ebb_load: %s\n", why);
    _exit(EXIT_FAILURE);
}

void check(bool ok, const bson_error_t *error) {
    if (!ok) {
        give_up(error->message);
    }
}

struct connection connection_open(const struct job *job, const char *collection) {
    mongoc_client_t *client = mongoc_client_new(job->uri);
    if (client == NULL) {
        give_up("the connection string is not valid");
    }
    return (struct connection){client, mongoc_client_get_collection(client, "bench", collection)};
}

void connection_close(struct connection *connection) {
    mongoc_collection_destroy(connection->collection);
    mongoc_client_destroy(connection->client);
}

FILE *samples_open(const struct job *job) {
    FILE *file = fopen(job->samples_path, "wb");
    if (file == NULL) {
        give_up("cannot create the file of samples");
    }
    return file;
}

void samples_write(FILE *file, const double *values, size_t count) {
    if (fwrite(values, sizeof *values, count, file) != count || fflush(file) != 0) {
        give_up("cannot write the file of samples");
    }
}

static _Noreturn void usage(void) {
    give_up("usage: ebb_load [-n DOCUMENTS] [-o OLD] [-r (random ids)] [-e END_MS] [-c CONNECTIONS] [-s SECONDS]\n"
            "                [-w SAMPLES_FILE] fill|fill-logins|ingest|fetch|logins|inserts|ping|reads|transfers URI");
}

static void take_option(int letter, struct job *job) {
    switch (letter) {
    case 'n':
        job->requests.count = strtoll(optarg, NULL, 10);
        break;
    case 'o':
        job->requests.old = strtoll(optarg, NULL, 10);
        break;
    case 'r':
        job->requests.random_ids = true;
        break;
    case 'e':
        job->requests.end_ms = strtoll(optarg, NULL, 10);
        break;
    case 'c':
        job->connections = (int)strtol(optarg, NULL, 10);
        break;
    case 's':
        job->seconds = strtod(optarg, NULL);
        break;
    case 'w':
        job->samples_path = optarg;
        break;
    default:
        usage();
    }
}

int main(int argc, char **argv) {
    struct job job = {.requests = {.count = 1, .end_ms = wall_ms()}, .connections = 1, .samples_path = "/dev/null"};
    for (int letter = 0; (letter = getopt(argc, argv, "n:o:re:c:s:w:")) != -1;) {
        take_option(letter, &job);
    }
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs && argc == optind + 2; i++) {
        if (strcmp(argv[optind], jobs[i].name) == 0 && job.requests.count > 0 && job.connections > 0) {
            job.uri = argv[optind + 1];
            mongoc_init();
            mongoc_log_set_handler(NULL, NULL); /* It would warn of every transaction that it has to repeat. */
            jobs[i].run(&job);
            mongoc_cleanup();
            return EXIT_SUCCESS;
        }
    }
    usage();
}
