/* base/spares.h: what becomes of large blocks of memory when they are freed. Any thread may use it.
 *
 * Left alone, glibc keeps tens of megabytes in each of its heaps once it has seen large blocks. Told to give them back,
 * it maps each afresh, and the page faults cost several times as much as the work on a large document. So they are
 * given back, but a few are first kept for a moment as *spares*, which all threads share. */
#pragma once

#include <stddef.h>

/* Until this call nothing is kept. It tunes the whole process, so it is for a program, and not for the library. */
void spares_enable(void);

/* As memory_resize() of NULL, but it may give a spare. */
__attribute__((returns_nonnull)) void *spares_allocate(size_t size);
/* As free(), but it may keep the block. */
void spares_free(void *memory);
/* Frees those that have lain unused since the last call. */
void spares_trim(void);
