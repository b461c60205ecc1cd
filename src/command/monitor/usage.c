#include "command/monitor/usage.h"

#include <uthash.h>

#include "base/memory.h"
#include "data/core/catalog.h"

enum {
    STRIPES = 16,
    STRIPE_NAMES_MAX = 10000, /* A client may ask for any number of names that do not exist. */
    CACHE_LINE_SIZE = 64,
};

struct named_usage {
    UT_hash_handle hh;
    struct usage_of_collection usage;
    char ns[];
};

struct calls {
    int64_t total, failed;
};

struct stripe {
    pthread_mutex_t mutex;
    struct usage_totals totals;
    struct calls commands[USAGE_UNKNOWN_COMMAND + 1];
    struct named_usage *names;
    char padding[CACHE_LINE_SIZE];
};

struct usage {
    const char *(*command_name)(size_t position);
    struct stripe stripes[STRIPES];
};

struct usage *usage_new(const char *(*command_name)(size_t position)) {
    struct usage *usage = memory_zeroed(sizeof *usage);
    usage->command_name = command_name;
    for (size_t i = 0; i < STRIPES; i++) {
        pthread_mutex_init(&usage->stripes[i].mutex, NULL);
    }
    return usage;
}

static bool collection_exists(struct engine *engine, const char *ns) {
    struct collection *collection = catalog_find(engine, ns);
    collection_release(collection);
    return collection != NULL;
}

/* Keeps the names that the engine has, or none if it is NULL. */
static void prune(struct stripe *stripe, struct engine *engine) {
    struct named_usage *named = stripe->names;
    HASH_CLEAR(hh, stripe->names);
    while (named != NULL) {
        struct named_usage *next = named->hh.next;
        if (engine != NULL && collection_exists(engine, named->ns)) {
            HASH_ADD_STR(stripe->names, ns, named);
        } else {
            free(named);
        }
        named = next;
    }
}

void usage_forget_missing(struct usage *usage, struct engine *engine) {
    for (size_t i = 0; i < STRIPES; i++) {
        pthread_mutex_lock(&usage->stripes[i].mutex);
        prune(&usage->stripes[i], engine);
        pthread_mutex_unlock(&usage->stripes[i].mutex);
    }
}

void usage_free(struct usage *usage) {
    for (size_t i = 0; usage != NULL && i < STRIPES; i++) {
        prune(&usage->stripes[i], NULL);
        pthread_mutex_destroy(&usage->stripes[i].mutex);
    }
    free(usage);
}

static struct stripe *lock_stripe(const struct client *client) {
    struct stripe *stripe = &client->service->usage->stripes[client->id % STRIPES];
    pthread_mutex_lock(&stripe->mutex);
    return stripe;
}

static struct named_usage *find_name(const struct stripe *stripe, const char *ns) {
    struct named_usage *named = NULL;
    HASH_FIND_STR(stripe->names, ns, named);
    return named;
}

static void add_time(struct usage_time *sum, struct usage_time time) {
    sum->count += time.count;
    sum->duration_us += time.duration_us;
}

static void count_for_collection(struct stripe *stripe, const struct request *request, struct usage_time time) {
    struct named_usage *named = find_name(stripe, request->ns);
    if (named == NULL) {
        if (HASH_COUNT(stripe->names) >= STRIPE_NAMES_MAX) {
            return;
        }
        size_t size = strlen(request->ns) + 1;
        named = memory_zeroed(sizeof *named + size);
        memcpy(named->ns, request->ns, size);
        HASH_ADD_STR(stripe->names, ns, named);
    }
    add_time(&named->usage.kinds[request->command->kind], time);
    add_time(&named->usage.uses[request->op->status.use], time);
    const char *plan = request->report.plan_summary;
    if (plan != NULL && request->command->kind != KIND_GETMORE && strcmp(plan, "COLLSCAN") == 0) {
        named->usage.scans++;
        named->usage.tailable_scans += value_is_true(document_get(request->body, "tailable"));
    }
}

static void count_call(struct stripe *stripe, size_t command, bool succeeded) {
    stripe->commands[command].total++;
    stripe->commands[command].failed += !succeeded;
    stripe->totals.failures += !succeeded;
}

void usage_count_refusal(const struct client *client, size_t command) {
    struct stripe *stripe = lock_stripe(client);
    count_call(stripe, command, false);
    pthread_mutex_unlock(&stripe->mutex);
}

static void count_work(struct stripe *stripe, const struct request *request, struct usage_time time) {
    const struct request_report *report = &request->report;
    struct usage_totals *totals = &stripe->totals;
    totals->operations[request->command->kind] += max_int64(report->statements, 1);
    totals->inserted += report->inserted + report->upserted;
    totals->returned += report->returned;
    totals->updated += report->modified;
    totals->deleted += report->deleted;
    totals->keys_examined += request->op->counts.keys_examined;
    totals->docs_examined += request->op->counts.docs_examined;
    if (request->collection != NULL) {
        count_for_collection(stripe, request, time);
    }
}

void usage_count_request(const struct request *request, size_t command, bool succeeded, int64_t duration_us) {
    struct usage_time time = {1, max_int64(duration_us - request->report.waited_us, 0)};
    struct stripe *stripe = lock_stripe(request->client);
    add_time(&stripe->totals.uses[request->op->status.use], time);
    count_call(stripe, command, succeeded);
    count_work(stripe, request, time);
    pthread_mutex_unlock(&stripe->mutex);
}

void usage_count_part(const struct request *part, int64_t duration_us) {
    struct stripe *stripe = lock_stripe(part->client);
    count_work(stripe, part, (struct usage_time){1, duration_us});
    pthread_mutex_unlock(&stripe->mutex);
}

void usage_count_traffic(const struct client *client, size_t bytes_in, size_t bytes_out) {
    struct stripe *stripe = lock_stripe(client);
    stripe->totals.messages++;
    stripe->totals.bytes_in += (int64_t)bytes_in;
    stripe->totals.bytes_out += (int64_t)bytes_out;
    pthread_mutex_unlock(&stripe->mutex);
}

static void add_totals(struct usage_totals *sum, const struct usage_totals *part) {
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        sum->operations[kind] += part->operations[kind];
    }
    for (size_t use = 0; use < OPERATION_USE_COUNT; use++) {
        add_time(&sum->uses[use], part->uses[use]);
    }
    sum->failures += part->failures;
    sum->inserted += part->inserted;
    sum->returned += part->returned;
    sum->updated += part->updated;
    sum->deleted += part->deleted;
    sum->keys_examined += part->keys_examined;
    sum->docs_examined += part->docs_examined;
    sum->messages += part->messages;
    sum->bytes_in += part->bytes_in;
    sum->bytes_out += part->bytes_out;
}

struct usage_totals usage_totals(struct usage *usage) {
    struct usage_totals sum = {0};
    for (size_t i = 0; i < STRIPES; i++) {
        pthread_mutex_lock(&usage->stripes[i].mutex);
        add_totals(&sum, &usage->stripes[i].totals);
        pthread_mutex_unlock(&usage->stripes[i].mutex);
    }
    return sum;
}

void usage_add_operations(struct usage_totals totals, struct builder *out) {
    builder_add(out, "insert", value_int64(totals.operations[KIND_INSERT]));
    builder_add(out, "query", value_int64(totals.operations[KIND_QUERY]));
    builder_add(out, "update", value_int64(totals.operations[KIND_UPDATE]));
    builder_add(out, "delete", value_int64(totals.operations[KIND_REMOVE]));
    builder_add(out, "getmore", value_int64(totals.operations[KIND_GETMORE]));
    builder_add(out, "command", value_int64(totals.operations[KIND_COMMAND]));
}

static void add_latency(struct builder *out, const char *name, struct usage_time time) {
    builder_open_document(out, name);
    builder_add(out, "latency", value_int64(time.duration_us));
    builder_add(out, "ops", value_int64(time.count));
    builder_close(out);
}

void usage_add_latencies(const struct usage_time uses[OPERATION_USE_COUNT], struct builder *out) {
    add_latency(out, "reads", uses[OPERATION_READS]);
    add_latency(out, "writes", uses[OPERATION_WRITES]);
    add_latency(out, "commands", uses[OPERATION_OTHER]);
    add_latency(out, "transactions", (struct usage_time){0}); /* Their commands count with the others. */
}

void usage_add_commands(struct usage *usage, struct builder *out) {
    struct calls sums[USAGE_UNKNOWN_COMMAND + 1] = {0};
    for (size_t i = 0; i < STRIPES; i++) {
        pthread_mutex_lock(&usage->stripes[i].mutex);
        for (size_t command = 0; command < COUNT_OF(sums); command++) {
            sums[command].total += usage->stripes[i].commands[command].total;
            sums[command].failed += usage->stripes[i].commands[command].failed;
        }
        pthread_mutex_unlock(&usage->stripes[i].mutex);
    }
    builder_add(out, "<UNKNOWN>", value_int64(sums[USAGE_UNKNOWN_COMMAND].total));
    for (size_t command = 0; usage->command_name(command) != NULL; command++) {
        builder_open_document(out, usage->command_name(command));
        builder_add(out, "failed", value_int64(sums[command].failed));
        builder_add(out, "total", value_int64(sums[command].total));
        builder_close(out);
    }
}

struct usage_of_collection usage_of_collection(struct usage *usage, const char *ns) {
    struct usage_of_collection sum = {0};
    for (size_t i = 0; i < STRIPES; i++) {
        pthread_mutex_lock(&usage->stripes[i].mutex);
        const struct named_usage *named = find_name(&usage->stripes[i], ns);
        if (named != NULL) {
            sum.scans += named->usage.scans;
            sum.tailable_scans += named->usage.tailable_scans;
            for (size_t kind = 0; kind < KIND_COUNT; kind++) {
                add_time(&sum.kinds[kind], named->usage.kinds[kind]);
            }
            for (size_t use = 0; use < OPERATION_USE_COUNT; use++) {
                add_time(&sum.uses[use], named->usage.uses[use]);
            }
        }
        pthread_mutex_unlock(&usage->stripes[i].mutex);
    }
    return sum;
}
