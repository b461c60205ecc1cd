/* data/series/stream.h: lists of numbers and runs of bytes, compressed. Their layout is part of the data format.
 *
 * Numbers are stored as they are or as differences, less their least and divided by their common divisor. What is left
 * is cut into *planes*, one for each byte of a number, and each plane is bit-packed or, if that is smaller, given to
 * zstd. So a regular series takes a few bytes in all, and an outlier costs little.
 *
 * Decoding trusts nothing: any bytes give some result, or mark the input as damaged. */
#pragma once

#include "base/buffer.h"

enum { STREAM_NUMBERS_MAX = 1024, STREAM_BYTES_MAX = 32 * MIB };

/* zstd's working memory. A zeroed one is ready. One thread at a time may use it. */
struct codec {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
};

void codec_free(struct codec *codec);

/* Bytes that are being read. Past their end, reads give zeros and empty slices. */
struct stream {
    struct slice rest;
    bool is_damaged;
};

uint64_t stream_varint(struct stream *in);
int64_t stream_signed(struct stream *in);
struct slice stream_take(struct stream *in, uint64_t size);
/* Fills `out` in any case. */
void stream_numbers(struct stream *in, struct codec *codec, size_t count, uint64_t *out);
/* The result borrows from the input or the arena. */
struct slice stream_bytes(struct stream *in, struct codec *codec, struct arena *arena);

void stream_add_varint(struct buffer *out, uint64_t number);
void stream_add_signed(struct buffer *out, int64_t number);
/* From 1 to STREAM_NUMBERS_MAX of them. The count is not stored. */
void stream_add_numbers(struct buffer *out, struct codec *codec, const uint64_t *numbers, size_t count);
void stream_add_bytes(struct buffer *out, struct codec *codec, struct slice bytes);
