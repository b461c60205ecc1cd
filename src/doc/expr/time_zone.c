/* Time zones. ICU's calendars are slow to open and cannot be shared between threads, so each zone's changes of offset
 * are read from it once, into a table. The tz database bounds the number of tables. */
#include <ctype.h>
#include <pthread.h>
#include <unicode/ucal.h>
#include <uthash.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "doc/expr/calendar.h"

/* No zone changes before the first year, and from the second on all follow yearly rules, so one cycle of the calendar
 * stands for all later ones. */
enum { ZONE_NAME_MAX = 64, FIRST_YEAR = 1800, REGULAR_YEAR = 2100 };

struct period {
    int64_t start_ms;
    int32_t offset_ms;
};

struct zone_rules {
    char name[ZONE_NAME_MAX];
    struct buffer periods;
    UT_hash_handle hh;
};

static pthread_mutex_t zones_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct zone_rules *zones;

static int64_t start_of_year(int64_t year) {
    return calendar_days(year, 1, 1) * DAY_MS;
}

/* ICU also has names from Java and System V, some of them misleading: its "BST" is Bangladesh. */
static bool is_icu_only(const char *name) {
    static const char short_tz_names[] = "CET EET EST GMT HST MET MST PRC ROC ROK UCT UTC WET";
    return strlen(name) == 3 ? strstr(short_tz_names, name) == NULL : strncmp(name, "SystemV/", 8) == 0;
}

static bool read_periods(struct slice name, struct buffer *periods) {
    UChar id[ZONE_NAME_MAX];
    UChar canonical[ZONE_NAME_MAX];
    for (size_t i = 0; i < name.size; i++) {
        id[i] = name.data[i];
    }
    UErrorCode status = U_ZERO_ERROR;
    UBool is_known = false;
    ucal_getCanonicalTimeZoneID(id, (int32_t)name.size, canonical, ZONE_NAME_MAX, &is_known, &status);
    if (U_FAILURE(status) || !is_known) {
        return false;
    }
    UCalendar *calendar = ucal_open(id, (int32_t)name.size, "", UCAL_GREGORIAN, &status);
    UDate start = (UDate)start_of_year(FIRST_YEAR);
    do {
        ucal_setMillis(calendar, start, &status);
        int32_t offset_ms =
            ucal_get(calendar, UCAL_ZONE_OFFSET, &status) + ucal_get(calendar, UCAL_DST_OFFSET, &status);
        *BUFFER_PUSH(periods, struct period) = (struct period){(int64_t)start, offset_ms};
    } while (ucal_getTimeZoneTransitionDate(calendar, UCAL_TZ_TRANSITION_NEXT, &start, &status) &&
             start < (UDate)start_of_year(REGULAR_YEAR + CYCLE_YEARS));
    ucal_close(calendar);
    return U_SUCCESS(status);
}

static struct zone_rules *load_rules(struct slice name) {
    struct zone_rules *rules = memory_zeroed(sizeof *rules);
    memcpy(rules->name, name.data, name.size);
    if (strlen(rules->name) != name.size || is_icu_only(rules->name) || !read_periods(name, &rules->periods)) {
        buffer_free(&rules->periods);
        free(rules);
        return NULL;
    }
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
    if (zone.rules == NULL) {
        return zone.offset_ms;
    }
    int64_t regular_ms = start_of_year(REGULAR_YEAR);
    if (utc_ms > regular_ms) {
        utc_ms = regular_ms + (utc_ms - regular_ms) % ((int64_t)CYCLE_DAYS * DAY_MS);
    }
    const struct period *periods = BUFFER_ITEMS(&zone.rules->periods, struct period);
    size_t low = 0;
    size_t high = BUFFER_COUNT(&zone.rules->periods, struct period);
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (periods[middle].start_ms <= utc_ms) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return periods[low].offset_ms;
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
