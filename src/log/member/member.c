/* A member's state: publishing it, reading it, and waiting for it to change. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/logger.h"
#include "log/member/state.h"
#include "store/view.h"

enum {
    CAUSAL_WAIT_MAX_S = 30,
    TOPOLOGY_WAIT_SLICE_US = 200000, /* Each client keeps a connection waiting, so they look for a kill seldom. */
};

uint64_t replica_random_id(void) {
    uint64_t id = 0;
    arc4random_buf(&id, sizeof id);
    return id | 1;
}

static enum member_state judge_state(const struct replica *replica) {
    if (replica->identity.set_id == 0) {
        return MEMBER_STARTUP;
    }
    if (!replica->has_base || replica->copy_source[0] != '\0') {
        return MEMBER_COPYING;
    }
    if (replica->is_cut_off) {
        return MEMBER_REMOVED;
    }
    if (replica->leading_term != 0 && replica->serving_term == replica->leading_term) {
        return MEMBER_PRIMARY;
    }
    return config_find(&replica->config, replica->identity.host) != NULL ? MEMBER_SECONDARY : MEMBER_REMOVED;
}

void replica_publish(struct replica *replica) {
    operations_set_term(replica->options.operations,
                        replica->open_term == replica->leading_term ? replica->open_term : 0);
    enum member_state state = judge_state(replica);
    enum member_state before = atomic_exchange(&replica->state, state);
    if (state != before && (state == MEMBER_PRIMARY || before == MEMBER_PRIMARY)) {
        logger_write(LOGGER_INFO, "REPL", "%s primary in term %" PRIu64, state == MEMBER_PRIMARY ? "now" : "no longer",
                     replica->term);
    }
    replica->topology.counter++;
    pthread_cond_broadcast(&replica->published);
    pthread_cond_broadcast(&replica->changed);
}

bool replica_load_config(struct replica *replica, struct error *err) {
    struct arena arena = {0};
    struct slice stored;
    struct set_config config;
    bool ok =
        store_get(store_latest(replica->options.store), META_TABLE(META_REPLICA), CONFIG_KEY, &arena, &stored, err) &&
        config_parse(stored, &config, err);
    if (ok) {
        pthread_mutex_lock(&replica->mutex);
        replica->config = config;
        replica_publish(replica);
        pthread_mutex_unlock(&replica->mutex);
    }
    arena_free(&arena);
    return ok;
}

/* A store that was taken out of a set keeps its old position. Its index means nothing in another set, but its time is
 * kept, so that times never go back. */
bool replica_load_base(struct replica *replica, uint64_t set_id, struct error *err) {
    struct position position;
    if (!position_load(replica->options.store, &position, err)) {
        return false;
    }
    replica->applied_time = replica->visible_time = position.time;
    if (set_id == 0 || position.set_id != set_id) {
        return true;
    }
    replica->base_index = replica->applied_index = replica->synced_index = position.index;
    replica->has_base = true;
    return store_flush(replica->options.store, err) && replica_load_config(replica, err);
}

struct identity replica_identity(struct replica *replica) {
    pthread_mutex_lock(&replica->mutex);
    struct identity identity = replica->identity;
    pthread_mutex_unlock(&replica->mutex);
    return identity;
}

void replica_config(struct replica *replica, struct set_config *out) {
    pthread_mutex_lock(&replica->mutex);
    *out = replica->config;
    pthread_mutex_unlock(&replica->mutex);
}

bool replica_is_electable(struct replica *replica) {
    pthread_mutex_lock(&replica->mutex);
    bool is_electable = config_priority(&replica->config, replica->identity.host) > 0;
    pthread_mutex_unlock(&replica->mutex);
    return is_electable;
}

enum member_state replica_state(struct replica *replica) {
    return replica->state;
}

const char *replica_name(const struct replica *replica) {
    return replica->options.name;
}

void replica_view(struct replica *replica, struct replica_view *out) {
    pthread_mutex_lock(&replica->mutex);
    *out = (struct replica_view){.state = replica->state, .config = replica->config, .term = replica->term};
    memcpy(out->host, replica->identity.host, HOST_SIZE);
    const struct set_member *leader = config_find(&replica->config, replica->leader);
    bool is_caretaker = leader != NULL && leader->priority == 0;
    if (out->state == MEMBER_PRIMARY || (replica->leading_term == 0 && !is_caretaker)) {
        memcpy(out->primary, replica->leader, HOST_SIZE);
    }
    pthread_mutex_unlock(&replica->mutex);
}

struct topology replica_topology(struct replica *replica) {
    pthread_mutex_lock(&replica->mutex);
    struct topology topology = replica->topology;
    pthread_mutex_unlock(&replica->mutex);
    return topology;
}

bool replica_await_topology(struct replica *replica, struct operation *op, struct topology seen, int64_t timeout_ms,
                            struct error *err) {
    int64_t until_us = clock_steady_us() + timeout_ms * 1000;
    bool ok = true;
    pthread_mutex_lock(&replica->mutex);
    while (ok && replica->topology.opening == seen.opening && replica->topology.counter == seen.counter &&
           clock_steady_us() < until_us) {
        clock_wait_us(&replica->published, &replica->mutex,
                      min_int64(until_us - clock_steady_us(), TOPOLOGY_WAIT_SLICE_US));
        ok = operation_check_now(op, err);
    }
    pthread_mutex_unlock(&replica->mutex);
    return ok;
}

bool replica_fail_not_primary(struct error *err) {
    return error_set(err, ERROR_NOT_WRITABLE_PRIMARY, "not primary (not master): connect to the whole set");
}

uint64_t replica_time(const struct replica *replica) {
    return replica->visible_time;
}

uint64_t replica_applied_time(const struct replica *replica) {
    return replica->applied_time;
}

bool replica_await_entry(struct replica *replica, struct operation *op, uint64_t seen, int64_t until_us,
                         struct error *err) {
    bool ok = true;
    pthread_mutex_lock(&replica->mutex);
    while (ok && replica->applied_time == seen && clock_steady_us() < until_us) {
        ok = operation_sleep(op, &replica->changed, &replica->mutex, until_us, err);
    }
    pthread_mutex_unlock(&replica->mutex);
    return ok;
}

bool replica_await_time(struct replica *replica, struct operation *op, uint64_t time, struct error *err) {
    if (replica->applied_time >= time) {
        return true;
    }
    int64_t until_us = clock_steady_us() + CAUSAL_WAIT_MAX_S * 1000000;
    bool ok = true;
    pthread_mutex_lock(&replica->mutex);
    while (ok && replica->applied_time < time) {
        ok = operation_wait(op, &replica->changed, &replica->mutex, err) &&
             (clock_steady_us() < until_us ||
              error_set(err, ERROR_EXCEEDED_TIME_LIMIT,
                        "this member has not reached afterClusterTime in %d s; see rs.status()", CAUSAL_WAIT_MAX_S));
    }
    pthread_mutex_unlock(&replica->mutex);
    return ok;
}

bool replica_check_space(const struct replica *replica, enum disk_purpose use, struct error *err) {
    return use >= replica->first_use_with_space || replica->state != MEMBER_PRIMARY ||
           error_set(err, ERROR_OUT_OF_DISK_SPACE,
                     "too many members of the set have a full disk for a majority to store this write; see their logs. "
                     "Writing resumes by itself when they have space");
}

void replica_wake_membership(struct replica *replica) {
    pthread_mutex_lock(&replica->wake_mutex);
    replica->is_woken = true;
    pthread_cond_signal(&replica->woken);
    pthread_mutex_unlock(&replica->wake_mutex);
}

struct builder request_begin(struct replica *replica, const char *what, struct arena *arena) {
    struct identity identity = replica_identity(replica);
    struct builder request = builder_document(arena);
    builder_add(&request, "ask", value_text(what));
    builder_add(&request, "set", value_text(replica->options.name));
    builder_add(&request, "from", value_text(identity.host));
    link_add_number(&request, "id", identity.id);
    link_add_number(&request, "setId", identity.set_id);
    era_add(&request, &identity.era);
    return request;
}

bool request_once(struct replica *replica, const char *host, struct builder *request, struct slice *reply,
                  struct error *err) {
    int socket = -1;
    if (!link_dial(replica->options.guard, host, &socket, err)) {
        return false;
    }
    struct arena *arena = request->bytes.arena;
    bool ok = link_call(socket, builder_finish(request), arena, reply, err);
    close(socket);
    return ok;
}
