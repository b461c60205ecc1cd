/* $toHashedIndexKey: the key that a hashed index of MongoDB's gives a value. It is the start of an MD5 digest of the
 * value's class and contents, in which every number counts as a long. */
#include "doc/expr/hash.h"

#include <openssl/evp.h>
#include <pthread.h>

#include "base/bytes.h"
#include "doc/expr/node.h"

static const int32_t class_numbers[] = {
    [CLASS_MIN_KEY] = -1,  [CLASS_UNDEFINED] = 0,  [CLASS_NULL] = 5,   [CLASS_NUMBER] = 10,
    [CLASS_STRING] = 15,   [CLASS_DOCUMENT] = 20,  [CLASS_ARRAY] = 25, [CLASS_BINARY] = 30,
    [CLASS_OID] = 35,      [CLASS_BOOL] = 40,      [CLASS_DATE] = 45,  [CLASS_TIMESTAMP] = 47,
    [CLASS_REGEX] = 50,    [CLASS_DBPOINTER] = 55, [CLASS_CODE] = 60,  [CLASS_CODE_WITH_SCOPE] = 65,
    [CLASS_MAX_KEY] = 127,
};

static void add_int32(struct buffer *out, int32_t number) {
    store_le32(buffer_extend(out, sizeof number), (uint32_t)number);
}

struct hasher {
    struct buffer input;
    const struct collation *collation;
    /* MongoDB rounds a decimal but truncates a double, so equal numbers can hash apart. An index truncates both. */
    bool for_index;
};

static int64_t hashed_number(const struct hasher *hasher, struct value number) {
    /* MongoDB hashes the double 2^63 as the least long, and not the greatest. */
    if ((hasher->for_index || number.type == BSON_TYPE_DOUBLE) && value_equal(number, value_double(0x1p63), NULL)) {
        return INT64_MIN;
    }
    if (number.type == BSON_TYPE_DECIMAL128) {
        number.decimal =
            decimal_to_integral(number.decimal, hasher->for_index ? DECIMAL_TOWARD_ZERO : DECIMAL_NEAREST_EVEN);
    }
    return number_to_saturated_int64(number);
}

static void add_text(struct buffer *out, struct slice text, const struct collation *collation) {
    size_t start = out->size;
    add_int32(out, 0);
    if (collation != NULL) {
        collation_add_key(collation, text, out);
    } else {
        buffer_add(out, text);
    }
    buffer_add_byte(out, '\0');
    store_le32(out->data + start, (uint32_t)(out->size - start - sizeof(int32_t)));
}

/* `name` includes its NUL, and is empty at the top. */
static void add_value(struct hasher *hasher, struct slice name, struct value value) {
    struct buffer *out = &hasher->input;
    enum value_class class = value_class_of(value.type);
    add_int32(out, class_numbers[class]);
    buffer_add(out, name);
    if (value_is_container(value)) {
        FOR_EACH_FIELD (field, value.bytes) {
            add_value(hasher, slice_of(field.name.data, field.name.size + 1), field.value);
        }
        add_int32(out, 0);
    } else if (class == CLASS_NUMBER || class == CLASS_DATE || class == CLASS_TIMESTAMP) {
        int64_t bits = class == CLASS_NUMBER ? hashed_number(hasher, value) : value.int64;
        store_le64(buffer_extend(out, sizeof bits), (uint64_t)bits);
    } else if (class == CLASS_STRING || class == CLASS_CODE) {
        add_text(out, value.bytes, class == CLASS_STRING ? hasher->collation : NULL);
    } else if (class == CLASS_BOOL) {
        buffer_add_byte(out, value.boolean);
    } else if (value_has_bytes(value)) {
        buffer_add(out, value.bytes);
    }
}

static EVP_MD *md5;

/* Fetched once, since that costs more than a digest. The hash protects nothing, so it is wanted in FIPS mode too. */
static void fetch_md5(void) {
    md5 = EVP_MD_fetch(NULL, "MD5", "-fips");
}

static bool digest_value(struct hasher hasher, struct value value, int64_t *out) {
    enum { SEED = 0 };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_md5);
    add_int32(&hasher.input, SEED);
    add_value(&hasher, (struct slice){0}, value);
    uint8_t digest[EVP_MAX_MD_SIZE] = {0};
    bool ok = md5 != NULL && EVP_Digest(hasher.input.data, hasher.input.size, digest, NULL, md5, NULL);
    buffer_free(&hasher.input);
    *out = (int64_t)load_le64(digest);
    return ok;
}

bool hashed_key_of(struct value value, const struct collation *collation, int64_t *out) {
    return digest_value((struct hasher){.collation = collation, .for_index = true}, value, out);
}

static bool apply_hash(const struct call *call) {
    int64_t hash = 0;
    return digest_value((struct hasher){0}, value_or_null(call->args[0]), &hash)
               ? call_return(call, value_int64(hash))
               : call_fail(call, ERROR_INTERNAL, "needs MD5, which this OpenSSL does not offer");
}

const struct expr_operator expr_hash_operators[] = {
    {"$toHashedIndexKey", apply_hash, .flags = OPERATOR_OPAQUE, .parse = parser_parse_one},
    {0},
};
