/* Becoming a member of a set. */
#include <stdio.h>

#include "base/files.h"
#include "base/logger.h"
#include "log/set/membership.h"

static bool store_foundation(struct replica *replica, uint64_t set_id, const struct set_config *config,
                             struct error *err) {
    struct arena arena = {0};
    struct store_batch *batch = admin_config_batch(replica, config, &arena);
    position_stage(batch, (struct position){.set_id = set_id, .time = replica->applied_time});
    bool ok = store_write(replica->options.store, batch, err) && replica_load_base(replica, set_id, err);
    store_batch_free(batch);
    arena_free(&arena);
    return ok;
}

/* The identity is written last: until then a restart finds a server that has joined nothing. */
bool replica_join(struct replica *replica, uint64_t set_id, struct era era, const char *host,
                  const struct set_config *founding, struct error *err) {
    struct identity identity = replica_identity(replica);
    bool is_new = identity.set_id == 0;
    identity.set_id = set_id;
    identity.era = era;
    snprintf(identity.host, sizeof identity.host, "%s", host);
    if (is_new &&
        !(files_make_folder(replica->paths.folder, err) && files_sync(replica->options.directory->path, err) &&
          replica->options.backend->prepare(replica, &identity, founding != NULL, err) &&
          (founding == NULL || store_foundation(replica, set_id, founding, err)))) {
        return false;
    }
    if (!identity_save(replica, &identity, err)) {
        return false;
    }
    pthread_mutex_lock(&replica->mutex);
    replica->identity = identity;
    replica_publish(replica);
    pthread_mutex_unlock(&replica->mutex);
    logger_write(LOGGER_INFO, "REPL", "a member of \"%s\" as %s", replica->options.name, host);
    return replica->consensus != NULL || replica->options.backend->start(replica, err);
}
