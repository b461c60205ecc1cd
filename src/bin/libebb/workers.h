/* bin/libebb/workers.h: the threads that do the library's work while the host's threads wait.
 *
 * The engine never runs on a thread of the host. So it has the stack, locale and rounding that it has in ebbd, the
 * threads that it starts inherit a mask that blocks the host's signals, and a halt strands nobody but a worker.
 * There are as many workers as there have been callers at once. */
#pragma once

#include "base/error.h"

enum work_outcome {
    WORK_DONE,
    WORK_NOT_BEGUN,
    WORK_ABANDONED, /* Ebb halted meanwhile. The worker may still use the argument, so it must never be freed. */
};

/* Runs work(argument) on a worker, and waits. Unless that is done, err is set. */
MUST_USE enum work_outcome workers_run(void (*work)(void *), void *argument, struct error *err);
/* Ends those that have nothing to do. */
void workers_dismiss(void);
