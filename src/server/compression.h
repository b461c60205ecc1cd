/* server/compression.h: the codecs of OP_COMPRESSED. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* As the wire numbers them. */
enum compressor { COMPRESSOR_NONE, COMPRESSOR_SNAPPY, COMPRESSOR_ZLIB, COMPRESSOR_ZSTD, COMPRESSOR_COUNT };

/* The names that the handshake offers, ended by NULL. */
extern const char *const compression_names[];

/* What one connection keeps from message to message. A zeroed one is ready. */
struct compression {
    struct ZSTD_CCtx_s *zstd_packer;
    struct ZSTD_DCtx_s *zstd_unpacker;
};
void compression_free(struct compression *compression);

struct slice compression_pack(struct compression *compression, enum compressor compressor, struct slice plain,
                              struct arena *arena);
/* Fails unless `packed` holds exactly `size` bytes, and never writes more. */
MUST_USE bool compression_unpack(struct compression *compression, enum compressor compressor, struct slice packed,
                                 uint8_t *plain, size_t size, struct error *err);
