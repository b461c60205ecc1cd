/* command/monitor/profile_event.h: a finished operation, as system.profile and the log show it. */
#pragma once

#include "command/monitor/profiler.h"

/* One operation, whoever ran it. */
struct profile_event {
    struct operation *op;
    const char *kind;
    const char *ns;
    struct slice command;
    struct operation_counts counts;
    const struct request_report *report;
    const struct request_outcome *outcome;
    const char *index_name; /* Of the TTL index, for the reaper. */
};

/* An entry for system.profile, in the operation's arena. */
struct slice profile_event_describe(const struct profile_event *event);
void profile_event_log(const struct profile_event *event);
