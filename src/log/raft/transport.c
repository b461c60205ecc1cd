/* Gives libraft its connections: links (log/link/link.h) that have asked to carry Raft's messages.
 *
 * Each dial blocks a thread of its own. libuv's pool would not do, for the log's disk work waits there. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "log/link/link.h"
#include "log/raft/loop.h"

struct dial {
    struct consensus *consensus;
    uint64_t id;
    char host[HOST_SIZE];
    struct raft_uv_connect *request;
    raft_uv_connect_cb connected;
    pthread_t thread;
    int socket; /* -1 if it failed. */
    atomic_bool finished;
    struct dial *prev, *next;
};

struct dialer {
    struct dial *dials;
    raft_uv_accept_cb accepted;
    raft_uv_transport_close_cb closed; /* Set while it is closing. */
};

/* libraft closes the stream and frees it. */
static uv_stream_t *stream_of(struct consensus *consensus, int socket) {
    uv_pipe_t *stream = raft_malloc(sizeof *stream);
    ASSERT(stream != NULL);
    int status = uv_pipe_init(&consensus->loop, stream, 0) || uv_pipe_open(stream, socket);
    ASSERT(status == 0);
    return (uv_stream_t *)stream;
}

static void *run_dial(void *argument) {
    struct dial *dial = argument;
    struct arena arena = {0};
    struct builder request = request_begin(dial->consensus->replica, "raft", &arena);
    link_add_number(&request, "to", dial->id);
    struct slice reply;
    struct error err; /* Raft dials again, and rs.status() tells why a member cannot be reached. */
    int socket = -1;
    if (link_dial(dial->consensus->replica->options.guard, dial->host, &socket, &err)) {
        if (link_call(socket, builder_finish(&request), &arena, &reply, &err)) {
            dial->socket = socket;
        } else {
            close(socket);
        }
    }
    arena_free(&arena);
    dial->finished = true;
    consensus_wake(dial->consensus);
    return NULL;
}

static int transport_connect(struct raft_uv_transport *transport, struct raft_uv_connect *request, raft_id id,
                             const char *host, raft_uv_connect_cb connected) {
    struct consensus *consensus = transport->impl;
    struct replica *replica = consensus->replica;
    /* libraft never forgets a member that it has once sent to, not even one that has been removed. */
    bool is_known = consensus->raft.configuration.n == 0 || id == consensus->leader_id ||
                    clock_steady_us() - filter_heard_us(consensus, id) < LINK_PATIENT_MS * 1000;
    for (unsigned i = 0; i < consensus->raft.configuration.n; i++) {
        is_known |= consensus->raft.configuration.servers[i].id == id;
    }
    if (!is_known || replica->stopping) {
        return RAFT_NOCONNECTION;
    }
    struct dial *dial = memory_zeroed(sizeof *dial);
    *dial = (struct dial){.consensus = consensus, .id = id, .request = request, .connected = connected, .socket = -1};
    snprintf(dial->host, sizeof dial->host, "%s", host);
    struct error err;
    if (!thread_start(&dial->thread, "dial", run_dial, dial, &err)) {
        free(dial);
        return RAFT_NOCONNECTION;
    }
    DL_APPEND(consensus->dialer->dials, dial);
    return 0;
}

void transport_tend(struct consensus *consensus) {
    struct dialer *dialer = consensus->dialer;
    for (struct dial *dial = dialer->dials, *next = NULL; dial != NULL; dial = next) {
        next = dial->next;
        if (dial->finished) {
            pthread_join(dial->thread, NULL);
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes a list with a member for empty.
            DL_DELETE(dialer->dials, dial);
            bool ok = dial->socket >= 0;
            dial->connected(dial->request, ok ? stream_of(consensus, dial->socket) : NULL, ok ? 0 : RAFT_NOCONNECTION);
            free(dial);
        }
    }
    raft_uv_transport_close_cb closed = dialer->closed;
    if (closed != NULL && dialer->dials == NULL) {
        dialer->closed = NULL;
        closed(&consensus->transport);
    }
}

void transport_accept(struct consensus *consensus, int socket, uint64_t id, const char *host) {
    consensus->dialer->accepted(&consensus->transport, id, host, stream_of(consensus, socket));
}

static int transport_init(UNUSED struct raft_uv_transport *transport, UNUSED raft_id id, UNUSED const char *host) {
    return 0;
}

static int transport_listen(struct raft_uv_transport *transport, raft_uv_accept_cb accepted) {
    struct consensus *consensus = transport->impl;
    consensus->dialer->accepted = accepted;
    return 0;
}

static void transport_close(struct raft_uv_transport *transport, raft_uv_transport_close_cb closed) {
    struct consensus *consensus = transport->impl;
    consensus->dialer->closed = closed;
    consensus_wake(consensus);
}

void transport_install(struct consensus *consensus) {
    consensus->dialer = memory_zeroed(sizeof *consensus->dialer);
    consensus->transport = (struct raft_uv_transport){.version = 1,
                                                      .impl = consensus,
                                                      .init = transport_init,
                                                      .listen = transport_listen,
                                                      .connect = transport_connect,
                                                      .close = transport_close};
}
