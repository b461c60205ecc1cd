/* The library opens no member of a replica set, and Debian's static libraft cannot go into a shared library. So
 * CMakeLists.txt has the linker put this in the place of each of libraft's functions. */
#include "base/halt.h"

_Noreturn void no_raft(void);

void no_raft(void) {
    halt("ASSERT", "a bug in Ebb: the library has called libraft");
}
