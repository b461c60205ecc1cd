#include "bin/ebbd/daemon.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/files.h"

static int wait_until_ready(pid_t child, int pipe) {
    char ready = 0;
    if (read(pipe, &ready, 1) == 1) {
        dprintf(STDOUT_FILENO, "ebbd is ready, as process %d\n", child);
        return EXIT_SUCCESS;
    }
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

void daemon_fill_streams(void) {
    int spare = 0;
    do {
        spare = open("/dev/null", O_RDWR);
    } while (spare >= 0 && spare <= STDERR_FILENO);
    if (spare >= 0) {
        close(spare);
    }
}

bool daemon_is_supervised(void) {
    const char *started = secure_getenv("SYSTEMD_EXEC_PID");
    return secure_getenv("NOTIFY_SOCKET") != NULL && (started == NULL || strtol(started, NULL, 10) == getpid());
}

bool daemon_fork(struct daemon *daemon, struct error *err) {
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) {
        return error_set(err, ERROR_INTERNAL, "could not fork: %m");
    }
    close(ends[child > 0]);
    if (child > 0) {
        _exit(wait_until_ready(child, ends[0]));
    }
    daemon->parent = ends[1];
    setsid();
    return true;
}

/* Whoever reads the parent's output waits until the child lets go of it too. */
static bool release_parent(int parent, struct error *err) {
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nowhere < 0) {
        return files_fail("open", "/dev/null", err);
    }
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        dup2(nowhere, stream);
    }
    close(nowhere);
    dprintf(parent, "!");
    close(parent);
    return true;
}

static bool write_pid_file(const char *path, struct error *err) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool ok = (file >= 0 && dprintf(file, "%d\n", getpid()) > 0) || files_fail("write the pid file", path, err);
    if (file >= 0) {
        close(file);
    }
    return ok;
}

bool daemon_announce(struct daemon *daemon, struct error *err) {
    if (daemon->is_ready) {
        return true;
    }
    daemon->is_ready = (daemon->pid_file == NULL || write_pid_file(daemon->pid_file, err)) &&
                       (daemon->parent == 0 || release_parent(daemon->parent, err));
    if (daemon->is_ready) {
        sd_notify(false, "READY=1");
    }
    return daemon->is_ready;
}

void daemon_leave(const struct daemon *daemon) {
    struct stat status;
    if (daemon->is_ready && daemon->pid_file != NULL && lstat(daemon->pid_file, &status) == 0 &&
        S_ISREG(status.st_mode)) {
        unlink(daemon->pid_file);
    }
}
