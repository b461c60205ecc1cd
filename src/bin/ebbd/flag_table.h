/* bin/ebbd/flag_table.h: every flag of ebbd, with its name in a configuration file. One row serves the command line,
 * the file, --help, the manual page and getCmdLineOpts. */
#pragma once

#include "bin/ebbd/flags.h"

enum flag_type { FLAG_SWITCH, FLAG_TEXT, FLAG_SECRET, FLAG_INTEGER, FLAG_REAL, FLAG_PARAMETER };

struct flag {
    const char *name;
    const char *setting; /* Its dotted name in a file, or NULL if it has none. */
    enum flag_type type;
    size_t offset; /* In struct flags. */
    const char *placeholder;
    const char *help;
    double min, max;
    const char *word;  /* For a switch that a file turns on with this word instead of "true". */
    const char *alias; /* A second name: of the flag if it starts with '-', else of the setting. */
};

extern const struct flag flag_table[]; /* Ended by a row with no name. */

/* Checks the text of a flag that is not a switch, and stores it. It is borrowed. A message calls the flag `label`. */
MUST_USE bool flag_store(const struct flag *flag, const char *label, const char *text, struct flags *out,
                         struct error *err);

static inline void *flag_slot(const struct flag *flag, struct flags *flags) {
    return (char *)flags + flag->offset;
}
