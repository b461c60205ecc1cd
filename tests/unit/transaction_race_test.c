/* Threads move money in transactions and outside them, while the main thread reads snapshots, changes indexes and ends
 * their sessions. */
#include "base/thread.h"
#include "command/core/transactions.h"
#include "doc/builder.h"
#include "support/served.h"

enum { ACCOUNTS = 4, TRANSFERRERS = 3, WANTED_OF_EACH = 60 };

struct bank {
    struct service *service;
    struct slice debits[ACCOUNTS], credits[ACCOUNTS], note, commit, tip;
    atomic_bool over;
    atomic_int commits, conflicts, tips, wrong_code;
};

struct teller {
    struct bank *bank;
    uint8_t number;
    pthread_t thread;
};

/* The code of the reply, or 0. */
static int send(struct client *client, struct slice command) {
    struct slice reply = client_run(client, &(struct client_input){.body = command});
    struct value code = document_get(reply, "code");
    int result = !value_is_missing(document_get(reply, "writeErrors")) ? -1 : value_is_missing(code) ? 0 : code.int32;
    client_release_reply(client);
    return result;
}

static void *transfer(void *argument) {
    struct teller *teller = argument;
    struct bank *bank = teller->bank;
    struct client *client = client_open(bank->service, "teller", true);
    struct arena arena = {0};
    uint64_t seed = teller->number;
    for (int64_t number = 1; !bank->over; number++) {
        struct slice steps[] = {bank->debits[random_below(&seed, ACCOUNTS)], bank->note,
                                bank->credits[random_below(&seed, ACCOUNTS)], bank->commit};
        int code = 0;
        for (size_t i = 0; code == 0 && i < COUNT_OF(steps); i++) {
            code = send(client, served_in_transaction(&arena, steps[i], teller->number, number, i == 0));
        }
        bank->commits += code == 0;
        bank->conflicts += code == ERROR_WRITE_CONFLICT;
        if (code != 0 && code != ERROR_WRITE_CONFLICT && code != ERROR_NO_SUCH_TRANSACTION &&
            code != ERROR_INTERRUPTED) {
            bank->wrong_code = code;
        }
        arena_reset(&arena);
    }
    arena_free(&arena);
    client_close(client);
    return NULL;
}

static void *tip(void *argument) {
    struct bank *bank = argument;
    struct client *client = client_open(bank->service, "tipper", true);
    while (!bank->over) {
        int code = send(client, bank->tip);
        bank->tips += code == 0;
        if (code != 0) {
            bank->wrong_code = code;
        }
    }
    client_close(client);
    return NULL;
}

/* On a snapshot. Each transfer adds one to `debits`, and one note. Returns the sums. */
static struct slice audit(struct served *served) {
    struct slice reply = served_run(
        served, json("{'aggregate': 'c', 'readConcern': {'level': 'snapshot'}, 'cursor': {}, 'pipeline': ["
                     "{'$unionWith': 'notes'}, {'$group': {'_id': 0, 'balance': {'$sum': '$balance'}, "
                     "'debits': {'$sum': '$debits'}, 'notes': {'$sum': '$note'}, 'tips': {'$sum': '$tips'}}}]}"));
    struct slice sums = document_at(document_get(document_get(reply, "cursor").bytes, "firstBatch").bytes, 0).bytes;
    assert_int_equal(document_get(sums, "balance").int32, 0);
    assert_int_equal(document_get(sums, "debits").int32, document_get(sums, "notes").int32);
    return sums;
}

static struct slice increment(int id, const char *amounts) {
    return json("{'update': 'c', 'updates': [{'q': {'_id': %d}, 'u': {'$inc': %s}}], '$db': 'test'}", id, amounts);
}

TEST(no_transfer_is_torn_lost_or_doubled) {
    struct served *served = served_open();
    struct bank bank = {.service = served->service,
                        .note = json("{'insert': 'notes', 'documents': [{'note': 1}], '$db': 'test'}"),
                        .commit = json("{'commitTransaction': 1, '$db': 'admin'}"),
                        .tip = increment(0, "{'tips': 1}")};
    for (int id = 0; id < ACCOUNTS; id++) {
        served_run(served, json("{'insert': 'c', 'documents': [{'_id': %d}]}", id));
        bank.debits[id] = increment(id, "{'balance': -1, 'debits': 1}");
        bank.credits[id] = increment(id, "{'balance': 1}");
    }
    struct teller tellers[TRANSFERRERS];
    for (int i = 0; i < TRANSFERRERS; i++) {
        tellers[i] = (struct teller){&bank, (uint8_t)i};
        assert_ok(thread_start(&tellers[i].thread, "teller", transfer, &tellers[i], &err));
    }
    pthread_t tipper;
    assert_ok(thread_start(&tipper, "tipper", tip, &bank, &err));
    for (int round = 0; bank.wrong_code == 0 && (round < WANTED_OF_EACH || bank.commits < WANTED_OF_EACH ||
                                                 bank.conflicts < WANTED_OF_EACH || bank.tips < WANTED_OF_EACH);
         round++) {
        audit(served);
        if (round % 20 == 5) {
            served_run(served, json("{'createIndexes': 'c', 'indexes': [{'key': {'balance': 1}, 'name': 'b'}]}"));
        } else if (round % 20 == 10) {
            transactions_end_session(bank.service->transactions, (uint8_t[SESSION_ID_SIZE]){0});
        } else if (round % 20 == 15) {
            served_run(served, json("{'dropIndexes': 'c', 'index': 'b'}"));
        }
    }
    bank.over = true;
    for (int i = 0; i < TRANSFERRERS; i++) {
        pthread_join(tellers[i].thread, NULL);
    }
    pthread_join(tipper, NULL);
    assert_int_equal(bank.wrong_code, 0);
    struct slice sums = audit(served);
    assert_int_equal(document_get(sums, "notes").int32, bank.commits);
    assert_int_equal(document_get(sums, "tips").int32, bank.tips);
    served_close(served);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_transfer_is_torn_lost_or_doubled)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
