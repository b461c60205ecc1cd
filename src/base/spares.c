#include "base/spares.h"

#include <malloc.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdbool.h>

#include "base/memory.h"

enum {
    LARGE_SIZE = MIB + 64 * KIB, /* The blocks of arenas and memtables, of 1 MiB, stay with glibc. */
    SPARE_SIZE_MAX = 20 * MIB,
    SPARES_SIZE_MAX = 48 * MIB, /* The copies that one change to the largest document needs. */
    SPARES_MAX = SPARES_SIZE_MAX / LARGE_SIZE,
};

struct spare {
    void *memory;
    size_t size;
    bool is_stale;
};

static struct {
    bool is_enabled;
    pthread_mutex_t mutex;
    struct spare items[SPARES_MAX];
    size_t count, size;
} spares = {.mutex = PTHREAD_MUTEX_INITIALIZER};

void spares_enable(void) {
    mallopt(M_MMAP_THRESHOLD, LARGE_SIZE);
    mallopt(M_TRIM_THRESHOLD, 4 * MIB);
    spares.is_enabled = true;
}

static struct spare take_at(size_t at) {
    struct spare spare = spares.items[at];
    spares.items[at] = spares.items[--spares.count];
    spares.size -= spare.size;
    ASAN_UNPOISON_MEMORY_REGION(spare.memory, spare.size);
    return spare;
}

static size_t distance(size_t a, size_t b) {
    return max_size(a, b) - min_size(a, b);
}

static struct spare take_nearest(size_t size) {
    size_t nearest = 0;
    for (size_t at = 1; at < spares.count; at++) {
        nearest = distance(spares.items[at].size, size) < distance(spares.items[nearest].size, size) ? at : nearest;
    }
    return take_at(nearest);
}

/* NULL if there is none. If it must grow, as much is freed of the others, so that spares do not raise the peak. */
static void *take(size_t size) {
    pthread_mutex_lock(&spares.mutex);
    struct spare taken = spares.count > 0 ? take_nearest(size) : (struct spare){0};
    for (size_t covered = taken.size; covered + LARGE_SIZE < size && spares.count > 0;) {
        struct spare other = take_nearest(size - covered);
        covered += other.size;
        free(other.memory);
    }
    pthread_mutex_unlock(&spares.mutex);
    return taken.memory;
}

/* A mapped block changes its size without a copy, and keeps the pages that it has. */
void *spares_allocate(size_t size) {
    return memory_resize(size >= LARGE_SIZE ? take(size) : NULL, size);
}

static bool keep(void *memory, size_t size) {
    pthread_mutex_lock(&spares.mutex);
    bool has_room = spares.size + size <= SPARES_SIZE_MAX;
    if (has_room) {
        ASAN_POISON_MEMORY_REGION(memory, size);
        spares.items[spares.count++] = (struct spare){memory, size};
        spares.size += size;
    }
    pthread_mutex_unlock(&spares.mutex);
    return has_room;
}

void spares_free(void *memory) {
    size_t size = spares.is_enabled ? malloc_usable_size(memory) : 0;
    if (size < LARGE_SIZE || size > SPARE_SIZE_MAX || !keep(memory, size)) {
        free(memory);
    }
}

void spares_trim(void) {
    pthread_mutex_lock(&spares.mutex);
    for (size_t at = spares.count; at-- > 0;) {
        if (spares.items[at].is_stale) {
            free(take_at(at).memory);
        } else {
            spares.items[at].is_stale = true;
        }
    }
    pthread_mutex_unlock(&spares.mutex);
}
