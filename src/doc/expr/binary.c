/* Binary data as text and as numbers, and its digests. */
#include "doc/expr/binary.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "base/uuid.h"

enum {
    ERROR_SUBTYPE_OPERAND = 10389300,
    ERROR_HASH_INPUT_TYPE = 10754000,
    ERROR_HASH_ALGORITHM_TYPE = 10754001,
    ERROR_HASH_ALGORITHM = 10754002,
};

static const char uuid_pattern[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

static struct slice write_base64(struct slice bytes, bool is_for_url, struct arena *arena) {
    uint8_t *text = arena_alloc(arena, bytes.size / 3 * 4 + sizeof "AAAA");
    size_t size = (size_t)EVP_EncodeBlock(text, bytes.data, (int)bytes.size);
    for (size_t i = 0; is_for_url && i < size; i++) {
        text[i] = text[i] == '+' ? '-' : text[i] == '/' ? '_' : text[i];
        size = text[i] == '=' ? i : size;
    }
    return slice_of(text, size);
}

static struct slice write_hex(struct slice bytes, struct arena *arena) {
    size_t size = 2 * bytes.size;
    char *text = arena_alloc(arena, size + 1);
    OPENSSL_buf2hexstr_ex(text, size + 1, NULL, bytes.data, bytes.size, '\0');
    return slice_of(text, size);
}

static struct slice write_uuid(struct slice bytes, struct arena *arena) {
    const uint8_t *digit = write_hex(bytes, arena).data;
    char *text = arena_alloc(arena, sizeof uuid_pattern);
    for (size_t i = 0; uuid_pattern[i] != '\0'; i++) {
        text[i] = (char)(uuid_pattern[i] == '-' ? '-' : tolower(*digit++));
    }
    return slice_of(text, strlen(uuid_pattern));
}

bool binary_to_text(struct value binary, enum binary_format format, struct arena *arena, struct slice *out) {
    struct slice bytes = value_binary_bytes(binary);
    bool is_uuid = value_binary_subtype(binary) == BSON_SUBTYPE_UUID && bytes.size == UUID_SIZE;
    if (format == FORMAT_UTF8) {
        *out = bytes;
        return text_is_valid(bytes);
    }
    if (format == FORMAT_UUID && !is_uuid) {
        return false;
    }
    *out = format == FORMAT_UUID || (format == FORMAT_AUTO && is_uuid) ? write_uuid(bytes, arena)
           : format == FORMAT_HEX                                      ? write_hex(bytes, arena)
                                  : write_base64(bytes, format == FORMAT_BASE64URL, arena);
    return true;
}

/* OpenSSL would pass over white space, and take padding anywhere. */
static bool read_base64(struct slice text, bool is_for_url, struct arena *arena, struct slice *out) {
    const char *last_digits = is_for_url ? "-_" : "+/";
    size_t padded_size = (text.size + 3) / 4 * 4;
    size_t count = text.size;
    while (count > 0 && text.data[count - 1] == '=') {
        count--;
    }
    if (padded_size - count > 2 || (padded_size != text.size && !is_for_url)) {
        return false;
    }
    uint8_t *digits = memset(arena_alloc(arena, padded_size + 1), '=', padded_size);
    for (size_t i = 0; i < count; i++) {
        const char *special = memchr(last_digits, text.data[i], 2);
        if (special == NULL && !isalnum(text.data[i])) {
            return false;
        }
        digits[i] = special != NULL ? (uint8_t) "+/"[special - last_digits] : text.data[i];
    }
    uint8_t *bytes = arena_alloc(arena, padded_size + 1);
    *out = slice_of(bytes, count * 3 / 4);
    return EVP_DecodeBlock(bytes, digits, (int)padded_size) >= 0;
}

static bool read_hex(struct slice text, struct arena *arena, struct slice *out) {
    uint8_t *bytes = arena_alloc(arena, text.size / 2 + 1);
    *out = slice_of(bytes, text.size / 2);
    for (size_t i = 0; i < out->size; i++) {
        int high = OPENSSL_hexchar2int(text.data[2 * i]);
        int low = OPENSSL_hexchar2int(text.data[2 * i + 1]);
        if (high < 0 || low < 0) {
            return false;
        }
        bytes[i] = (uint8_t)(high << 4 | low);
    }
    return text.size % 2 == 0;
}

static bool read_uuid(struct slice text, struct arena *arena, struct slice *out) {
    uint8_t digits[sizeof uuid_pattern] = {0};
    size_t count = 0;
    bool fits = text.size == strlen(uuid_pattern);
    for (size_t i = 0; fits && i < text.size; i++) {
        if (uuid_pattern[i] == '-') {
            fits = text.data[i] == '-';
        } else {
            digits[count++] = text.data[i];
        }
    }
    return fits && read_hex(slice_of(digits, count), arena, out);
}

bool binary_from_text(struct slice text, enum binary_format format, struct arena *arena, struct slice *out) {
    switch (format) {
    case FORMAT_BASE64:
    case FORMAT_BASE64URL:
        return read_base64(text, format == FORMAT_BASE64URL, arena, out);
    case FORMAT_HEX:
        return read_hex(text, arena, out);
    case FORMAT_UUID:
        return read_uuid(text, arena, out);
    default:
        *out = text;
        return format == FORMAT_UTF8;
    }
}

bool binary_to_number(struct slice bytes, bson_type_t target, bool is_big_endian, struct value *out) {
    size_t least = target == BSON_TYPE_DOUBLE ? sizeof(float) : 1;
    size_t most = target == BSON_TYPE_INT32 ? sizeof(int32_t) : sizeof(int64_t);
    if (target == BSON_TYPE_DECIMAL128 || bytes.size < least || bytes.size > most ||
        (bytes.size & (bytes.size - 1)) != 0) {
        return false;
    }
    uint64_t bits = bytes.data[is_big_endian ? 0 : bytes.size - 1] > INT8_MAX ? UINT64_MAX : 0;
    for (size_t i = 0; i < bytes.size; i++) {
        bits = bits << CHAR_BIT | bytes.data[is_big_endian ? i : bytes.size - 1 - i];
    }
    *out = value_int64((int64_t)bits);
    if (target == BSON_TYPE_DOUBLE) {
        union {
            uint32_t bits;
            float number;
        } narrow = {(uint32_t)bits};
        *out = value_double(bytes.size == sizeof(float) ? narrow.number : out->real);
    }
    return true;
}

bool binary_from_number(struct value number, bool is_big_endian, struct arena *arena, struct slice *out) {
    uint8_t *bytes = arena_alloc(arena, sizeof(uint64_t));
    if (number.type == BSON_TYPE_INT32) {
        (is_big_endian ? store_be32 : store_le32)(bytes, (uint32_t)number.int32);
    } else {
        (is_big_endian ? store_be64 : store_le64)(bytes, (uint64_t)number.int64);
    }
    *out = slice_of(bytes, number.type == BSON_TYPE_INT32 ? sizeof(uint32_t) : sizeof(uint64_t));
    return value_is_integer(number) || number.type == BSON_TYPE_DOUBLE;
}

static bool apply_subtype(const struct call *call) {
    return call_expect(call, call->args[0], BSON_TYPE_BINARY, "operand", ERROR_SUBTYPE_OPERAND) &&
           call_return(call, value_int32(value_binary_subtype(call->args[0])));
}

static bool digest(const struct call *call, struct value algorithm, struct slice input, struct slice *out) {
    uint8_t *bytes = arena_alloc(call->arena, EVP_MAX_MD_SIZE);
    unsigned size = sizeof(uint64_t);
    bool is_md5 = slice_is(algorithm.bytes, "md5");
    if (slice_is(algorithm.bytes, "xxh64")) {
        store_be64(bytes, XXH64(input.data, input.size, 0));
    } else if (!is_md5 && !slice_is(algorithm.bytes, "sha256")) {
        return call_refuse(call, ERROR_HASH_ALGORITHM, "the algorithm md5, sha256 or xxh64", algorithm);
    } else if (!EVP_Digest(input.data, input.size, bytes, &size, is_md5 ? EVP_md5() : EVP_sha256(), NULL)) {
        return call_fail(call, ERROR_INTERNAL, "needs %.*s, which this OpenSSL does not offer",
                         SLICE_ARGS(algorithm.bytes));
    }
    *out = slice_of(bytes, size);
    return true;
}

/* The variant is the format of the result. */
static bool apply_digest(const struct call *call) {
    enum { INPUT, ALGORITHM };
    struct value input;
    struct value algorithm;
    struct slice sum;
    if (!call_require(call, INPUT, &input) || !call_evaluate(call, ALGORITHM, &algorithm)) {
        return false;
    }
    bool is_binary = input.type == BSON_TYPE_BINARY;
    if (!is_binary && (input.type != BSON_TYPE_UTF8 || !text_is_valid(input.bytes))) {
        return call_refuse(call, ERROR_HASH_INPUT_TYPE, "UTF-8 text or binary data", input);
    }
    return call_expect(call, algorithm, BSON_TYPE_UTF8, "algorithm", ERROR_HASH_ALGORITHM_TYPE) &&
           digest(call, algorithm, is_binary ? value_binary_bytes(input) : input.bytes, &sum) &&
           call_return(call, call_variant(call) == FORMAT_HEX ? value_string(write_hex(sum, call->arena))
                                                              : value_binary(call->arena, BSON_SUBTYPE_BINARY, sum));
}

static const struct named_form digest_form = {ERROR_FAILED_TO_PARSE,
                                              ERROR_FAILED_TO_PARSE,
                                              {{"input", ERROR_FAILED_TO_PARSE}, {"algorithm", ERROR_FAILED_TO_PARSE}}};

const struct expr_operator expr_binary_operators[] = {
    {"$subtype", apply_subtype, 1, 1, OPERATOR_NULL_IF_ANY},
    {"$hash", apply_digest, .flags = OPERATOR_LAZY, .named = &digest_form},
    {"$hexHash", apply_digest, .flags = OPERATOR_LAZY, .named = &digest_form, .variant = FORMAT_HEX},
    {0},
};
