/* bin/ebbd/flags.h: ebbd's settings, from its command line and its configuration file. Both are mongod's. */
#pragma once

#include <stdio.h>

#include "bin/ebbd/log_file.h"
#include "command/core/parameters.h"
#include "server/tls.h"

enum { HTTP_PORT_NONE = -1 };

/* The strings are in the arena. */
struct flags {
    struct arena arena;
    const char *config;
    const char *unused_settings; /* NULL, or the names in that file which mean nothing to Ebb and do no harm. */
    const char *dbpath;
    int64_t port;
    const char *bind_ip;
    bool bind_ip_all;
    int64_t http_port;
    const char *http_bind_ip; /* NULL for loopback. */
    const char *replica_set;  /* NULL for a single server. */
    struct log_options log;
    double cache_gb; /* 0 lets the engine choose. */
    int64_t connections_max;
    int64_t slow_ms;
    double slow_sample_rate;
    bool auth;
    bool no_auth;
    const char *key_file;
    struct tls_options tls;
    bool quiet;
    bool forks;
    const char *pid_file;
    bool help;
    bool version;
    bool capabilities;
    bool output_config;
    struct parameters parameters;
    struct slice assignments; /* The parameters that were given, as a document of strings. */
};

/* The defaults. They need no release. */
void flags_set_defaults(struct flags *out);
/* Blots out a password in argv. The caller frees out->arena, also on failure. */
MUST_USE bool flags_parse(int argc, char **argv, struct flags *out, struct error *err);
void flags_print_help(FILE *to);
