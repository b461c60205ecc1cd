/* base/files.h: files and folders. */
#pragma once

#include <limits.h>

#include "base/arena.h"
#include "base/error.h"

/* Always false: "could not <doing> "<path>"", with the cause that errno gives. */
bool files_fail(const char *doing, const char *path, struct error *err);
/* Always false. The fact, which names the file, is followed by where to read of the remedy. */
#define files_fail_damaged(err, format, ...)                                                                           \
    error_set(err, ERROR_DATA_CORRUPTION_DETECTED, format "; see \"Damaged files\" in docs/durability.md", __VA_ARGS__)

bool files_exist(const char *path);
/* Whether a name from elsewhere can only mean a visible file within one folder. */
bool files_name_is_plain(const char *name);

struct file_entry {
    const char *name;
    int64_t size;
    bool is_folder;
};

struct file_list {
    struct file_entry *items;
    size_t count;
};

/* What a folder holds, without "." and "..". Of two names the shorter comes first, so numbered files are in order. */
MUST_USE bool files_list(const char *folder, struct arena *arena, struct file_list *out, struct error *err);
/* Succeeds if the folder is there already. */
MUST_USE bool files_make_folder(const char *path, struct error *err);
/* Also makes the folders that lead to it, and syncs the names of all that it makes. */
MUST_USE bool files_make_path(const char *path, struct error *err);
MUST_USE bool files_empty_folder(const char *path, struct error *err);
/* Removes a folder and all that is in it. Succeeds if there is none. */
MUST_USE bool files_remove_folder(const char *path, struct error *err);
/* Brings a file's bytes, or a folder's names, to the disk. */
MUST_USE bool files_sync(const char *path, struct error *err);
/* Syncs the folder that holds this name. */
MUST_USE bool files_sync_name(const char *path, struct error *err);
/* Renames, and syncs the folder that now holds the name. */
MUST_USE bool files_move(const char *from, const char *to, struct error *err);

/* Reads a file of at most 64 KiB. *out is empty if there is none. */
MUST_USE bool files_read(const char *path, struct arena *arena, struct slice *out, struct error *err);
/* Reads `size` bytes from an offset, or as many as the file has. */
MUST_USE bool files_read_part(const char *path, int64_t offset, size_t size, struct arena *arena, struct slice *out,
                              struct error *err);
/* Writes all the bytes to an open file. `path` is for the message. */
MUST_USE bool files_write(int file, const char *path, struct slice bytes, struct error *err);
/* Whatever happens, the disk holds either the old contents or the new. */
MUST_USE bool files_replace(const char *path, struct slice contents, struct error *err);
