/* command/service.h: a running database, as commands see it: an engine and all that its clients share.
 *
 * Any thread may use a service. It must outlive its clients. */
#pragma once

#include "base/buffer.h"
#include "expiry/expiry.h"

/* Server parameters that commands read as they run. command/parameters.c names and bounds them. */
struct parameters {
    _Atomic int64_t cursor_timeout_ms;
    _Atomic int64_t sort_memory_bytes;  /* A blocking sort spills, or fails, beyond this. */
    _Atomic int64_t group_memory_bytes; /* So does a group. */
    _Atomic int64_t allow_disk_use;     /* 0 or 1: the default for a command that does not say. */
    _Atomic int64_t session_timeout_minutes;
    _Atomic int64_t sessions_max;
};

struct service {
    struct engine *engine;
    struct expiry *expiry;
    struct cursors *cursors;
    struct sessions *sessions;
    struct profiler *profiler;
    struct parameters parameters;
};
