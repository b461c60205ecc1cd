/* base/clock.h: the only source of time. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/compiler.h"

/* Milliseconds since 1970. It may step in either direction. */
int64_t clock_wall_ms(void);
/* Microseconds on a clock that never steps: for durations and time-outs. */
int64_t clock_steady_us(void);
/* Milliseconds since the machine started, with the time that it was suspended. It never steps. */
int64_t clock_boot_ms(void);
/* The processor time that this thread has used. */
int64_t clock_thread_us(void);

/* For tests: from now on the wall clock stands still at now_ms. The boot clock moves with it, but for a leap. */
void clock_set_wall_ms(int64_t now_ms);
void clock_leap_wall_ms(int64_t leap_ms);
/* For tests: while this is on, that clock moves a millisecond each time that the calling thread reads it. */
void clock_set_ticking(bool on);

/* Like pthread_cond_wait, for at most duration_us. */
void clock_wait_us(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t duration_us);
/* Like sem_wait, at most until the steady clock reads until_us. INT64_MAX sets no timer. */
void clock_wait_for_post(sem_t *semaphore, int64_t until_us);
/* Like pthread_cond_wait, until the wall clock reads until_ms, also if it gets there by a step. */
void clock_wait_until_wall_ms(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t until_ms);
