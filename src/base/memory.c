#include "base/memory.h"

#include <string.h>

#include "base/logger.h"

static void *checked(void *memory, size_t size) {
    if (memory == NULL) {
        logger_write(LOGGER_ERROR, "MEMORY", "stopping: no memory for %zu more bytes", size);
        abort();
    }
    return memory;
}

void *memory_zeroed(size_t size) {
    return checked(calloc(1, max_size(size, 1)), size);
}

void *memory_resize(void *memory, size_t size) {
    return checked(realloc(memory, max_size(size, 1)), size);
}

char *memory_copy_text(const char *text) {
    return checked(strdup(text), strlen(text) + 1);
}
