/* command/monitor/reports.h: the documents that both a command and a pipeline stage show. They live in request->arena.
 */
#pragma once

#include "command/core/command.h"
#include "query/pipeline/pipeline.h"

/* A BSON array with an entry for each operation that is wanted.
 * Under access control, this and the next list only the client's own unless it asks for, and may see, all users'. */
struct slice report_operations(struct request *request, struct operations_wanted wanted);

/* A BSON array with an entry for each session, or for each of the `users`, if that BSON array names any. */
MUST_USE bool report_sessions(struct request *request, bool all_users, struct slice users, struct slice *out,
                              struct error *err);

/* A BSON array with an entry for each collection and view of the request's database; on admin, of all databases. */
struct slice report_catalog(struct request *request);
/* The fields that such an entry shares with those of listCollections: all from "type" on. */
void report_definition(struct builder *entry, const struct schema *schema, bool only_type);

/* The fields of collStats, which are $collStats' storageStats. Sizes are divided by `scale`, which is at least 1. */
struct slice report_storage(struct request *request, struct collection *collection, int64_t scale);

/* $collStats' latencyStats and queryExecStats. */
struct slice report_latency(struct request *request, const char *ns);
struct slice report_scans(struct request *request, const char *ns);

/* On a member of a set, system.profile and local.system.replset are its own. If the request names one of those, the
 * second gives its documents as a BSON array; otherwise an empty slice. */
bool report_is_member_collection(const struct request *request);
struct slice report_member_collection(struct request *request);

/* These add the fields of serverStatus' globalLock, extra_info, asserts and opLatencies. */
void report_queues(struct service *service, struct builder *out);
void report_process(struct service *service, struct builder *out);
void report_asserts(struct service *service, struct builder *out);
void report_latencies(struct service *service, struct builder *out);

/* Adds the fields of clockGuard, for serverStatus and expiryReport. */
void report_clock_guard(struct service *service, struct builder *out);
