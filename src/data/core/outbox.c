#include "data/core/outbox.h"

#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"
#include "data/core/state.h"
#include "store/events.h"
#include "store/replay.h"

enum {
    TURN_ITEMS_MAX = 4096,
    TURN_BYTES_MAX = 2 * MIB, /* OUTBOX-4 */
    CONGESTED_BYTES = 16 * MIB,
    CONGESTED_MESSAGES = 256 * 1024,
    LOOK_AGAIN_US = 100 * 1000,
    REST_US = 1000 * 1000,
};

struct message {
    uint64_t number;
    uint32_t count; /* Of the items that are yet to be delivered. */
    uint32_t delivered;
    size_t bytes;
    int64_t since_ms; /* The least of its own and those behind it in the queue. */
    struct outbox_queue *queue;
    struct message *prev, *next;
    UT_hash_handle hh;
};

struct outbox_queue {
    struct buffer route; /* Its key. */
    struct outbox_status status;
    struct message *messages;
    size_t message_count;
    bool is_taken;
    uint64_t failure_number;
    int64_t rests_until_us;
    struct outbox_queue *prev, *next;
    UT_hash_handle hh;
};

struct pause {
    struct outbox *outbox;
    const char *ns;
    struct pause *prev, *next;
};

struct outbox {
    struct engine *engine;
    _Atomic uint64_t last_number;
    pthread_mutex_t mutex; /* Guards the rest. */
    pthread_cond_t has_work;
    pthread_cond_t turn_ended;
    struct message *by_number;
    struct outbox_queue *by_route;
    struct pause *pauses;
    struct outbox_queue *queues; /* The one that was served last comes last. */
    uint64_t failures;
    bool has_stopped;
};

static struct message *find_message(const struct outbox *outbox, uint64_t number) {
    struct message *message = NULL;
    HASH_FIND(hh, outbox->by_number, &number, sizeof number, message);
    return message;
}

static void note_cascade(struct engine *engine, const struct outbox_route *route) {
    struct collection *source = catalog_find_id(engine, route->source);
    struct collection *target = catalog_find(engine, route->target_ns);
    if (source != NULL) {
        source->has_cascaded = true;
    }
    if (target != NULL) {
        target->moves.is_cascade_target = true;
    }
    collection_release(target);
    collection_release(source);
}

static struct outbox_queue *ensure_queue(struct outbox *outbox, struct slice route) {
    struct outbox_queue *queue = NULL;
    HASH_FIND(hh, outbox->by_route, route.data, route.size, queue);
    if (queue != NULL) {
        return queue;
    }
    queue = memory_zeroed(sizeof *queue);
    buffer_add(&queue->route, route);
    queue->status.route = outbox_route_decode(buffer_slice(&queue->route));
    HASH_ADD_KEYPTR(hh, outbox->by_route, queue->route.data, queue->route.size, queue);
    DL_APPEND(outbox->queues, queue);
    if (queue->status.route.kind == RULE_CASCADE) {
        note_cascade(outbox->engine, &queue->status.route);
    }
    return queue;
}

static void free_if_idle(struct outbox *outbox, struct outbox_queue *queue) {
    if (queue->messages == NULL && !queue->is_taken) {
        HASH_DEL(outbox->by_route, queue);
        DL_DELETE(outbox->queues, queue);
        buffer_free(&queue->route);
        free(queue);
    }
}

static void remove_message(struct outbox *outbox, struct message *message) {
    ASSERT(outbox->by_number != NULL);
    struct outbox_queue *queue = message->queue;
    queue->status.documents -= message->count;
    queue->status.bytes -= (int64_t)message->bytes;
    HASH_DEL(outbox->by_number, message);
    DL_DELETE(queue->messages, message);
    queue->message_count--;
    free(message);
    free_if_idle(outbox, queue);
}

static void add_message(struct outbox *outbox, uint64_t number, struct slice value) {
    struct outbox_message stored = outbox_message_decode(value);
    struct outbox_queue *queue = ensure_queue(outbox, stored.route);
    struct message *message = memory_resize(NULL, sizeof *message);
    *message = (struct message){number, stored.count, 0, value.size, stored.since_ms, queue};
    HASH_ADD(hh, outbox->by_number, number, sizeof number, message);
    DL_APPEND(queue->messages, message);
    queue->message_count++;
    for (; message != queue->messages && message->prev->since_ms > stored.since_ms; message = message->prev) {
        message->prev->since_ms = stored.since_ms;
    }
    queue->status.documents += stored.count;
    queue->status.bytes += (int64_t)value.size;
    for (uint64_t last = outbox->last_number;
         last < number && !atomic_compare_exchange_weak(&outbox->last_number, &last, number);) {
    }
}

static void apply(struct outbox *outbox, const struct store_change *change) {
    uint64_t number = 0;
    bool is_message = outbox_key_read(change->key, OUTBOX_MESSAGE, &number);
    struct message *known =
        is_message || outbox_key_read(change->key, OUTBOX_PROGRESS, &number) ? find_message(outbox, number) : NULL;
    if (is_message && known != NULL) {
        remove_message(outbox, known);
    }
    if (is_message && change->kind == STORE_PUT) {
        add_message(outbox, number, change->value);
        pthread_cond_signal(&outbox->has_work);
    } else if (known != NULL && change->kind == STORE_PUT) {
        uint32_t more = load_le32(change->value.data) - known->delivered;
        known->delivered += more;
        known->count -= more;
        known->queue->status.documents -= more;
    }
}

bool outbox_open(struct engine *engine, struct error *err) {
    struct outbox *outbox = engine->outbox = memory_resize(NULL, sizeof *outbox);
    *outbox = (struct outbox){.engine = engine,
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .has_work = PTHREAD_COND_INITIALIZER,
                              .turn_ended = PTHREAD_COND_INITIALIZER};
    struct store_iterator *iterator =
        store_iterate(store_latest(engine->store),
                      (struct store_range){STORE_OUTBOX_TABLE, OUTBOX_KEY(OUTBOX_MESSAGE, 0)}, STORE_FORWARD_ONCE);
    struct store_item item;
    bool ok = true;
    while ((ok = store_next(iterator, &item, err)) && item.key.data != NULL) {
        apply(outbox, &(struct store_change){STORE_PUT, STORE_OUTBOX_TABLE, item.key, item.value});
    }
    store_iterator_close(iterator);
    for (const struct outbox_queue *queue = outbox->queues; queue != NULL; queue = queue->next) {
        catalog_note_ids(engine, queue->status.route.source, NULL);
    }
    return ok;
}

void outbox_close(struct engine *engine) {
    struct outbox *outbox = engine->outbox;
    while (outbox != NULL && outbox->by_number != NULL) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see that the table's head moves on.
        remove_message(outbox, outbox->by_number);
    }
    free(outbox);
    engine->outbox = NULL;
}

uint64_t outbox_take_number(struct engine *engine) {
    return ++engine->outbox->last_number;
}

static void note_change(void *context, const struct store_change *change) {
    struct outbox *outbox = context;
    if (store_is_outbox(change->table) && change->key.data[0] != OUTBOX_MARKER) {
        pthread_mutex_lock(&outbox->mutex);
        apply(outbox, change);
        pthread_mutex_unlock(&outbox->mutex);
    }
}

void outbox_note_batch(struct engine *engine, const struct store_batch *batch) {
    store_batch_visit(batch, note_change, engine->outbox);
}

struct outbox_choice outbox_choose_all(struct engine *engine) {
    struct outbox *outbox = engine->outbox;
    pthread_mutex_lock(&outbox->mutex);
    struct outbox_choice choice = {
        .kinds = RULES_WITH_TARGETS, .last_number = outbox->last_number, .failures = outbox->failures};
    pthread_mutex_unlock(&outbox->mutex);
    return choice;
}

/* After a failure it takes one message, so that those ahead of the cause get through and each try is cheap. */
static void begin_turn(const struct outbox *outbox, struct outbox_queue *queue, struct outbox_turn *out) {
    size_t count_max = queue->status.failure.code != 0 ? 1 : OUTBOX_TURN_MESSAGES_MAX;
    size_t items = 0;
    size_t bytes = 0;
    queue->is_taken = true;
    out->queue = queue;
    out->count = 0;
    out->term = operations_term(outbox->engine->operations);
    for (const struct message *message = queue->messages;
         message != NULL && out->count < count_max && items < TURN_ITEMS_MAX && bytes < TURN_BYTES_MAX;
         message = message->next) {
        out->messages[out->count++] = (struct outbox_part){message->number, message->delivered, message->count};
        items += message->count;
        bytes += message->bytes;
    }
}

/* Commits can overtake each other, so a later number may stand ahead of one that is chosen. */
static bool holds_through(const struct outbox_queue *queue, uint64_t last_number) {
    const struct message *message = queue->messages;
    while (message != NULL && message->number > last_number) {
        message = message->next;
    }
    return message != NULL;
}

static bool is_chosen(const struct outbox_queue *queue, const struct outbox_choice *choice) {
    const struct outbox_route *route = &queue->status.route;
    return (choice->source == 0 || choice->source == route->source) && (choice->kinds & RULE_BIT(route->kind)) != 0 &&
           (choice->database == NULL || slice_is(catalog_database_of(route->ns), choice->database)) &&
           queue->failure_number <= choice->failures && holds_through(queue, choice->last_number);
}

bool outbox_await_turn(struct operation *op, struct engine *engine, const struct outbox_choice *choice,
                       struct outbox_turn *out, struct error *err) {
    struct outbox *outbox = engine->outbox;
    bool ok = true;
    out->queue = NULL;
    pthread_mutex_lock(&outbox->mutex);
    for (bool must_wait = true; ok && must_wait;) {
        struct outbox_queue *queue = outbox->queues;
        while (queue != NULL && !is_chosen(queue, choice)) {
            queue = queue->next;
        }
        must_wait = queue != NULL && queue->is_taken;
        if (must_wait) {
            ok = operation_wait(op, &outbox->turn_ended, &outbox->mutex, err);
        } else if (queue != NULL) {
            begin_turn(outbox, queue, out);
        }
    }
    pthread_mutex_unlock(&outbox->mutex);
    return ok;
}

static void end_pause(void *resource) {
    struct pause *pause = resource;
    pthread_mutex_lock(&pause->outbox->mutex);
    DL_DELETE(pause->outbox->pauses, pause);
    pthread_mutex_unlock(&pause->outbox->mutex);
}

void outbox_pause(struct engine *engine, const char *ns, struct arena *arena) {
    struct pause *pause = ARENA_NEW(arena, struct pause);
    *pause = (struct pause){engine->outbox, arena_copy_text(arena, slice_from_text(ns))};
    pthread_mutex_lock(&pause->outbox->mutex);
    DL_APPEND(pause->outbox->pauses, pause);
    pthread_mutex_unlock(&pause->outbox->mutex);
    arena_defer(arena, end_pause, pause);
}

static bool is_paused(const struct outbox *outbox, const struct outbox_queue *queue) {
    const struct pause *pause = outbox->pauses;
    while (pause != NULL && strcmp(pause->ns, queue->status.route.ns) != 0) {
        pause = pause->next;
    }
    return pause != NULL;
}

/* NULL if no queue can be served now. *count gets how many have no thread at work on them. */
static struct outbox_queue *find_ready(const struct outbox *outbox, size_t *count) {
    bool is_writable = engine_is_writable(outbox->engine);
    bool is_braked = horizon_mode(outbox->engine->horizon) == HORIZON_BRAKE;
    int64_t now_us = clock_steady_us();
    struct outbox_queue *ready = NULL;
    *count = 0;
    for (struct outbox_queue *queue = outbox->queues; queue != NULL; queue = queue->next) {
        *count += !queue->is_taken;
        if (ready == NULL && is_writable && !queue->is_taken && now_us >= queue->rests_until_us &&
            !(is_braked && queue->status.route.kind == RULE_CASCADE) && !is_paused(outbox, queue)) {
            ready = queue;
        }
    }
    return ready;
}

bool outbox_await_work(struct engine *engine, struct outbox_turn *out) {
    struct outbox *outbox = engine->outbox;
    struct outbox_queue *queue = NULL;
    size_t waiting = 0;
    pthread_mutex_lock(&outbox->mutex);
    while (!outbox->has_stopped && (queue = find_ready(outbox, &waiting)) == NULL) {
        if (waiting > 0) {
            clock_wait_us(&outbox->has_work, &outbox->mutex, LOOK_AGAIN_US);
        } else {
            pthread_cond_wait(&outbox->has_work, &outbox->mutex);
        }
    }
    if (queue != NULL) {
        begin_turn(outbox, queue, out);
    }
    if (waiting > 1) {
        pthread_cond_signal(&outbox->has_work); /* Another thread must watch the rest, as this turn may be long. */
    }
    pthread_mutex_unlock(&outbox->mutex);
    return queue != NULL;
}

void outbox_stop_work(struct engine *engine) {
    pthread_mutex_lock(&engine->outbox->mutex);
    engine->outbox->has_stopped = true;
    pthread_cond_broadcast(&engine->outbox->has_work);
    pthread_mutex_unlock(&engine->outbox->mutex);
}

bool outbox_end_turn(struct engine *engine, const struct outbox_turn *turn, const struct error *failure) {
    struct outbox *outbox = engine->outbox;
    struct outbox_queue *queue = turn->queue;
    pthread_mutex_lock(&outbox->mutex);
    bool is_news = failure != NULL && failure->code != queue->status.failure.code;
    queue->is_taken = false;
    queue->status.failure.code = 0;
    queue->rests_until_us = 0;
    if (failure != NULL) {
        error_fill(&queue->status.failure, failure->code, "%s", failure->message);
        queue->failure_number = ++outbox->failures;
        queue->rests_until_us = clock_steady_us() + (outbox_is_transient(failure) ? LOOK_AGAIN_US : REST_US);
    }
    pthread_cond_broadcast(&outbox->turn_ended);
    if (queue->messages != NULL) {
        DL_DELETE(outbox->queues, queue);
        DL_APPEND(outbox->queues, queue);
        pthread_cond_signal(&outbox->has_work);
    } else {
        free_if_idle(outbox, queue);
    }
    pthread_mutex_unlock(&outbox->mutex);
    return is_news;
}

bool outbox_is_congested(struct engine *engine, uint32_t source) {
    struct outbox *outbox = engine->outbox;
    bool is_congested = false;
    pthread_mutex_lock(&outbox->mutex);
    for (const struct outbox_queue *queue = outbox->queues; queue != NULL; queue = queue->next) {
        is_congested |= queue->status.route.source == source &&
                        (queue->message_count >= CONGESTED_MESSAGES ||
                         (queue->status.failure.code == 0 && queue->status.bytes >= CONGESTED_BYTES));
    }
    pthread_mutex_unlock(&outbox->mutex);
    return is_congested;
}

uint32_t outbox_cascade_target(struct engine *engine, struct slice key) {
    struct outbox *outbox = engine->outbox;
    uint64_t number = 0;
    if (!outbox_key_read(key, OUTBOX_MESSAGE, &number)) {
        return 0;
    }
    pthread_mutex_lock(&outbox->mutex);
    const struct message *message = find_message(outbox, number);
    const struct outbox_route *route = message != NULL ? &message->queue->status.route : NULL;
    struct collection *target =
        route != NULL && route->kind == RULE_CASCADE ? catalog_find(engine, route->target_ns) : NULL;
    pthread_mutex_unlock(&outbox->mutex);
    uint32_t id = target != NULL ? target->id : 0;
    collection_release(target);
    return id;
}

struct outbox_listing outbox_list(struct engine *engine, struct arena *arena) {
    struct outbox *outbox = engine->outbox;
    struct buffer list = {.arena = arena};
    pthread_mutex_lock(&outbox->mutex);
    for (const struct outbox_queue *queue = outbox->queues; queue != NULL; queue = queue->next) {
        if (queue->messages != NULL) {
            struct outbox_status status = queue->status;
            status.route = outbox_route_decode(arena_copy(arena, buffer_slice(&queue->route)));
            status.since_ms = queue->messages->since_ms;
            *BUFFER_PUSH(&list, struct outbox_status) = status;
        }
    }
    pthread_mutex_unlock(&outbox->mutex);
    return (struct outbox_listing){BUFFER_ITEMS(&list, struct outbox_status),
                                   BUFFER_COUNT(&list, struct outbox_status)};
}

int64_t outbox_oldest_ms(struct engine *engine, bool only_failing) {
    struct outbox *outbox = engine->outbox;
    int64_t oldest_ms = INT64_MAX;
    pthread_mutex_lock(&outbox->mutex);
    for (const struct outbox_queue *queue = outbox->queues; queue != NULL; queue = queue->next) {
        if (queue->messages != NULL && (!only_failing || queue->status.failure.code != 0)) {
            oldest_ms = min_int64(oldest_ms, queue->messages->since_ms);
        }
    }
    pthread_mutex_unlock(&outbox->mutex);
    return oldest_ms;
}
