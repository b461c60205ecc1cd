/* command/monitor/usage.h: how much the service has been used, in all and by collection, for serverStatus and top.
 *
 * Any thread may call these. Clients count into different stripes, so that they seldom meet on a lock. */
#pragma once

#include "command/core/client.h"
#include "command/core/command.h"

struct usage_time {
    int64_t count;
    int64_t duration_us;
};

struct usage_totals {
    int64_t operations[KIND_COUNT]; /* A write counts once for each statement. */
    int64_t inserted, returned, updated, deleted;
    int64_t keys_examined, docs_examined;
    int64_t messages, bytes_in, bytes_out;
};

struct usage_of_collection {
    struct usage_time kinds[KIND_COUNT];
    struct usage_time reads, writes, others; /* The same requests, by what the command does. */
};

struct usage *usage_new(void);
void usage_free(struct usage *usage); /* Accepts NULL. */

void usage_count_request(const struct request *request, int64_t duration_us);
void usage_count_traffic(const struct client *client, size_t bytes_in, size_t bytes_out);

struct usage_totals usage_totals(struct usage *usage);
/* Adds the fields of serverStatus().opcounters. */
void usage_add_operations(struct usage_totals totals, struct builder *out);
struct usage_of_collection usage_of_collection(struct usage *usage, const char *ns);

/* Makes room by forgetting the names that are no collection or view. */
void usage_forget_missing(struct usage *usage, struct engine *engine);
