/* tests/unit/support/test.h: cmocka, and BSON written as JSON. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "doc/value.h"

#define TEST(name) static void name(UNUSED void **state)

/* Lasts until the program ends. For the main thread only. */
struct arena *test_arena(void);

/* A new, empty folder under /tmp. The path is in test_arena(). */
const char *test_folder_new(void);
void test_folder_remove(const char *path);

/* Extended JSON, with ' standing for ": json("{'a': %d}", 1). The result is in test_arena(). */
struct slice json(const char *format, ...) PRINTF_LIKE(1, 2);
struct value json_value(const char *format, ...) PRINTF_LIKE(1, 2);

/* Types and field order count. */
#define assert_value(actual, expected) assert_value_at(actual, expected, __FILE__, __LINE__)
#define assert_document(actual, expected) assert_value(value_document(actual), expected)
void assert_value_at(struct value actual, const char *expected, const char *file, int line);

/* Runs a call that takes `&err`, and shows the message if it does not end as expected. */
#define assert_ok(call) assert_outcome(call, 0)
#define assert_error(call, code) assert_outcome(call, code)
#define assert_outcome(call, expected)                                                                                 \
    do {                                                                                                               \
        struct error err = {0};                                                                                        \
        bool succeeded = (call);                                                                                       \
        assert_outcome_at(succeeded, &err, expected, __FILE__, __LINE__);                                              \
    } while (0)
void assert_outcome_at(bool succeeded, const struct error *err, int expected, const char *file, int line);

/* Advances a seeded generator (SplitMix64) and gives a number below `bound`. */
uint64_t random_below(uint64_t *seed, uint64_t bound);
/* Runs the seeds from 1 to `usual_count`; or that of $EBB_SEED; or $EBB_SEEDS of them from there. */
void run_seeds(void (*run)(uint64_t seed), uint64_t usual_count);
