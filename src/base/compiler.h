/* base/compiler.h: attributes, assertions and the few macros that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_USE __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* For Ebb's own bugs, never for bad input. Stays on in optimised builds: stopping beats storing nonsense. */
#define ASSERT(condition) (__builtin_expect(!!(condition), 1) ? (void)0 : assert_failed(#condition, __FILE__, __LINE__))
__attribute__((noreturn)) void assert_failed(const char *condition, const char *file, int line);
/* What uthash calls in place of exit(), by a definition in CMakeLists.txt. It halts Ebb (base/halt.h). */
__attribute__((noreturn)) void memory_exhausted(void);

enum { KIB = 1024, MIB = 1024 * 1024 };

static inline size_t min_size(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline int64_t min_int64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max_int64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* a + b, stopping at the ends of the range instead of wrapping round. */
static inline int64_t add_saturating(int64_t a, int64_t b) {
    int64_t sum = 0;
    if (__builtin_add_overflow(a, b, &sum)) {
        return b > 0 ? INT64_MAX : INT64_MIN;
    }
    return sum;
}
