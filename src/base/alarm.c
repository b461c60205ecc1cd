#include "base/alarm.h"

#include "base/clock.h"

void alarm_init(struct alarm *alarm) {
    *alarm = (struct alarm){
        .rings_ms = ALARM_NEVER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
}

void alarm_set(struct alarm *alarm, int64_t at_ms) {
    if (at_ms >= alarm->rings_ms) {
        return;
    }
    pthread_mutex_lock(&alarm->mutex);
    alarm->rings_ms = min_int64(alarm->rings_ms, at_ms);
    pthread_cond_signal(&alarm->changed);
    pthread_mutex_unlock(&alarm->mutex);
}

bool alarm_await(struct alarm *alarm) {
    pthread_mutex_lock(&alarm->mutex);
    while (!alarm->cancelled && alarm->rings_ms > clock_wall_ms()) {
        if (alarm->rings_ms == ALARM_NEVER) {
            pthread_cond_wait(&alarm->changed, &alarm->mutex);
        } else {
            clock_wait_until_wall_ms(&alarm->changed, &alarm->mutex, alarm->rings_ms);
        }
    }
    alarm->rings_ms = ALARM_NEVER;
    bool rang = !alarm->cancelled;
    pthread_mutex_unlock(&alarm->mutex);
    return rang;
}

bool alarm_snooze(struct alarm *alarm, int64_t duration_us) {
    int64_t until_us = clock_steady_us() + duration_us;
    pthread_mutex_lock(&alarm->mutex);
    for (int64_t left_us = duration_us; left_us > 0 && !alarm->cancelled; left_us = until_us - clock_steady_us()) {
        clock_wait_us(&alarm->changed, &alarm->mutex, left_us);
    }
    bool goes_on = !alarm->cancelled;
    pthread_mutex_unlock(&alarm->mutex);
    return goes_on;
}

void alarm_cancel(struct alarm *alarm) {
    pthread_mutex_lock(&alarm->mutex);
    alarm->cancelled = true;
    pthread_cond_signal(&alarm->changed);
    pthread_mutex_unlock(&alarm->mutex);
}
