/* getParameter, setParameter and setFeatureCompatibilityVersion. */
#include <inttypes.h>

#include "base/logger.h"
#include "command/access/accounts.h"
#include "command/access/login.h"
#include "command/core/request.h"
#include "data/brake_file.h"
#include "expiry/eraser.h"

enum { ERROR_UNKNOWN_VERSION = 4926900, ERROR_NOT_CONFIRMED = 7369100 };

#define VERBOSITY "logComponentVerbosity" /* The one parameter that is a document. */

/* What getParameter asks for. */
struct listing {
    struct request *request;
    bool shows_all, shows_details;
    const char *set_at; /* With shows_all, "startup" or "runtime" leaves out what cannot be set then. May be NULL. */
};

static void add_parameter(const struct listing *listing, const char *name, struct value value, bool at_runtime,
                          bool at_startup) {
    struct builder *reply = &listing->request->reply;
    bool is_listed = listing->shows_all &&
                     (listing->set_at == NULL || (strcmp(listing->set_at, "runtime") == 0 ? at_runtime : at_startup));
    if (!is_listed && value_is_missing(document_get(listing->request->body, name))) {
        return;
    }
    if (!listing->shows_details) {
        builder_add(reply, name, value);
        return;
    }
    builder_open_document(reply, name);
    builder_add(reply, "value", value);
    builder_add(reply, "settableAtRuntime", value_bool(at_runtime));
    builder_add(reply, "settableAtStartup", value_bool(at_startup));
    builder_close(reply);
}

/* ttlMonitorEnabled also tells of a replica set's brake, while that acts on this member. */
static int64_t value_in_force(struct service *service, const struct parameter *parameter) {
    _Atomic int64_t *slot = parameter_slot(&service->parameters, parameter);
    return slot == &service->parameters.ttl_enabled ? expiry_settings(service->expiry).enabled : *slot;
}

/* The parameters that nothing sets. */
static void add_constants(const struct listing *listing) {
    struct builder constants = builder_document(listing->request->arena);
    builder_open_array(&constants, "authenticationMechanisms");
    builder_push(&constants, value_text(CERTIFICATE_MECHANISM));
    for (enum mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++) {
        builder_push(&constants, value_text(mechanism_name(mechanism)));
    }
    builder_close(&constants);
    builder_add(&constants, "authSchemaVersion", value_int32(ACCOUNTS_VERSION));
    builder_add(&constants, "enableTestCommands", value_bool(false)); /* Drivers' test suites ask for it. */
    builder_open_document(&constants, "featureCompatibilityVersion");
    builder_add(&constants, "version", value_text(MONGODB_SERIES));
    builder_close(&constants);
    FOR_EACH_FIELD (constant, builder_finish(&constants)) {
        add_parameter(listing, (const char *)constant.name.data, constant.value, false, false);
    }
}

static const struct option_spec listing_options[] = {
    {"allParameters", OPTION_FLAG, offsetof(struct listing, shows_all)},
    {"showDetails", OPTION_FLAG, offsetof(struct listing, shows_details)},
    {"setAt", OPTION_STRING, offsetof(struct listing, set_at)},
    {0},
};

static bool get_parameter_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct value how = request->argument;
    struct listing listing = {request, how.type == BSON_TYPE_UTF8 && slice_is(how.bytes, "*")};
    if (how.type == BSON_TYPE_DOCUMENT &&
        !options_parse(listing_options, "getParameter", how.bytes, request->arena, &listing, err)) {
        return false;
    }
    if (listing.set_at != NULL && strcmp(listing.set_at, "startup") != 0 && strcmp(listing.set_at, "runtime") != 0) {
        return error_set(err, ERROR_BAD_VALUE, "setAt is \"startup\" or \"runtime\"");
    }
    size_t size_before = builder_size(&request->reply);
    for (size_t i = 0; i < parameter_count; i++) {
        const struct parameter *parameter = &parameter_table[i];
        struct value value = parameter_show(parameter, value_in_force(request->service, parameter));
        add_parameter(&listing, parameter->name, value, !parameter->startup_only, true);
    }
    add_parameter(&listing, VERBOSITY, verbosity_show(&request->service->parameters.verbosity, request->arena), true,
                  false);
    add_constants(&listing);
    return builder_size(&request->reply) > size_before ||
           error_set(err, ERROR_INVALID_OPTIONS,
                     "getParameter names no known parameter; {getParameter: \"*\"} lists them");
}

/* For ttlMonitorEnabled or ttlMonitorSleepSecs, on this server alone. */
static bool set_own_expiry(struct request *request, _Atomic int64_t *slot, int64_t number, struct error *err) {
    struct service *service = request->service;
    struct expiry_settings settings = parameters_expiry(&service->parameters);
    if (slot == &service->parameters.ttl_enabled) {
        settings.enabled = number != 0;
    } else {
        settings.sleep_s = number;
    }
    bool ok = expiry_configure(service->expiry, request->op, settings, err);
    if (ok) {
        *slot = number;
    }
    return ok;
}

/* On a primary, `false` pulls the set's brake and not the member's own, which a later primary could not release. `true`
 * releases both. */
static bool set_ttl_enabled(struct request *request, bool enables, struct error *err) {
    struct service *service = request->service;
    bool is_primary = engine_replica(service->engine) != NULL && request->op->term != 0;
    if (is_primary && !expiry_set_shared_brake(service->expiry, request->op, !enables, err)) {
        return false;
    }
    return (is_primary && !enables) || ((!enables || brake_file_remove(service->engine, err)) &&
                                        set_own_expiry(request, &service->parameters.ttl_enabled, enables, err));
}

static bool set_parameter(struct request *request, const struct parameter *parameter, int64_t number, int64_t *was,
                          struct error *err) {
    struct service *service = request->service;
    _Atomic int64_t *slot = parameter_slot(&service->parameters, parameter);
    if (!parameter->steers_expiry) {
        *was = atomic_exchange(slot, number);
        if (slot == &service->parameters.clock_tolerance_s) {
            clock_guard_set_tolerance(engine_clock(service->engine), number);
        } else if (slot == &service->parameters.erase_within_s) {
            eraser_set_deadline(service->eraser, number);
        }
        return true;
    }
    bool is_ttl_enabled = slot == &service->parameters.ttl_enabled;
    /* Expiry takes both settings in one call, so changes take turns. A change of mode may spend minutes removing a
     * backlog. An operator must be able to stop that, so pulling the brake kills the change that has the turn. */
    if (!turn_take(&service->expiry_turn, request->op, is_ttl_enabled && number == 0, err)) {
        return false;
    }
    *was = value_in_force(service, parameter);
    bool ok = is_ttl_enabled ? set_ttl_enabled(request, number != 0, err) : set_own_expiry(request, slot, number, err);
    turn_end(&service->expiry_turn);
    return ok;
}

struct assignment {
    const struct parameter *parameter;
    int64_t number;
};

static bool read_assignments(struct request *request, struct buffer *assignments, struct error *err) {
    FOR_EACH_FIELD (field, request->body) {
        if (slice_is(field.name, request->command->name) || slice_is(field.name, VERBOSITY) ||
            request_field_is_common(field.name)) {
            continue;
        }
        struct assignment assignment = {parameter_find(field.name, err)};
        if (assignment.parameter == NULL ||
            !parameter_read(assignment.parameter, field.value, &assignment.number, err)) {
            return false;
        }
        if (assignment.parameter->startup_only) {
            return error_set(err, ERROR_ILLEGAL_OPERATION, "\"%s\" can be set only at start-up, with --setParameter",
                             assignment.parameter->name);
        }
        if (BUFFER_COUNT(assignments, struct assignment) == parameter_count) {
            return error_set(err, ERROR_INVALID_OPTIONS, "setParameter names a parameter more than once");
        }
        *BUFFER_PUSH(assignments, struct assignment) = assignment;
    }
    return true;
}

static bool set_verbosity(struct request *request, struct value levels, bool is_first, struct error *err) {
    struct verbosity *verbosity = &request->service->parameters.verbosity;
    builder_add(&request->reply, "was", is_first ? verbosity_show(verbosity, request->arena) : value_missing());
    return verbosity_set(verbosity, levels, err);
}

static bool set_parameter_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct buffer assignments = {.arena = request->arena};
    if (!read_assignments(request, &assignments, err)) {
        return false;
    }
    struct value levels = document_get(request->body, VERBOSITY);
    if (assignments.size == 0 && value_is_missing(levels)) {
        return error_set(err, ERROR_INVALID_OPTIONS, "setParameter names no parameter");
    }
    if (!value_is_missing(levels) && !set_verbosity(request, levels, assignments.size == 0, err)) {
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
            builder_add(&request->reply, "was", parameter_show(assignment.parameter, was));
        }
    }
    return true;
}

static const struct option_spec compatibility_options[] = {{"confirm", OPTION_FLAG}, {0}};

/* Scripts run it after an upgrade. Ebb has one version, which is thus in force already. */
static bool set_compatibility_run(struct request *request, const void *is_confirmed, struct error *err) {
    const char *name = request->command->name;
    if (request->argument.type != BSON_TYPE_UTF8) {
        return options_refuse_type(name, name, "a string", request->argument, err);
    }
    if (!slice_is(request->argument.bytes, MONGODB_SERIES)) {
        return error_unsupported(err, ERROR_UNKNOWN_VERSION, "%s takes only \"" MONGODB_SERIES "\" in Ebb", name);
    }
    return *(const bool *)is_confirmed || error_set(err, ERROR_NOT_CONFIRMED, "%s needs confirm: true", name);
}

const struct command command_set_compatibility = {.name = "setFeatureCompatibilityVersion",
                                                  .run = set_compatibility_run,
                                                  .options = compatibility_options,
                                                  .args_size = sizeof(bool),
                                                  .flags = COMMAND_ADMIN_ONLY | COMMAND_WRITES};
const struct command command_get_parameter = {
    .name = "getParameter", .run = get_parameter_run, .flags = COMMAND_ADMIN_ONLY | COMMAND_ANY_FIELDS};
const struct command command_set_parameter = {
    .name = "setParameter", .run = set_parameter_run, .flags = COMMAND_ADMIN_ONLY | COMMAND_ANY_FIELDS};
