#include "command/core/parameters.h"

#include <errno.h>
#include <inttypes.h>

#include "command/scram/credential.h"
#include "data/clock/clock_guard.h"
#include "doc/number.h"
#include "expiry/eraser.h"

#define AT(field) offsetof(struct parameters, field)
const struct parameter parameter_table[] = {
    {"allowDiskUseByDefault", AT(allow_disk_use), true, .type = PARAMETER_FLAG},
    {"backupLogBytes", AT(backup_log_bytes), 1024 * MIB, .type = PARAMETER_INT64, .min = MIB},
    {"backupLogSeconds", AT(backup_log_s), 3600, .type = PARAMETER_INT32, .min = 1},
    {"changeStreamHistoryBytes", AT(history_bytes), 1024 * MIB, .type = PARAMETER_INT64, .min = MIB},
    {"changeStreamHistorySeconds", AT(history_age_s), 24 * 3600, .type = PARAMETER_INT32, .min = 1},
    {"clientCursorMonitorFrequencySecs", AT(inert[0]), 1, .type = PARAMETER_INT32},
    {"cursorTimeoutMillis", AT(cursor_timeout_ms), 10 * 60 * 1000, .type = PARAMETER_INT64, .min = 1},
    {"enableLocalhostAuthBypass", AT(localhost_exception), true, .type = PARAMETER_FLAG, .startup_only = true},
    {"eraseWithinSeconds", AT(erase_within_s), ERASE_WITHIN_DEFAULT_S, .type = PARAMETER_INT32,
     .min = ERASE_WITHIN_MIN_S},
    {"expiryClockToleranceSecs", AT(clock_tolerance_s), CLOCK_TOLERANCE_DEFAULT_S, .type = PARAMETER_INT32},
    {"internalDocumentSourceGroupMaxMemoryBytes", AT(group_memory_bytes), 100 * MIB, .type = PARAMETER_INT64, .min = 1},
    {"internalQueryMaxBlockingSortMemoryUsageBytes", AT(sort_memory_bytes), 100 * MIB, .type = PARAMETER_INT64,
     .min = 1},
    {"localLogicalSessionTimeoutMinutes", AT(session_timeout_minutes), 30, .type = PARAMETER_INT32, .min = 1,
     .startup_only = true},
    {"logLevel", AT(verbosity.level), 0, .type = PARAMETER_INT32},
    {"maxCollections", AT(collections_max), 100 * 1000, .type = PARAMETER_INT32, .min = 1, .startup_only = true},
    {"maxCursors", AT(cursors_max), 100 * 1000, .type = PARAMETER_INT32, .min = 1},
    {"maxSessions", AT(sessions_max), 1000 * 1000, .type = PARAMETER_INT32, .min = 1, .startup_only = true},
    {"maxTransactionLockRequestTimeoutMillis", AT(inert[1]), 5, .type = PARAMETER_INT32, .min = -1},
    {"maxTransactions", AT(transactions_max), 10 * 1000, .type = PARAMETER_INT32, .min = 1},
    {"maxWorkingMemoryBytes", AT(working_memory_bytes), 0, .type = PARAMETER_INT64, .startup_only = true},
    {"messageTransferTimeoutMillis", AT(transfer_timeout_ms), 60 * 1000, .type = PARAMETER_INT32, .min = 1},
    {"minSnapshotHistoryWindowInSeconds", AT(snapshot_window_s), 5, .type = PARAMETER_INT32},
    {"quiet", AT(is_quiet), false, .type = PARAMETER_FLAG},
    {"scramIterationCount", AT(sha_1_iterations), 10000, .type = PARAMETER_INT32, .min = 5000,
     .max = SCRAM_ITERATIONS_MAX},
    {"scramSHA256IterationCount", AT(sha_256_iterations), 15000, .type = PARAMETER_INT32, .min = 5000,
     .max = SCRAM_ITERATIONS_MAX},
    {"transactionLifetimeLimitSeconds", AT(transaction_lifetime_s), 60, .type = PARAMETER_INT32, .min = 1},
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
const size_t parameter_count = COUNT_OF(parameter_table);

_Atomic int64_t *parameter_slot(struct parameters *parameters, const struct parameter *parameter) {
    return (_Atomic int64_t *)((char *)parameters + parameter->offset);
}

const struct parameter *parameter_find(struct slice name, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(parameter_table); i++) {
        if (slice_is(name, parameter_table[i].name)) {
            return &parameter_table[i];
        }
    }
    error_fill(err, ERROR_INVALID_OPTIONS, "there is no server parameter \"%.*s\" to set", SLICE_ARGS(name));
    return NULL;
}

struct value parameter_show(const struct parameter *parameter, int64_t number) {
    if (parameter->type == PARAMETER_FLAG) {
        return value_bool(number != 0);
    }
    return parameter->type == PARAMETER_INT32 ? value_int32((int32_t)number) : value_int64(number);
}

bool parameter_read(const struct parameter *parameter, struct value value, int64_t *out, struct error *err) {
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
        *parameter_slot(parameters, &parameter_table[i]) = parameter_table[i].initial;
    }
}

bool parameters_assign(struct parameters *parameters, const char *assignment, struct error *err) {
    const char *equals = strchr(assignment, '=');
    if (equals == NULL) {
        return error_set(err, ERROR_BAD_VALUE, "\"%s\" must have the form name=value", assignment);
    }
    const struct parameter *parameter = parameter_find(slice_of(assignment, (size_t)(equals - assignment)), err);
    int64_t number = 0;
    if (parameter == NULL || !parameter_read(parameter, value_from_text(equals + 1), &number, err)) {
        return false;
    }
    *parameter_slot(parameters, parameter) = number;
    return true;
}

struct expiry_settings parameters_expiry(const struct parameters *parameters) {
    return (struct expiry_settings){.enabled = parameters->ttl_enabled != 0, .sleep_s = parameters->ttl_sleep_s};
}
