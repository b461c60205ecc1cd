/* command/monitor/usage.h: how much the service has been used, in all and by collection, for serverStatus and top.
 *
 * Any thread may call these. Clients count into different stripes, so that they seldom meet on a lock. */
#pragma once

#include "command/core/client.h"
#include "command/core/command.h"

/* Commands are known by their positions in the command table. */
enum { USAGE_COMMANDS_MAX = 127, USAGE_UNKNOWN_COMMAND = USAGE_COMMANDS_MAX };

struct usage_time {
    int64_t count;
    int64_t duration_us;
};

struct usage_totals {
    int64_t operations[KIND_COUNT]; /* A write counts once for each statement. */
    int64_t inserted, returned, updated, deleted;
    int64_t keys_examined, docs_examined;
    int64_t messages, bytes_in, bytes_out;
    int64_t failures;
    struct usage_time uses[OPERATION_USE_COUNT];
};

struct usage_of_collection {
    struct usage_time kinds[KIND_COUNT];
    struct usage_time uses[OPERATION_USE_COUNT]; /* The same requests. */
    int64_t scans, tailable_scans;               /* Those that began a scan without an index. */
};

/* `command_name` gives NULL after the last command. */
struct usage *usage_new(const char *(*command_name)(size_t position));
void usage_free(struct usage *usage); /* Accepts NULL. */

void usage_count_request(const struct request *request, size_t command, bool succeeded, int64_t duration_us);
/* For some statements of a bulkWrite, which count as a command of their own would, but for metrics.commands. */
void usage_count_part(const struct request *part, int64_t duration_us);
/* For a request that fails before its handler runs. */
void usage_count_refusal(const struct client *client, size_t command);
void usage_count_traffic(const struct client *client, size_t bytes_in, size_t bytes_out);

struct usage_totals usage_totals(struct usage *usage);
/* Adds the fields of serverStatus().opcounters. */
void usage_add_operations(struct usage_totals totals, struct builder *out);
/* Adds those of opLatencies, or of a collection's latencyStats. */
void usage_add_latencies(const struct usage_time uses[OPERATION_USE_COUNT], struct builder *out);
/* Adds those of serverStatus().metrics.commands. */
void usage_add_commands(struct usage *usage, struct builder *out);
struct usage_of_collection usage_of_collection(struct usage *usage, const char *ns);

/* Makes room by forgetting the names that are no collection or view. */
void usage_forget_missing(struct usage *usage, struct engine *engine);
