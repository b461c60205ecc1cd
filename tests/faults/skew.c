/* Preloaded into a server, this shifts its wall clock by the milliseconds in the file that $EBB_SKEW_FILE names:
 * one int64, which may change while the server runs. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { NS_A_SECOND = 1000000000, NS_A_MS = 1000000 };

static const volatile int64_t *skew_ms;

__attribute__((constructor)) static void map_skew(void) {
    const char *path = getenv("EBB_SKEW_FILE");
    int file = path != NULL ? open(path, O_RDONLY) : -1;
    void *mapped = mmap(NULL, sizeof *skew_ms, PROT_READ, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED) {
        abort();
    }
    skew_ms = mapped;
    close(file);
}

static struct timespec shifted(struct timespec time, int64_t sign) {
    int64_t ns = time.tv_nsec + (skew_ms != NULL ? *skew_ms : 0) * sign * NS_A_MS;
    int64_t seconds = ns / NS_A_SECOND - (ns % NS_A_SECOND < 0);
    return (struct timespec){.tv_sec = time.tv_sec + seconds, .tv_nsec = ns - seconds * NS_A_SECOND};
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones.
int clock_gettime(clockid_t clock, struct timespec *out) {
    int status = (int)syscall(SYS_clock_gettime, clock, out);
    if (status == 0 && clock == CLOCK_REALTIME) {
        *out = shifted(*out, 1);
    }
    return status;
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *until) {
    struct timespec real = shifted(*until, -1);
    return pthread_cond_clockwait(condition, mutex, CLOCK_REALTIME, &real);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
