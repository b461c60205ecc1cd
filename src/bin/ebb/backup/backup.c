/* ebb backup */
#include <unistd.h>

#include "bin/ebb/backup/fetch.h"
#include "bin/ebb/backup/follow.h"
#include "bin/ebb/backup/moments.h"
#include "bin/ebb/backup/series.h"
#include "bin/ebb/interrupts.h"
#include "bin/ebb/subcommand.h"

struct backup_settings {
    const char *path;
    bool follows;
    const char *keep;
};

static bool back_up_once(struct remote *remote, const char *path, int64_t keep_us, struct error *err) {
    return (keep_us == 0 || series_begin(path, err)) &&
           fetch_base(&(struct fetch){&(struct source){remote}, path}, err) &&
           (keep_us == 0 || series_prune(path, keep_us, 0, err));
}

static bool backup_run(struct remote *remote, const void *given, struct error *err) {
    const struct backup_settings *settings = given;
    int64_t keep_us = 0;
    int lock = -1;
    interrupts_catch(SIGINT);
    interrupts_catch(SIGTERM);
    bool ok = (settings->keep == NULL || duration_parse(settings->keep, &keep_us, err)) && remote_pin(remote, err) &&
              series_lock(settings->path, &lock, err) &&
              (settings->follows ? series_begin(settings->path, err) && follow(remote, settings->path, keep_us, err)
                                 : back_up_once(remote, settings->path, keep_us, err));
    if (lock >= 0) {
        close(lock);
    }
    return ok;
}

#define AT(field) offsetof(struct backup_settings, field)
const struct subcommand subcommand_backup = {
    .name = "backup",
    .summary = "Copy all of a running server's data to a directory, once or with every later commit.",
    .settings =
        (const struct setting[]){
            {"follow", SETTING_SWITCH, AT(follows), NULL, "go on adding each commit, until SIGINT or SIGTERM"},
            {"keep", SETTING_TEXT, AT(keep), "DURATION", "keep what restores this far back, such as 7d, and no more"},
            {0},
        },
    .operand = &(const struct setting){"directory", SETTING_TEXT, AT(path), "DIR",
                                       "a directory on this machine: new, empty, or of earlier backups"},
    .defaults = &(const struct backup_settings){0},
    .size = sizeof(struct backup_settings),
    .run = backup_run,
};
