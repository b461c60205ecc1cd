/* doc/bucket/unpack.c: the readings of a bucket. */
#include <inttypes.h>
#include <stdio.h>

#include "doc/bucket/bucket.h"
#include "doc/bucket/column.h"
#include "doc/compare.h"
#include "doc/number.h"
#include "doc/validate.h"

enum { VERSION_MAX = 3 };

struct bucket_column {
    struct slice name;
    struct column_reader *compressed; /* NULL in version 1, which has the rest. */
    struct fields rest;
    struct field next; /* Its value is missing at the end. */
};

static bool malformed(const char *fault, struct error *err) {
    return error_set(err, ERROR_BAD_VALUE, "a bucket of a time series %s", fault);
}

static void advance(struct bucket_column *column) {
    if (!fields_next(&column->rest, &column->next)) {
        column->next = (struct field){0};
    }
}

static bool add_column(struct bucket_reader *reader, struct field field, struct arena *arena, struct error *err) {
    struct bucket_column *column = &reader->columns[reader->column_count++];
    column->name = field.name;
    if (field.value.type == BSON_TYPE_DOCUMENT) {
        column->rest = fields_of(field.value.bytes);
        advance(column);
        return true;
    }
    if (field.value.type != BSON_TYPE_BINARY || value_binary_subtype(field.value) != BSON_SUBTYPE_COLUMN) {
        return malformed("needs documents or compressed columns in its data, and one of them for the time field", err);
    }
    column->compressed = column_reader_new(value_binary_bytes(field.value), arena);
    return true;
}

bool bucket_open(const struct bucket_format *format, struct slice bucket, struct arena *arena,
                 struct bucket_reader *out, struct error *err) {
    struct value control = document_get(bucket, "control");
    struct value data = document_get(bucket, "data");
    int32_t version = 0;
    *out = (struct bucket_reader){.format = format, .meta = document_get(bucket, "meta")};
    if (control.type != BSON_TYPE_DOCUMENT || data.type != BSON_TYPE_DOCUMENT) {
        return malformed("needs the documents \"control\" and \"data\"", err);
    }
    if (!number_to_exact_int32(document_get(control.bytes, "version"), &version) || version < 1 ||
        version > VERSION_MAX) {
        return malformed("needs a control.version from 1 to 3", err);
    }
    if (!value_is_missing(out->meta) && value_is_missing(format->meta_field)) {
        return malformed("has a meta value, but its collection has no metaField", err);
    }
    out->count = document_get(control.bytes, "count");
    out->columns = ARENA_ARRAY(arena, struct bucket_column, document_count(data.bytes) + 1);
    bool ok =
        add_column(out, (struct field){format->time_field, document_find(data.bytes, format->time_field)}, arena, err);
    FOR_EACH_FIELD (field, data.bytes) {
        ok = ok && (slice_equal(field.name, format->time_field) ||
                    add_column(out, (struct field){field.name, field.value}, arena, err));
    }
    return ok;
}

static bool column_next(struct bucket_column *column, struct slice row_name, struct arena *scratch, struct value *out,
                        struct error *err) {
    if (column->compressed != NULL) {
        return column_reader_next(column->compressed, scratch, out, err);
    }
    *out = slice_equal(column->next.name, row_name) ? column->next.value : value_missing();
    if (!value_is_missing(*out)) {
        advance(column);
    }
    return true;
}

static bool has_ended(const struct bucket_column *column) {
    return column->compressed != NULL ? column_reader_has_ended(column->compressed)
                                      : value_is_missing(column->next.value);
}

/* Once a row has no time. Anything that is left would be lost. */
static bool check_end(struct bucket_reader *reader, struct arena *scratch, struct error *err) {
    for (size_t i = 0; i < reader->column_count; i++) {
        struct bucket_column *column = &reader->columns[i];
        struct value extra;
        if (i > 0 && column->compressed != NULL && !column_reader_next(column->compressed, scratch, &extra, err)) {
            return false;
        }
        if (!has_ended(column)) {
            return malformed("has a row without a time", err);
        }
    }
    return value_is_missing(reader->count) || value_equal(reader->count, value_int64(reader->row), NULL) ||
           malformed("has more or fewer readings than its control.count", err);
}

static bool check_storable(struct slice reading, struct error *err) {
    if (reading.size > DOCUMENT_SIZE_MAX) {
        return error_set(err, ERROR_BSON_OBJECT_TOO_LARGE, "a reading may have at most %d bytes", DOCUMENT_SIZE_MAX);
    }
    /* A difference can spoil the length that binary data of subtype 2 starts with. */
    return document_validate(reading, err) &&
           (!document_is_deeper_than(reading, DOCUMENT_DEPTH_MAX) ||
            error_set(err, ERROR_OVERFLOW, "a reading may nest at most %d levels", DOCUMENT_DEPTH_MAX));
}

bool bucket_next(struct bucket_reader *reader, struct arena *scratch, struct slice *out, struct error *err) {
    char number[sizeof "-9223372036854775808"];
    struct slice row_name = slice_of(number, (size_t)snprintf(number, sizeof number, "%" PRId64, reader->row));
    struct value value;
    *out = (struct slice){0};
    if (!column_next(&reader->columns[0], row_name, scratch, &value, err)) {
        return false;
    }
    if (value.type != BSON_TYPE_DATE_TIME) {
        return value_is_missing(value) ? check_end(reader, scratch, err) : malformed("has a time that is no date", err);
    }
    if (++reader->row > BUCKET_READINGS_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "a bucket may hold at most %d readings", BUCKET_READINGS_MAX);
    }
    struct builder reading = builder_document(scratch);
    builder_add_field(&reading, reader->format->time_field, value);
    builder_add_field(&reading, reader->format->meta_field.bytes, reader->meta);
    for (size_t i = 1; i < reader->column_count; i++) {
        if (!column_next(&reader->columns[i], row_name, scratch, &value, err)) {
            return false;
        }
        builder_add_field(&reading, reader->columns[i].name, value);
    }
    *out = builder_finish(&reading);
    return check_storable(*out, err);
}
