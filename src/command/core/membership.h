/* command/core/membership.h: what a member of a replica set checks, and adds to its replies. */
#pragma once

#include "command/core/command.h"
#include "log/replica.h"

/* NULL on a single server. */
struct replica *membership_replica(const struct request *request);

/* Adds errorLabels if a driver may send the write again after this failure, of the command or of its write concern. */
void membership_label(const struct request *request, const struct error *failure, struct builder *reply);
/* Adds the labels of `failure`, which may be NULL, and on a member $clusterTime and operationTime. */
void membership_stamp(const struct request *request, const struct error *failure, struct builder *reply);
/* Adds the fields by which drivers discover the set; `role_field` is the name for "is the primary". */
void membership_describe(struct replica *replica, const char *role_field, struct builder *reply);
/* The same, for hello. If the client says what it knows already, this first waits for news, which is how drivers learn
 * of an election at once. */
MUST_USE bool membership_answer_hello(struct request *request, const char *role_field, struct error *err);

/* Whether the error ends a whole write command, and a driver may send that again, to whichever member is primary. */
bool membership_error_is_retryable(int code);
/* {ts, t} under `name`, and the same time as a date under `date_name`. */
void membership_add_optime(struct builder *reply, const char *name, const char *date_name, uint64_t time,
                           uint64_t term);

/* Fails on a member that is neither primary nor secondary, and so follows no changes. */
MUST_USE bool membership_check_in_set(const struct request *request, struct error *err);
