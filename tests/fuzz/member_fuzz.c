/* What one member sends another over a link: the framing, and the requests, put to a member that is in no set yet.
 * Its data is in $EBB_FUZZ_DATA. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "data/engine.h"
#include "fuzz.h"
#include "log/replica.h"

static struct engine *engine;

static void stop(void) {
    engine_close(engine);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (engine == NULL) {
        struct engine_options options = {.path = getenv("EBB_FUZZ_DATA"), .replica_set = "set"};
        struct error err;
        ASSERT(options.path != NULL && engine_open(&options, &engine, &err));
        atexit(stop);
    }
    int ends[2];
    ASSERT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    ASSERT(write(ends[0], data, size) == (ssize_t)size);
    replica_serve_link(engine_replica(engine), ends[1]);
    close(ends[0]);
    close(ends[1]);
    return 0;
}
