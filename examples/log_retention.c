/* Keeps a week of log lines, then cuts that to a day, with libmongoc. It replaces the collection examples.logs.
 *
 *     cc examples/log_retention.c $(pkg-config --cflags --libs libmongoc-1.0) -o build/log_retention
 *     build/log_retention [mongodb://127.0.0.1:27017] */
#include <mongoc/mongoc.h>
#include <time.h>

enum { HOUR_S = 3600, DAY_S = 24 * HOUR_S, WEEK_S = 7 * DAY_S, LOGGED_HOURS = 10 * 24 };

static void check(bool ok, const bson_error_t *error) {
    if (!ok) {
        fprintf(stderr, "%s\n", error->message);
        exit(EXIT_FAILURE);
    }
}

/* Takes the command. */
static void run(mongoc_collection_t *logs, bson_t *command) {
    bson_error_t error;
    check(mongoc_collection_command_simple(logs, command, NULL, NULL, &error), &error);
    bson_destroy(command);
}

/* One line for each past hour. Every sixth is an error. */
static void write_lines(mongoc_collection_t *logs) {
    mongoc_bulk_operation_t *bulk = mongoc_collection_create_bulk_operation_with_opts(logs, NULL);
    for (int hour = 0; hour < LOGGED_HOURS; hour++) {
        int64_t at_ms = (time(NULL) - hour * HOUR_S) * 1000;
        bson_t *line = BCON_NEW("at", BCON_DATE_TIME(at_ms), "level", BCON_UTF8(hour % 6 == 0 ? "error" : "info"));
        mongoc_bulk_operation_insert(bulk, line);
        bson_destroy(line);
    }
    bson_error_t error;
    check(mongoc_bulk_operation_execute(bulk, NULL, &error) != 0, &error);
    mongoc_bulk_operation_destroy(bulk);
}

static void print_levels(mongoc_collection_t *logs, const char *title) {
    bson_t *pipeline = BCON_NEW("pipeline", "[", "{", "$sortByCount", "$level", "}", "]");
    mongoc_cursor_t *cursor = mongoc_collection_aggregate(logs, MONGOC_QUERY_NONE, pipeline, NULL, NULL);
    puts(title);
    for (const bson_t *row; mongoc_cursor_next(cursor, &row);) {
        char *json = bson_as_relaxed_extended_json(row, NULL);
        puts(json);
        bson_free(json);
    }
    bson_error_t error;
    check(!mongoc_cursor_error(cursor, &error), &error);
    mongoc_cursor_destroy(cursor);
    bson_destroy(pipeline);
}

int main(int argc, char **argv) {
    mongoc_init();
    bson_error_t error;
    mongoc_uri_t *uri = mongoc_uri_new_with_error(argc > 1 ? argv[1] : "mongodb://127.0.0.1:27017", &error);
    check(uri != NULL, &error);
    mongoc_client_t *client = mongoc_client_new_from_uri(uri);
    mongoc_collection_t *logs = mongoc_client_get_collection(client, "examples", "logs");

    run(logs, BCON_NEW("drop", "logs"));
    run(logs, BCON_NEW("createIndexes", "logs", "indexes", "[", "{", "name", "retention", "key", "{", "at",
                       BCON_INT32(1), "}", "expireAfterSeconds", BCON_INT32(WEEK_S), "}", "]"));
    write_lines(logs);
    print_levels(logs, "Of ten days, a week is kept:");

    run(logs,
        BCON_NEW("collMod", "logs", "index", "{", "name", "retention", "expireAfterSeconds", BCON_INT32(DAY_S), "}"));
    print_levels(logs, "After collMod, a day:");

    mongoc_collection_destroy(logs);
    mongoc_client_destroy(client);
    mongoc_uri_destroy(uri);
    mongoc_cleanup();
    return EXIT_SUCCESS;
}
