/* A member's life: opening, joining a set, its state, and closing. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/logger.h"
#include "base/memory.h"
#include "doc/validate.h"
#include "log/internal.h"
#include "log/link.h"
#include "store/view.h"

enum {
    CAUSAL_WAIT_MAX_S = 30,
    FOUNDING_FILES = 2,              /* Of a new log: its metadata and its first entry. */
    TOPOLOGY_WAIT_SLICE_US = 200000, /* Each client keeps a connection waiting, so they look for a kill seldom. */
};

static struct replica_paths paths_in(const struct directory *directory, struct arena *arena) {
    const char *folder = arena_format(arena, "%s/replica", directory->path);
    return (struct replica_paths){
        .folder = folder,
        .identity = arena_format(arena, "%s/identity", folder),
        .log = arena_format(arena, "%s/log", folder),
        .outgoing = arena_format(arena, "%s/outgoing", folder),
        .incoming = arena_format(arena, "%s/incoming", folder),
        .source = arena_format(arena, "%s/source", folder),
        .ready = arena_format(arena, "%s/ready", folder),
    };
}

static uint64_t identity_checksum(const struct identity *identity) {
    return XXH3_64bits_withSeed(identity->host, strlen(identity->host), identity->id * 3 + identity->set_id);
}

/* A join that was cut short leaves no identity, and a log that has not been used. Older files have no checksum. */
static bool decode_identity(const struct replica_paths *paths, struct slice stored, struct arena *arena,
                            struct identity *out) {
    struct error err;
    if (stored.size == 0) {
        struct file_list log = {0};
        return !files_list(paths->log, arena, &log, &err) || log.count <= FOUNDING_FILES;
    }
    if (!document_validate(stored, &err)) {
        return false;
    }
    *out = (struct identity){.id = link_number(stored, "id"), .set_id = link_number(stored, "setId")};
    snprintf(out->host, sizeof out->host, "%s", link_text(stored, "host"));
    uint64_t checksum = link_number(stored, "checksum");
    return out->id != 0 && out->set_id != 0 && (checksum == 0 || checksum == identity_checksum(out));
}

/* Leaves *out zeroed if the directory has joined no set. */
static bool load_identity(const struct replica_paths *paths, const char *name, struct identity *out,
                          struct error *err) {
    struct arena arena = {0};
    struct slice stored;
    *out = (struct identity){0};
    bool ok = files_read(paths->identity, &arena, &stored, err) &&
              (decode_identity(paths, stored, &arena, out) ||
               files_fail_damaged(err, "\"%s\" is missing or damaged", paths->identity));
    if (ok && stored.size > 0) {
        const char *joined = link_text(stored, "set");
        ok = (name != NULL && strcmp(name, joined) == 0) ||
             error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG,
                       "the data belongs to replica set \"%s\"; start with that name as --replSet or, to take the data "
                       "out of the set for good, remove \"%s\"",
                       joined, paths->folder);
    }
    arena_free(&arena);
    return ok;
}

static bool save_identity(struct replica *replica, const struct identity *identity, struct error *err) {
    struct arena arena = {0};
    struct builder stored = builder_document(&arena);
    builder_add(&stored, "set", value_text(replica->options.name));
    builder_add(&stored, "host", value_text(identity->host));
    link_add_number(&stored, "id", identity->id);
    link_add_number(&stored, "setId", identity->set_id);
    link_add_number(&stored, "checksum", identity_checksum(identity));
    bool ok = files_replace(replica->paths.identity, builder_finish(&stored), err);
    arena_free(&arena);
    return ok;
}

bool replica_prepare_directory(const struct directory *directory, const char *name, struct error *err) {
    struct arena arena = {0};
    struct replica_paths paths = paths_in(directory, &arena);
    struct identity identity;
    bool ok = load_identity(&paths, name, &identity, err);
    if (ok && files_exist(paths.ready)) {
        ok = directory_replace_store(directory, paths.ready, err);
    }
    arena_free(&arena);
    return ok;
}

bool replica_random_id(uint64_t *out, struct error *err) {
    if (getrandom(out, sizeof *out, 0) != sizeof *out) {
        return error_set(err, ERROR_INTERNAL, "the system gave no random bytes for an id");
    }
    *out |= 1;
    return true;
}

static enum member_state judge_state(const struct replica *replica) {
    if (replica->identity.set_id == 0) {
        return MEMBER_STARTUP;
    }
    if (!replica->has_base || replica->copy_source[0] != '\0') {
        return MEMBER_COPYING;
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

/* A store keeps the position of a set that it was taken out of. That is no base for another, but time goes on. */
static bool load_base(struct replica *replica, uint64_t set_id, struct error *err) {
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

bool replica_open(const struct replica_options *options, struct replica **out, struct error *err) {
    struct replica *replica = *out = memory_zeroed(sizeof *replica);
    replica->options = *options;
    replica->paths = paths_in(options->directory, &replica->arena);
    replica->started_us = clock_steady_us();
    replica->checkpoint = checkpoint_new(replica);
    pthread_mutex_init(&replica->admin_mutex, NULL);
    pthread_mutex_init(&replica->mutex, NULL);
    pthread_cond_init(&replica->changed, NULL);
    pthread_cond_init(&replica->published, NULL);
    struct identity *identity = &replica->identity;
    bool ok = load_identity(&replica->paths, options->name, identity, err) &&
              replica_random_id(&replica->topology.opening, err) &&
              (identity->id != 0 || replica_random_id(&identity->id, err)) &&
              files_remove_folder(replica->paths.outgoing, err) && load_base(replica, identity->set_id, err);
    replica_publish(replica);
    return ok;
}

bool replica_start(struct replica *replica, struct error *err) {
    return applier_start(replica, err) && keeper_start(replica, err) &&
           (replica->identity.set_id == 0 || consensus_start(replica, err));
}

void replica_close(struct replica *replica) {
    if (replica == NULL) {
        return;
    }
    replica->stopping = true;
    keeper_stop(replica->keeper);
    consensus_stop(replica->consensus);
    applier_stop(replica->applier);
    consensus_free(replica->consensus);
    keeper_free(replica->keeper);
    checkpoint_free(replica->checkpoint);
    arena_free(&replica->arena);
    free(replica);
}

static bool store_foundation(struct replica *replica, uint64_t set_id, const struct set_config *config,
                             struct error *err) {
    struct arena arena = {0};
    struct store_batch *batch = store_batch_new(replica->options.store);
    position_stage(batch, (struct position){.set_id = set_id, .time = replica->applied_time});
    store_batch_put(batch, META_TABLE(META_REPLICA), CONFIG_KEY, config_encode(config, &arena));
    bool ok = store_write(replica->options.store, batch, err) && load_base(replica, set_id, err);
    store_batch_free(batch);
    arena_free(&arena);
    return ok;
}

/* The identity is written last: until then a restart finds a server that has joined nothing. */
bool replica_join(struct replica *replica, uint64_t set_id, const char *host, const struct set_config *founding,
                  struct error *err) {
    struct identity identity = replica_identity(replica);
    bool is_new = identity.set_id == 0;
    identity.set_id = set_id;
    snprintf(identity.host, sizeof identity.host, "%s", host);
    if (is_new &&
        !(files_make_folder(replica->paths.folder, err) && files_sync(replica->options.directory->path, err) &&
          consensus_prepare(replica, &identity, founding != NULL, err) &&
          (founding == NULL || store_foundation(replica, set_id, founding, err)))) {
        return false;
    }
    if (!save_identity(replica, &identity, err)) {
        return false;
    }
    pthread_mutex_lock(&replica->mutex);
    replica->identity = identity;
    replica_publish(replica);
    pthread_mutex_unlock(&replica->mutex);
    logger_write(LOGGER_INFO, "REPL", "a member of \"%s\" as %s", replica->options.name, host);
    return replica->consensus != NULL || consensus_start(replica, err);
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
    if (replica->leading_term == 0 || out->state == MEMBER_PRIMARY) {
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
    return error_set(err, ERROR_NOT_WRITABLE_PRIMARY, "this member is not the primary; connect to the whole set");
}

bool replica_commit(struct replica *replica, struct operation *op, struct store_batch *batch, struct error *err) {
    return proposals_commit(replica, op, batch, false, err);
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
