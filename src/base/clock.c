#include "base/clock.h"

#include <stdatomic.h>
#include <time.h>

#define NOT_REPLACED INT64_MIN

static _Atomic int64_t replaced_wall_ms = NOT_REPLACED;
static _Atomic int64_t leapt_ms;
static _Thread_local bool ticking;

static int64_t read_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_wall_ms(void) {
    if (replaced_wall_ms == NOT_REPLACED) {
        return read_us(CLOCK_REALTIME) / 1000;
    }
    int64_t step_ms = ticking ? 1 : 0;
    return atomic_fetch_add(&replaced_wall_ms, step_ms) + step_ms;
}

int64_t clock_steady_us(void) {
    return read_us(CLOCK_MONOTONIC);
}

int64_t clock_boot_ms(void) {
    int64_t replaced = replaced_wall_ms;
    return replaced != NOT_REPLACED ? replaced - leapt_ms : read_us(CLOCK_BOOTTIME) / 1000;
}

int64_t clock_thread_us(void) {
    return read_us(CLOCK_THREAD_CPUTIME_ID);
}

void clock_set_wall_ms(int64_t now_ms) {
    replaced_wall_ms = now_ms;
}

void clock_leap_wall_ms(int64_t leap_ms) {
    leapt_ms += leap_ms;
    replaced_wall_ms += leap_ms;
}

void clock_set_ticking(bool on) {
    ticking = on;
}

static struct timespec timespec_of(int64_t time_us) {
    return (struct timespec){.tv_sec = time_us / 1000000, .tv_nsec = time_us % 1000000 * 1000};
}

void clock_wait_us(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t duration_us) {
    struct timespec until = timespec_of(add_saturating(clock_steady_us(), duration_us));
    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
}

void clock_wait_for_post(sem_t *semaphore, int64_t until_us) {
    if (until_us == INT64_MAX) {
        sem_wait(semaphore);
        return;
    }
    struct timespec until = timespec_of(until_us);
    sem_clockwait(semaphore, CLOCK_MONOTONIC, &until);
}

void clock_wait_until_wall_ms(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t until_ms) {
    if (replaced_wall_ms != NOT_REPLACED) {
        clock_wait_us(condition, mutex, 1000); /* The kernel cannot watch a replaced clock. */
        return;
    }
    until_ms = max_int64(until_ms, 0);
    struct timespec until = {.tv_sec = until_ms / 1000, .tv_nsec = until_ms % 1000 * 1000000};
    pthread_cond_timedwait(condition, mutex, &until);
}
