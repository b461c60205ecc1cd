#include "bin/ebb/sampler.h"

#include <signal.h>

#include "base/alarm.h"
#include "base/memory.h"
#include "base/thread.h"

enum { ENTRIES_MAX = 200 * 1000, FORECAST_S = 3600, STOP_PATIENCE_S = 1 };

struct sampler {
    struct remote *remote;
    struct scope scope;
    int64_t period_us;
    pthread_t thread;
    struct alarm alarm;
    struct sample *_Atomic newest;
};

struct sample *sample_take(struct remote *remote, struct scope scope) {
    struct sample *sample = memory_zeroed(sizeof *sample);
    struct arena *arena = &sample->arena;
    struct slice options = ttl_options(arena, FORECAST_S / SAMPLE_FORECAST_STEPS, SAMPLE_FORECAST_STEPS, ENTRIES_MAX);
    options = document_with(arena, options, "history", value_bool(true));
    struct slice status = document_with(arena, document_empty(), "serverStatus", value_int32(1));
    sample->has_failed = !ttl_ask(remote, scope, options, arena, &sample->report, &sample->failure) ||
                         !remote_run(remote, "admin", status, arena, &sample->status, &sample->failure);
    return sample;
}

void sample_free(struct sample *sample) {
    if (sample != NULL) {
        arena_free(&sample->arena);
        free(sample);
    }
}

static void *sampler_main(void *argument) {
    struct sampler *sampler = argument;
    sigset_t all; /* They are for the thread that has the terminal. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    while (alarm_snooze(&sampler->alarm, sampler->period_us)) {
        sample_free(atomic_exchange(&sampler->newest, sample_take(sampler->remote, sampler->scope)));
    }
    return NULL;
}

bool sampler_start(struct remote *remote, struct scope scope, int64_t period_us, struct sampler **out,
                   struct error *err) {
    struct sampler *sampler = memory_zeroed(sizeof *sampler);
    *sampler = (struct sampler){remote, scope, period_us};
    alarm_init(&sampler->alarm);
    if (!thread_start(&sampler->thread, "sampler", sampler_main, sampler, err)) {
        free(sampler);
        sampler = NULL;
    }
    *out = sampler;
    return sampler != NULL;
}

struct sample *sampler_collect(struct sampler *sampler) {
    return atomic_exchange(&sampler->newest, NULL);
}

bool sampler_stop(struct sampler *sampler) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += STOP_PATIENCE_S;
    alarm_cancel(&sampler->alarm);
    if (pthread_clockjoin_np(sampler->thread, NULL, CLOCK_MONOTONIC, &until) != 0) {
        return false;
    }
    sample_free(sampler->newest);
    free(sampler);
    return true;
}
