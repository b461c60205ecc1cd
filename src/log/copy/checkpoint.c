/* The giving end of a copy: one checkpoint of the store, shared by all who are copying, and kept while they are. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/logger.h"
#include "base/memory.h"
#include "log/copy/copy.h"
#include "store/hold.h"
#include "store/replay.h"

/* From the last request: long enough for the other member to open its copy and ask for the log. */
enum { KEPT_US = 5000000 };

struct checkpoint {
    struct replica *replica;
    _Atomic int64_t leased_until_us;
    pthread_mutex_t mutex;  /* Guards the rest, and the folder. */
    uint64_t store_id;      /* Names this opening of the store, within which table files keep their names. */
    uint64_t number;        /* Of the checkpoint in the folder, or 0. */
    uint64_t index;         /* It has the entries up to here, at least. */
    struct store_hold hold; /* Lasts while the folder may exist. */
};

struct checkpoint *checkpoint_new(struct replica *replica) {
    struct checkpoint *checkpoint = memory_zeroed(sizeof *checkpoint);
    *checkpoint =
        (struct checkpoint){.replica = replica, .mutex = PTHREAD_MUTEX_INITIALIZER, .store_id = replica_random_id()};
    return checkpoint;
}

void checkpoint_free(struct checkpoint *checkpoint) {
    if (checkpoint != NULL) {
        checkpoint->leased_until_us = 0;
        checkpoint_drop_if_unused(checkpoint);
        store_hold_end(&checkpoint->hold);
        free(checkpoint);
    }
}

bool checkpoint_is_in_use(const struct checkpoint *checkpoint) {
    return clock_steady_us() < checkpoint->leased_until_us;
}

void checkpoint_drop_if_unused(struct checkpoint *checkpoint) {
    if (pthread_mutex_trylock(&checkpoint->mutex) != 0) {
        return;
    }
    struct error err;
    if (checkpoint->hold.store != NULL && !checkpoint_is_in_use(checkpoint)) {
        checkpoint->number = 0;
        if (files_remove_folder(checkpoint->replica->paths.outgoing, &err)) {
            store_hold_end(&checkpoint->hold);
        } else {
            logger_write(LOGGER_WARNING, "REPL", "%s", err.message);
        }
    }
    pthread_mutex_unlock(&checkpoint->mutex);
}

/* A checkpoint is of use only while the log reaches back to it. */
static bool refresh(struct checkpoint *checkpoint, struct error *err) {
    struct replica *replica = checkpoint->replica;
    if (!replica->has_base) {
        return error_set(err, ERROR_NOT_PRIMARY_OR_SECONDARY, "it has no data yet");
    }
    if (checkpoint->number != 0 && checkpoint->index >= replica->trimmed_index) {
        return true;
    }
    if (checkpoint->hold.store == NULL) {
        store_hold_begin(replica->options.store, &checkpoint->hold, "memberCopy", NULL);
    }
    checkpoint->number = 0;
    checkpoint->index = replica->applied_index;
    if (!files_remove_folder(replica->paths.outgoing, err) ||
        !store_checkpoint(replica->options.store, replica->paths.outgoing, err)) {
        return false;
    }
    checkpoint->number = replica_random_id();
    return true;
}

static bool add_files(const char *folder, struct builder *reply, struct error *err) {
    struct file_list files;
    if (!files_list(folder, reply->bytes.arena, &files, err)) {
        return false;
    }
    builder_open_document(reply, "files");
    for (size_t i = 0; i < files.count; i++) {
        link_add_number(reply, files.items[i].name, (uint64_t)files.items[i].size);
    }
    builder_close(reply);
    return true;
}

bool checkpoint_list(struct checkpoint *checkpoint, struct builder *reply, struct error *err) {
    pthread_mutex_lock(&checkpoint->mutex);
    checkpoint->leased_until_us = INT64_MAX;
    bool ok = refresh(checkpoint, err) && add_files(checkpoint->replica->paths.outgoing, reply, err);
    link_add_number(reply, "store", checkpoint->store_id);
    link_add_number(reply, "checkpoint", checkpoint->number);
    link_add_number(reply, "index", checkpoint->index);
    checkpoint->leased_until_us = clock_steady_us() + KEPT_US;
    pthread_mutex_unlock(&checkpoint->mutex);
    return ok;
}

static bool read_chunk(const char *path, uint64_t offset, struct builder *reply, struct error *err) {
    struct arena *arena = reply->bytes.arena;
    struct slice bytes;
    if (!files_read_part(path, (int64_t)offset, LINK_CHUNK_BYTES, arena, &bytes, err)) {
        return false;
    }
    builder_add(reply, "bytes", value_binary(arena, BSON_SUBTYPE_BINARY, bytes));
    return true;
}

bool checkpoint_read(struct checkpoint *checkpoint, struct slice request, struct builder *reply, struct error *err) {
    const char *name = link_text(request, "file");
    if (!files_name_is_plain(name)) {
        return error_set(err, ERROR_PROTOCOL_ERROR, "\"%s\" is not the name of a checkpoint's file", name);
    }
    const char *path = arena_format(reply->bytes.arena, "%s/%s", checkpoint->replica->paths.outgoing, name);
    pthread_mutex_lock(&checkpoint->mutex);
    checkpoint->leased_until_us = clock_steady_us() + KEPT_US;
    bool ok = ((checkpoint->number != 0 && link_number(request, "checkpoint") == checkpoint->number) ||
               error_set(err, ERROR_OPERATION_FAILED, "it has replaced the checkpoint")) &&
              read_chunk(path, link_number(request, "offset"), reply, err);
    pthread_mutex_unlock(&checkpoint->mutex);
    return ok;
}
