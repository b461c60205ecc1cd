#include "data/brake_file.h"

#include <unistd.h>

#include "base/files.h"
#include "base/logger.h"
#include "data/core/state.h"

static const char *path_in(const struct engine *engine, struct arena *arena) {
    return arena_format(arena, "%s/" DIRECTORY_BRAKE_NAME, engine->directory.path);
}

bool brake_file_is_there(struct engine *engine) {
    struct arena arena = {0};
    bool is_there = files_exist(path_in(engine, &arena));
    if (is_there) {
        logger_write(LOGGER_WARNING, "EXPIRY",
                     "this data was restored, so nothing expires and expired documents can be read until you run "
                     "db.adminCommand({setParameter: 1, ttlMonitorEnabled: true})");
    }
    arena_free(&arena);
    return is_there;
}

bool brake_file_remove(struct engine *engine, struct error *err) {
    struct arena arena = {0};
    const char *path = path_in(engine, &arena);
    bool ok =
        !files_exist(path) || ((unlink(path) == 0 || files_fail("remove", path, err)) && files_sync_name(path, err));
    arena_free(&arena);
    return ok;
}
