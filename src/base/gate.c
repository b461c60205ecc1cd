#include "base/gate.h"

#include <unistd.h>

#include "base/clock.h"

enum { EMPTY_POLL_US = 1000, OPEN_POLL_US = 50 * 1000 };

/* This counts and then looks, and a closer does the opposite, so one of the two sees the other. */
static bool try_to_enter(struct gate *gate) {
    gate->inside++;
    bool is_closed = gate->is_closed;
    if (is_closed) {
        gate_leave(gate);
    }
    return !is_closed;
}

void gate_enter(struct gate *gate) {
    while (!try_to_enter(gate)) {
        pthread_mutex_lock(&gate->mutex);
        while (gate->is_closed) {
            pthread_cond_wait(&gate->opened, &gate->mutex);
        }
        pthread_mutex_unlock(&gate->mutex);
    }
}

bool gate_enter_as(struct gate *gate, struct operation *op, struct error *err) {
    bool ok = true;
    while (ok && !try_to_enter(gate)) {
        pthread_mutex_lock(&gate->mutex);
        while (ok && gate->is_closed) {
            ok = operation_park(op, &gate->mutex, clock_steady_us() + OPEN_POLL_US, err) &&
                 operation_check_term(op, err);
        }
        pthread_mutex_unlock(&gate->mutex);
    }
    return ok;
}

void gate_leave(struct gate *gate) {
    gate->inside--;
}

void gate_close(struct gate *gate) {
    gate->is_closed = true;
}

bool gate_await_empty(struct gate *gate, struct operation *op, int64_t until_us, struct error *err) {
    while (gate->inside > 0 && clock_steady_us() < until_us) {
        if (!operation_check_now(op, err)) {
            return false;
        }
        usleep(EMPTY_POLL_US);
    }
    return true;
}

void gate_open(struct gate *gate) {
    pthread_mutex_lock(&gate->mutex);
    gate->is_closed = false;
    pthread_cond_broadcast(&gate->opened);
    pthread_mutex_unlock(&gate->mutex);
}
