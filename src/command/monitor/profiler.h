/* command/monitor/profiler.h: records operations in a database's system.profile, and slow ones in the log.
 *
 * The level and the filter belong to a database; the threshold and the sample rate to the server. None is stored, so
 * a restart turns profiling off. Any thread may call these. */
#pragma once

#include "command/core/command.h"
#include "command/core/namespace.h"

enum { PROFILE_SLOW_MS_DEFAULT = 100 };

enum profile_level { PROFILE_OFF, PROFILE_SLOW, PROFILE_ALL };

struct profile_settings {
    enum profile_level level;
    struct slice filter; /* If not an empty slice, it decides what is slow, in place of the next two. */
    int64_t slow_ms;
    double sample_rate;
};

struct request_outcome {
    const struct error *error; /* NULL for success. */
    size_t reply_size;
    int64_t duration_us;
};

/* Borrows the engine. */
struct profiler *profiler_new(struct engine *engine);
void profiler_free(struct profiler *profiler); /* Accepts NULL. */

void profiler_set_threshold(struct profiler *profiler, int64_t slow_ms, double sample_rate);
/* The filter is copied into the arena. */
struct profile_settings profiler_settings(struct profiler *profiler, const char *database, struct arena *arena);
/* Creates system.profile if the level needs it. */
MUST_USE bool profiler_configure(struct profiler *profiler, struct operation *op, const char *database,
                                 const struct profile_settings *settings, struct error *err);
/* On a member of a set: the entries that it keeps (command/monitor/member_profiles.h), and how to drop them. */
struct slice profiler_member_entries(struct profiler *profiler, const char *database, struct arena *arena);
void profiler_drop_member_entries(struct profiler *profiler, const char *database);

/* Call it just before the request's operation ends. It costs a few loads unless there is something to record. */
void profiler_note_request(struct profiler *profiler, struct request *request, const struct request_outcome *outcome);
/* An expiry_observer, whose context is the profiler. */
void profiler_note_expiry(void *context, struct operation *op, const struct expiry_removal *removal);
