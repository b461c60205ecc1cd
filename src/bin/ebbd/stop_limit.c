#include "bin/ebbd/stop_limit.h"

#include <stdio.h>
#include <unistd.h>

#include "base/logger.h"
#include "base/thread.h"

enum { STOP_LIMIT_S = 20 };

static void *await_stop(UNUSED void *argument) {
    static const char *const message =
        "the disk has no space for a clean stop; no acknowledged write is lost; free some space and start again";
    sleep(STOP_LIMIT_S);
    logger_write(LOGGER_ERROR, "STORE", "%s", message);
    fprintf(stderr, "ebbd: %s\n", message);
    _exit(EXIT_DISK_FULL);
}

void stop_limit_start(struct engine *engine) {
    pthread_t thread;
    struct error err;
    if (engine_disk_is_full(engine) && thread_start(&thread, "stop limit", await_stop, NULL, &err)) {
        pthread_detach(thread);
    }
}
