/* What CMakeLists.txt has the linker put in the place of functions that the library must do without. */
#include "base/halt.h"

_Noreturn void stand_in_for_raft(void);
_Noreturn void stand_in_for_exit(int status);
_Noreturn void stand_in_for_assert(const char *condition, const char *file, unsigned line, const char *function);

/* The library opens no member of a replica set, and Debian's static libraft cannot go into a shared library. */
void stand_in_for_raft(void) {
    halt("ASSERT", "a bug in Ebb: the library has called libraft");
}

/* uthash exits when it gets no memory. */
void stand_in_for_exit(UNUSED int status) {
    halt("MEMORY", "no memory for a hash table");
}

/* utlist uses the C library's assert(), which prints and aborts. */
void stand_in_for_assert(const char *condition, const char *file, unsigned line, UNUSED const char *function) {
    assert_failed(condition, file, (int)line);
}
