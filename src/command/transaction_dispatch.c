/* This file also has the commands commitTransaction and abortTransaction. */
#include "command/transaction_dispatch.h"

#include <inttypes.h>

#include "command/access/accounts.h"
#include "command/access/users.h"
#include "command/commands.h"
#include "command/core/membership.h"
#include "command/core/request.h"
#include "command/core/transactions.h"
#include "command/parse.h"
#include "command/transaction_rules.h"
#include "data/txn/pins.h"

static bool fail_too_old(const struct request *request, const struct transaction_slot *slot, struct error *err) {
    return error_set(err, ERROR_TRANSACTION_TOO_OLD,
                     "txnNumber %" PRId64 " is too old: the session has gone on to %" PRId64,
                     request->demands.write_number, slot->number);
}

static bool open_record(struct request *request, struct retry_record *record, struct error *err) {
    return retry_open(request->op, request->service->engine, access_stored_session_id(request),
                      request->demands.write_number, record, err);
}

/* Looks the request's number up in the session's retry record. The state stays unknown if it is not there. */
static bool read_retry_record(struct request *request, struct transaction_slot *slot, struct error *err) {
    struct retry_record record;
    if (!open_record(request, &record, err)) {
        return false;
    }
    if (record.is_commit || record.lines.size > 0) {
        slot->number = record.number;
        slot->term = request->op->term;
        slot->state = record.is_commit ? TRANSACTION_COMMITTED : TRANSACTION_NONE;
    }
    retry_close(&record);
    return true;
}

/* Brings the slot up to date after a restart or an election. It takes on the request's number only if the retry record
 * shows that number as used. */
static bool catch_up(struct request *request, struct transaction_slot *slot, struct error *err) {
    struct transactions *transactions = request->service->transactions;
    bool is_stale = slot->term != request->op->term;
    if (is_stale) {
        transactions_close(transactions, slot, TRANSACTION_ABORTED, TRANSACTION_LOST_PRIMARY);
    }
    if (request->demands.write_number < slot->number) {
        return fail_too_old(request, slot, err);
    }
    return (!is_stale && slot->state != TRANSACTION_UNKNOWN) || read_retry_record(request, slot, err);
}

static void advance_slot(struct request *request, struct transaction_slot *slot, enum transaction_state state) {
    transactions_close(request->service->transactions, slot, TRANSACTION_ABORTED, "the session went on to another");
    slot->number = request->demands.write_number;
    slot->term = request->op->term;
    slot->state = state;
    slot->abort_reason = "it could not begin";
}

static bool take_pinned(struct request *request, struct snapshot **out, struct error *err) {
    return pins_get(request->service->pins, request->op, &request->demands.at_time, out, err);
}

static bool start(struct request *request, struct transaction_slot *slot, struct error *err) {
    struct service *service = request->service;
    if (slot->number == request->demands.write_number) {
        return error_set(err, ERROR_CONFLICTING_OPERATION_IN_PROGRESS,
                         "txnNumber %" PRId64 " has been used; a new transaction needs a higher one", slot->number);
    }
    advance_slot(request, slot, TRANSACTION_ABORTED);
    int64_t open_max = service->parameters.transactions_max;
    if (transactions_stats(service->transactions).open >= open_max) {
        return error_set(err, ERROR_OPERATION_FAILED,
                         "%" PRId64 " transactions are open already; end some, or raise the parameter maxTransactions",
                         open_max);
    }
    struct snapshot *pinned = NULL;
    struct transaction *transaction = NULL;
    bool ok = (request->demands.at_time == 0 || take_pinned(request, &pinned, err)) &&
              transaction_begin(request->op, service->engine, pinned, &slot->conflict, &transaction, err);
    snapshot_release(pinned);
    if (ok) {
        slot->is_snapshot = request->demands.is_snapshot;
        transactions_open(service->transactions, slot, transaction, request->op->status.user);
    }
    return ok;
}

/* Why the request's transaction is not open. */
static bool fail_closed(const struct request *request, const struct transaction_slot *slot, struct error *err) {
    int64_t number = request->demands.write_number;
    if (slot->number == number && slot->state == TRANSACTION_COMMITTED) {
        return error_set(err, ERROR_TRANSACTION_COMMITTED, "transaction %" PRId64 " has been committed", number);
    }
    if (slot->number == number && slot->state == TRANSACTION_ABORTED) {
        return error_set(err, ERROR_NO_SUCH_TRANSACTION, "transaction %" PRId64 " has been aborted, because %s", number,
                         slot->abort_reason);
    }
    return error_set(err, ERROR_NO_SUCH_TRANSACTION, "the session has no transaction %" PRId64 " on this server",
                     number);
}

static bool run_statement(struct request *request, struct transaction_slot *slot, const void *args, struct error *err) {
    request->op->transaction = slot->transaction;
    bool ok = request_resolve(request, err) && transaction_check_statement(request, slot->is_snapshot, err) &&
              request->command->run(request, args, err) && transaction_check(slot->transaction, err);
    request->op->transaction = NULL;
    if (request->report.cursor_id != 0 && request->command != &command_get_more) {
        *BUFFER_PUSH(&slot->cursor_ids, int64_t) = request->report.cursor_id;
    }
    if (!ok || slot->transaction->has_write_error) {
        transactions_close(request->service->transactions, slot, TRANSACTION_ABORTED, "an operation in it failed");
    }
    return ok;
}

static bool commit_open(struct request *request, struct transaction_slot *slot, struct error *err) {
    struct retry_record record;
    bool ok = !transaction_has_writes(slot->transaction);
    if (!ok && open_record(request, &record, err)) {
        struct event_transaction origin = {request->session_id, user_digest(request->arena, request->op->status.user),
                                           slot->number};
        ok = transaction_commit(request->op, slot->transaction, origin, &record, err);
        retry_close(&record);
    }
    enum transaction_state state = ok                                         ? TRANSACTION_COMMITTED
                                   : membership_error_is_retryable(err->code) ? TRANSACTION_UNKNOWN
                                                                              : TRANSACTION_ABORTED;
    transactions_close(request->service->transactions, slot, state, "its commit failed");
    return ok;
}

/* On NoSuchTransaction a client runs the whole transaction again. So a member says that only once it has shown that it
 * is still primary: no other can then have committed the transaction, or ever will. */
static bool commit_again(struct request *request, const struct transaction_slot *slot, struct error *err) {
    struct replica *replica = membership_replica(request);
    return (slot->number == request->demands.write_number && slot->state == TRANSACTION_COMMITTED) ||
           ((replica == NULL || replica_commit(replica, request->op, NULL, err)) && fail_closed(request, slot, err));
}

static bool run_in_slot(struct request *request, struct transaction_slot *slot, const void *args, struct error *err) {
    if (!catch_up(request, slot, err) || (request->demands.starts_transaction && !start(request, slot, err))) {
        return false;
    }
    bool is_open = slot->state == TRANSACTION_OPEN && slot->number == request->demands.write_number;
    if (request->command == &command_commit_transaction) {
        return is_open ? commit_open(request, slot, err) : commit_again(request, slot, err);
    }
    if (!is_open) {
        return fail_closed(request, slot, err);
    }
    if (request->command == &command_abort_transaction) {
        transactions_close(request->service->transactions, slot, TRANSACTION_ABORTED, "its client asked for that");
        return true;
    }
    return run_statement(request, slot, args, err);
}

static bool run_in_transaction(struct request *request, const void *args, struct error *err) {
    struct transactions *transactions = request->service->transactions;
    struct transaction_slot *slot = NULL;
    if (!transaction_admit(request, err) ||
        !transactions_check_out(transactions, request->op, request->session_id, true, &slot, err)) {
        return false;
    }
    bool ok = run_in_slot(request, slot, args, err);
    transactions_check_in(transactions, slot);
    return ok;
}

bool transaction_dispatch(struct request *request, const void *args, struct error *err) {
    struct operation *op = request->op;
    if (request->demands.in_transaction) {
        return run_in_transaction(request, args, err);
    }
    if (request->demands.is_snapshot &&
        !(transaction_admit_snapshot_read(request, err) && request_read_snapshot(request, err))) {
        return false;
    }
    if ((request->command->flags & COMMAND_ON_ACCOUNTS) != 0) {
        return accounts_change(request, args, request->command->run, err);
    }
    /* A getMore finds out only from its cursor that it reads a snapshot. */
    bool ok = (op->transaction == NULL || request_resolve(request, err)) && request->command->run(request, args, err);
    if (op->transaction != NULL) {
        ok = ok && transaction_check(op->transaction, err);
        transaction_end(op->transaction);
        op->transaction = NULL;
        if (request->command == &command_distinct) {
            builder_add(&request->reply, "atClusterTime", value_timestamp(request->demands.at_time));
        }
    }
    return ok;
}

bool transaction_yield_to_write(struct request *request, struct error *err) {
    struct transactions *transactions = request->service->transactions;
    struct transaction_slot *slot = NULL;
    bool ok = transactions_check_out(transactions, request->op, request->session_id, false, &slot, err);
    if (slot == NULL) {
        return ok;
    }
    if (request->demands.write_number > slot->number) {
        advance_slot(request, slot, TRANSACTION_NONE);
    } else if (request->demands.write_number < slot->number) {
        ok = fail_too_old(request, slot, err);
    } else if (slot->state != TRANSACTION_NONE) {
        ok = retry_fail_transaction(slot->number, err);
    }
    transactions_check_in(transactions, slot);
    return ok;
}

/* In a transaction, run_in_slot() does their work. */
static bool refuse_outside(struct request *request, UNUSED const void *args, struct error *err) {
    return error_set(err, ERROR_COMMAND_FAILED,
                     "%s needs the lsid and txnNumber of a transaction, and autocommit: false", request->command->name);
}

/* A driver sends recoveryToken only to hand back what a mongos gave it. */
static const struct option_spec ending_options[] = {{"recoveryToken", OPTION_IGNORED}, {0}};

const struct command command_commit_transaction = {.name = "commitTransaction",
                                                   .run = refuse_outside,
                                                   .options = ending_options,
                                                   .flags = COMMAND_ADMIN_ONLY | COMMAND_WRITES | COMMAND_STABLE_API |
                                                            COMMAND_ENDS_TRANSACTION};
const struct command command_abort_transaction = {.name = "abortTransaction",
                                                  .run = refuse_outside,
                                                  .options = ending_options,
                                                  .flags = COMMAND_ADMIN_ONLY | COMMAND_WRITES | COMMAND_STABLE_API |
                                                           COMMAND_ENDS_TRANSACTION};
