/* base/thread.h: starting background threads. */
#pragma once

#include <pthread.h>

#include "base/error.h"

/* `name`, of at most 15 bytes, is what top and perf show. The caller joins the thread. */
MUST_USE bool thread_start(pthread_t *out, const char *name, void *(*run)(void *), void *argument, struct error *err);
