#include "server/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/thread.h"
#include "log/link/link.h"

enum { CHUNK_SIZE = 64 * KIB };

static const _Atomic int64_t timeout_ms = LINK_PATIENT_MS;

struct relay {
    struct channel outer; /* To the other member. */
    struct channel inner; /* To this one's end of the link. */
    pthread_t thread;
    atomic_bool has_ended;
    struct relay *next;
};

struct relays {
    pthread_mutex_t mutex;
    struct relay *all;
};

static bool forward(struct channel *from, struct channel *to, uint8_t *chunk) {
    channel_expect(from);
    size_t size = channel_receive(from, chunk, CHUNK_SIZE);
    return size > 0 && channel_send(to, &(struct iovec){chunk, size}, 1);
}

static void release_ends(struct relay *relay) {
    channel_free(&relay->outer);
    close(relay->outer.socket);
    close(relay->inner.socket);
}

static void *relay_main(void *argument) {
    struct relay *relay = argument;
    uint8_t chunk[CHUNK_SIZE];
    for (bool is_open = true; is_open;) {
        struct pollfd ends[] = {{relay->outer.socket, POLLIN}, {relay->inner.socket, POLLIN}};
        bool has_unread = channel_has_unread(&relay->outer);
        is_open = (poll(ends, COUNT_OF(ends), has_unread ? 0 : -1) >= 0 || errno == EINTR) &&
                  ((ends[0].revents == 0 && !has_unread) || forward(&relay->outer, &relay->inner, chunk)) &&
                  (ends[1].revents == 0 || forward(&relay->inner, &relay->outer, chunk));
    }
    release_ends(relay);
    relay->has_ended = true;
    return NULL;
}

/* The caller holds the mutex, or is alone. */
static void join_relays(struct relays *relays, bool waits) {
    for (struct relay **link = &relays->all; *link != NULL;) {
        struct relay *relay = *link;
        if (!waits && !relay->has_ended) {
            link = &relay->next;
            continue;
        }
        *link = relay->next;
        pthread_join(relay->thread, NULL);
        free(relay);
    }
}

struct relays *relays_new(void) {
    struct relays *relays = memory_zeroed(sizeof *relays);
    pthread_mutex_init(&relays->mutex, NULL);
    return relays;
}

void relays_free(struct relays *relays) {
    if (relays != NULL) {
        join_relays(relays, true);
        pthread_mutex_destroy(&relays->mutex);
        free(relays);
    }
}

bool relay_start(struct relays *relays, struct channel *channel, int *plain, struct error *err) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0) {
        return error_set(err, ERROR_SOCKET_EXCEPTION, "cannot relay TLS: %m");
    }
    struct relay *relay = memory_zeroed(sizeof *relay);
    relay->outer = (struct channel){fcntl(channel->socket, F_DUPFD_CLOEXEC, 0), &timeout_ms};
    relay->inner = (struct channel){pair[0], &timeout_ms};
    channel_move_tls(channel, &relay->outer);
    bool ok = relay->outer.socket >= 0 ? thread_start(&relay->thread, "tls-relay", relay_main, relay, err)
                                       : error_set(err, ERROR_SOCKET_EXCEPTION, "cannot relay TLS: %m");
    if (!ok) {
        release_ends(relay);
        close(pair[1]);
        free(relay);
        return false;
    }
    pthread_mutex_lock(&relays->mutex);
    join_relays(relays, false);
    LL_PREPEND(relays->all, relay);
    pthread_mutex_unlock(&relays->mutex);
    *plain = pair[1];
    return true;
}
