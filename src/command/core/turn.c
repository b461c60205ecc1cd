#include "command/core/turn.h"

void turn_init(struct turn *turn) {
    *turn = (struct turn){.mutex = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};
}

void turn_destroy(struct turn *turn) {
    pthread_cond_destroy(&turn->ended);
    pthread_mutex_destroy(&turn->mutex);
}

bool turn_take(struct turn *turn, struct operation *op, bool interrupts, struct error *err) {
    bool ok = true;
    pthread_mutex_lock(&turn->mutex);
    while (ok && turn->holder != NULL) {
        if (interrupts) {
            operation_kill(turn->holder, ERROR_INTERRUPTED);
        }
        ok = operation_wait(op, &turn->ended, &turn->mutex, err);
    }
    if (ok) {
        turn->holder = op;
    }
    pthread_mutex_unlock(&turn->mutex);
    return ok;
}

void turn_end(struct turn *turn) {
    pthread_mutex_lock(&turn->mutex);
    turn->holder = NULL;
    pthread_cond_broadcast(&turn->ended);
    pthread_mutex_unlock(&turn->mutex);
}
