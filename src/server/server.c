#include "server/server.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/thread.h"
#include "command/dispatch.h"
#include "server/connection.h"

enum {
    ACCEPT_RETRY_MS = 100,
    KEEPALIVE_IDLE_S = 300,
    STOP_GRACE_US = 1000 * 1000, /* For the last replies to reach their clients. */
    REFUSAL_LOG_PERIOD_US = 1000 * 1000,
};

struct peer {
    struct server *server;
    int socket;
    struct sockaddr_storage address;
    pthread_t thread;
    struct peer *prev, *next;
};

struct server {
    const struct listener *listener;
    struct service *service;
    struct server_options options;
    pthread_t acceptor;
    int wake; /* An eventfd: tells the acceptor to stop, or that a thread has ended. */
    atomic_bool stopping;
    int64_t next_refusal_log_us;

    pthread_mutex_t mutex; /* Guards the rest. */
    pthread_cond_t peer_left;
    struct peer *peers; /* Their sockets are open. */
    int64_t peer_count;
    struct peer *ended; /* Their threads are yet to be joined. */
};

static void wake_acceptor(struct server *server) {
    int status = eventfd_write(server->wake, 1);
    ASSERT(status == 0);
}

static void *peer_main(void *argument) {
    struct peer *peer = argument;
    struct server *server = peer->server;
    char address[ADDRESS_TEXT_SIZE];
    address_describe(&peer->address, address);
    struct client *client = client_open(server->service, address, address_is_loopback(&peer->address));
    struct sockaddr_storage own = {0};
    if (getsockname(peer->socket, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0) {
        client->destination = address_ip(&own);
    }
    client->source = address_ip(&peer->address);
    if (!server->service->parameters.is_quiet) {
        logger_write(LOGGER_INFO, "NETWORK", "%s opened from %s", client->name, address);
    }
    connection_serve(peer->socket, server->options.security, client);
    if (!server->service->parameters.is_quiet) {
        logger_write(LOGGER_INFO, "NETWORK", "%s ended", client->name);
    }
    client_close(client);

    pthread_mutex_lock(&server->mutex);
    DL_DELETE(server->peers, peer);
    DL_APPEND(server->ended, peer);
    server->peer_count--;
    close(peer->socket);
    pthread_cond_signal(&server->peer_left);
    pthread_mutex_unlock(&server->mutex);
    wake_acceptor(server);
    return NULL;
}

static void join_ended(struct server *server) {
    pthread_mutex_lock(&server->mutex);
    struct peer *peer = server->ended;
    server->ended = NULL;
    pthread_mutex_unlock(&server->mutex);
    while (peer != NULL) {
        struct peer *next = peer->next;
        pthread_join(peer->thread, NULL);
        free(peer);
        peer = next;
    }
}

/* A flood of connections must not become a flood of lines. */
static void note_refusal(struct server *server, const char *cause) {
    server->service->connections.rejected++;
    int64_t now_us = clock_steady_us();
    if (now_us >= server->next_refusal_log_us) {
        server->next_refusal_log_us = now_us + REFUSAL_LOG_PERIOD_US;
        logger_write(LOGGER_WARNING, "NETWORK", "refusing connections: %s", cause);
    }
}

/* These only tune the socket, so a failure is no reason to turn the client away. */
static void tune_socket(int socket) {
    const int on = 1;
    const int idle_s = KEEPALIVE_IDLE_S;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &idle_s, sizeof idle_s);
}

/* Returns NULL, or why the peer cannot be served. */
static const char *admit(struct server *server, struct peer *peer) {
    const char *refusal = NULL;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    pthread_mutex_lock(&server->mutex);
    if (server->peer_count >= server->options.connections_max) {
        refusal = "as many are open as --maxConns allows";
    } else if (pthread_create(&peer->thread, &attributes, peer_main, peer) != 0) {
        refusal = "the system allows no more threads";
    } else {
        DL_APPEND(server->peers, peer);
        server->peer_count++;
    }
    pthread_mutex_unlock(&server->mutex);
    pthread_attr_destroy(&attributes);
    return refusal;
}

static void accept_one(struct server *server, int listening) {
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    int socket = accept4(listening, (struct sockaddr *)&address, &size, SOCK_CLOEXEC);
    if (socket < 0) {
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            note_refusal(server, "the system is out of file descriptors or memory");
            poll(NULL, 0, ACCEPT_RETRY_MS); /* The connection stays queued, so trying again at once would spin. */
        }
        return;
    }
    tune_socket(socket);
    struct peer *peer = memory_zeroed(sizeof *peer);
    *peer = (struct peer){.server = server, .socket = socket, .address = address};
    const char *refusal = admit(server, peer);
    if (refusal != NULL) {
        note_refusal(server, refusal);
        close(socket);
        free(peer);
    }
}

static void *acceptor_main(void *argument) {
    struct server *server = argument;
    size_t count = server->listener->count;
    struct pollfd watched[LISTENER_SOCKETS_MAX + 1];
    for (size_t i = 0; i <= count; i++) {
        watched[i] = (struct pollfd){.fd = i < count ? server->listener->sockets[i] : server->wake, .events = POLLIN};
    }
    while (!server->stopping) {
        if (poll(watched, count + 1, -1) <= 0) {
            continue;
        }
        eventfd_t wakes = 0;
        if (watched[count].revents != 0 && eventfd_read(server->wake, &wakes) == 0) {
            join_ended(server);
        }
        for (size_t i = 0; i < count; i++) {
            if (watched[i].revents != 0) {
                accept_one(server, watched[i].fd);
            }
        }
    }
    return NULL;
}

static void server_free(struct server *server) {
    if (server->wake >= 0) {
        close(server->wake);
    }
    pthread_cond_destroy(&server->peer_left);
    pthread_mutex_destroy(&server->mutex);
    free(server);
}

bool server_start(const struct listener *listener, struct service *service, struct server_options options,
                  struct server **out, struct error *err) {
    struct server *server = memory_zeroed(sizeof *server);
    server->listener = listener;
    server->service = service;
    server->options = options;
    server->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&server->mutex, NULL);
    pthread_cond_init(&server->peer_left, NULL);
    service->connections.max = options.connections_max;
    *out = NULL;
    bool ok = server->wake >= 0 ? thread_start(&server->acceptor, "acceptor", acceptor_main, server, err)
                                : error_set(err, ERROR_INTERNAL, "cannot accept connections: %m");
    if (!ok) {
        server_free(server);
        return false;
    }
    *out = server;
    return true;
}

/* The caller holds the mutex. */
static void shut_down_sockets(struct server *server, int how) {
    for (struct peer *peer = server->peers; peer != NULL; peer = peer->next) {
        shutdown(peer->socket, how);
    }
}

void server_stop(struct server *server) {
    if (server == NULL) {
        return;
    }
    server->stopping = true;
    wake_acceptor(server);
    pthread_join(server->acceptor, NULL);
    operations_shut_down(engine_operations(server->service->engine));

    /* First only the receiving side, so that a client learns what became of a write that was under way. */
    pthread_mutex_lock(&server->mutex);
    shut_down_sockets(server, SHUT_RD);
    int64_t until_us = clock_steady_us() + STOP_GRACE_US;
    for (int64_t left_us = STOP_GRACE_US; server->peers != NULL && left_us > 0;
         left_us = until_us - clock_steady_us()) {
        clock_wait_us(&server->peer_left, &server->mutex, left_us);
    }
    shut_down_sockets(server, SHUT_RDWR);
    while (server->peers != NULL) {
        pthread_cond_wait(&server->peer_left, &server->mutex);
    }
    pthread_mutex_unlock(&server->mutex);
    join_ended(server);
    server_free(server);
}
