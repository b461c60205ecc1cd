/* bin/ebb/console.h: the lines that `ebb` prints as it works. They are escaped, and flushed at once.
 * One thread at a time may call these. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Prints a line, in place of the status line if one is showing. */
void console_say(FILE *to, const char *format, ...) PRINTF_LIKE(2, 3);
/* Prints a status line to standard output. On a terminal, whatever is printed next replaces it. */
void console_show_status(const char *format, ...) PRINTF_LIKE(1, 2);

/* For work that ends with Ctrl-C, which also ends a `tee` that reads the output: from now on, output that cannot be
 * written neither ends the process nor changes its exit status. */
void console_make_optional(void);
/* Fails if some of standard output could not be written. */
MUST_USE bool console_flush(struct error *err);
