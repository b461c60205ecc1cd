#include "data/schema/timeseries.h"

#include "base/bytes.h"
#include "base/sort.h"
#include "doc/builder.h"
#include "doc/match/match.h"
#include "doc/number.h"

enum {
    /* mongod's buckets hold a few hundred readings at the usual rates, and a block should have room for more. */
    BUCKETS_A_PARTITION = 24,
    PARTITION_MIN_S = DAY_MS / SECOND_MS,
    LENGTH_SIZE = sizeof(uint32_t),
};

const struct timeseries *timeseries_parse(struct slice options, struct slice time_index_spec, struct arena *arena) {
    struct value settings = document_get(options, "timeseries");
    if (settings.type != BSON_TYPE_DOCUMENT) {
        return NULL;
    }
    struct timeseries *series = ARENA_NEW(arena, struct timeseries);
    *series = (struct timeseries){
        .time_field = document_get(settings.bytes, "timeField").bytes,
        .meta_field = document_get(settings.bytes, "metaField").bytes,
        .partition_ms = document_get(time_index_spec, "partitionSeconds").int64 * SECOND_MS,
    };
    return series;
}

struct slice timeseries_time_index_spec(struct slice options, struct slice earlier, struct arena *arena) {
    struct slice settings = document_get(options, "timeseries").bytes;
    int64_t bucket_s = number_to_saturated_int64(document_get(settings, "bucketMaxSpanSeconds"));
    struct value lifetime = document_get(options, "expireAfterSeconds");
    struct builder spec = builder_document(arena);
    builder_add(&spec, "v", value_int32(2));
    builder_open_document(&spec, "key");
    builder_add_field(&spec, document_get(settings, "timeField").bytes, value_int32(1));
    builder_close(&spec);
    builder_add(&spec, "name", value_text(INDEX_TIME_NAME));
    if (value_is_number(lifetime)) {
        builder_add(&spec, "expireAfterSeconds", value_integer(number_to_saturated_int64(lifetime)));
    }
    builder_add(&spec, "partitionSeconds",
                earlier.size > 0 ? document_get(earlier, "partitionSeconds")
                                 : value_int64(max_int64(bucket_s * BUCKETS_A_PARTITION, PARTITION_MIN_S)));
    return builder_finish(&spec);
}

bool timeseries_matches_labels(const struct timeseries *series, const struct match *filter) {
    if (filter->path.count > 0) {
        return timeseries_is_meta(series, filter->path.parts[0].name);
    }
    bool does = filter->kind == MATCH_TRUE || filter->kind == MATCH_FALSE || filter->child_count > 0;
    for (size_t i = 0; does && i < filter->child_count; i++) {
        does = timeseries_matches_labels(series, &filter->children[i]);
    }
    return does;
}

bool timeseries_indexes_labels(const struct timeseries *series, const struct index *index) {
    const struct path *path = &index->fields[0].path;
    bool is_ordered = true;
    FOR_EACH_FIELD (field, index->pattern) {
        is_ordered &= value_is_number(field.value);
    }
    for (size_t i = 0; i < path->count; i++) {
        is_ordered &= path->parts[i].position < 0 && !slice_is(path->parts[i].name, "$**");
    }
    return is_ordered && path->count > 1 && timeseries_is_meta(series, path->parts[0].name) && index->filter == NULL;
}

static bool is_sorted(struct value value) {
    if (!value_is_container(value)) {
        return true;
    }
    struct slice previous = {0};
    FOR_EACH_FIELD (field, value.bytes) {
        if ((value.type == BSON_TYPE_DOCUMENT && slice_compare(previous, field.name) > 0) || !is_sorted(field.value)) {
            return false;
        }
        previous = field.name;
    }
    return true;
}

static void add_sorted(struct builder *out, struct field field) {
    if (!value_is_container(field.value)) {
        builder_add_field(out, field.name, field.value);
        return;
    }
    struct buffer list = {0};
    FOR_EACH_FIELD (inner, field.value.bytes) {
        *BUFFER_PUSH(&list, struct field) = (struct field){inner.name, inner.value};
    }
    if (field.value.type == BSON_TYPE_DOCUMENT) {
        sort_by_key(list.data, BUFFER_COUNT(&list, struct field), sizeof(struct field));
    }
    builder_open_field(out, field.name, field.value.type);
    for (size_t i = 0; i < BUFFER_COUNT(&list, struct field); i++) {
        add_sorted(out, BUFFER_ITEMS(&list, struct field)[i]);
    }
    builder_close(out);
    buffer_free(&list);
}

static struct slice elements_of(struct slice document) {
    return document.size > 0 ? slice_of(document.data + LENGTH_SIZE, document.size - LENGTH_SIZE - 1) : document;
}

static void add_sorted_element(struct buffer *out, struct field field) {
    struct arena arena = {0};
    struct builder sorted = builder_document(&arena);
    add_sorted(&sorted, field);
    buffer_add(out, elements_of(builder_finish(&sorted)));
    arena_free(&arena);
}

void timeseries_end_document(struct buffer *out, size_t start) {
    buffer_add_byte(out, BSON_TYPE_EOD);
    store_le32(out->data + start, (uint32_t)(out->size - start));
}

bool timeseries_split(const struct timeseries *series, struct slice document, bool sorts_label, int64_t *time_ms,
                      struct buffer *label, struct buffer *fields, struct error *err) {
    size_t label_start = label->size;
    size_t fields_start = fields->size;
    buffer_extend(label, LENGTH_SIZE);
    buffer_extend(fields, LENGTH_SIZE);
    struct value time = value_missing();
    struct fields rest = fields_of(document);
    struct field field;
    for (const uint8_t *start = rest.next; fields_next(&rest, &field); start = rest.next) {
        struct slice element = slice_of(start, (size_t)(rest.next - start));
        if (value_is_missing(time) && slice_equal(field.name, series->time_field)) {
            time = field.value;
        } else if (label->size > label_start + LENGTH_SIZE || !timeseries_is_meta(series, field.name)) {
            buffer_add(fields, element);
        } else if (sorts_label && !is_sorted(field.value)) {
            add_sorted_element(label, field);
        } else {
            buffer_add(label, element);
        }
    }
    timeseries_end_document(label, label_start);
    timeseries_end_document(fields, fields_start);
    *time_ms = time.int64;
    return time.type == BSON_TYPE_DATE_TIME ||
           error_set(err, ERROR_BAD_VALUE, "a reading needs a date in the time field \"%.*s\", which is %s",
                     SLICE_ARGS(series->time_field), value_type_name(time.type));
}

void timeseries_begin_reading(const struct timeseries *series, const int64_t *time_ms, struct slice label,
                              struct buffer *out) {
    buffer_extend(out, LENGTH_SIZE);
    if (time_ms != NULL) {
        buffer_add_byte(out, BSON_TYPE_DATE_TIME);
        buffer_add(out, slice_of(series->time_field.data, series->time_field.size + 1));
        store_le64(buffer_extend(out, sizeof *time_ms), (uint64_t)*time_ms);
    }
    buffer_add(out, elements_of(label));
}

struct slice timeseries_stub(const struct timeseries *series, int64_t time_ms, struct slice label, struct buffer *out) {
    out->size = 0;
    timeseries_begin_reading(series, &time_ms, label, out);
    timeseries_end_document(out, 0);
    return buffer_slice(out);
}
