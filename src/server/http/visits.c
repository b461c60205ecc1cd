#include "server/http/visits.h"

#include <sys/socket.h>
#include <utlist.h>

#include "base/alarm.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

enum { VISIT_MAX_US = 15 * 1000 * 1000, LOOK_PERIOD_US = 1000 * 1000 };

struct visit {
    int socket;
    int64_t until_us;
    struct visit *prev, *next;
};

struct visits {
    pthread_t thread;
    struct alarm alarm;
    pthread_mutex_t mutex;
    struct visit *open; /* The oldest first. */
};

static void *watch(void *argument) {
    struct visits *visits = argument;
    while (alarm_snooze(&visits->alarm, LOOK_PERIOD_US)) {
        int64_t now_us = clock_steady_us();
        pthread_mutex_lock(&visits->mutex);
        for (struct visit *visit = visits->open; visit != NULL && visit->until_us <= now_us; visit = visit->next) {
            shutdown(visit->socket, SHUT_RDWR);
        }
        pthread_mutex_unlock(&visits->mutex);
    }
    return NULL;
}

bool visits_start(struct visits **out, struct error *err) {
    struct visits *visits = memory_zeroed(sizeof *visits);
    alarm_init(&visits->alarm);
    pthread_mutex_init(&visits->mutex, NULL);
    if (!thread_start(&visits->thread, "http-visits", watch, visits, err)) {
        free(visits);
        visits = NULL;
    }
    *out = visits;
    return visits != NULL;
}

void visits_stop(struct visits *visits) {
    if (visits != NULL) {
        alarm_cancel(&visits->alarm);
        pthread_join(visits->thread, NULL);
        pthread_mutex_destroy(&visits->mutex);
        free(visits);
    }
}

struct visit *visit_begin(struct visits *visits, int socket) {
    struct visit *visit = memory_zeroed(sizeof *visit);
    *visit = (struct visit){socket, clock_steady_us() + VISIT_MAX_US};
    pthread_mutex_lock(&visits->mutex);
    DL_APPEND(visits->open, visit);
    pthread_mutex_unlock(&visits->mutex);
    return visit;
}

void visit_end(struct visits *visits, struct visit *visit) {
    pthread_mutex_lock(&visits->mutex);
    DL_DELETE(visits->open, visit);
    pthread_mutex_unlock(&visits->mutex);
    free(visit);
}
