/* bin/ebb/interrupts.h: lets long work notice a signal, and end in good order. */
#pragma once

#include <signal.h>

#include "base/error.h"

/* From now on this signal is only noted, the first time. The second time it ends the process. */
void interrupts_catch(int signal_number);
bool interrupts_seen(void);
/* Fails with Interrupted if a signal has been noted. `work` is a noun for the message. */
MUST_USE bool interrupts_check(const char *work, struct error *err);
