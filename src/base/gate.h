/* base/gate.h: any number of threads pass through a gate at once, until somebody closes it and waits for it to empty.
 *
 * Unlike a read-write lock, it may be opened by another thread than closed it, and a wait at it can be killed. While it
 * is open, passing costs two atomic additions. A thread that is inside must not enter again. */
#pragma once

#include "base/operation.h"

struct gate {
    atomic_int inside;
    atomic_bool is_closed;
    pthread_mutex_t mutex;
    pthread_cond_t opened;
};

#define GATE_OPEN ((struct gate){.mutex = PTHREAD_MUTEX_INITIALIZER, .opened = PTHREAD_COND_INITIALIZER})

/* Each waits while the gate is closed. The first cannot be killed; the second also ends with operation_check_term(). */
void gate_enter(struct gate *gate);
MUST_USE bool gate_enter_as(struct gate *gate, struct operation *op, struct error *err);
void gate_leave(struct gate *gate);

void gate_close(struct gate *gate);
/* After that: waits until all have left, or until_us has come on the steady clock, which is no failure. */
MUST_USE bool gate_await_empty(struct gate *gate, struct operation *op, int64_t until_us, struct error *err);
void gate_open(struct gate *gate);
