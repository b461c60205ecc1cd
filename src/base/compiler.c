#include "base/compiler.h"

#include <stdlib.h>

#include "base/logger.h"

void assert_failed(const char *condition, const char *file, int line) {
    logger_write(LOGGER_ERROR, "ASSERT", "stopping on a bug in Ebb: \"%s\" does not hold at %s:%d", condition, file,
                 line);
    abort();
}
