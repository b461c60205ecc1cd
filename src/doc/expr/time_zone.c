/* Time zones, from the system's tz database. A zone is read when it is first named, and kept; the number of files
 * bounds that memory. */
#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <uthash.h>

#include "base/memory.h"
#include "doc/expr/calendar.h"
#include "doc/expr/tzfile.h"

#define ZONE_DIRECTORY "/usr/share/zoneinfo/"

enum { ZONE_NAME_MAX = 64 };

struct zone_rules {
    char name[ZONE_NAME_MAX];
    const struct tzfile *file;
    UT_hash_handle hh;
};

static pthread_mutex_t zones_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct zone_rules *zones;

/* Each part of a zone's name starts with a capital. That keeps out "..", a second spelling of one path, and the rest of
 * the directory: localtime, posixrules, right/ and the tables. */
static bool is_zone_name(struct slice name) {
    for (size_t i = 0; i < name.size; i++) {
        uint8_t c = name.data[i];
        bool starts_part = i == 0 || name.data[i - 1] == '/';
        if (starts_part ? !isupper(c) : !isalnum(c) && c != '/' && c != '_' && c != '+' && c != '-') {
            return false;
        }
    }
    return true;
}

/* The tz database has dropped these two, but a removal window that the first release stored may name them. */
static struct slice present_name(struct slice name) {
    return slice_is(name, "US/Pacific-New")             ? slice_from_text("America/Los_Angeles")
           : slice_is(name, "Canada/East-Saskatchewan") ? slice_from_text("America/Regina")
                                                        : name;
}

static struct zone_rules *load_rules(struct slice name) {
    char path[sizeof ZONE_DIRECTORY + ZONE_NAME_MAX];
    snprintf(path, sizeof path, ZONE_DIRECTORY "%.*s", SLICE_ARGS(present_name(name)));
    struct stat status;
    bool exists = is_zone_name(name) && stat(path, &status) == 0 && S_ISREG(status.st_mode);
    const struct tzfile *file = exists ? tzfile_load(path) : NULL;
    if (file == NULL) {
        return NULL;
    }
    struct zone_rules *rules = memory_zeroed(sizeof *rules);
    memcpy(rules->name, name.data, name.size);
    rules->file = file;
    HASH_ADD_KEYPTR(hh, zones, rules->name, name.size, rules);
    return rules;
}

static bool read_two_digits(struct slice text, size_t at, int32_t *out) {
    *out = (text.data[at] - '0') * 10 + (text.data[at + 1] - '0');
    return isdigit(text.data[at]) && isdigit(text.data[at + 1]);
}

static bool read_offset(struct slice text, int32_t *out) {
    bool has_minutes = text.size == strlen("+hhmm") || (text.size == strlen("+hh:mm") && text.data[3] == ':');
    int32_t hours = 0;
    int32_t minutes = 0;
    if ((!has_minutes && text.size != strlen("+hh")) || !read_two_digits(text, 1, &hours) ||
        (has_minutes && !read_two_digits(text, text.size - 2, &minutes))) {
        return false;
    }
    *out = (hours * HOUR_MS + minutes * MINUTE_MS) * (text.data[0] == '-' ? -1 : 1);
    return true;
}

bool time_zone_find(struct slice name, struct time_zone *out) {
    *out = (struct time_zone){0};
    if (name.size == 0 || name.size >= ZONE_NAME_MAX) {
        return false;
    }
    if (name.data[0] == '+' || name.data[0] == '-') {
        return read_offset(name, &out->offset_ms);
    }
    if (slice_is(name, "UTC")) {
        return true;
    }
    struct zone_rules *rules = NULL;
    pthread_mutex_lock(&zones_mutex);
    HASH_FIND(hh, zones, name.data, name.size, rules);
    out->rules = rules != NULL ? rules : load_rules(name);
    pthread_mutex_unlock(&zones_mutex);
    return out->rules != NULL;
}

int32_t time_zone_offset_ms(struct time_zone zone, int64_t utc_ms) {
    return zone.rules == NULL ? zone.offset_ms : tzfile_offset_s(zone.rules->file, floor_divide(utc_ms, 1000)) * 1000;
}

int64_t time_zone_to_local(struct time_zone zone, int64_t utc_ms) {
    return add_saturating(utc_ms, time_zone_offset_ms(zone, utc_ms));
}

int64_t time_zone_to_utc(struct time_zone zone, int64_t local_ms) {
    int32_t before = time_zone_offset_ms(zone, add_saturating(local_ms, -DAY_MS));
    int32_t after = time_zone_offset_ms(zone, add_saturating(local_ms, DAY_MS));

    int64_t as_after = add_saturating(local_ms, -after);
    return time_zone_offset_ms(zone, as_after) == after ? as_after : add_saturating(local_ms, -before);
}
