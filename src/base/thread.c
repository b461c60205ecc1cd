#include "base/thread.h"

bool thread_start(pthread_t *out, const char *name, void *(*run)(void *), void *argument, struct error *err) {
    int failure = pthread_create(out, NULL, run, argument);
    if (failure != 0) {
        return error_set(err, ERROR_INTERNAL, "could not start the %s thread: %s", name, strerror(failure));
    }
    pthread_setname_np(*out, name);
    return true;
}
