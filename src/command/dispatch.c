#include "command/dispatch.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"
#include "command/access/access.h"
#include "command/access/login.h"
#include "command/commands.h"
#include "command/core/concern.h"
#include "command/core/membership.h"
#include "command/core/namespace.h"
#include "command/core/request.h"
#include "command/member_dispatch.h"
#include "command/monitor/profiler.h"
#include "command/monitor/refusals.h"
#include "command/monitor/usage.h"
#include "command/parse.h"
#include "command/stream_errors.h"
#include "command/transaction_dispatch.h"
#include "query/pipeline/pipeline.h"

struct client *client_open(struct service *service, const char *address, bool is_local) {
    struct client *client = memory_zeroed(sizeof *client);
    client->service = service;
    client->login = memory_zeroed(sizeof *client->login);
    client->id = ++service->connections.created;
    client->is_local = is_local;
    snprintf(client->name, sizeof client->name, CLIENT_NAME_PREFIX "%" PRId64, client->id);
    snprintf(client->address, sizeof client->address, "%s", address);
    operation_attach(&client->op, engine_operations(service->engine), client->name, client->address);
    service->connections.current++;
    return client;
}

void client_close(struct client *client) {
    if (client == NULL) {
        return;
    }
    client->service->connections.current--;
    sasl_abandon(client->login);
    login_end(client);
    operation_detach(&client->op);
    arena_free(&client->reply_arena);
    arena_free(&client->arena);
    free(client->subject);
    free(client->login);
    free(client);
}

static struct builder begin_refusal(struct client *client, const char *ns, const struct error *err) {
    refusals_note(client->service->refusals, client->name, ns, err);
    struct builder reply = builder_document(&client->reply_arena);
    builder_add(&reply, "ok", value_double(0));
    reply_add_error(&reply, err);
    return reply;
}

struct slice client_refuse(struct client *client, const struct error *err) {
    struct builder reply = begin_refusal(client, NULL, err);
    return builder_finish(&reply);
}

/* For the log, or NULL. Options are read, and so refused, before the names are checked. */
static const char *refused_ns(const struct request *request) {
    struct value database = document_get(request->body, "$db");
    if (request->ns != NULL || database.type != BSON_TYPE_UTF8 || request->argument.type != BSON_TYPE_UTF8 ||
        (request->command->flags & COMMAND_ON_COLLECTION) == 0) {
        return request->ns;
    }
    return arena_format(request->arena, "%.*s.%.*s", (int)min_size(database.bytes.size, DATABASE_NAME_MAX),
                        (const char *)database.bytes.data, (int)min_size(request->argument.bytes.size, NAMESPACE_MAX),
                        (const char *)request->argument.bytes.data);
}

static struct slice refuse_request(const struct request *request, const struct error *err) {
    request->client->sequel = (struct slice){0};
    struct builder reply = begin_refusal(request->client, refused_ns(request), err);
    stream_errors_label(request, err, &reply);
    membership_stamp(request, err, &reply);
    return builder_finish(&reply);
}

/* The write is visible already, so a failed sync is a writeConcernError and not a failure of the command. */
static void wait_for_sync(struct request *request) {
    struct error err;
    if (!engine_sync(request->service->engine, &err) && !request->has_concern_error) {
        concern_reply_failure(request, &err);
    }
}

static enum operation_use use_of(const struct request *request) {
    const struct command *command = request->command;
    if (command == &command_aggregate && pipeline_has_output(document_get(request->body, "pipeline"))) {
        return OPERATION_WRITES;
    }
    if ((command->flags & COMMAND_READS) != 0 || command->kind == KIND_GETMORE) {
        return OPERATION_READS;
    }
    return (command->flags & COMMAND_WRITES) != 0 ? OPERATION_WRITES : OPERATION_OTHER;
}

/* A transaction's writes change no file until it commits. */
static bool changes_files(const struct request *request) {
    const struct command *command = request->command;
    if (request->demands.in_transaction) {
        return command == &command_commit_transaction;
    }
    return request->op->status.use == OPERATION_WRITES || (command->flags & COMMAND_CHANGES_FILES) != 0;
}

static bool run_unless_locked(struct request *request, const void *args, struct error *err) {
    struct gate *gate = changes_files(request) ? &request->service->writes : NULL;
    bool is_member = membership_replica(request) != NULL;
    if ((is_member && !member_check_role(request, err)) || (gate != NULL && !gate_enter_as(gate, request->op, err))) {
        return false;
    }
    bool ok = is_member ? member_dispatch(request, args, err) : transaction_dispatch(request, args, err);
    if (gate != NULL) {
        gate_leave(gate);
    }
    return ok;
}

static bool run_handler(struct request *request, const void *args, struct error *err) {
    if (!run_unless_locked(request, args, err)) {
        return false;
    }
    if (request->wants_sync) {
        wait_for_sync(request);
    }
    builder_add(&request->reply, "ok", value_double(1));
    membership_stamp(request, NULL, &request->reply);
    return builder_size(&request->reply) <= COMMAND_BODY_MAX ||
           error_set(err, ERROR_BSON_OBJECT_TOO_LARGE, "the reply to %s would have %zu bytes; the limit is %d",
                     request->command->name, builder_size(&request->reply), DOCUMENT_SIZE_MAX);
}

struct slice client_run(struct client *client, const struct client_input *input) {
    struct operation *op = &client->op;
    struct request request = {.service = client->service,
                              .client = client,
                              .op = op,
                              .arena = &op->arena,
                              .reply = builder_document(&client->reply_arena)};
    struct error err;
    const void *args = NULL;
    operation_begin(op, "command", "", (struct slice){0});
    if (!request_read(&request, input, &args, &err) || !operation_check(op, &err)) {
        struct slice refusal = refuse_request(&request, &err);
        usage_count_refusal(client, request.rule != NULL ? commands_position(request.rule) : USAGE_UNKNOWN_COMMAND);
        operation_end(op);
        return refusal;
    }
    const struct command *command = request.command;
    struct slice shown = request_shown_body(&request);
    operation_describe(op, request_kind_name(&request), request.ns, shown);
    op->status.use = use_of(&request);
    size_t position = commands_position(request.rule);

    bool ok = run_handler(&request, args, &err);
    struct slice reply = ok ? builder_finish(&request.reply) : refuse_request(&request, &err);

    /* Explain has turned the request into that of the command inside it. */
    request.command = command;
    request.body = shown;
    struct request_outcome outcome = {
        .error = ok ? NULL : &err, .reply_size = reply.size, .duration_us = clock_steady_us() - op->status.started_us};
    usage_count_request(&request, position, ok, outcome.duration_us);
    profiler_note_request(client->service->profiler, &request, &outcome);
    operation_end(op);
    return reply;
}

void client_release_reply(struct client *client) {
    client->sequel = (struct slice){0};
    arena_reset(&client->reply_arena);
}
