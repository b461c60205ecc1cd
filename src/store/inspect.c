#include "store/inspect.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/files.h"
#include "base/logger.h"
#include "store/framing.h"

/* The fields with which a record of the MANIFEST begins. The first is text, and the others are numbers. */
enum {
    TAG_COMPARATOR = 1,
    TAG_LOG = 2,
    TAG_NEXT_FILE = 3,
    TAG_LAST_SEQUENCE = 4,
    TAG_PREVIOUS_LOG = 9,
    TAG_OLDEST_LOG = 10,
    TAG_LAST_SPACE = 203,
    TAG_STORE_ID = 8193, /* Text too. */
};
/* A record of a write-ahead log begins with the number of its first write (8 bytes) and their count (4). */
enum { COUNT_OFFSET = 8, BATCH_HEADER_SIZE = 12 };

struct inspection {
    struct arena arena;
    const char *folder;
    struct testimony testimony;
    struct file_list files;

    const char *manifest;
    uint64_t manifest_number;
    uint64_t last_sequence; /* In the MANIFEST so far. */
    uint64_t oldest_log;    /* No log before this one is needed, */
    uint64_t reached;       /* and the writes up to this one are accounted for. */
    bool has_batch;
    bool has_gap;
};

static const char *path_of(struct inspection *inspection, const char *name) {
    return arena_format(&inspection->arena, "%s/%s", inspection->folder, name);
}

static uint64_t take_number(struct slice *rest) {
    uint64_t number = 0;
    for (int shift = 0; rest->size > 0 && shift < 64; shift += 7) {
        uint8_t byte = rest->data[0];
        *rest = slice_after(*rest, 1);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            break;
        }
    }
    return number;
}

static bool take_edit(void *context, struct slice rest) {
    struct inspection *inspection = context;
    uint64_t log = 0;
    uint64_t oldest_log = 0;
    for (bool goes_on = true; goes_on;) {
        uint64_t tag = take_number(&rest);
        uint64_t number = take_number(&rest);
        if (tag == TAG_COMPARATOR || tag == TAG_STORE_ID) {
            rest = slice_after(rest, min_size(number, rest.size));
        } else if (tag == TAG_LOG) {
            log = number;
        } else if (tag == TAG_OLDEST_LOG) {
            oldest_log = number;
        } else if (tag == TAG_LAST_SEQUENCE) {
            inspection->last_sequence = number > inspection->last_sequence ? number : inspection->last_sequence;
        } else {
            goes_on = tag == TAG_NEXT_FILE || tag == TAG_PREVIOUS_LOG || tag == TAG_LAST_SPACE;
        }
    }
    /* At a start, the files that replace the old logs are added for each space in turn, some after the new bound. */
    if (oldest_log > inspection->oldest_log || (log != 0 && log <= inspection->oldest_log)) {
        inspection->oldest_log = oldest_log > inspection->oldest_log ? oldest_log : inspection->oldest_log;
        inspection->reached = inspection->last_sequence;
    }
    return true;
}

/* The first batch may repeat writes that are in table files already. */
static bool take_batch(void *context, struct slice start) {
    struct inspection *inspection = context;
    if (start.size < BATCH_HEADER_SIZE) {
        return false;
    }
    uint64_t before = load_le64(start.data) - 1;
    inspection->has_gap = inspection->has_batch ? before != inspection->reached : before > inspection->reached;
    if (!inspection->has_gap) {
        inspection->has_batch = true;
        inspection->reached = before + load_le32(start.data + COUNT_OFFSET);
    }
    return !inspection->has_gap;
}

/* The number in a name such as 000012.log, or 0. */
static uint64_t number_in(const char *name, const char *suffix) {
    char *rest = NULL;
    uint64_t number = strtoull(name, &rest, 10);
    return strcmp(rest, suffix) == 0 ? number : 0;
}

static bool is_new(const struct inspection *inspection) {
    bool has_data = inspection->testimony.is_given;
    for (size_t i = 0; i < inspection->files.count; i++) {
        const char *name = inspection->files.items[i].name;
        has_data |= number_in(name, ".sst") != 0 || number_in(name, ".log") != 0 || strcmp(name, "CURRENT") == 0;
    }
    return !has_data;
}

static bool read_manifest(struct inspection *inspection, struct error *err) {
    static const char prefix[] = "MANIFEST-";
    const char *current = path_of(inspection, "CURRENT");
    struct slice line;
    if (!files_read(current, &inspection->arena, &line, err)) {
        return false;
    }
    const char *name = arena_copy_text(&inspection->arena, line);
    if (strncmp(name, prefix, strlen(prefix)) != 0 ||
        (inspection->manifest_number = number_in(name + strlen(prefix), "\n")) == 0) {
        return files_fail_damaged(err, "\"%s\" is missing or damaged", current);
    }
    inspection->manifest = arena_format(&inspection->arena, "%s/%.*s", inspection->folder, (int)strlen(name) - 1, name);
    if (!files_exist(inspection->manifest)) {
        return files_fail_damaged(err, "\"%s\" is missing, or \"%s\" is damaged", inspection->manifest, current);
    }
    struct framing_result result;
    return framing_read(inspection->manifest, take_edit, inspection, &result, err) &&
           ((result.end != FRAMING_BAD && result.sound_bytes > 0) ||
            files_fail_damaged(err, "\"%s\" is damaged at byte %" PRId64, inspection->manifest, result.sound_bytes));
}

static bool fail_for_lost_writes(struct inspection *inspection, const char *last_log, struct error *err) {
    if (last_log == NULL) {
        return files_fail_damaged(
            err, "a write-ahead log (.log) from number %" PRIu64 " on is missing, or \"%s\" is cut short",
            inspection->oldest_log, inspection->manifest);
    }
    return files_fail_damaged(
        err, "writes are missing: \"%s\" is cut short, or a log beside it is gone, or \"%s\" is cut short", last_log,
        inspection->manifest);
}

static uint64_t newest_log(struct file_list files) {
    uint64_t newest = 0;
    for (size_t i = 0; i < files.count; i++) {
        uint64_t number = number_in(files.items[i].name, ".log");
        newest = number > newest ? number : newest;
    }
    return newest;
}

/* Opening a store makes the oldest log a mere bound, which is no greater than the new MANIFEST's number; the witness
 * knows the file, unless that start was cut short. A loss of power may take the newest log, name and all. */
static bool check_oldest_log(struct inspection *inspection, struct error *err) {
    const struct testimony *testimony = &inspection->testimony;
    uint64_t number = testimony->first_log >= inspection->oldest_log         ? testimony->first_log
                      : inspection->oldest_log > inspection->manifest_number ? inspection->oldest_log
                                                                             : 0;
    const char *path = arena_format(&inspection->arena, "%s/%06" PRIu64 ".log", inspection->folder, number);
    return !testimony->is_given || number == 0 || files_exist(path) ||
           (testimony->has_rebooted && newest_log(inspection->files) < number) ||
           files_fail_damaged(err, "\"%s\" is missing, or \"%s\" is cut short", path, inspection->manifest);
}

static bool is_live_log(const struct inspection *inspection, size_t position) {
    uint64_t number = number_in(inspection->files.items[position].name, ".log");
    return number != 0 && number >= inspection->oldest_log;
}

/* A loss of power may keep writes that came after some that it has lost. None was synced, and they must not be applied.
 */
static bool drop_unsynced(struct inspection *inspection, size_t first, int64_t sound_bytes, struct error *err) {
    for (size_t i = inspection->files.count; i-- > first;) {
        const char *path = path_of(inspection, inspection->files.items[i].name);
        if (is_live_log(inspection, i) &&
            !((truncate(path, i == first ? sound_bytes : 0) == 0 || files_fail("cut", path, err)) &&
              files_sync(path, err))) {
            return false;
        }
    }
    return true;
}

static bool follow_logs(struct inspection *inspection, struct error *err) {
    const struct testimony *testimony = &inspection->testimony;
    const char *suspect = NULL;
    for (size_t i = 0; i < inspection->files.count; i++) {
        if (!is_live_log(inspection, i)) {
            continue;
        }
        const char *path = path_of(inspection, inspection->files.items[i].name);
        struct framing_result result;
        if (!framing_read(path, take_batch, inspection, &result, err)) {
            return false;
        }
        if (result.end == FRAMING_BAD && testimony->has_rebooted && inspection->reached >= testimony->sequence) {
            logger_write(LOGGER_WARNING, "STORE",
                         "dropping what a loss of power left of \"%s\" from byte %" PRId64 " on", path,
                         result.sound_bytes);
            return drop_unsynced(inspection, i, result.sound_bytes, err);
        }
        if (result.end == FRAMING_BAD) {
            return inspection->has_gap && result.sound_bytes == 0
                       ? fail_for_lost_writes(inspection, suspect, err)
                       : files_fail_damaged(err, "\"%s\" is damaged at byte %" PRId64, path, result.sound_bytes);
        }
        suspect = path;
    }
    return inspection->reached >= testimony->sequence || fail_for_lost_writes(inspection, suspect, err);
}

bool store_inspect(const char *folder, struct testimony testimony, struct error *err) {
    struct inspection inspection = {.folder = folder, .testimony = testimony};
    bool ok = files_list(folder, &inspection.arena, &inspection.files, err) &&
              (is_new(&inspection) || (read_manifest(&inspection, err) && check_oldest_log(&inspection, err) &&
                                       follow_logs(&inspection, err)));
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
