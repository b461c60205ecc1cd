/* base/memory.h: heap memory for what outlives a request; release it with free().
 *
 * Running out of memory halts Ebb (base/halt.h), and inside RocksDB or libbson it aborts. So whatever a client can make
 * large must be checked against a limit before it is allocated. */
#pragma once

#include <stdlib.h>

#include "base/compiler.h"

__attribute__((returns_nonnull)) void *memory_zeroed(size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t size); /* Accepts NULL. */
__attribute__((returns_nonnull)) char *memory_copy_text(const char *text);

/* The memory that this process may use: the machine's, or its control group's limit if that is lower. */
size_t memory_available(void);
