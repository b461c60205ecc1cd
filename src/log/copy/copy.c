/* The receiving end of a copy: fetches a checkpoint's files a piece at a time.
 *
 * Table files are kept from one try to the next while the source is the same open store, so an interrupted copy
 * resumes, and one that the log has left behind fetches only what is new. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/files.h"
#include "base/logger.h"
#include "log/copy/copy.h"
#include "log/gossip/gossip.h"
#include "store/replay.h"

enum { SILENCE_MAX_MS = 5000 }; /* Of a source that only has to read a file. */
enum { STALENESS_MAX_MS = 1500 };

struct copy {
    struct replica *replica;
    int socket;
    struct arena arena; /* For one checkpoint's list. */
    uint64_t checkpoint;
    uint64_t index;     /* The checkpoint has the entries up to here, at least. */
    struct slice files; /* A document of sizes by name. */
    uint64_t fetched_bytes;
};

static bool keep_only_source(struct copy *copy, uint64_t store_id, struct error *err) {
    const struct replica_paths *paths = &copy->replica->paths;
    uint8_t wanted[sizeof store_id];
    store_le64(wanted, store_id);
    struct slice known;
    if (!files_read(paths->source, &copy->arena, &known, err)) {
        return false;
    }
    return (slice_equal(known, slice_of(wanted, sizeof wanted)) ||
            (files_remove_folder(paths->incoming, err) &&
             files_replace(paths->source, slice_of(wanted, sizeof wanted), err))) &&
           files_make_folder(paths->incoming, err);
}

static bool remove_stale_files(struct copy *copy, struct error *err) {
    const char *folder = copy->replica->paths.incoming;
    struct file_list found = {0};
    bool ok = files_list(folder, &copy->arena, &found, err);
    for (size_t i = 0; ok && i < found.count; i++) {
        const char *name = found.items[i].name;
        bool stays = store_file_is_immutable(name) && !value_is_missing(document_get(copy->files, name));
        ok =
            stays || unlink(arena_format(&copy->arena, "%s/%s", folder, name)) == 0 || files_fail("empty", folder, err);
    }
    return ok;
}

/* Whether the copy is still worth taking. A new leader's log may reach further back than the old one's, so the member
 * may have caught up meanwhile. The checkpoint must also reach the start of this member's own log, or the entries in
 * between would be lost (REPLICA-4). That start stays put during a copy. */
static bool check_is_wanted(const struct copy *copy, struct error *err) {
    const struct replica *replica = copy->replica;
    if (replica->stopping) {
        return error_set(err, ERROR_INTERRUPTED_AT_SHUTDOWN, "the server is stopping");
    }
    return !replica->has_base || (copy->index > replica->applied_index && copy->index >= replica->trimmed_index) ||
           error_set(err, ERROR_OPERATION_FAILED, "this member's own data is as new as that checkpoint");
}

static bool fetch_chunk(struct copy *copy, const char *name, int file, uint64_t *offset, struct error *err) {
    struct arena arena = {0};
    struct builder request = request_begin(copy->replica, "read", &arena);
    link_add_number(&request, "checkpoint", copy->checkpoint);
    link_add_number(&request, "offset", *offset);
    builder_add(&request, "file", value_text(name));
    struct slice reply;
    bool ok = check_is_wanted(copy, err) && link_call(copy->socket, builder_finish(&request), &arena, &reply, err);
    if (ok) {
        struct value chunk = document_get(reply, "bytes");
        struct slice bytes = chunk.type == BSON_TYPE_BINARY ? value_binary_bytes(chunk) : (struct slice){0};
        ok = (bytes.size > 0 || error_set(err, ERROR_PROTOCOL_ERROR, "\"%s\" has ended early", name)) &&
             disk_check(copy->replica->options.directory->disk, DISK_TO_GROW, bytes.size, err) &&
             files_write(file, name, bytes, err);
        uint64_t size = ok ? bytes.size : 0;
        *offset += size;
        copy->fetched_bytes += size;
        copy->replica->copied_bytes += size;
    }
    arena_free(&arena);
    return ok;
}

static bool fetch_file(struct copy *copy, const char *name, uint64_t size, struct error *err) {
    if (!files_name_is_plain(name)) {
        return error_set(err, ERROR_PROTOCOL_ERROR, "\"%s\" is not the name of a checkpoint's file", name);
    }
    const char *path = arena_format(&copy->arena, "%s/%s", copy->replica->paths.incoming, name);
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) {
        return files_fail("create", path, err);
    }
    struct stat status;
    bool ok = fstat(file, &status) == 0 || files_fail("read", path, err);
    uint64_t offset = ok ? (uint64_t)status.st_size : 0;
    copy->replica->copied_bytes += offset;
    while (ok && offset < size) {
        ok = fetch_chunk(copy, name, file, &offset, err);
    }
    ok = ok && (fsync(file) == 0 || files_fail("sync", path, err));
    close(file);
    return ok;
}

/* Half a copy would only fill the disk. */
static bool check_room(struct copy *copy, struct error *err) {
    struct file_list kept = {0};
    int64_t needed = (int64_t)copy->replica->copy_bytes;
    bool ok = files_list(copy->replica->paths.incoming, &copy->arena, &kept, err);
    for (size_t i = 0; i < kept.count; i++) {
        needed -= kept.items[i].size;
    }
    return ok && disk_check(copy->replica->options.directory->disk, DISK_TO_GROW, (size_t)max_int64(needed, 0), err);
}

static bool fetch_files(struct copy *copy, struct error *err) {
    copy->replica->copied_bytes = 0;
    copy->replica->copy_bytes = 0;
    FOR_EACH_FIELD (file, copy->files) {
        copy->replica->copy_bytes += (uint64_t)file.value.int64;
    }
    if (!check_room(copy, err)) {
        return false;
    }
    FOR_EACH_FIELD (file, copy->files) {
        if (!fetch_file(copy, (const char *)file.name.data, (uint64_t)file.value.int64, err)) {
            return false;
        }
    }
    return true;
}

/* Goes round until the source still offers the checkpoint that has just been fetched. */
static bool fetch_checkpoint(struct copy *copy, struct error *err) {
    for (;;) {
        arena_reset(&copy->arena);
        struct builder request = request_begin(copy->replica, "list", &copy->arena);
        struct slice list;
        link_set_timeout(copy->socket, LINK_PATIENT_MS);
        if (!link_call(copy->socket, builder_finish(&request), &copy->arena, &list, err)) {
            return false;
        }
        struct value files = document_get(list, "files");
        if (files.type != BSON_TYPE_DOCUMENT || link_number(list, "checkpoint") == 0) {
            return error_set(err, ERROR_PROTOCOL_ERROR, "it has listed no checkpoint");
        }
        if (link_number(list, "checkpoint") == copy->checkpoint) {
            return check_is_wanted(copy, err);
        }
        copy->checkpoint = link_number(list, "checkpoint");
        copy->index = link_number(list, "index");
        copy->files = files.bytes;
        link_set_timeout(copy->socket, SILENCE_MAX_MS);
        if (!keep_only_source(copy, link_number(list, "store"), err) || !remove_stale_files(copy, err) ||
            !fetch_files(copy, err)) {
            return false;
        }
    }
}

void copy_drop_if_unwanted(struct replica *replica) {
    struct error err;
    bool is_current = gossip_staleness_ms(replica->gossip) < STALENESS_MAX_MS;
    if (is_current && files_exist(replica->paths.incoming) && !files_remove_folder(replica->paths.incoming, &err)) {
        logger_write(LOGGER_WARNING, "REPL", "%s", err.message);
    }
}

bool copy_fetch(struct replica *replica, const char *source, struct error *err) {
    struct copy copy = {.replica = replica};
    if (!disk_check(replica->options.directory->disk, DISK_TO_GROW, 0, err) ||
        !link_dial(replica->options.guard, source, &copy.socket, err)) {
        return false;
    }
    logger_write(LOGGER_INFO, "REPL", "copying the data from %s", source);

    bool ok = fetch_checkpoint(&copy, err) && files_sync(replica->paths.incoming, err) &&
              files_move(replica->paths.incoming, replica->paths.ready, err);
    if (ok) {
        logger_write(LOGGER_INFO, "REPL", "the copy is whole: %" PRIu64 " bytes, of which this try fetched %" PRIu64,
                     replica->copy_bytes, copy.fetched_bytes);
    }
    close(copy.socket);
    arena_free(&copy.arena);
    return ok;
}
