/* Preloaded into a server, this kills it just before it changes a name in the file system, which a kill at a random
 * moment would seldom hit. The change is number $EBB_CRASH_AT of those whose path has $EBB_CRASH_PATH in it. */
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void count_change(const char *path) {
    static atomic_long count;
    const char *part = getenv("EBB_CRASH_PATH");
    const char *at = getenv("EBB_CRASH_AT");
    if (part != NULL && at != NULL && strstr(path, part) != NULL && ++count == strtol(at, NULL, 10)) {
        dprintf(STDERR_FILENO, "crashing at %s\n", path);
        raise(SIGKILL);
    }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones.
int unlink(const char *path) {
    count_change(path);
    return unlinkat(AT_FDCWD, path, 0);
}

int rmdir(const char *path) {
    count_change(path);
    return unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

int rename(const char *from, const char *to) {
    count_change(from);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    count_change(to);
    return (int)syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
