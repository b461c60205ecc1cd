/* bin/ebb/subcommand.h: one thing that `ebb` does. Each has a file of its own and a row in main.c. */
#pragma once

#include "bin/ebb/remote.h"

enum setting_type {
    SETTING_SWITCH,  /* bool */
    SETTING_TEXT,    /* const char *, borrowed from the command line */
    SETTING_INTEGER, /* int64_t, from min to max */
    SETTING_ADDRESS, /* char *: an operand that is a second connection string. The first must then be given. */
};

/* A flag, and where its value goes in the subcommand's own struct. */
struct setting {
    const char *name; /* Without the dashes. */
    enum setting_type type;
    size_t offset;
    const char *placeholder; /* NULL for a switch. */
    const char *help;
    int64_t min, max;
};

struct subcommand {
    const char *name;
    const char *summary;            /* One line. */
    const struct setting *settings; /* Ended by a zeroed row. */
    const struct setting *operand;  /* NULL, or a word that must follow the connection string. */
    const struct setting *paths;    /* NULL, or the two words of one that needs no server. The second is optional. */
    const void *defaults;           /* The struct that the settings are stored in, as it starts. */
    size_t size;                    /* Of that struct. */
    int32_t patience_ms;            /* How long to wait for a reply; 0 for as long as it takes. */
    bool (*run)(struct remote *remote, const void *settings, struct error *err);
};

extern const struct subcommand subcommand_backup;
extern const struct subcommand subcommand_migrate;
extern const struct subcommand subcommand_report;
extern const struct subcommand subcommand_restore;
extern const struct subcommand subcommand_top;
