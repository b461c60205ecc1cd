/* Ebb with no server: a login that expires inside this program. It replaces the collection examples.logins.
 *
 *     cc embedded.c $(pkg-config --cflags --libs ebb) -o embedded
 *     ./embedded [DIRECTORY] */
#include <bson/bson.h>
#include <ebb.h>
#include <time.h>
#include <unistd.h>

enum { LIFETIME_S = 2 };

static void check(int code, const struct ebb_error *error) {
    if (code != 0) {
        fprintf(stderr, "error %d: %s\n", code, error->message);
        exit(EXIT_FAILURE);
    }
}

/* Takes the command, and gives the number that its reply has under this path. */
static int64_t run(struct ebb *ebb, bson_t *command, const char *path) {
    struct ebb_reply reply;
    struct ebb_error error;
    check(ebb_run(ebb, "examples", bson_get_data(command), command->len, &reply, &error), &error);
    bson_destroy(command);

    bson_iter_t fields;
    bson_iter_t found;
    bool has_it =
        bson_iter_init_from_data(&fields, reply.data, reply.size) && bson_iter_find_descendant(&fields, path, &found);
    int64_t number = has_it ? bson_iter_as_int64(&found) : 0;
    ebb_reply_free(&reply);
    return number;
}

int main(int argc, char **argv) {
    struct ebb *ebb = NULL;
    struct ebb_error error;
    check(ebb_open(argc > 1 ? argv[1] : "embedded-data", NULL, &ebb, &error), &error);

    run(ebb, BCON_NEW("drop", "logins"), "ok");
    run(ebb,
        BCON_NEW("createIndexes", "logins", "indexes", "[", "{", "key", "{", "at", BCON_INT32(1), "}", "name", "idle",
                 "expireAfterSeconds", BCON_INT32(LIFETIME_S), "}", "]"),
        "ok");
    /* Bob has no date, so he stays. */
    run(ebb,
        BCON_NEW("insert", "logins", "documents", "[", "{", "_id", "ada", "at", BCON_DATE_TIME(time(NULL) * 1000), "}",
                 "{", "_id", "bob", "}", "]"),
        "n");
    printf("logins now: %" PRId64 "\n", run(ebb, BCON_NEW("count", "logins"), "n"));

    sleep(LIFETIME_S);
    printf("logins %d seconds later: %" PRId64 "\n", LIFETIME_S, run(ebb, BCON_NEW("count", "logins"), "n"));
    while (run(ebb, BCON_NEW("serverStatus", BCON_INT32(1)), "metrics.ttl.deletedDocuments") == 0) {
        sleep(1);
    }
    puts("the expired one has been removed, with no server");
    ebb_close(ebb);
    return EXIT_SUCCESS;
}
