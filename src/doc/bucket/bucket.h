/* doc/bucket/bucket.h: the documents in which mongod keeps a time series, and in which its tools move one.
 *
 *     {_id, control: {version, min, max, count}, meta, data: {field: column, ...}}
 *
 * A bucket holds readings with one meta value. In version 1 a column is a document whose names are row numbers, and in
 * versions 2 and 3 it is compressed (column.h). Ebb stores no buckets: it unpacks those that it is given, and makes
 * them when it is asked. */
#pragma once

#include "base/error.h"
#include "base/key_table.h"
#include "doc/builder.h"
#include "doc/collation.h"

/* What the options of a collection say of its buckets. It borrows them. */
struct bucket_format {
    struct slice time_field;
    struct value meta_field; /* A string, or missing. */
    int64_t span_ms;         /* Every reading is less than this after the start of its bucket, ... */
    int64_t rounding_ms;     /* ... which is a multiple of this. */
    const struct collation *collation;
};

/* format.c. False unless the options are those of a time series. */
bool bucket_format_read(struct slice options, const struct collation *collation, struct bucket_format *out);

/* unpack.c */

/* mongod puts in 1,000, unless it is told otherwise. */
enum { BUCKET_READINGS_MAX = 100000 };

struct bucket_reader {
    const struct bucket_format *format;
    struct value meta;
    struct value count;
    struct bucket_column *columns; /* The first is that of the time. */
    size_t column_count;
    int64_t row;
};

/* The bucket is well-formed BSON, and no more is assumed. The reader borrows it, and lives in the arena. */
MUST_USE bool bucket_open(const struct bucket_format *format, struct slice bucket, struct arena *arena,
                          struct bucket_reader *out, struct error *err);
/* Gives the next reading in `scratch`, fit to be stored, or at the end an empty slice. */
MUST_USE bool bucket_next(struct bucket_reader *reader, struct arena *scratch, struct slice *out, struct error *err);

/* pack.c */

/* Makes buckets of version 1. Set the first two fields and zero the rest; end it with bucket_packer_free(). */
struct bucket_packer {
    const struct bucket_format *format;
    uint64_t serial; /* Ends the next bucket's _id. Start it at random. */

    struct arena arena; /* For the open bucket. */
    struct key_table paths;
    struct buffer key;
    struct bucket_path *root;
    struct value meta;
    int64_t start_ms;
    size_t count, size;
};

/* False, with no change, if the reading needs a bucket other than the open one. An empty bucket takes any. */
bool bucket_add(struct bucket_packer *packer, struct slice reading);
/* Gives the open bucket in the arena, or an empty slice if it is empty, and opens another. */
struct slice bucket_finish(struct bucket_packer *packer, struct arena *arena);
void bucket_packer_free(struct bucket_packer *packer);

/* The most that a bucket with this reading alone takes, if so many of the reading's bytes are its meta field. */
size_t bucket_size_of_one(struct slice reading, size_t meta_size);
