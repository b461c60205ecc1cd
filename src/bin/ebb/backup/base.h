/* bin/ebb/backup/base.h: a *base* is all of a server's data as of one moment, in a folder that ebbd can start on:
 *
 *     store/        the server's files
 *     SHA256SUMS    their sums
 *     backup.info   when it was taken: formats.h
 *     ebb.format    It comes last, when everything else is on the disk. ebbd refuses a store without it. */
#pragma once

#include "base/files.h"
#include "bin/ebb/backup/formats.h"
#include "store/directory.h"

#define BASE_STORE_NAME "store"
#define BASE_SUMS_NAME "SHA256SUMS"
#define BASE_INFO_NAME "backup.info"

const char *path_in(struct arena *arena, const char *folder, const char *name);
bool folder_has(const char *folder, const char *name);
/* A folder that is not there counts as empty. */
MUST_USE bool folder_is_empty(const char *folder, bool *out, struct error *err);

/* A backup of release 0.1.0 has no backup.info. If that is allowed, it is dated by its files. */
MUST_USE bool base_read_info(const char *folder, bool may_lack_it, struct base_info *out, struct error *err);
/* Adds a struct listed_file for each file of the store. The buffer must be in an arena. */
MUST_USE bool base_read_sums(const char *folder, struct buffer *files, struct error *err);
/* Copies one file of the store to a new one at `to`, and fails if it is not as listed. */
MUST_USE bool base_copy_file(const char *folder, struct listed_file file, const char *to, struct error *err);

/* Moves a base or a data directory's store and format to another folder, in place of any that is there. It has not
 * finished while `from` has its ebb.format, and can then be done again. The caller removes what is left in `from`. */
MUST_USE bool base_move(const char *from, const char *to, struct error *err);
