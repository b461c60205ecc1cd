/* base/budget.h: the count of the process's working memory, which is that of arenas and buffers: requests, replies,
 * sorts, groups and idle cursors. The store's cache is apart, and has its own bound.
 *
 * Each operation has limits of its own; this one bounds their sum. Allocation never fails. Instead, while the budget
 * is overdrawn, whatever has grown large is stopped at its next check. Small work carries on. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

enum { BUDGET_SMALL_WORK_SIZE = MIB };

/* There is no limit at first. 0 stands for half of the memory at hand. */
void budget_set_limit(int64_t bytes);
/* It may be out by 64 KiB a thread. */
int64_t budget_used(void);

/* Notes that a piece of memory has changed size; 0 stands for none. */
void budget_resize(size_t old_size, size_t new_size);
/* What this thread has taken, less what it has given back. Only differences mean anything. */
int64_t budget_thread_balance(void);

extern atomic_bool budget_is_overdrawn;
/* Always false: fills err with ExceededMemoryLimit. */
bool budget_refuse(struct error *err);
