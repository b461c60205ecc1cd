/* $toHashedIndexKey: the key that a hashed index of MongoDB's gives a value. It is the start of an MD5 digest of the
 * value's class and contents, in which every number counts as a long. */
#include <openssl/evp.h>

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

static int64_t hashed_number(struct value number) {
    if (number.type == BSON_TYPE_DECIMAL128) {
        number.decimal = decimal_to_integral(number.decimal, DECIMAL_NEAREST_EVEN);
    }
    /* This one double wraps round in MongoDB's hash. */
    return number.type == BSON_TYPE_DOUBLE && number.real == 0x1p63 ? INT64_MIN : number_to_saturated_int64(number);
}

/* `name` includes its NUL, and is empty at the top. */
static void add_value(struct buffer *out, struct slice name, struct value value) {
    enum value_class class = value_class_of(value.type);
    add_int32(out, class_numbers[class]);
    buffer_add(out, name);
    if (value_is_container(value)) {
        FOR_EACH_FIELD (field, value.bytes) {
            add_value(out, slice_of(field.name.data, field.name.size + 1), field.value);
        }
        add_int32(out, 0);
    } else if (class == CLASS_NUMBER || class == CLASS_DATE || class == CLASS_TIMESTAMP) {
        int64_t bits = class == CLASS_NUMBER ? hashed_number(value) : value.int64;
        store_le64(buffer_extend(out, sizeof bits), (uint64_t)bits);
    } else if (class == CLASS_STRING || class == CLASS_CODE) {
        add_int32(out, (int32_t)value.bytes.size + 1);
        buffer_add(out, value.bytes);
        buffer_add_byte(out, '\0');
    } else if (class == CLASS_BOOL) {
        buffer_add_byte(out, value.boolean);
    } else if (value_has_bytes(value)) {
        buffer_add(out, value.bytes);
    }
}

static bool apply_hash(const struct call *call) {
    enum { SEED = 0 };
    struct buffer input = {.arena = call->arena};
    add_int32(&input, SEED);
    add_value(&input, (struct slice){0}, value_or_null(call->args[0]));
    uint8_t digest[EVP_MAX_MD_SIZE];
    if (!EVP_Digest(input.data, input.size, digest, NULL, EVP_md5(), NULL)) {
        return call_fail(call, ERROR_INTERNAL, "needs MD5, which this OpenSSL does not offer");
    }
    return call_return(call, value_int64((int64_t)load_le64(digest)));
}

const struct expr_operator expr_hash_operators[] = {
    {"$toHashedIndexKey", apply_hash, .flags = OPERATOR_OPAQUE, .parse = parser_parse_one},
    {0},
};
