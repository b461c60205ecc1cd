#include "command/parameters.h"

#include <errno.h>
#include <inttypes.h>

#include "base/logger.h"
#include "command/commands.h"
#include "doc/number.h"

enum parameter_type { PARAMETER_FLAG, PARAMETER_INT32, PARAMETER_INT64 };

struct parameter {
    const char *name;
    size_t offset;
    int64_t initial;
    int64_t min, max; /* Of a number. If max is 0, the type gives it. */
    enum parameter_type type;
    bool startup_only;
    bool steers_expiry;
};

#define AT(field) offsetof(struct parameters, field)
static const struct parameter parameter_table[] = {
    {"allowDiskUseByDefault", AT(allow_disk_use), true, .type = PARAMETER_FLAG},
    {"changeStreamHistoryBytes", AT(history_bytes), 1024 * MIB, .type = PARAMETER_INT64, .min = MIB},
    {"changeStreamHistorySeconds", AT(history_age_s), 24 * 3600, .type = PARAMETER_INT32, .min = 1},
    {"clientCursorMonitorFrequencySecs", AT(inert[0]), 1, .type = PARAMETER_INT32},
    {"cursorTimeoutMillis", AT(cursor_timeout_ms), 10 * 60 * 1000, .type = PARAMETER_INT64, .min = 1},
    {"enableLocalhostAuthBypass", AT(localhost_exception), true, .type = PARAMETER_FLAG, .startup_only = true},
    {"expiryClockToleranceSecs", AT(clock_tolerance_s), CLOCK_TOLERANCE_DEFAULT_S, .type = PARAMETER_INT32},
    {"internalDocumentSourceGroupMaxMemoryBytes", AT(group_memory_bytes), 100 * MIB, .type = PARAMETER_INT64, .min = 1},
    {"internalQueryMaxBlockingSortMemoryUsageBytes", AT(sort_memory_bytes), 100 * MIB, .type = PARAMETER_INT64,
     .min = 1},
    {"localLogicalSessionTimeoutMinutes", AT(session_timeout_minutes), 30, .type = PARAMETER_INT32, .min = 1,
     .startup_only = true},
    {"logLevel", AT(inert[1]), 0, .type = PARAMETER_INT32},
    {"maxCollections", AT(collections_max), 100 * 1000, .type = PARAMETER_INT32, .min = 1, .startup_only = true},
    {"maxCursors", AT(cursors_max), 100 * 1000, .type = PARAMETER_INT32, .min = 1},
    {"maxSessions", AT(sessions_max), 1000 * 1000, .type = PARAMETER_INT32, .min = 1, .startup_only = true},
    {"maxWorkingMemoryBytes", AT(working_memory_bytes), 0, .type = PARAMETER_INT64, .startup_only = true},
    {"messageTransferTimeoutMillis", AT(transfer_timeout_ms), 60 * 1000, .type = PARAMETER_INT32, .min = 1},
    {"scramIterationCount", AT(sha_1_iterations), 10000, .type = PARAMETER_INT32, .min = 5000,
     .max = SCRAM_ITERATIONS_MAX},
    {"scramSHA256IterationCount", AT(sha_256_iterations), 15000, .type = PARAMETER_INT32, .min = 5000,
     .max = SCRAM_ITERATIONS_MAX},
    {"ttlIndexDeleteTargetDocs", AT(inert[2]), 50000, .type = PARAMETER_INT64},
    {"ttlIndexDeleteTargetTimeMS", AT(inert[3]), 1000, .type = PARAMETER_INT32},
    {"ttlMonitorBackgroundOperation", AT(inert[4]), false, .type = PARAMETER_FLAG},
    {"ttlMonitorBatchDeletes", AT(inert[5]), true, .type = PARAMETER_FLAG},
    {"ttlMonitorEnabled", AT(ttl_enabled), true, .type = PARAMETER_FLAG, .steers_expiry = true},
    {"ttlMonitorMaxMetadataRecoveryThreads", AT(inert[6]), 5, .type = PARAMETER_INT32},
    {"ttlMonitorSleepSecs", AT(ttl_sleep_s), 0, .type = PARAMETER_INT32, .steers_expiry = true},
    {"ttlMonitorSubPassTargetSecs", AT(inert[7]), 60, .type = PARAMETER_INT32},
};
#undef AT

static _Atomic int64_t *slot_of(struct parameters *parameters, const struct parameter *parameter) {
    return (_Atomic int64_t *)((char *)parameters + parameter->offset);
}

static const struct parameter *find_parameter(struct slice name, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(parameter_table); i++) {
        if (slice_is(name, parameter_table[i].name)) {
            return &parameter_table[i];
        }
    }
    error_fill(err, ERROR_INVALID_OPTIONS, "there is no server parameter \"%.*s\" to set", SLICE_ARGS(name));
    return NULL;
}

static struct value shown_value(const struct parameter *parameter, int64_t number) {
    if (parameter->type == PARAMETER_FLAG) {
        return value_bool(number != 0);
    }
    return parameter->type == PARAMETER_INT32 ? value_int32((int32_t)number) : value_int64(number);
}

static bool read_value(const struct parameter *parameter, struct value value, int64_t *out, struct error *err) {
    if (parameter->type == PARAMETER_FLAG) {
        *out = value_is_true(value);
        return value.type == BSON_TYPE_BOOL || value_is_number(value) ||
               error_set(err, ERROR_BAD_VALUE, "server parameter \"%s\" must be true or false", parameter->name);
    }
    int64_t widest = parameter->type == PARAMETER_INT32 ? INT32_MAX : INT64_MAX;
    int64_t max = parameter->max != 0 ? parameter->max : widest;
    return (value_is_number(value) && number_truncate_to_int64(value, out) && *out >= parameter->min && *out <= max) ||
           error_set(err, ERROR_BAD_VALUE, "server parameter \"%s\" must be a number from %" PRId64 " to %" PRId64,
                     parameter->name, parameter->min, max);
}

static struct value value_from_text(const char *text) {
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0) {
        return value_bool(text[0] == 't');
    }
    char *end = NULL;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    return errno == 0 && end != text && *end == '\0' ? value_int64(number) : value_text(text);
}

void parameters_set_defaults(struct parameters *parameters) {
    for (size_t i = 0; i < COUNT_OF(parameter_table); i++) {
        *slot_of(parameters, &parameter_table[i]) = parameter_table[i].initial;
    }
}

bool parameters_assign(struct parameters *parameters, const char *assignment, struct error *err) {
    const char *equals = strchr(assignment, '=');
    if (equals == NULL) {
        return error_set(err, ERROR_BAD_VALUE, "\"%s\" must have the form name=value", assignment);
    }
    const struct parameter *parameter = find_parameter(slice_of(assignment, (size_t)(equals - assignment)), err);
    int64_t number = 0;
    if (parameter == NULL || !read_value(parameter, value_from_text(equals + 1), &number, err)) {
        return false;
    }
    *slot_of(parameters, parameter) = number;
    return true;
}

struct expiry_settings parameters_expiry(const struct parameters *parameters) {
    return (struct expiry_settings){.enabled = parameters->ttl_enabled != 0, .sleep_s = parameters->ttl_sleep_s};
}

static void add_parameter(struct builder *reply, const char *name, struct value value, bool show_details,
                          bool at_runtime, bool at_startup) {
    if (!show_details) {
        builder_add(reply, name, value);
        return;
    }
    builder_open_document(reply, name);
    builder_add(reply, "value", value);
    builder_add(reply, "settableAtRuntime", value_bool(at_runtime));
    builder_add(reply, "settableAtStartup", value_bool(at_startup));
    builder_close(reply);
}

static bool get_parameter_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct value how = request->argument;
    struct slice choices = how.type == BSON_TYPE_DOCUMENT ? how.bytes : document_empty();
    bool details = value_is_true(document_get(choices, "showDetails"));
    bool all = value_is_true(document_get(choices, "allParameters")) ||
               (how.type == BSON_TYPE_UTF8 && slice_is(how.bytes, "*"));
    size_t size_before = builder_size(&request->reply);

    for (size_t i = 0; i < COUNT_OF(parameter_table); i++) {
        const struct parameter *parameter = &parameter_table[i];
        if (all || !value_is_missing(document_get(request->body, parameter->name))) {
            struct value value = shown_value(parameter, *slot_of(&request->service->parameters, parameter));
            add_parameter(&request->reply, parameter->name, value, details, !parameter->startup_only, true);
        }
    }
    if (all || !value_is_missing(document_get(request->body, "featureCompatibilityVersion"))) {
        struct slice version = document_with(request->arena, document_empty(), "version", value_text(MONGODB_SERIES));
        add_parameter(&request->reply, "featureCompatibilityVersion", value_document(version), details, false, false);
    }
    return builder_size(&request->reply) > size_before ||
           error_set(err, ERROR_INVALID_OPTIONS,
                     "getParameter names no known parameter; {getParameter: \"*\"} lists them");
}

/* Expiry takes its settings together, so changes take turns. A change of mode may spend minutes removing a backlog,
 * and that is just when the brake is needed, so the brake ends the change that is in its way. */
static bool take_turn(struct expiry_turn *turn, struct operation *op, bool is_braking, struct error *err) {
    bool ok = true;
    pthread_mutex_lock(&turn->mutex);
    while (ok && turn->holder != NULL) {
        if (is_braking) {
            operation_kill(turn->holder, ERROR_INTERRUPTED);
        }
        ok = operation_wait(op, &turn->ended, &turn->mutex, err);
    }
    if (ok) {
        turn->holder = op;
    }
    pthread_mutex_unlock(&turn->mutex);
    return ok;
}

static void end_turn(struct expiry_turn *turn) {
    pthread_mutex_lock(&turn->mutex);
    turn->holder = NULL;
    pthread_cond_broadcast(&turn->ended);
    pthread_mutex_unlock(&turn->mutex);
}

static bool set_parameter(struct request *request, const struct parameter *parameter, int64_t number, int64_t *was,
                          struct error *err) {
    struct service *service = request->service;
    _Atomic int64_t *slot = slot_of(&service->parameters, parameter);
    if (!parameter->steers_expiry) {
        *was = atomic_exchange(slot, number);
        if (slot == &service->parameters.clock_tolerance_s) {
            clock_guard_set_tolerance(engine_clock(service->engine), number);
        }
        return true;
    }
    bool is_switch = slot == &service->parameters.ttl_enabled;
    if (!take_turn(&service->expiry_turn, request->op, is_switch && number == 0, err)) {
        return false;
    }
    struct expiry_settings settings = parameters_expiry(&service->parameters);
    if (is_switch) {
        settings.enabled = number != 0;
    } else {
        settings.sleep_s = number;
    }
    bool ok = expiry_configure(service->expiry, request->op, settings, err);
    if (ok) {
        *was = atomic_exchange(slot, number);
    }
    end_turn(&service->expiry_turn);
    return ok;
}

struct assignment {
    const struct parameter *parameter;
    int64_t number;
};

static bool read_assignments(struct request *request, struct buffer *assignments, struct error *err) {
    FOR_EACH_FIELD (field, request->body) {
        if (slice_is(field.name, request->command->name) || request_field_is_common(field.name)) {
            continue;
        }
        struct assignment assignment = {find_parameter(field.name, err)};
        if (assignment.parameter == NULL || !read_value(assignment.parameter, field.value, &assignment.number, err)) {
            return false;
        }
        if (assignment.parameter->startup_only) {
            return error_set(err, ERROR_ILLEGAL_OPERATION, "\"%s\" can be set only at start-up, with --setParameter",
                             assignment.parameter->name);
        }
        if (BUFFER_COUNT(assignments, struct assignment) == COUNT_OF(parameter_table)) {
            return error_set(err, ERROR_INVALID_OPTIONS, "setParameter names a parameter more than once");
        }
        *BUFFER_PUSH(assignments, struct assignment) = assignment;
    }
    return assignments->size > 0 || error_set(err, ERROR_INVALID_OPTIONS, "setParameter names no parameter");
}

static bool set_parameter_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct buffer assignments = {.arena = request->arena};
    if (!read_assignments(request, &assignments, err)) {
        return false;
    }
    for (size_t i = 0; i < BUFFER_COUNT(&assignments, struct assignment); i++) {
        struct assignment assignment = BUFFER_ITEMS(&assignments, struct assignment)[i];
        int64_t was = 0;
        if (!set_parameter(request, assignment.parameter, assignment.number, &was, err)) {
            return false;
        }
        logger_write(LOGGER_INFO, "COMMAND", "parameter %s changed from %" PRId64 " to %" PRId64,
                     assignment.parameter->name, was, assignment.number);
        if (i == 0) {
            builder_add(&request->reply, "was", shown_value(assignment.parameter, was));
        }
    }
    return true;
}

const struct command command_get_parameter = {
    .name = "getParameter", .run = get_parameter_run, .flags = COMMAND_ADMIN_ONLY | COMMAND_ANY_FIELDS};
const struct command command_set_parameter = {
    .name = "setParameter", .run = set_parameter_run, .flags = COMMAND_ADMIN_ONLY | COMMAND_ANY_FIELDS};
