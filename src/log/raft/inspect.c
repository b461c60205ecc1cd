#include "log/raft/inspect.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/logger.h"
#include "log/raft/folder.h"

struct survey {
    struct log_folder folder;
    size_t kept;        /* The closed segments that are part of the log, oldest first. The others are leftovers. */
    size_t *open_sizes; /* Of the sound entries in each open segment. */
    uint64_t last_index;
    const char *last_segment;
    const char *torn_segment;
};

/* Whether a closed segment goes on from the entry `last`. What the snapshot covers may be missing. */
static bool follows(const struct log_folder *folder, const struct log_segment *segment, uint64_t last) {
    return segment->first == last + 1 || (segment->first > last && segment->first <= folder->snapshot_index + 1);
}

/* The leader's snapshot replaces a log that ends before it, or that has another entry in its place. */
static bool survey_closed(struct survey *survey, struct error *err) {
    const struct log_folder *folder = &survey->folder;
    bool is_replaced = false;
    for (; survey->kept < folder->closed.count; survey->kept++) {
        const struct log_segment *segment = &folder->closed.items[survey->kept];
        if (!follows(folder, segment, survey->last_index)) {
            break;
        }
        bool is_past_snapshot = segment->first > folder->snapshot_index;
        struct segment_contents contents;
        if (!log_segment_read(segment, is_past_snapshot ? 0 : folder->snapshot_index - segment->first, &contents,
                              err)) {
            return false;
        }
        if (contents.size != segment->size || contents.count != segment->last - segment->first + 1) {
            return files_fail_damaged(err, "\"%s\" is damaged", segment->path);
        }
        is_replaced |= is_past_snapshot ? contents.term < folder->snapshot_term
                                        : contents.term != 0 && contents.term != folder->snapshot_term;
        survey->last_index = segment->last;
        survey->last_segment = segment->path;
    }
    if (is_replaced || survey->last_index < folder->snapshot_index) {
        survey->kept = 0;
        survey->last_index = folder->snapshot_index;
        survey->last_segment = folder->path;
    }
    return true;
}

/* libraft writes no entry while it removes segments, nor before the write of the one before has ended. */
static bool survey_open(struct survey *survey, struct error *err) {
    const struct log_folder *folder = &survey->folder;
    for (size_t i = 0; i < folder->open.count; i++) {
        const char *path = folder->open.items[i].path;
        struct segment_contents contents;
        if (!log_segment_read(&folder->open.items[i], 0, &contents, err)) {
            return false;
        }
        if (contents.count > 0 && survey->torn_segment != NULL) {
            return files_fail_damaged(err, "\"%s\" is damaged", survey->torn_segment);
        }
        if (contents.count > 0 && survey->kept < folder->closed.count) {
            return files_fail_damaged(err, "a segment or a snapshot that comes before \"%s\" is missing", path);
        }
        survey->open_sizes[i] = contents.size;
        survey->last_index += contents.count;
        survey->last_segment = contents.count > 0 ? path : survey->last_segment;
        survey->torn_segment = contents.is_torn ? path : survey->torn_segment;
    }
    return true;
}

static bool judge(const struct survey *survey, uint64_t stored_index, struct error *err) {
    if (survey->last_index >= stored_index) {
        return survey->folder.has_metadata || stored_index == 0 ||
               files_fail_damaged(err, "\"%s/metadata1\" and metadata2 are missing", survey->folder.path);
    }
    if (survey->torn_segment != NULL) {
        return files_fail_damaged(err, "\"%s\" is damaged", survey->torn_segment);
    }
    return files_fail_damaged(err,
                              "the replication log ends at entry %" PRIu64 " in \"%s\", but had %" PRIu64
                              "; a segment is missing or cut short",
                              survey->last_index, survey->last_segment, stored_index);
}

/* Newest first, so that another crash leaves the start of what was there. */
static bool remove_leftovers(const struct survey *survey, struct error *err) {
    for (size_t i = survey->folder.closed.count; i > survey->kept; i--) {
        const char *path = survey->folder.closed.items[i - 1].path;
        logger_write(LOGGER_INFO, "REPL", "removing \"%s\", whose entries the primary's have replaced", path);
        if (!(unlink(path) == 0 || files_fail("remove", path, err)) || !files_sync(survey->folder.path, err)) {
            return false;
        }
    }
    return true;
}

/* libraft removes those that are then empty. */
static bool cut_open_segments(const struct survey *survey, struct error *err) {
    for (size_t i = 0; i < survey->folder.open.count; i++) {
        const char *path = survey->folder.open.items[i].path;
        if (truncate(path, (off_t)survey->open_sizes[i]) != 0) {
            return files_fail("truncate", path, err);
        }
    }
    return true;
}

bool inspect_log(const char *path, uint64_t stored_index, struct error *err) {
    struct arena arena = {0};
    struct survey survey = {.last_segment = path};
    bool ok = log_folder_list(path, &arena, &survey.folder, err);
    survey.open_sizes = ARENA_ARRAY(&arena, size_t, survey.folder.open.count);
    ok = ok && log_folder_check_snapshot(&survey.folder, err) && survey_closed(&survey, err) &&
         survey_open(&survey, err) && judge(&survey, stored_index, err) && remove_leftovers(&survey, err) &&
         cut_open_segments(&survey, err);
    arena_free(&arena);
    return ok;
}
