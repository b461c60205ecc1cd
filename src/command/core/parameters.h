/* command/core/parameters.h: server parameters, as --setParameter, getParameter and setParameter know them.
 * The table in parameters.c names and bounds them. */
#pragma once

#include "command/core/verbosity.h"
#include "expiry/expiry.h"

enum { PARAMETERS_INERT_COUNT = 8 };

/* A flag is 0 or 1. */
struct parameters {
    _Atomic int64_t ttl_enabled;
    _Atomic int64_t ttl_sleep_s;
    _Atomic int64_t clock_tolerance_s;
    _Atomic int64_t erase_within_s;
    _Atomic int64_t history_bytes, history_age_s;   /* Of the changes that streams read. */
    _Atomic int64_t backup_log_bytes, backup_log_s; /* How far behind, and how long away, a follower may be. */
    _Atomic int64_t cursor_timeout_ms;
    _Atomic int64_t sort_memory_bytes;  /* A blocking sort spills, or fails, beyond this. */
    _Atomic int64_t group_memory_bytes; /* So does a group. */
    _Atomic int64_t allow_disk_use;     /* The default for a command that does not say. */
    _Atomic int64_t session_timeout_minutes;
    _Atomic int64_t sessions_max;
    _Atomic int64_t working_memory_bytes; /* For base/budget.h; 0 for half of the memory at hand. */
    _Atomic int64_t cursors_max;
    _Atomic int64_t collections_max;
    _Atomic int64_t transactions_max, transaction_lifetime_s;
    _Atomic int64_t snapshot_window_s;
    _Atomic int64_t localhost_exception;
    _Atomic int64_t sha_1_iterations, sha_256_iterations; /* For passwords set from now on. */
    _Atomic int64_t transfer_timeout_ms;                  /* For one message to arrive, or one reply to be taken. */
    _Atomic int64_t is_quiet; /* Log no line for a connection that comes, logs in or goes. */
    struct verbosity verbosity;
    /* These pace mongod and change no result. They are kept so that its settings carry over, and do nothing. */
    _Atomic int64_t inert[PARAMETERS_INERT_COUNT];
};

void parameters_set_defaults(struct parameters *parameters);
/* Before the service opens: takes "name=value". */
MUST_USE bool parameters_assign(struct parameters *parameters, const char *assignment, struct error *err);

struct expiry_settings parameters_expiry(const struct parameters *parameters);

/* The table, for getParameter and setParameter. */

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

extern const struct parameter parameter_table[];
extern const size_t parameter_count;

const struct parameter *parameter_find(struct slice name, struct error *err); /* NULL, and err, if there is none. */
_Atomic int64_t *parameter_slot(struct parameters *parameters, const struct parameter *parameter);
MUST_USE bool parameter_read(const struct parameter *parameter, struct value value, int64_t *out, struct error *err);
struct value parameter_show(const struct parameter *parameter, int64_t number);
