#include "command/scram/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MEMBER_ITERATIONS = 15000 };

static bool read_key(FILE *file, const char *path, char key[MEMBER_KEY_SIZE_MAX + 1], struct error *err) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode) || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
        return error_set(err, ERROR_BAD_VALUE, "the key file \"%s\" must be a file private to its owner: chmod 600",
                         path);
    }
    size_t size = 0;
    int c = fgetc(file);
    for (; c != EOF; c = fgetc(file)) {
        if (isspace(c)) {
            continue;
        }
        if (size == MEMBER_KEY_SIZE_MAX || (!isalnum(c) && c != '+' && c != '/' && c != '=')) {
            break;
        }
        key[size++] = (char)c;
    }
    return (c == EOF && !ferror(file) && size >= MEMBER_KEY_SIZE_MIN) ||
           error_set(err, ERROR_BAD_VALUE,
                     "the key file \"%s\" must hold one key of %d to %d base64 characters; make one with "
                     "openssl rand -base64 756",
                     path, MEMBER_KEY_SIZE_MIN, MEMBER_KEY_SIZE_MAX);
}

bool access_read_key_file(struct access_settings *access, const char *path, struct arena *arena, struct error *err) {
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return error_set(err, ERROR_FILE_NOT_OPEN, "cannot open the key file \"%s\": %m", path);
    }
    char *key = arena_zeroed(arena, MEMBER_KEY_SIZE_MAX + 1);
    bool ok = read_key(file, path, key, err);
    fclose(file);
    if (ok) {
        access->is_enforced = true;
        access->member_key = key;
        /* SASLprep leaves base64 as it is. */
        access->member_credential = credential_new(MECHANISM_SHA_256, key, MEMBER_ITERATIONS);
    }
    return ok;
}
