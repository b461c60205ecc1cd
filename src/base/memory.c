#include "base/memory.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/halt.h"

static void *checked(void *memory, size_t size) {
    if (memory == NULL) {
        halt("MEMORY", "no memory for %zu more bytes", size);
    }
    return memory;
}

void memory_exhausted(void) {
    halt("MEMORY", "no memory for a hash table");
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

/* SIZE_MAX if the file is missing or says "max". */
static size_t limit_in_file(const char *directory, const char *name) {
    char text[1024];
    snprintf(text, sizeof text, "/sys/fs/cgroup%s/%s", directory, name);
    FILE *file = fopen(text, "re");
    if (file == NULL) {
        return SIZE_MAX;
    }
    size_t limit = fgets(text, sizeof text, file) != NULL ? strtoull(text, NULL, 10) : 0;
    fclose(file);
    return limit > 0 ? limit : SIZE_MAX;
}

/* Under version 2 of control groups, the least limit of this process's group and those above it. */
static size_t group_limit(void) {
    size_t limit = SIZE_MAX;
    char line[512];
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (groups == NULL) {
        return limit;
    }
    while (fgets(line, sizeof line, groups) != NULL) {
        if (strncmp(line, "0::", 3) != 0) {
            continue;
        }
        char *group = line + 3;
        for (char *end = strchr(group, '\n'); end != NULL; end = strrchr(group, '/')) {
            *end = '\0';
            limit = min_size(limit, limit_in_file(group, "memory.max"));
        }
    }
    fclose(groups);
    return limit;
}

size_t memory_available(void) {
    size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    return min_size(physical, min_size(group_limit(), limit_in_file("/memory", "memory.limit_in_bytes")));
}
