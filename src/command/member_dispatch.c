#include "command/member_dispatch.h"

#include "command/commands.h"
#include "command/core/concern.h"
#include "command/core/membership.h"
#include "command/core/request.h"
#include "command/transaction_dispatch.h"
#include "data/core/retry.h"

enum { ERROR_NOT_RETRYABLE = 50768 };

/* An aggregate writes only with $out or $merge, and then its commit is what a secondary refuses. */
static bool needs_primary(const struct command *command) {
    return (command->flags & (COMMAND_WRITES | COMMAND_READS)) == COMMAND_WRITES;
}

static bool reads_data(const struct command *command) {
    return (command->flags & COMMAND_READS) != 0 || command == &command_list_collections ||
           command == &command_list_indexes || command == &command_list_databases;
}

bool member_check_role(const struct request *request, struct error *err) {
    enum member_state state = replica_state(membership_replica(request));
    if (needs_primary(request->command) || request->demands.is_linearizable || request->demands.in_transaction) {
        return (state == MEMBER_PRIMARY && request->op->term != 0) || replica_fail_not_primary(err);
    }
    if (!reads_data(request->command) || state == MEMBER_PRIMARY) {
        return true;
    }
    if (!membership_check_in_set(request, err)) {
        return false;
    }
    return request->demands.accepts_secondary ||
           error_set(
               err, ERROR_NOT_PRIMARY_NO_SECONDARY_OK,
               "not primary (not master): this member is a secondary; read from the primary, or set a read preference");
}

static bool run_retryably(struct request *request, const void *args, struct error *err) {
    const struct command *command = request->command;
    if (command != &command_insert && command != &command_update && command != &command_delete &&
        command != &command_find_and_modify && command != &command_bulk_write) {
        return error_set(err, ERROR_NOT_RETRYABLE, "%s is not a retryable write, so it takes no txnNumber",
                         command->name);
    }
    if (request->session_id == NULL) {
        return error_set(err, ERROR_INVALID_OPTIONS, "txnNumber needs a session");
    }
    struct retry_record retry;
    if (!transaction_yield_to_write(request, err) ||
        !retry_open(request->op, request->service->engine, access_stored_session_id(request),
                    request->demands.write_number, &retry, err)) {
        return false;
    }
    request->retry = &retry;
    bool ok = retry.is_commit ? retry_fail_transaction(retry.number, err) : transaction_dispatch(request, args, err);
    request->retry = NULL;
    retry_close(&retry);
    return ok;
}

/* A majority has the write whatever comes of this, so it is no failure of the command. */
static void await_members(struct request *request, struct replica *replica) {
    struct error err;
    if (!replica_await_members(replica, request->op, request->demands.members, request->demands.all_voters,
                               request->demands.members_timeout_ms, &err)) {
        concern_reply_failure(request, &err);
    }
}

bool member_dispatch(struct request *request, const void *args, struct error *err) {
    struct replica *replica = membership_replica(request);
    const struct request_demands *demands = &request->demands;
    struct operation *op = request->op;
    op->cluster_time = replica_time(replica);
    /* Each of these commits if it succeeds, if only the proof below. The default is read first, as mongod does, so that
     * setDefaultRWConcern itself goes by the old one, and a failure to read it comes before the write. */
    bool takes_default = !demands->gives_w && op->status.use == OPERATION_WRITES &&
                         (!demands->in_transaction || request->command == &command_commit_transaction);
    if ((takes_default && !concern_apply_default(request, err)) ||
        !replica_await_time(replica, op, demands->after_time, err) ||
        !(demands->is_retryable ? run_retryably(request, args, err) : transaction_dispatch(request, args, err))) {
        return false;
    }
    /* A write that changed nothing, or a linearizable read, may have seen the stale data of a primary that has been
     * replaced. Committing an empty entry proves that it has not. A transaction needs that only at its commit. */
    bool needs_proof = demands->in_transaction ? request->command == &command_commit_transaction
                                               : needs_primary(request->command) || demands->is_linearizable;
    if (needs_proof && !op->has_committed && !replica_commit(replica, op, NULL, err)) {
        return false;
    }
    if (demands->members > 1 && op->has_committed) {
        await_members(request, replica);
    }
    return true;
}
