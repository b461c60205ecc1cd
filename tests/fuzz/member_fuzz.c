/* What one member sends another. The input is tried as each of these: the requests of a link, put to a member that is
 * in no set yet and has its data in $EBB_FUZZ_DATA; an entry of the log; and the set's configuration. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "data/core/state.h"
#include "data/open.h"
#include "doc/validate.h"
#include "fuzz.h"
#include "log/raft/consensus.h"
#include "log/raft/entry.h"
#include "log/replica.h"
#include "store/replay.h"

static struct engine *engine;

static void stop(void) {
    engine_close(engine);
}

static void try_requests(struct slice input) {
    int ends[2];
    ASSERT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    ASSERT(write(ends[0], input.data, input.size) == (ssize_t)input.size);
    replica_serve_link(engine_replica(engine), ends[1]);
    close(ends[0]);
    close(ends[1]);
}

static void try_entry(struct slice input) {
    struct raft_buffer entry = {(void *)input.data, input.size};
    if (!job_entry_is_sound(&entry)) {
        return;
    }
    struct job *job = job_decode(&entry, 1);
    store_batch_free(store_batch_unpack(engine->store, buffer_slice(&job->packed)));
    struct raft_buffer again = job_encode(job);
    ASSERT(job_entry_is_sound(&again));
    raft_free(again.base);
    job_finish(job, false);
}

static void try_config(struct slice input) {
    struct set_config config;
    struct error err;
    if (document_validate(input, &err) && config_parse(input, &config, &err)) {
        struct arena arena = {0};
        struct slice encoded = config_encode(&config, &arena);
        ASSERT(config_parse(encoded, &config, &err) && slice_equal(encoded, config_encode(&config, &arena)));
        arena_free(&arena);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (engine == NULL) {
        struct engine_options options = {
            .path = getenv("EBB_FUZZ_DATA"), .replica_set = "set", .consensus = &consensus_on_libraft};
        struct error err;
        ASSERT(options.path != NULL && engine_open(&options, &engine, &err));
        atexit(stop);
    }
    try_requests(slice_of(data, size));
    try_entry(slice_of(data, size));
    try_config(slice_of(data, size));
    return 0;
}
