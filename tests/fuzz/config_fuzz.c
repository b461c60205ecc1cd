/* ebbd's configuration file. What --outputConfig prints of a file that is accepted must read back as the same. */
#include <sys/mman.h>
#include <unistd.h>

#include "bin/ebbd/config.h"
#include "fuzz.h"

/* The settings in the file, in the flags' arena, or an empty slice if it is refused. It closes the file. */
static struct slice read_settings(FILE *file, struct flags *flags) {
    struct error err;
    flags_set_defaults(flags);
    ASSERT(fflush(file) == 0);
    bool ok = config_read(arena_format(&flags->arena, "/proc/self/fd/%d", fileno(file)), flags, &err);
    fclose(file);
    return ok ? config_describe(flags) : (struct slice){0};
}

static FILE *new_file(void) {
    FILE *file = fdopen(memfd_create("config", 0), "w");
    ASSERT(file != NULL);
    return file;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct flags flags;
    FILE *given = new_file();
    fwrite(data, 1, size, given);
    struct slice settings = read_settings(given, &flags);
    if (settings.size > 0) {
        struct flags again;
        FILE *printed = new_file();
        config_print(settings, printed);
        ASSERT(slice_equal(settings, read_settings(printed, &again)));
        arena_free(&again.arena);
    }
    arena_free(&flags.arena);
    return 0;
}
