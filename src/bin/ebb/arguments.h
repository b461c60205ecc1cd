/* bin/ebb/arguments.h: the words that follow a subcommand's name. */
#pragma once

#include "bin/ebb/subcommand.h"

struct arguments {
    char *address;  /* NULL, or the connection string, in the command line itself. */
    void *settings; /* The subcommand's struct, in the arena. */
    bool help;
};

/* argv[0] is the subcommand's name. No message repeats a word that could hold a password. */
MUST_USE bool arguments_parse(const struct subcommand *subcommand, int argc, char **argv, struct arena *arena,
                              struct arguments *out, struct error *err);
void arguments_print_help(const struct subcommand *subcommand);
