#include "server/compression.h"

#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

/* A reply is compressed once and read once, so speed counts for more than the last few bytes. */
enum { ZLIB_LEVEL = 1, ZSTD_LEVEL = 1 };

const char *const compression_names[] = {"snappy", "zlib", "zstd", NULL};

void compression_free(struct compression *compression) {
    ZSTD_freeCCtx(compression->zstd_packer);
    ZSTD_freeDCtx(compression->zstd_unpacker);
    *compression = (struct compression){0};
}

/* Given room for the worst case, a codec fails only for lack of memory, which ends the process. */
static struct slice pack_snappy(struct slice plain, struct arena *arena) {
    size_t size = snappy_max_compressed_length(plain.size);
    char *packed = arena_alloc(arena, size);
    snappy_status status = snappy_compress((const char *)plain.data, plain.size, packed, &size);
    ASSERT(status == SNAPPY_OK);
    return slice_of(packed, size);
}

static struct slice pack_zlib(struct slice plain, struct arena *arena) {
    uLongf size = compressBound(plain.size);
    uint8_t *packed = arena_alloc(arena, size);
    int status = compress2(packed, &size, plain.data, plain.size, ZLIB_LEVEL);
    ASSERT(status == Z_OK);
    return slice_of(packed, size);
}

static struct slice pack_zstd(struct compression *compression, struct slice plain, struct arena *arena) {
    if (compression->zstd_packer == NULL) {
        compression->zstd_packer = ZSTD_createCCtx();
        ASSERT(compression->zstd_packer != NULL);
    }
    size_t room = ZSTD_compressBound(plain.size);
    uint8_t *packed = arena_alloc(arena, room);
    size_t size = ZSTD_compressCCtx(compression->zstd_packer, packed, room, plain.data, plain.size, ZSTD_LEVEL);
    ASSERT(!ZSTD_isError(size));
    return slice_of(packed, size);
}

struct slice compression_pack(struct compression *compression, enum compressor compressor, struct slice plain,
                              struct arena *arena) {
    switch (compressor) {
    case COMPRESSOR_SNAPPY:
        return pack_snappy(plain, arena);
    case COMPRESSOR_ZLIB:
        return pack_zlib(plain, arena);
    case COMPRESSOR_ZSTD:
        return pack_zstd(compression, plain, arena);
    default:
        return plain;
    }
}

static bool unpack(struct compression *compression, enum compressor compressor, struct slice packed, uint8_t *plain,
                   size_t size) {
    size_t written = size;
    switch (compressor) {
    case COMPRESSOR_SNAPPY:
        return snappy_uncompress((const char *)packed.data, packed.size, (char *)plain, &written) == SNAPPY_OK &&
               written == size;
    case COMPRESSOR_ZLIB:
        return uncompress(plain, &written, packed.data, packed.size) == Z_OK && written == size;
    case COMPRESSOR_ZSTD:
        if (compression->zstd_unpacker == NULL) {
            compression->zstd_unpacker = ZSTD_createDCtx();
            ASSERT(compression->zstd_unpacker != NULL);
        }
        return ZSTD_decompressDCtx(compression->zstd_unpacker, plain, size, packed.data, packed.size) == size;
    default:
        memcpy(plain, packed.data, min_size(packed.size, size));
        return packed.size == size;
    }
}

bool compression_unpack(struct compression *compression, enum compressor compressor, struct slice packed,
                        uint8_t *plain, size_t size, struct error *err) {
    return unpack(compression, compressor, packed, plain, size) ||
           error_set(err, ERROR_PROTOCOL_ERROR, "a compressed message does not hold the %zu bytes that it declares",
                     size);
}
