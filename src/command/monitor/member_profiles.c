#include "command/monitor/member_profiles.h"

#include <pthread.h>
#include <uthash.h>
#include <utlist.h>

#include "base/memory.h"
#include "doc/builder.h"

struct entry {
    struct entry *prev, *next;
    size_t size;
    uint8_t bytes[];
};

struct profile {
    UT_hash_handle hh;
    struct entry *entries;
    size_t bytes, bytes_max;
    char database[];
};

struct member_profiles {
    pthread_mutex_t mutex;
    struct profile *by_database;
};

struct member_profiles *member_profiles_new(void) {
    struct member_profiles *profiles = memory_zeroed(sizeof *profiles);
    pthread_mutex_init(&profiles->mutex, NULL);
    return profiles;
}

static struct profile *find(const struct member_profiles *profiles, struct slice database) {
    struct profile *profile = NULL;
    HASH_FIND(hh, profiles->by_database, database.data, database.size, profile);
    return profile;
}

static void trim(struct profile *profile, size_t bytes_max) {
    while (profile->entries != NULL && profile->bytes > bytes_max) {
        struct entry *oldest = profile->entries;
        DL_DELETE(profile->entries, oldest);
        profile->bytes -= oldest->size;
        free(oldest);
    }
}

void member_profiles_free(struct member_profiles *profiles) {
    if (profiles == NULL) {
        return;
    }
    struct profile *profile = profiles->by_database;
    HASH_CLEAR(hh, profiles->by_database);
    while (profile != NULL) {
        struct profile *next = profile->hh.next;
        trim(profile, 0);
        free(profile);
        profile = next;
    }
    pthread_mutex_destroy(&profiles->mutex);
    free(profiles);
}

bool member_profiles_keep(struct member_profiles *profiles, const char *database, size_t bytes_max, size_t count_max,
                          struct error *err) {
    pthread_mutex_lock(&profiles->mutex);
    struct profile *profile = find(profiles, slice_from_text(database));
    if (profile == NULL && HASH_COUNT(profiles->by_database) < count_max) {
        size_t size = strlen(database) + 1;
        profile = memory_zeroed(sizeof *profile + size);
        memcpy(profile->database, database, size);
        HASH_ADD_STR(profiles->by_database, database, profile);
    }
    if (profile != NULL) {
        profile->bytes_max = min_size(bytes_max, MEMBER_PROFILE_BYTES_MAX);
    }
    pthread_mutex_unlock(&profiles->mutex);
    return profile != NULL ||
           error_set(err, ERROR_BAD_VALUE, "a member keeps at most %zu profiles; drop a system.profile", count_max);
}

void member_profiles_drop(struct member_profiles *profiles, const char *database) {
    pthread_mutex_lock(&profiles->mutex);
    struct profile *profile = find(profiles, slice_from_text(database));
    if (profile != NULL) {
        HASH_DEL(profiles->by_database, profile);
        trim(profile, 0);
        free(profile);
    }
    pthread_mutex_unlock(&profiles->mutex);
}

void member_profiles_add(struct member_profiles *profiles, struct slice database, struct slice entry) {
    pthread_mutex_lock(&profiles->mutex);
    struct profile *profile = find(profiles, database);
    if (profile != NULL) {
        struct entry *kept = memory_zeroed(sizeof *kept + entry.size);
        kept->size = entry.size;
        memcpy(kept->bytes, entry.data, entry.size);
        DL_APPEND(profile->entries, kept);
        profile->bytes += entry.size;
        trim(profile, max_size(profile->bytes_max, entry.size));
    }
    pthread_mutex_unlock(&profiles->mutex);
}

struct slice member_profiles_list(struct member_profiles *profiles, const char *database, struct arena *arena) {
    struct builder list = builder_array(arena);
    pthread_mutex_lock(&profiles->mutex);
    const struct profile *profile = find(profiles, slice_from_text(database));
    for (const struct entry *entry = profile != NULL ? profile->entries : NULL; entry != NULL; entry = entry->next) {
        builder_push(&list, value_document(slice_of(entry->bytes, entry->size)));
    }
    pthread_mutex_unlock(&profiles->mutex);
    return builder_finish(&list);
}
