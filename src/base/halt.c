#include "base/halt.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/logger.h"

static void (*_Atomic current_observer)(const char *cause);
static atomic_bool has_halted;

static _Noreturn void stand_still(void) {
    for (;;) {
        pause();
    }
}

void halt(const char *component, const char *format, ...) {
    has_halted = true;
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    logger_write(LOGGER_ERROR, component, "stopping: %s", cause);

    void (*observer)(const char *) = current_observer;
    if (observer == NULL) {
        abort();
    }
    observer(cause);
    stand_still();
}

void halt_observe(void (*observer)(const char *cause)) {
    current_observer = observer;
}

void halt_if_halted(void) {
    if (atomic_load_explicit(&has_halted, memory_order_relaxed)) {
        stand_still();
    }
}
