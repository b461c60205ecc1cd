#include "base/budget.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"

/* A thread reports in steps of this size, so that small requests share no counter. */
enum { REPORTED_SIZE_MIN = 64 * KIB };

struct account {
    int64_t balance;
    int64_t reported;
    bool is_open;
};

atomic_bool budget_is_overdrawn;

static _Atomic int64_t limit = INT64_MAX;
static _Atomic int64_t used;
static _Thread_local struct account account;
static pthread_key_t account_key; /* Has a thread report the rest when it ends. */

/* Every operation keeps reading the flag, so it is written only when it changes. A thread that has written it looks
 * again, because another may have moved the count meanwhile. */
static void update_flag(void) {
    for (bool is_over = used > limit; is_over != budget_is_overdrawn; is_over = used > limit) {
        budget_is_overdrawn = is_over;
    }
}

void budget_set_limit(int64_t bytes) {
    limit = bytes > 0 ? bytes : (int64_t)(memory_available() / 2);
    update_flag();
}

int64_t budget_used(void) {
    return used;
}

static void report(void) {
    used += account.balance - account.reported;
    account.reported = account.balance;
    update_flag();
}

static void close_account(UNUSED void *unused) {
    report();
    account.is_open = false;
}

static void create_account_key(void) {
    ASSERT(pthread_key_create(&account_key, close_account) == 0);
}

void budget_resize(size_t old_size, size_t new_size) {
    if (!account.is_open) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, create_account_key);
        pthread_setspecific(account_key, &account);
        account.is_open = true;
    }
    account.balance += (int64_t)new_size - (int64_t)old_size;
    if (llabs(account.balance - account.reported) >= REPORTED_SIZE_MIN) {
        report();
    }
}

int64_t budget_thread_balance(void) {
    return account.balance;
}

bool budget_refuse(struct error *err) {
    return error_set(err, ERROR_EXCEEDED_MEMORY_LIMIT,
                     "operations and open cursors hold more than %" PRId64
                     " MiB together; close cursors, try again later, or raise the parameter maxWorkingMemoryBytes",
                     limit / MIB);
}
