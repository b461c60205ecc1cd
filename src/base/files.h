/* base/files.h: whole files and flat folders. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Always false: "could not <doing> "<path>"", with the cause that errno gives. */
bool files_fail(const char *doing, const char *path, struct error *err);

bool files_exist(const char *path);
/* Succeeds if the folder is there already. */
MUST_USE bool files_make_folder(const char *path, struct error *err);
/* Removes a folder and the files in it. Succeeds if there is none. */
MUST_USE bool files_remove_folder(const char *path, struct error *err);
/* Brings a file's bytes, or a folder's names, to the disk. */
MUST_USE bool files_sync(const char *path, struct error *err);
/* Renames, and syncs the folder that now holds the name. */
MUST_USE bool files_move(const char *from, const char *to, struct error *err);

/* Reads a file of at most 64 KiB. *out is empty if there is none. */
MUST_USE bool files_read(const char *path, struct arena *arena, struct slice *out, struct error *err);
/* Whatever happens, the disk holds either the old contents or the new. */
MUST_USE bool files_replace(const char *path, struct slice contents, struct error *err);
