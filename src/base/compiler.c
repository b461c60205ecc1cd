#include "base/compiler.h"

#include "base/halt.h"

void assert_failed(const char *condition, const char *file, int line) {
    halt("ASSERT", "a bug in Ebb: \"%s\" does not hold at %s:%d", condition, file, line);
}
