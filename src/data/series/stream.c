/* A list of numbers is: the form and the number of planes; for differences, the first number; the base; if there are
 * planes, the divisor and each plane. A plane is its width in bits and the bits, or PLANE_ZSTD, a size and a frame. */
#include "data/series/stream.h"

#include <zstd.h>

#include "base/bytes.h"

enum form { FORM_PLAIN, FORM_DELTA, FORM_ZIGZAG, FORM_COUNT };

enum {
    BYTE_BITS = 8,
    WORD_BITS = 64,
    PLANES_MAX = 8,
    PLANE_ZSTD = 9,
    VARINT_BITS = 7,
    VARINT_MORE = 0x80,
    ZSTD_LEVEL = 1,
    ZSTD_SIZE_MIN = 48, /* Its frame and tables take half of that. */
    ZSTD_GAIN = 12,     /* Bit packing is quicker to read, so zstd must save this part of the size. */
    LANES = 8,          /* Loops run over whole multiples of this, which lets the compiler use vector instructions. */
};

void codec_free(struct codec *codec) {
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    *codec = (struct codec){0};
}

static uint64_t zigzag(uint64_t number) {
    return number << 1 ^ (0 - (number >> (WORD_BITS - 1)));
}

static uint64_t unzigzag(uint64_t number) {
    return number >> 1 ^ (0 - (number & 1));
}

static unsigned bit_length(uint64_t number) {
    return number == 0 ? 0 : WORD_BITS - (unsigned)__builtin_clzll(number);
}

static size_t packed_size(size_t count, unsigned width) {
    return (count * width + BYTE_BITS - 1) / BYTE_BITS;
}

void stream_add_varint(struct buffer *out, uint64_t number) {
    for (; number >= VARINT_MORE; number >>= VARINT_BITS) {
        buffer_add_byte(out, (uint8_t)(number | VARINT_MORE));
    }
    buffer_add_byte(out, (uint8_t)number);
}

void stream_add_signed(struct buffer *out, int64_t number) {
    stream_add_varint(out, zigzag((uint64_t)number));
}

/* The size of the frame, or 0 if it would not be much smaller than the rival. `to` has room for the rival. */
static size_t compress(struct codec *codec, struct slice bytes, size_t rival_size, uint8_t *to) {
    if (rival_size < ZSTD_SIZE_MIN) {
        return 0;
    }
    codec->compressor = codec->compressor != NULL ? codec->compressor : ZSTD_createCCtx();
    ASSERT(codec->compressor != NULL);
    size_t size = ZSTD_compressCCtx(codec->compressor, to, rival_size, bytes.data, bytes.size, ZSTD_LEVEL);
    return ZSTD_isError(size) || size > rival_size - rival_size / ZSTD_GAIN ? 0 : size;
}

static void add_plane(struct buffer *out, struct codec *codec, const uint64_t *numbers, size_t count, unsigned shift,
                      unsigned width) {
    uint8_t plane[STREAM_NUMBERS_MAX];
    uint8_t frame[STREAM_NUMBERS_MAX];
    for (size_t i = 0; i < count; i++) {
        plane[i] = (uint8_t)(numbers[i] >> shift);
    }
    size_t frame_size = compress(codec, slice_of(plane, count), packed_size(count, width), frame);
    buffer_add_byte(out, frame_size > 0 ? PLANE_ZSTD : (uint8_t)width);
    if (frame_size > 0) {
        stream_add_varint(out, frame_size);
        buffer_add(out, slice_of(frame, frame_size));
        return;
    }
    for (size_t first = 0; width > 0 && first < count; first += BYTE_BITS) {
        size_t group = min_size(count - first, BYTE_BITS);
        uint64_t bits = 0;
        for (size_t i = 0; i < group; i++) {
            bits |= (uint64_t)plane[first + i] << i * width;
        }
        uint8_t bytes[sizeof bits];
        store_le64(bytes, bits);
        buffer_add(out, slice_of(bytes, packed_size(group, width)));
    }
}

/* Gives the residues of one form, less their base, and returns about how many bits they take. */
static size_t take_residues(enum form form, const uint64_t *numbers, size_t count, uint64_t *residues, int64_t *base) {
    *base = count > 0 ? INT64_MAX : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t residue = form == FORM_PLAIN ? numbers[i] : numbers[i + 1] - numbers[i];
        residues[i] = form == FORM_ZIGZAG ? zigzag(residue) : residue;
        *base = min_int64(*base, (int64_t)residues[i]);
    }
    size_t bits = 0;
    for (size_t i = 0; i < count; i++) {
        residues[i] -= (uint64_t)*base;
        bits += bit_length(residues[i]);
    }
    return bits;
}

static uint64_t common_divisor(const uint64_t *numbers, size_t count) {
    uint64_t divisor = 0;
    for (size_t i = 0; i < count && divisor != 1; i++) {
        for (uint64_t other = numbers[i]; other != 0;) {
            uint64_t rest = divisor % other;
            divisor = other;
            other = rest;
        }
    }
    return divisor;
}

static enum form best_form(const uint64_t *numbers, size_t count, uint64_t *residues, int64_t *base) {
    size_t plain_bits = take_residues(FORM_PLAIN, numbers, count, residues, base);
    if (plain_bits == 0) {
        return FORM_PLAIN;
    }
    size_t delta_bits = take_residues(FORM_DELTA, numbers, count - 1, residues, base);
    size_t zigzag_bits = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        zigzag_bits += bit_length(zigzag(numbers[i + 1] - numbers[i]));
    }
    /* Zigzag is for a rare leap downwards, which would spoil the base. It hides a common divisor, so it must win by a
     * bit for each number. */
    zigzag_bits += count;
    if (delta_bits < plain_bits && delta_bits <= zigzag_bits) {
        return FORM_DELTA;
    }
    enum form form = plain_bits <= zigzag_bits ? FORM_PLAIN : FORM_ZIGZAG;
    take_residues(form, numbers, count - (form != FORM_PLAIN), residues, base);
    return form;
}

void stream_add_numbers(struct buffer *out, struct codec *codec, const uint64_t *numbers, size_t count) {
    ASSERT(count > 0 && count <= STREAM_NUMBERS_MAX);
    uint64_t residues[STREAM_NUMBERS_MAX];
    int64_t base = 0;
    enum form form = best_form(numbers, count, residues, &base);
    count -= form != FORM_PLAIN;
    uint64_t divisor = common_divisor(residues, count);
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++) {
        residues[i] = divisor > 1 ? residues[i] / divisor : residues[i];
        bits |= residues[i];
    }
    size_t planes = packed_size(1, bit_length(bits));
    stream_add_varint(out, planes * FORM_COUNT + form);
    if (form != FORM_PLAIN) {
        stream_add_signed(out, (int64_t)numbers[0]);
    }
    stream_add_signed(out, base);
    if (planes > 0) {
        stream_add_varint(out, divisor);
    }
    for (unsigned shift = 0; shift < planes * BYTE_BITS; shift += BYTE_BITS) {
        add_plane(out, codec, residues, count, shift, bit_length((uint8_t)(bits >> shift)));
    }
}

/* Twice the size, plus 1 if a frame and its size follow in place of the bytes. */
void stream_add_bytes(struct buffer *out, struct codec *codec, struct slice bytes) {
    struct buffer frame = {0};
    frame.size = compress(codec, bytes, bytes.size, buffer_extend(&frame, bytes.size));
    stream_add_varint(out, 2 * bytes.size + (frame.size > 0));
    if (frame.size > 0) {
        stream_add_varint(out, frame.size);
    }
    buffer_add(out, frame.size > 0 ? buffer_slice(&frame) : bytes);
    buffer_free(&frame);
}

struct slice stream_take(struct stream *in, uint64_t size) {
    in->is_damaged |= size > in->rest.size;
    struct slice taken = slice_of(in->rest.data, in->is_damaged ? 0 : size);
    in->rest = slice_after(in->rest, taken.size);
    return taken;
}

uint64_t stream_varint(struct stream *in) {
    uint64_t number = 0;
    for (size_t i = 0; i < in->rest.size && i * VARINT_BITS < WORD_BITS; i++) {
        number |= (uint64_t)(in->rest.data[i] & (VARINT_MORE - 1)) << i * VARINT_BITS;
        if (in->rest.data[i] < VARINT_MORE) {
            in->rest = slice_after(in->rest, i + 1);
            return number;
        }
    }
    in->is_damaged = true;
    return 0;
}

int64_t stream_signed(struct stream *in) {
    return (int64_t)unzigzag(stream_varint(in));
}

static void decompress(struct stream *in, struct codec *codec, uint8_t *to, size_t size) {
    struct slice frame = stream_take(in, stream_varint(in));
    codec->decompressor = codec->decompressor != NULL ? codec->decompressor : ZSTD_createDCtx();
    ASSERT(codec->decompressor != NULL);
    in->is_damaged |= ZSTD_decompressDCtx(codec->decompressor, to, size, frame.data, frame.size) != size;
}

static void read_plane(struct stream *in, struct codec *codec, size_t count, uint8_t *plane) {
    uint64_t width = stream_varint(in);
    if (width == PLANE_ZSTD) {
        decompress(in, codec, plane, count);
        return;
    }
    in->is_damaged |= width > BYTE_BITS;
    struct slice packed = stream_take(in, packed_size(count, (unsigned)min_size(width, BYTE_BITS)));
    for (size_t first = 0; packed.size > 0; first += BYTE_BITS) {
        uint8_t last[sizeof(uint64_t)] = {0};
        uint64_t bits = load_le64(packed.size >= sizeof last ? packed.data : memcpy(last, packed.data, packed.size));
        for (size_t i = 0; i < BYTE_BITS; i++) {
            plane[first + i] = (uint8_t)(bits >> i * width & ((1U << width) - 1));
        }
        packed = slice_after(packed, min_size(width, packed.size));
    }
}

static void read_planes(struct stream *in, struct codec *codec, size_t planes, size_t count, uint64_t *residues) {
    size_t padded = (count + LANES - 1) / LANES * LANES;
    memset(residues, 0, padded * sizeof *residues);
    for (unsigned shift = 0; shift < planes * BYTE_BITS; shift += BYTE_BITS) {
        uint8_t plane[STREAM_NUMBERS_MAX] = {0};
        read_plane(in, codec, count, plane);
        for (size_t first = 0; first < padded; first += LANES) {
            for (size_t i = 0; i < LANES; i++) {
                residues[first + i] |= (uint64_t)plane[first + i] << shift;
            }
        }
    }
}

void stream_numbers(struct stream *in, struct codec *codec, size_t count, uint64_t *out) {
    ASSERT(count > 0 && count <= STREAM_NUMBERS_MAX);
    uint64_t head = stream_varint(in);
    enum form form = head % FORM_COUNT;
    size_t planes = min_size(head / FORM_COUNT, PLANES_MAX);
    in->is_damaged |= head / FORM_COUNT > PLANES_MAX;
    uint64_t sum = form != FORM_PLAIN ? (uint64_t)stream_signed(in) : 0;
    uint64_t base = (uint64_t)stream_signed(in);
    uint64_t divisor = planes > 0 ? stream_varint(in) : 0;
    uint64_t residues[STREAM_NUMBERS_MAX];
    if (form != FORM_PLAIN) {
        *out++ = sum;
        count--;
    }
    read_planes(in, codec, planes, count, residues);
    for (size_t i = 0; form == FORM_PLAIN && i < count; i++) {
        out[i] = base + residues[i] * divisor;
    }
    for (size_t i = 0; form == FORM_DELTA && i < count; i++) {
        out[i] = sum += base + residues[i] * divisor;
    }
    for (size_t i = 0; form == FORM_ZIGZAG && i < count; i++) {
        out[i] = sum += unzigzag(base + residues[i] * divisor);
    }
}

struct slice stream_bytes(struct stream *in, struct codec *codec, struct arena *arena) {
    uint64_t head = stream_varint(in);
    size_t size = head / 2;
    if (head % 2 == 0 || size > STREAM_BYTES_MAX) {
        return stream_take(in, size);
    }
    uint8_t *bytes = arena_alloc(arena, size);
    decompress(in, codec, bytes, size);
    return slice_of(bytes, in->is_damaged ? 0 : size);
}
