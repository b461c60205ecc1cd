/* command/core/service.h: a running database, as commands see it: an engine and all that its clients share.
 *
 * Any thread may use a service. It must outlive its clients. */
#pragma once

#include <limits.h>

#include "base/buffer.h"
#include "base/gate.h"
#include "command/core/parameters.h"
#include "command/core/turn.h"
#include "command/scram/settings.h"
#include "expiry/expiry.h"

/* The MongoDB release whose behaviour clients may expect. */
#define MONGODB_SERIES "8.3"
#define MONGODB_VERSION MONGODB_SERIES ".0"

/* What the program around the service tells it. Every pointer is borrowed for the service's life, and may be NULL. */
struct service_host {
    int port;
    const char *const *arguments;   /* The command line, ended by NULL. */
    struct slice parsed_arguments;  /* The same as a document, under the names of mongod's configuration file. */
    const char *const *compressors; /* Ended by NULL. */
    struct log_history *log_history;
    void (*shut_down)(void); /* Asks the program to stop, and returns. */
    void *context;           /* For the next two, which any thread may call. */
    bool (*rotate_log)(void *context, struct error *err);
    bool (*rotate_certificates)(void *context, struct error *err);
};

struct connection_counts {
    _Atomic int64_t current, created, rejected, max;
};

struct service {
    struct engine *engine;
    struct expiry *expiry;
    struct eraser *eraser;
    struct stream_retention *retention;
    struct cursors *cursors;
    struct sessions *sessions;
    struct transactions *transactions;
    struct pins *pins;
    struct profiler *profiler;
    struct usage *usage;
    struct trends *trends;
    struct refusals *refusals;
    struct parameters parameters;
    struct access_settings access;
    struct turn expiry_turn;   /* To change a TTL parameter. */
    struct turn accounts_turn; /* To change users and roles. */
    struct turn defaults_turn; /* To change the default concerns. */
    struct turn fsync_turn;    /* To change the next two. */
    _Atomic int64_t fsync_locks;
    struct gate writes; /* Write commands pass through it. It is closed while fsync_locks is above 0. */

    struct service_host host;
    char host_and_port[HOST_NAME_MAX + sizeof ":65535"];
    int64_t started_us; /* On the steady clock. */
    struct connection_counts connections;
    struct housekeeper *housekeeper;
};
