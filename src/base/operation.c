#include "base/operation.h"

#include <unistd.h>
#include <utlist.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/memory.h"

enum {
    CHECKS_PER_CLOCK_READING = 32,
    ABANDON_CHECK_US = 200000,
    TURN_US = 250,
    GIVE_WAY_US = 100,
    WAIT_SLICE_US = 10000, /* How late a waiting operation notices a kill. */
    SLEEP_SLICE_US = 500000,
};

struct operations {
    pthread_mutex_t mutex;
    struct operation *attached;
    atomic_uint last_id;
    atomic_bool shutting_down;
    _Atomic uint64_t term;
};

struct operations *operations_new(void) {
    struct operations *registry = memory_zeroed(sizeof *registry);
    pthread_mutex_init(&registry->mutex, NULL);
    return registry;
}

void operations_free(struct operations *registry) {
    if (registry != NULL) {
        ASSERT(registry->attached == NULL);
        pthread_mutex_destroy(&registry->mutex);
        free(registry);
    }
}

void operations_visit(struct operations *registry, void (*visit)(void *context, const struct operation_status *status),
                      void *context) {
    pthread_mutex_lock(&registry->mutex);
    for (struct operation *op = registry->attached; op != NULL; op = op->next) {
        pthread_mutex_lock(&op->mutex);
        visit(context, &op->status);
        pthread_mutex_unlock(&op->mutex);
    }
    pthread_mutex_unlock(&registry->mutex);
}

uint32_t operations_begun(const struct operations *registry) {
    return registry->last_id;
}

uint64_t operations_term(const struct operations *registry) {
    return registry->term;
}

void operations_set_term(struct operations *registry, uint64_t term) {
    registry->term = term;
}

bool operations_kill(struct operations *registry, int32_t id) {
    bool found = false;
    pthread_mutex_lock(&registry->mutex);
    for (struct operation *op = registry->attached; op != NULL && !found; op = op->next) {
        pthread_mutex_lock(&op->mutex);
        found = op->status.active && op->status.id == id;
        if (found) {
            operation_kill(op, ERROR_INTERRUPTED);
        }
        pthread_mutex_unlock(&op->mutex);
    }
    pthread_mutex_unlock(&registry->mutex);
    return found;
}

void operations_shut_down(struct operations *registry) {
    registry->shutting_down = true;
    pthread_mutex_lock(&registry->mutex);
    for (struct operation *op = registry->attached; op != NULL; op = op->next) {
        operation_unpark(op);
    }
    pthread_mutex_unlock(&registry->mutex);
}

void operation_attach(struct operation *op, struct operations *registry, const char *owner, const char *client) {
    *op = (struct operation){
        .term = registry->term,
        .registry = registry,
        .status = {.owner = owner, .client = client, .user = "", .kind = "none", .ns = ""},
    };
    pthread_mutex_init(&op->mutex, NULL);
    sem_init(&op->unparked, 0, 0);
    pthread_mutex_lock(&registry->mutex);
    DL_APPEND(registry->attached, op);
    pthread_mutex_unlock(&registry->mutex);
}

void operation_detach(struct operation *op) {
    struct operations *registry = op->registry;
    pthread_mutex_lock(&registry->mutex);
    DL_DELETE(registry->attached, op);
    pthread_mutex_unlock(&registry->mutex);
    pthread_mutex_destroy(&op->mutex);
    sem_destroy(&op->unparked);
    arena_free(&op->arena);
}

void operation_set_user(struct operation *op, const char *user) {
    pthread_mutex_lock(&op->mutex);
    op->status.user = user;
    pthread_mutex_unlock(&op->mutex);
}

void operation_begin(struct operation *op, const char *kind, const char *ns, struct slice command) {
    op->counts = (struct operation_counts){0};
    op->deadline_us = 0;
    op->term = op->registry->term;
    op->has_committed = false;
    op->cluster_time = 0;
    op->checks = 0;
    op->first_balance = budget_thread_balance();
    struct operation_status status = {
        .owner = op->status.owner,
        .client = op->status.client,
        .user = op->status.user,
        .active = true,
        .id = (int32_t)(++op->registry->last_id & INT32_MAX),
        .started_us = clock_steady_us(),
        .kind = kind,
        .ns = ns,
        .command = command,
    };
    op->next_abandon_check_us = status.started_us + ABANDON_CHECK_US;
    pthread_mutex_lock(&op->mutex);
    op->killed_with = 0;
    op->status = status;
    pthread_mutex_unlock(&op->mutex);
}

void operation_describe(struct operation *op, const char *kind, const char *ns, struct slice command) {
    pthread_mutex_lock(&op->mutex);
    op->status.kind = kind;
    op->status.ns = ns;
    op->status.command = command;
    pthread_mutex_unlock(&op->mutex);
}

void operation_set_session(struct operation *op, const uint8_t *session) {
    pthread_mutex_lock(&op->mutex);
    op->status.session = session;
    pthread_mutex_unlock(&op->mutex);
}

void operation_set_progress(struct operation *op, const char *phase, int64_t done, int64_t total) {
    pthread_mutex_lock(&op->mutex);
    op->status.phase = phase;
    op->status.done = done;
    op->status.total = total;
    pthread_mutex_unlock(&op->mutex);
}

void operation_end(struct operation *op) {
    pthread_mutex_lock(&op->mutex);
    op->status = (struct operation_status){
        .owner = op->status.owner, .client = op->status.client, .user = op->status.user, .kind = "none", .ns = ""};
    pthread_mutex_unlock(&op->mutex);
    op->metadata = (struct slice){0};
    arena_reset(&op->arena);
}

void operation_kill(struct operation *op, int code) {
    atomic_compare_exchange_strong(&op->killed_with, &(int){0}, code);
    operation_unpark(op);
}

static bool check_not_killed(struct operation *op, struct error *err) {
    if (op->registry->shutting_down) {
        return error_set(err, ERROR_INTERRUPTED_AT_SHUTDOWN, "interrupted at shutdown: the server is shutting down");
    }
    if (budget_is_overdrawn && op->status.client != NULL &&
        budget_thread_balance() - op->first_balance > BUDGET_SMALL_WORK_SIZE) {
        return budget_refuse(err);
    }
    int code = op->killed_with;
    if (code == ERROR_INDEX_BUILD_ABORTED) {
        return error_set(err, code, "the index build was ended by a drop of its index or collection");
    }
    return code == 0 || error_set(err, code, "operation was interrupted");
}

bool operation_check_now(struct operation *op, struct error *err) {
    if (op->deadline_us != 0 && clock_steady_us() >= op->deadline_us) {
        return error_set(err, ERROR_MAX_TIME_MS_EXPIRED, "operation exceeded time limit: it ran past its maxTimeMS");
    }
    if (op->is_abandoned != NULL && clock_steady_us() >= op->next_abandon_check_us) {
        op->next_abandon_check_us = clock_steady_us() + ABANDON_CHECK_US;
        if (op->is_abandoned(op->abandon_context)) {
            operation_kill(op, ERROR_CLIENT_DISCONNECT);
        }
    }
    return check_not_killed(op, err);
}

bool operation_check(struct operation *op, struct error *err) {
    bool is_due = ++op->checks % CHECKS_PER_CLOCK_READING == 0;
    return !(is_due || op->killed_with != 0 || op->registry->shutting_down || budget_is_overdrawn) ||
           operation_check_now(op, err);
}

bool operation_check_term(const struct operation *op, struct error *err) {
    return op->term == 0 || op->term == op->registry->term ||
           error_set(err, ERROR_INTERRUPTED_DUE_TO_REPL_STATE_CHANGE,
                     "this member stopped being primary while the operation waited");
}

void operations_give_way(const struct operations *registry) {
    static _Thread_local int64_t turn_began_us;
    static _Thread_local uint32_t begun_before_turn;
    if (clock_steady_us() - turn_began_us < TURN_US) {
        return;
    }
    if (operations_begun(registry) - begun_before_turn > 1) { /* A single operation may be just a monitor's poll. */
        usleep(GIVE_WAY_US);
    }
    turn_began_us = clock_steady_us();
    begun_before_turn = operations_begun(registry);
}

void operation_give_way(struct operation *op) {
    if (++op->checks % CHECKS_PER_CLOCK_READING == 0) {
        operations_give_way(op->registry);
    }
}

bool operation_wait(struct operation *op, pthread_cond_t *condition, pthread_mutex_t *mutex, struct error *err) {
    clock_wait_us(condition, mutex, WAIT_SLICE_US);
    return operation_check_now(op, err);
}

bool operation_sleep(struct operation *op, pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t until_us,
                     struct error *err) {
    clock_wait_us(condition, mutex, min_int64(max_int64(until_us - clock_steady_us(), 0), SLEEP_SLICE_US));
    return operation_check_now(op, err);
}

bool operation_park(struct operation *op, pthread_mutex_t *mutex, int64_t until_us, struct error *err) {
    if (!check_not_killed(op, err)) {
        return false;
    }
    until_us = op->deadline_us != 0 ? min_int64(until_us, op->deadline_us) : until_us;
    op->counts.parks++;
    pthread_mutex_unlock(mutex);
    op->status.is_queued = true;
    clock_wait_for_post(&op->unparked, until_us);
    op->status.is_queued = false;
    pthread_mutex_lock(mutex);
    return operation_check_now(op, err);
}

void operation_unpark(struct operation *op) {
    sem_post(&op->unparked);
}
