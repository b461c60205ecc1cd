/* command/core/turn.h: a mutex for work that may take long. An operation that waits for it can be killed. */
#pragma once

#include "base/operation.h"

struct turn {
    pthread_mutex_t mutex;
    pthread_cond_t ended;
    struct operation *holder;
};

void turn_init(struct turn *turn);
void turn_destroy(struct turn *turn);

/* With `interrupts`, it kills the operation that has the turn. */
MUST_USE bool turn_take(struct turn *turn, struct operation *op, bool interrupts, struct error *err);
void turn_end(struct turn *turn);
