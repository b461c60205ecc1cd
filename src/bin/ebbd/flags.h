/* bin/ebbd/flags.h: ebbd's command line. The flags are mongod's. */
#pragma once

#include <stdio.h>

#include "command/parameters.h"
#include "server/tls.h"

enum { FLAG_SECRET_SIZE = 1024 };

/* The strings borrow the command line, but for a password, which is blotted out there. It must not move. */
struct flags {
    const char *dbpath;
    int64_t port;
    const char *bind_ip;
    bool bind_ip_all;
    const char *replica_set; /* NULL for a single server. */
    const char *logpath;     /* NULL for standard output. */
    bool logappend;
    double cache_gb; /* 0 lets the engine choose. */
    int64_t connections_max;
    bool auth;
    bool no_auth;
    const char *key_file;
    struct tls_options tls;
    char tls_password[FLAG_SECRET_SIZE];
    bool quiet;
    bool help;
    bool version;
    bool capabilities;
    struct parameters parameters;
};

MUST_USE bool flags_parse(int argc, char **argv, struct flags *out, struct error *err);
void flags_print_help(FILE *to);
/* The settings as getCmdLineOpts shows them: a BSON document with the names of mongod's configuration file. */
struct slice flags_describe(const struct flags *flags, struct arena *arena);
