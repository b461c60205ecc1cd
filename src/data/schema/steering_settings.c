/* Reads and checks the settings of data/schema/steering.h. */
#include <ctype.h>

#include "data/schema/steering.h"
#include "doc/builder.h"
#include "doc/number.h"

static bool read_pause(struct value value, struct steering *out, struct error *err) {
    out->paused = value_is_true(value);
    return value.type == BSON_TYPE_BOOL || error_set(err, ERROR_TYPE_MISMATCH, "removal.paused must be true or false");
}

static bool read_count(const char *name, struct value value, int64_t *out, struct error *err) {
    int32_t count = 0;
    if (!number_to_exact_int32(value, &count) || count < 0) {
        return error_set(err, value_is_number(value) ? ERROR_BAD_VALUE : ERROR_TYPE_MISMATCH,
                         "removal.%s must be a whole number from 0 to %d", name, INT32_MAX);
    }
    *out = count;
    return true;
}

static bool read_rate(struct value value, struct steering *out, struct error *err) {
    return read_count("maxPerSecond", value, &out->documents_a_second, err);
}

static bool read_keep(struct value value, struct steering *out, struct error *err) {
    int64_t keep_s = 0;
    bool ok = read_count("keepSeconds", value, &keep_s, err);
    out->keep_ms = keep_s * SECOND_MS;
    return ok;
}

/* "00:00" to "24:00", which is the same. */
static bool read_time_of_day(struct slice hours, const char *name, int32_t *out, struct error *err) {
    struct value value = document_get(hours, name);
    const uint8_t *text = value.type == BSON_TYPE_UTF8 && value.bytes.size == strlen("hh:mm") ? value.bytes.data : NULL;
    if (text != NULL && isdigit(text[0]) && isdigit(text[1]) && text[2] == ':' && text[3] >= '0' && text[3] <= '5' &&
        isdigit(text[4])) {
        int32_t minutes = ((text[0] - '0') * 10 + (text[1] - '0')) * 60 + (text[3] - '0') * 10 + (text[4] - '0');
        *out = minutes % (DAY_MS / MINUTE_MS) * MINUTE_MS;
        if (minutes <= DAY_MS / MINUTE_MS) {
            return true;
        }
    }
    return error_set(err, ERROR_BAD_VALUE, "removal.hours.%s must be a time of day, such as \"02:30\"", name);
}

static bool read_hours(struct value value, struct steering *out, struct error *err) {
    if (value.type != BSON_TYPE_DOCUMENT) {
        return !value_is_true(value) || error_set(err, ERROR_TYPE_MISMATCH,
                                                  "removal.hours must be false, or like {from: \"22:00\", to: "
                                                  "\"06:00\", timezone: \"Europe/Berlin\"}");
    }
    struct value zone = document_get(value.bytes, "timezone");
    if (!read_time_of_day(value.bytes, "from", &out->opens_ms, err) ||
        !read_time_of_day(value.bytes, "to", &out->closes_ms, err)) {
        return false;
    }
    if (document_count(value.bytes) != (value_is_missing(zone) ? 2 : 3)) {
        return error_set(err, ERROR_IDL_UNKNOWN_FIELD, "removal.hours takes only from, to and timezone, once each");
    }
    if (!value_is_missing(zone) && (zone.type != BSON_TYPE_UTF8 || !time_zone_find(zone.bytes, &out->zone))) {
        return error_set(err, ERROR_BAD_VALUE,
                         "removal.hours.timezone must be a name such as \"Europe/Berlin\" or an offset such as "
                         "\"+01:00\"");
    }
    return out->opens_ms != out->closes_ms ||
           error_set(err, ERROR_BAD_VALUE,
                     "removal.hours must not begin and end at the same time; for all day, set it to false");
}

static const struct {
    const char *name;
    bool (*read)(struct value value, struct steering *out, struct error *err);
} setting_table[] = {
    {"paused", read_pause},
    {"maxPerSecond", read_rate},
    {"hours", read_hours},
    {"keepSeconds", read_keep},
};

bool steering_parse(struct slice settings, struct steering *out, struct error *err) {
    *out = (struct steering){.settings = settings};
    size_t known = 0;
    for (size_t i = 0; i < COUNT_OF(setting_table); i++) {
        struct value value = document_get(settings, setting_table[i].name);
        known += !value_is_missing(value);
        if (!value_is_nullish(value) && !setting_table[i].read(value, out, err)) {
            return false;
        }
    }
    return known == document_count(settings) ||
           error_set(err, ERROR_IDL_UNKNOWN_FIELD,
                     "removal takes only paused, maxPerSecond, hours and keepSeconds, once each");
}

bool steering_edit(struct slice settings, struct slice changes, struct arena *arena, struct slice *out,
                   struct error *err) {
    struct steering checked;
    if (!steering_parse(changes, &checked, err)) {
        return false;
    }
    struct builder edited = builder_document(arena);
    for (size_t i = 0; i < COUNT_OF(setting_table); i++) {
        struct value value = document_get(changes, setting_table[i].name);
        value = value_is_nullish(value) ? document_get(settings, setting_table[i].name) : value;
        if (value_is_true(value)) {
            builder_add(&edited, setting_table[i].name,
                        value_is_number(value) ? value_integer(number_to_saturated_int64(value)) : value);
        }
    }
    *out = builder_finish(&edited);
    return true;
}
