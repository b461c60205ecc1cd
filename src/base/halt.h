/* base/halt.h: what happens when Ebb cannot go on: memory has run out, or an assertion has failed.
 *
 * A program aborts. A library must leave its host alive, so there the thread stops for good where it stands, and so
 * does every thread that comes to commit after it. Nothing unwinds, and the disk is left as a crash would leave it. */
#pragma once

#include "base/compiler.h"

/* Logs the cause, and never allocates. */
_Noreturn void halt(const char *component, const char *format, ...) PRINTF_LIKE(2, 3);

/* Makes halt() tell the observer, on the failing thread, and not abort. */
void halt_observe(void (*observer)(const char *cause));
/* Returns unless some thread has halted. */
void halt_if_halted(void);
