/* The lock table's order, and the work that it does for a long queue (data/core/lock.h). */
#include <signal.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "data/core/lock.h"
#include "support/test.h"

enum { QUEUE_LENGTH = 200, KEY_COUNT = 1000, HOT = 0 };

static struct operations *registry;
static struct lock_table locks;
static uint8_t keys[KEY_COUNT][sizeof(uint32_t)];
static atomic_int turns;

struct client {
    struct operation op;
    struct lock_request lock;
    pthread_t thread;
    int turn; /* 0 if it was never granted. */
    struct error err;
};

static struct span span_of(int first, int last) {
    return (struct span){1, slice_of(keys[first], sizeof *keys), slice_of(keys[last], sizeof *keys)};
}

static struct client *client_new(int first, int last) {
    struct client *client = ARENA_NEW(test_arena(), struct client);
    operation_attach(&client->op, registry, "client", NULL);
    operation_begin(&client->op, "update", "", (struct slice){0});
    client->lock = lock_request_new(&client->op.arena);
    lock_request_add(&client->lock, span_of(first, last));
    return client;
}

static struct client *hold(struct client *client) {
    assert_ok(lock_acquire(&locks, &client->lock, &client->op, &err));
    return client;
}

static void let_go(struct client *client) {
    lock_release(&locks, &client->lock);
    operation_detach(&client->op);
}

static void *take_turn(void *argument) {
    struct client *client = argument;
    if (lock_acquire(&locks, &client->lock, &client->op, &client->err)) {
        client->turn = ++turns;
    }
    lock_release(&locks, &client->lock);
    return NULL;
}

static uint64_t read_count(const uint64_t *count) {
    pthread_mutex_lock(&locks.mutex);
    uint64_t value = *count;
    pthread_mutex_unlock(&locks.mutex);
    return value;
}

/* Returns once the client waits. */
static struct client *queue_up(struct client *client) {
    uint64_t arrivals = read_count(&locks.arrivals);
    assert_int_equal(pthread_create(&client->thread, NULL, take_turn, client), 0);
    while (read_count(&locks.arrivals) == arrivals) {
        usleep(100);
    }
    return client;
}

static struct client *finish(struct client *client) {
    pthread_join(client->thread, NULL);
    operation_detach(&client->op);
    return client;
}

static int set_up(UNUSED void **state) {
    registry = operations_new();
    lock_table_init(&locks);
    turns = 0;
    for (uint32_t i = 0; i < KEY_COUNT; i++) {
        store_be32(keys[i], i);
    }
    return 0;
}

static int tear_down(UNUSED void **state) {
    operations_free(registry);
    return locks.granted != NULL || locks.waiting != NULL || locks.wide != NULL || locks.sweeps != NULL;
}

enum shape { ONE_KEY, OWN_KEY_TOO, RANGE, WHOLE, MIXED };

static struct client *hot_client(enum shape shape, int number) {
    shape = shape == MIXED ? (enum shape)(number % MIXED) : shape;
    struct client *client = client_new(HOT, shape == RANGE ? HOT + 1 : HOT);
    client->lock.whole = shape == WHOLE;
    if (shape == OWN_KEY_TOO) {
        lock_request_add(&client->lock, span_of(2 + number, 2 + number));
    }
    return client;
}

TEST(a_queue_is_served_in_order_with_one_sleep_and_a_few_comparisons_each) {
    for (enum shape shape = ONE_KEY; shape <= MIXED; shape++) {
        struct client *queue[QUEUE_LENGTH];
        struct client *holder = hold(client_new(HOT, HOT));
        locks.comparisons = 0;
        turns = 0;
        for (int i = 0; i < QUEUE_LENGTH; i++) {
            queue[i] = queue_up(hot_client(shape, i));
        }
        let_go(holder);
        for (int i = 0; i < QUEUE_LENGTH; i++) {
            assert_int_equal(finish(queue[i])->turn, i + 1);
            assert_int_equal(queue[i]->op.counts.parks, 1);
        }
        assert_in_range(locks.comparisons, QUEUE_LENGTH, 4 * QUEUE_LENGTH);
    }
}

TEST(writers_of_other_keys_do_not_search_the_queue) {
    struct client *queue[QUEUE_LENGTH];
    struct client *holder = hold(client_new(HOT, HOT));
    for (int i = 0; i < QUEUE_LENGTH; i++) {
        queue[i] = queue_up(client_new(HOT, HOT));
    }
    uint64_t before = read_count(&locks.comparisons);
    for (int key = HOT + 1; key < KEY_COUNT; key++) {
        let_go(hold(client_new(key, key)));
    }
    assert_true(read_count(&locks.comparisons) - before < KEY_COUNT * QUEUE_LENGTH / 16);
    let_go(holder);
    for (int i = 0; i < QUEUE_LENGTH; i++) {
        finish(queue[i]);
    }
}

TEST(a_kill_or_a_time_limit_ends_a_wait_and_the_queue_closes_up) {
    struct client *holder = hold(client_new(0, 0));
    struct client *first = queue_up(client_new(0, 0));
    struct client *killed = queue_up(client_new(0, 1));
    struct client *freed = queue_up(client_new(1, 1));
    struct client *late = client_new(0, 0);
    late->op.deadline_us = clock_steady_us() + 20000;
    queue_up(late);
    struct client *last = queue_up(client_new(0, 0));
    assert_int_equal(finish(late)->err.code, ERROR_MAX_TIME_MS_EXPIRED);
    assert_int_equal(turns, 0);
    assert_true(operations_kill(registry, killed->op.status.id));
    assert_int_equal(finish(killed)->err.code, ERROR_INTERRUPTED);
    assert_int_equal(finish(freed)->turn, 1);
    let_go(holder);
    assert_int_equal(finish(first)->turn, 2);
    assert_int_equal(finish(last)->turn, 3);
}

TEST(a_shutdown_ends_a_wait) {
    struct client *holder = hold(client_new(0, 0));
    struct client *waiter = queue_up(client_new(0, 0));
    operations_shut_down(registry);
    assert_int_equal(finish(waiter)->err.code, ERROR_INTERRUPTED_AT_SHUTDOWN);
    let_go(holder);
}

TEST(a_waiter_follows_holders_that_grow_and_shrink) {
    struct client *shrinking = hold(client_new(0, 5));
    struct client *growing = hold(client_new(9, 9));
    struct client *overtaken = queue_up(client_new(5, 6));
    struct client *freed = queue_up(client_new(4, 4));
    assert_int_equal(lock_try_span(&locks, &growing->lock, span_of(6, 6)), LOCK_TAKEN);
    lock_narrow(&locks, &shrinking->lock, span_of(3, 3).last);
    assert_int_equal(finish(freed)->turn, 1);
    assert_false(overtaken->lock.granted);
    let_go(growing);
    assert_int_equal(finish(overtaken)->turn, 2);
    let_go(shrinking);
}

TEST(a_waiting_sweep_keeps_later_writers_off_its_deadlines) {
    struct client *writer = hold(client_new(0, 0));
    assert_true(lock_try_touch(&locks, &writer->lock, 50));
    struct client *sweep = client_new(9, 9);
    sweep->lock.sweeps_ms = 100;
    queue_up(sweep);
    assert_false(lock_try_touch(&locks, &writer->lock, 40));
    struct client *other = hold(client_new(1, 1));
    assert_false(lock_try_touch(&locks, &other->lock, 100));
    assert_true(lock_try_touch(&locks, &other->lock, 101));
    struct client *later = client_new(2, 2);
    later->lock.touches_ms = 100;
    queue_up(later);
    let_go(writer);
    assert_int_equal(finish(sweep)->turn, 1);
    assert_int_equal(finish(later)->turn, 2);
    let_go(other);
}

static sem_t stalled, resumed;

static void stall(UNUSED int signal) {
    sem_post(&stalled);
    sem_wait(&resumed);
}

/* A client that has been granted key 0, and does not wake until `resumed` is posted. */
static struct client *slow_to_wake(void) {
    sem_init(&stalled, 0, 0);
    sem_init(&resumed, 0, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stall}, NULL);
    struct client *holder = hold(client_new(0, 0));
    struct client *sleeper = queue_up(client_new(0, 0));
    pthread_kill(sleeper->thread, SIGUSR1);
    sem_wait(&stalled);
    let_go(holder);
    return sleeper;
}

TEST(a_key_is_lent_until_its_owner_wakes_and_to_one_at_a_time) {
    struct client *lender = slow_to_wake();
    struct client *wide = queue_up(client_new(0, 1));
    let_go(hold(client_new(0, 0)));
    struct client *borrower = hold(client_new(0, 0));
    struct client *last = queue_up(client_new(0, 0));
    sem_post(&resumed);
    while (read_count((const uint64_t *)&lender->op.counts.parks) < 2) {
        usleep(100);
    }
    assert_int_equal(turns, 0);
    let_go(borrower);
    assert_int_equal(finish(lender)->turn, 1);
    assert_int_equal(finish(wide)->turn, 2);
    assert_int_equal(finish(last)->turn, 3);
}

TEST(a_lender_that_is_killed_leaves_the_key_with_its_borrower) {
    struct client *lender = slow_to_wake();
    struct client *borrower = hold(client_new(0, 0));
    struct client *next = queue_up(client_new(0, 0));
    assert_true(operations_kill(registry, lender->op.status.id));
    sem_post(&resumed);
    assert_int_equal(finish(lender)->err.code, ERROR_INTERRUPTED);
    assert_false(next->lock.granted);
    let_go(borrower);
    assert_int_equal(finish(next)->turn, 1);
}

#define LOCK_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        LOCK_TEST(a_queue_is_served_in_order_with_one_sleep_and_a_few_comparisons_each),
        LOCK_TEST(writers_of_other_keys_do_not_search_the_queue),
        LOCK_TEST(a_kill_or_a_time_limit_ends_a_wait_and_the_queue_closes_up),
        LOCK_TEST(a_shutdown_ends_a_wait),
        LOCK_TEST(a_waiter_follows_holders_that_grow_and_shrink),
        LOCK_TEST(a_waiting_sweep_keeps_later_writers_off_its_deadlines),
        LOCK_TEST(a_key_is_lent_until_its_owner_wakes_and_to_one_at_a_time),
        LOCK_TEST(a_lender_that_is_killed_leaves_the_key_with_its_borrower),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
