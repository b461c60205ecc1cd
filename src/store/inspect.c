#include "store/inspect.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/files.h"
#include "base/logger.h"

#define MANIFEST_PREFIX "MANIFEST-"

/* A write-ahead log, as far as RocksDB has replayed it. */
struct replayed_log {
    const char *path;
    uint64_t number;
    bool has_batch; /* A batch may have no writes. */
    uint64_t writes;
    int64_t read_offset;  /* Where its last read began. RocksDB reads 32 KiB at a time. */
    int64_t sound_offset; /* The same, at its last batch: every byte before this is sound. */
};

struct inspection {
    struct arena arena;
    struct rocks_config config;
    struct sync_mark mark;
    struct file_list files;
    struct rocks *rocks;

    const char *manifest; /* NULL until CURRENT has named one that exists. */
    uint64_t manifest_number;
    struct buffer logs; /* Of struct replayed_log, oldest first. */
    uint64_t writes;    /* In them all. */
    bool has_bad_log;   /* The replay failed in the last of them. */
};

/* The number in a name such as 000012.log, or 0. */
static uint64_t number_in(const char *name, const char *suffix) {
    char *rest = NULL;
    uint64_t number = strtoull(name, &rest, 10);
    return strcmp(rest, suffix) == 0 ? number : 0;
}

static struct replayed_log *first_log(const struct inspection *inspection) {
    return inspection->logs.size > 0 ? BUFFER_ITEMS(&inspection->logs, struct replayed_log) : NULL;
}

static struct replayed_log *last_log(const struct inspection *inspection) {
    size_t count = BUFFER_COUNT(&inspection->logs, struct replayed_log);
    return count > 0 ? first_log(inspection) + count - 1 : NULL;
}

static void on_read(void *context, const char *path, int64_t offset) {
    struct inspection *inspection = context;
    const char *name = strrchr(path, '/') + 1;
    uint64_t number = number_in(name, ".log");
    struct replayed_log *log = last_log(inspection);
    if (inspection->rocks != NULL) {
        return; /* The replay is over. */
    }
    if (strncmp(name, MANIFEST_PREFIX, strlen(MANIFEST_PREFIX)) == 0 && inspection->manifest == NULL) {
        inspection->manifest = arena_format(&inspection->arena, "%s", path);
        inspection->manifest_number = number_in(name + strlen(MANIFEST_PREFIX), "");
    } else if (log != NULL && log->number == number) {
        log->read_offset = offset;
    } else if (number != 0) {
        *BUFFER_PUSH(&inspection->logs, struct replayed_log) =
            (struct replayed_log){.path = arena_format(&inspection->arena, "%s", path), .number = number};
    }
}

static void on_batch(void *context, uint64_t writes) {
    struct inspection *inspection = context;
    struct replayed_log *log = last_log(inspection);
    log->has_batch = true;
    log->writes += writes;
    log->sound_offset = log->read_offset;
    inspection->writes += writes;
}

static bool is_new(const struct inspection *inspection) {
    bool has_data = inspection->mark.exists;
    for (size_t i = 0; i < inspection->files.count; i++) {
        const char *name = inspection->files.items[i].name;
        has_data |= number_in(name, ".sst") != 0 || number_in(name, ".log") != 0 || strcmp(name, "CURRENT") == 0;
    }
    return !has_data;
}

static bool open_read_only(struct inspection *inspection, enum rocks_access access, struct error *err) {
    struct rocks *rocks = NULL;
    rocks_close(inspection->rocks);
    inspection->config.access = access;
    bool ok = rocks_open(&inspection->config, &rocks, err);
    inspection->rocks = rocks;
    return ok;
}

/* Replays the logs up to their first damage, and leaves the store open to be asked about them. */
static bool replay(struct inspection *inspection, struct error *err) {
    bool ok = open_read_only(inspection, ROCKS_READ_ONLY, err);
    if (!ok && err->code != ERROR_DATA_CORRUPTION_DETECTED) {
        return false;
    }
    if (!ok && inspection->manifest == NULL) {
        return files_fail_damaged(err, "\"%s/CURRENT\" is missing or damaged (%s)", inspection->config.path,
                                  err->message);
    }
    if (!ok && inspection->logs.size == 0) {
        return files_fail_damaged(err, "\"%s\" is damaged, or a file that it lists (%s)", inspection->manifest,
                                  err->message);
    }
    inspection->has_bad_log = !ok;
    inspection->config.observer = NULL;
    if (inspection->logs.size > 0 && !first_log(inspection)->has_batch) {
        inspection->config.replay_writes_max = 0; /* What later logs hold comes after a gap. */
        ok &= inspection->writes == 0;
    }
    return ok || open_read_only(inspection, ROCKS_READ_PAST_DAMAGE, err);
}

static uint64_t newest_log(struct file_list files) {
    uint64_t newest = 0;
    for (size_t i = 0; i < files.count; i++) {
        uint64_t number = number_in(files.items[i].name, ".log");
        newest = number > newest ? number : newest;
    }
    return newest;
}

/* The oldest log that is needed must exist. After a flush, RocksDB's bound is that log's number. After a start it is
 * only a bound, no greater than the new MANIFEST's number; then the mark has the log's number, unless that start was
 * cut short. A loss of power may take the newest log, name and all. */
static bool check_oldest_log(struct inspection *inspection, struct error *err) {
    const struct sync_mark *mark = &inspection->mark;
    uint64_t bound = rocks_property(inspection->rocks, STORE_META, "rocksdb.min-log-number-to-keep");
    bool is_after_flush = mark->is_latest || bound > inspection->manifest_number;
    uint64_t number = mark->first_log >= bound ? mark->first_log : is_after_flush ? bound : 0;
    const char *path = arena_format(&inspection->arena, "%s/%06" PRIu64 ".log", inspection->config.path, number);
    return !mark->exists || number == 0 || files_exist(path) ||
           (mark->has_rebooted && newest_log(inspection->files) < number) ||
           files_fail_damaged(err, "\"%s\" is missing, or \"%s\" is cut short", path, inspection->manifest);
}

/* `kept` writes of the logs come before the loss. */
static bool fail_for_lost_writes(const struct inspection *inspection, uint64_t kept, struct error *err) {
    const struct replayed_log *log = first_log(inspection);
    if (log == NULL) {
        return files_fail_damaged(err, "a write-ahead log (.log) is missing, or \"%s\" is cut short",
                                  inspection->manifest);
    }
    if (inspection->has_bad_log && kept == inspection->writes) {
        return files_fail_damaged(err, "\"%s\" is damaged at byte %" PRId64 " or later", last_log(inspection)->path,
                                  last_log(inspection)->sound_offset);
    }
    bool has_gap = kept < inspection->writes;
    for (uint64_t seen = log->writes; log < last_log(inspection) && (!has_gap || seen < kept); seen += log->writes) {
        log++;
    }
    return files_fail_damaged(
        err,
        "writes are missing: \"%s\" is cut short or has a hole, or a log beside it is gone, or \"%s\" is cut short",
        log->path, inspection->manifest);
}

static bool check_logs(struct inspection *inspection, uint64_t *replay_writes_max, struct error *err) {
    const struct replayed_log *first = first_log(inspection);
    uint64_t reached = rocks_last_sequence(inspection->rocks);
    uint64_t kept = 0; /* The writes of the logs before any gap or damage. */
    if (first != NULL && first->has_batch) {
        uint64_t start = 0;
        if (!rocks_follow_logs(inspection->rocks, first->number, &start, &reached, err)) {
            return false;
        }
        kept = reached + 1 - start < inspection->writes ? reached + 1 - start : inspection->writes;
        reached = start + kept - 1;
    }
    bool is_whole = !inspection->has_bad_log && kept == inspection->writes;
    if (reached < inspection->mark.sequence || (!is_whole && !inspection->mark.has_rebooted)) {
        return fail_for_lost_writes(inspection, kept, err);
    }
    if (!is_whole) { /* A loss of power may keep later writes and lose earlier ones. None of them was synced. */
        logger_write(LOGGER_WARNING, "STORE", "dropping what a loss of power left in \"%s\" after write %" PRIu64,
                     inspection->config.path, reached);
        *replay_writes_max = kept;
    }
    return true;
}

bool store_inspect(struct rocks_config *config, struct sync_mark mark, struct error *err) {
    struct inspection inspection = {.config = *config, .mark = mark};
    inspection.logs.arena = &inspection.arena;
    inspection.config.replay_writes_max = UINT64_MAX;
    inspection.config.observer = &(struct rocks_observer){&inspection, on_read, on_batch};
    bool ok = files_list(config->path, &inspection.arena, &inspection.files, err) &&
              (is_new(&inspection) || (replay(&inspection, err) && check_oldest_log(&inspection, err) &&
                                       check_logs(&inspection, &config->replay_writes_max, err)));
    rocks_close(inspection.rocks);
    arena_free(&inspection.arena);
    return ok;
}

bool store_find_newest_log(const char *folder, uint64_t *out, struct error *err) {
    struct arena arena = {0};
    struct file_list files = {0};
    bool ok = files_list(folder, &arena, &files, err);
    *out = newest_log(files);
    arena_free(&arena);
    return ok;
}
