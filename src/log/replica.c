#include "log/replica.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/memory.h"
#include "log/apply/applier.h"
#include "log/copy/copy.h"
#include "log/gossip/gossip.h"
#include "log/set/membership.h"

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

bool replica_prepare_directory(const struct directory *directory, const char *name, struct error *err) {
    struct arena arena = {0};
    struct replica_paths paths = paths_in(directory, &arena);
    struct identity identity;
    bool ok = identity_load(&paths, name, &identity, err);
    if (ok && files_exist(paths.ready)) {
        ok = directory_replace_store(directory, paths.ready, err);
    }
    arena_free(&arena);
    return ok;
}

bool replica_open(const struct replica_options *options, struct replica **out, struct error *err) {
    struct replica *replica = *out = memory_zeroed(sizeof *replica);
    replica->options = *options;
    replica->paths = paths_in(options->directory, &replica->arena);
    replica->started_us = clock_steady_us();
    replica->topology.opening = replica_random_id();
    replica->gossip = gossip_new(replica);
    replica->checkpoint = checkpoint_new(replica);
    pthread_mutex_init(&replica->admin_mutex, NULL);
    pthread_mutex_init(&replica->wake_mutex, NULL);
    pthread_cond_init(&replica->woken, NULL);
    pthread_mutex_init(&replica->mutex, NULL);
    pthread_cond_init(&replica->changed, NULL);
    pthread_cond_init(&replica->published, NULL);
    struct identity *identity = &replica->identity;
    bool ok = identity_load(&replica->paths, options->name, identity, err) &&
              files_remove_folder(replica->paths.outgoing, err) && replica_load_base(replica, identity->set_id, err) &&
              replica_load_erased(replica, err);
    identity->id = identity->id != 0 ? identity->id : replica_random_id();
    replica_publish(replica);
    return ok;
}

bool replica_start(struct replica *replica, struct error *err) {
    return gossip_start(replica->gossip, err) && applier_start(replica, err) && membership_start(replica, err) &&
           (replica->identity.set_id == 0 || replica->options.backend->start(replica, err));
}

void replica_close(struct replica *replica) {
    if (replica == NULL) {
        return;
    }
    replica->stopping = true;
    membership_stop(replica->membership);
    gossip_stop(replica->gossip);
    replica->options.backend->stop(replica->consensus);
    applier_stop(replica->applier);
    replica->options.backend->release(replica->consensus);
    gossip_free(replica->gossip);
    checkpoint_free(replica->checkpoint);
    arena_free(&replica->arena);
    free(replica);
}

bool replica_commit(struct replica *replica, struct operation *op, struct store_batch *batch, struct error *err) {
    return replica->options.backend->commit(replica, op, batch, false, err);
}
