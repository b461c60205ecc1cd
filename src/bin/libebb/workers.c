#include "bin/libebb/workers.h"

#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/halt.h"
#include "base/thread.h"
#include "ebb.h"

struct worker {
    pthread_t thread;
    sem_t begun, ended;
    void (*work)(void *); /* NULL ends the thread. */
    void *argument;
    atomic_bool is_done; /* If not, a halt has posted `ended`. */
    struct worker *prev, *next;
};

static struct {
    pthread_mutex_t mutex;
    struct worker *idle, *busy;
    locale_t locale;
    struct error refusal; /* Once it has a code, no more work begins. */
} pool = {PTHREAD_MUTEX_INITIALIZER};

static void note_halt(const char *cause) {
    pthread_mutex_lock(&pool.mutex);
    if (pool.refusal.code == 0) {
        error_fill(&pool.refusal, EBB_HALTED, "Ebb has halted until the program is restarted: %s", cause);
    }
    for (struct worker *worker = pool.busy; worker != NULL; worker = worker->next) {
        sem_post(&worker->ended);
    }
    pthread_mutex_unlock(&pool.mutex);
}

/* The child has none of the threads, neither these nor RocksDB's, and would wait for them for ever. */
static void note_fork(void) {
    pthread_mutex_init(&pool.mutex, NULL);
    pool.idle = pool.busy = NULL;
    error_fill(&pool.refusal, ERROR_ILLEGAL_OPERATION,
               "Ebb cannot be used after fork(); fork before the first ebb_open()");
}

static void prepare(void) {
    pool.locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    halt_observe(note_halt);
    pthread_atfork(NULL, NULL, note_fork);
}

static void wait_for(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) { /* One of the host's handlers has run. */
    }
}

static void *worker_main(void *argument) {
    struct worker *worker = argument;
    pthread_setname_np(pthread_self(), "ebb-worker");
    uselocale(pool.locale);
    fesetenv(FE_DFL_ENV);
    for (wait_for(&worker->begun); worker->work != NULL; wait_for(&worker->begun)) {
        worker->work(worker->argument);
        worker->is_done = true;
        sem_post(&worker->ended);
    }
    return NULL;
}

/* A fault is the thread's own, and the host's handler for crashes should hear of it. */
static sigset_t host_signals(void) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t signals;
    sigfillset(&signals);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        sigdelset(&signals, faults[i]);
    }
    return signals;
}

static int start_thread(struct worker *worker) {
    sigset_t blocked = host_signals();
    sigset_t callers;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    pthread_sigmask(SIG_SETMASK, &blocked, &callers);
    int failure = pthread_create(&worker->thread, &attributes, worker_main, worker);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    pthread_attr_destroy(&attributes);
    return failure;
}

/* This is the host's thread, which must not halt, so it does without base/memory.h. */
static struct worker *worker_new(struct error *err) {
    struct worker *worker = calloc(1, sizeof *worker);
    if (worker != NULL) {
        sem_init(&worker->begun, false, 0);
        sem_init(&worker->ended, false, 0);
    }
    if (worker == NULL || start_thread(worker) != 0) {
        error_fill(err, ERROR_EXCEEDED_MEMORY_LIMIT, "the system has no room for another thread");
        free(worker);
        return NULL;
    }
    return worker;
}

static struct worker *take_worker(struct error *err) {
    struct worker *worker = NULL;
    pthread_mutex_lock(&pool.mutex);
    if (pool.refusal.code != 0) {
        *err = pool.refusal;
    } else if (pool.idle != NULL) {
        worker = pool.idle;
        LL_DELETE(pool.idle, worker);
    } else {
        worker = worker_new(err);
    }
    if (worker != NULL) {
        DL_PREPEND(pool.busy, worker);
    }
    pthread_mutex_unlock(&pool.mutex);
    return worker;
}

/* After a halt the workers stay where they are. */
static bool return_worker(struct worker *worker, struct error *err) {
    bool is_done = worker->is_done;
    pthread_mutex_lock(&pool.mutex);
    if (pool.refusal.code == 0) {
        DL_DELETE(pool.busy, worker);
        LL_PREPEND(pool.idle, worker);
    } else if (!is_done) {
        *err = pool.refusal;
    }
    pthread_mutex_unlock(&pool.mutex);
    return is_done;
}

enum work_outcome workers_run(void (*work)(void *), void *argument, struct error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    struct worker *worker = take_worker(err);
    if (worker == NULL) {
        return WORK_NOT_BEGUN;
    }
    worker->work = work;
    worker->argument = argument;
    worker->is_done = false;
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    sem_post(&worker->begun);
    wait_for(&worker->ended);
    pthread_setcancelstate(cancel_state, NULL);
    return return_worker(worker, err) ? WORK_DONE : WORK_ABANDONED;
}

void workers_dismiss(void) {
    pthread_mutex_lock(&pool.mutex);
    struct worker *idle = pool.idle;
    pool.idle = NULL;
    pthread_mutex_unlock(&pool.mutex);
    while (idle != NULL) {
        struct worker *worker = idle;
        idle = worker->next;
        worker->work = NULL;
        sem_post(&worker->begun);
        pthread_join(worker->thread, NULL);
        free(worker);
    }
}
