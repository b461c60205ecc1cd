/* base/alarm.h: an alarm clock that one thread sleeps on and any thread may set earlier. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/compiler.h"

#define ALARM_NOW INT64_MIN
#define ALARM_NEVER INT64_MAX

struct alarm {
    _Atomic int64_t rings_ms; /* On the wall clock. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool cancelled;
};

void alarm_init(struct alarm *alarm);

/* Makes it ring no later than at_ms. If it already will, this costs one load. */
void alarm_set(struct alarm *alarm, int64_t at_ms);

/* Sleeps until it rings, then clears it. So the sleeper looks for work afterwards, and misses nothing that is set
 * while it looks. False once the alarm is cancelled. */
bool alarm_await(struct alarm *alarm);
/* Sleeps for a while, ringing or not. False once the alarm is cancelled. */
bool alarm_snooze(struct alarm *alarm, int64_t duration_us);
void alarm_cancel(struct alarm *alarm);
