// Lets RocksDB's copies of large documents use the spares too. The other forms of new and delete call these.
// A sanitizer brings all the forms itself.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

#include <new>

extern "C" {
#include "base/spares.h"
}

void *operator new(size_t size) {
    return spares_allocate(size);
}

void operator delete(void *memory) noexcept {
    spares_free(memory);
}

void operator delete(void *memory, size_t) noexcept {
    spares_free(memory);
}

#endif
