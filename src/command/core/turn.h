/* command/core/turn.h: lets one operation at a time do something that may take long. Waiting for it can be killed. */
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
