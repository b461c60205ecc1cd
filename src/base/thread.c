#include "base/thread.h"

#include <sys/prctl.h>

bool thread_start(pthread_t *out, const char *name, void *(*run)(void *), void *argument, struct error *err) {
    int failure = pthread_create(out, NULL, run, argument);
    if (failure != 0) {
        return error_set(err, ERROR_INTERNAL, "could not start the %s thread: %s", name, strerror(failure));
    }
    pthread_setname_np(*out, name);
    return true;
}

/* Since 6.17, Linux finds a process's sleeping threads in a hash table that it sizes by the number of cores, so with
 * thousands asleep every wake-up searches a long chain. Older kernels share one larger table, and refuse the call. */
void thread_expect_thousands(void) {
    enum { FUTEX_HASH = 78, SET_SLOTS = 1, SLOTS = 4096 }; /* PR_FUTEX_HASH, which Debian 12's headers lack. */
    prctl(FUTEX_HASH, (long)SET_SLOTS, (long)SLOTS, 0L, 0L);
}
