#include "bin/ebb/interrupts.h"

static volatile sig_atomic_t is_interrupted;

static void note_signal(UNUSED int number) {
    is_interrupted = true;
}

void interrupts_catch(int signal_number) {
    const struct sigaction once = {.sa_handler = note_signal, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(signal_number, &once, NULL);
}

bool interrupts_seen(void) {
    return is_interrupted;
}

bool interrupts_check(const char *work, struct error *err) {
    return !is_interrupted || error_set(err, ERROR_INTERRUPTED, "the %s was interrupted", work);
}
