#include "data/backup.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/logger.h"
#include "data/core/state.h"
#include "log/log.h"
#include "log/redo/redo.h"
#include "log/replica.h"
#include "store/hold.h"
#include "store/replay.h"

/* Each backup makes one of BACKUPS_MAX numbered folders. Only one mkdir() of a name succeeds, so the limit needs no
 * lock. */
static bool take_place(struct engine *engine, struct arena *arena, struct backup *out, struct error *err) {
    for (int number = 1; number <= BACKUPS_MAX; number++) {
        const char *place = arena_format(arena, "%s/backup-%d", engine->directory.scratch_path, number);
        if (mkdir(place, S_IRWXU) == 0) {
            out->place = place;
            out->folder = arena_format(arena, "%s/store", place);
            return true;
        }
        if (errno != EEXIST) {
            return files_fail("create the directory", place, err);
        }
    }
    return error_set(err, ERROR_OPERATION_FAILED,
                     "at most %d backups may be under way; one that was abandoned ends after cursorTimeoutMillis",
                     BACKUPS_MAX);
}

static bool check_has_data(struct engine *engine, struct error *err) {
    enum member_state state = engine->replica != NULL ? replica_state(engine->replica) : MEMBER_PRIMARY;
    return state == MEMBER_PRIMARY || state == MEMBER_SECONDARY ||
           error_set(err, ERROR_NOT_PRIMARY_OR_SECONDARY,
                     "this member is neither primary nor secondary; back up another");
}

bool backup_take(struct engine *engine, struct arena *arena, struct backup *out, struct error *err) {
    *out = (struct backup){.hold = ARENA_NEW(arena, struct store_hold)};
    store_hold_begin(engine->store, out->hold, "backup", NULL);
    bool ok = check_has_data(engine, err) &&
              disk_check(engine->directory.disk, DISK_TO_REWRITE, DISK_SMALL_BYTES, err) &&
              take_place(engine, arena, out, err) && store_checkpoint(engine->store, out->folder, err);
    out->time_us = redo_clock_us();
    /* The log is synced, or after a loss of power the server could lack commits that the backup has. */
    return ok && log_sync(engine->log, err) && store_check_checkpoint(engine->store, out->folder, err) &&
           files_list(out->folder, arena, &out->files, err);
}

void backup_drop(struct backup *backup) {
    struct error err;
    if (backup->place != NULL && !files_remove_folder(backup->place, &err)) {
        logger_write(LOGGER_WARNING, "STORE", "%s", err.message);
    }
    if (backup->hold != NULL) {
        store_hold_end(backup->hold);
    }
    *backup = (struct backup){0};
}
