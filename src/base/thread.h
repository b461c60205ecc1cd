/* base/thread.h: starting background threads. */
#pragma once

#include <pthread.h>

#include "base/error.h"

/* For a thread that runs commands. It is address space: only what recursion touches becomes memory. */
enum { THREAD_STACK_SIZE = 8 * MIB };

/* `name`, of at most 15 bytes, is what top and perf show. The caller joins the thread. */
MUST_USE bool thread_start(pthread_t *out, const char *name, void *(*run)(void *), void *argument, struct error *err);

/* Prepares the process for thousands of threads that wait at once. For a program to call, after any fork. */
void thread_expect_thousands(void);
