#include "doc/bucket/bucket.h"
#include "doc/expr/calendar.h"
#include "doc/number.h"

static const struct {
    const char *granularity;
    int64_t rounding_s;
} roundings[] = {{"seconds", 60}, {"minutes", 3600}, {"hours", 86400}};

static int64_t rounding_s(struct slice settings) {
    for (size_t i = 0; i < COUNT_OF(roundings); i++) {
        if (value_identical(document_get(settings, "granularity"), value_text(roundings[i].granularity))) {
            return roundings[i].rounding_s;
        }
    }
    return number_to_saturated_int64(document_get(settings, "bucketRoundingSeconds"));
}

bool bucket_format_read(struct slice options, const struct collation *collation, struct bucket_format *out) {
    struct value settings = document_get(options, "timeseries");
    if (settings.type != BSON_TYPE_DOCUMENT) {
        return false;
    }
    *out = (struct bucket_format){
        .time_field = document_get(settings.bytes, "timeField").bytes,
        .meta_field = document_get(settings.bytes, "metaField"),
        .span_ms = number_to_saturated_int64(document_get(settings.bytes, "bucketMaxSpanSeconds")) * SECOND_MS,
        .rounding_ms = rounding_s(settings.bytes) * SECOND_MS,
        .collation = collation,
    };
    return true;
}
