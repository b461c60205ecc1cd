#include "doc/compare.h"

#include "doc/number.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

enum value_class value_class_of(bson_type_t type) {
    static const uint8_t classes[UINT8_MAX + 1] = {
        [BSON_TYPE_MINKEY] = CLASS_MIN_KEY,
        [VALUE_MISSING] = CLASS_UNDEFINED,
        [BSON_TYPE_UNDEFINED] = CLASS_UNDEFINED,
        [BSON_TYPE_NULL] = CLASS_NULL,
        [BSON_TYPE_INT32] = CLASS_NUMBER,
        [BSON_TYPE_INT64] = CLASS_NUMBER,
        [BSON_TYPE_DOUBLE] = CLASS_NUMBER,
        [BSON_TYPE_DECIMAL128] = CLASS_NUMBER,
        [BSON_TYPE_UTF8] = CLASS_STRING,
        [BSON_TYPE_SYMBOL] = CLASS_STRING,
        [BSON_TYPE_DOCUMENT] = CLASS_DOCUMENT,
        [BSON_TYPE_ARRAY] = CLASS_ARRAY,
        [BSON_TYPE_BINARY] = CLASS_BINARY,
        [BSON_TYPE_OID] = CLASS_OID,
        [BSON_TYPE_BOOL] = CLASS_BOOL,
        [BSON_TYPE_DATE_TIME] = CLASS_DATE,
        [BSON_TYPE_TIMESTAMP] = CLASS_TIMESTAMP,
        [BSON_TYPE_REGEX] = CLASS_REGEX,
        [BSON_TYPE_DBPOINTER] = CLASS_DBPOINTER,
        [BSON_TYPE_CODE] = CLASS_CODE,
        [BSON_TYPE_CODEWSCOPE] = CLASS_CODE_WITH_SCOPE,
        [BSON_TYPE_MAXKEY] = CLASS_MAX_KEY,
    };
    return classes[(uint8_t)type];
}

/* As in MongoDB, a double meets a decimal at 34 digits: the double 0.1 is greater than the decimal 0.1. */
static bson_decimal128_t as_decimal(struct value number) {
    if (number.type == BSON_TYPE_DECIMAL128) {
        return number.decimal;
    }
    return number.type == BSON_TYPE_DOUBLE ? decimal_from_double_exact(number.real)
                                           : decimal_from_int64(value_as_int64(number));
}

/* Converting the integer to a double would lose its low bits, so the double is split instead. */
static int compare_integer_with_double(int64_t integer, double real) {
    if (real >= 0x1p63 || real < -0x1p63) {
        return real > 0 ? -1 : 1;
    }
    int64_t whole = (int64_t)real;
    return integer != whole ? ORDER(integer, whole) : ORDER((double)whole, real);
}

static int compare_numbers(struct value a, struct value b) {
    if (value_is_integer(a) && value_is_integer(b)) {
        return ORDER(value_as_int64(a), value_as_int64(b));
    }
    if (number_is_nan(a) || number_is_nan(b)) {
        return ORDER(number_is_nan(b), number_is_nan(a));
    }
    if (a.type == BSON_TYPE_DECIMAL128 || b.type == BSON_TYPE_DECIMAL128) {
        return decimal_compare(as_decimal(a), as_decimal(b));
    }
    if (a.type == BSON_TYPE_DOUBLE) {
        return b.type == BSON_TYPE_DOUBLE ? ORDER(a.real, b.real)
                                          : -compare_integer_with_double(value_as_int64(b), a.real);
    }
    return compare_integer_with_double(value_as_int64(a), b.real);
}

static int compare_bytes(struct slice a, struct slice b) {
    int order = slice_compare(a, b);
    return ORDER(order, 0);
}

/* Field by field: the class of the value, then the name, then the value. */
static int compare_fields(struct slice a, struct slice b, bool by_name, const struct collation *collation) {
    struct fields others = fields_of(b);
    struct field other;
    FOR_EACH_FIELD (field, a) {
        if (!fields_next(&others, &other)) {
            return 1;
        }
        int order = ORDER(value_class_of(field.value.type), value_class_of(other.value.type));
        if (order == 0 && by_name) {
            order = compare_bytes(field.name, other.name);
        }
        if (order == 0) {
            order = value_compare(field.value, other.value, collation);
        }
        if (order != 0) {
            return order;
        }
    }
    return fields_next(&others, &other) ? -1 : 0;
}

int value_compare(struct value a, struct value b, const struct collation *collation) {
    enum value_class class = value_class_of(a.type);
    if (class != value_class_of(b.type)) {
        return ORDER(class, value_class_of(b.type));
    }
    int order = 0;
    switch (class) {
    case CLASS_NUMBER:
        return compare_numbers(a, b);
    case CLASS_STRING:
        order = collation != NULL ? collation_compare(collation, a.bytes, b.bytes) : slice_compare(a.bytes, b.bytes);
        return ORDER(order, 0);
    case CLASS_DOCUMENT:
    case CLASS_ARRAY:
        return compare_fields(a.bytes, b.bytes, class == CLASS_DOCUMENT, collation);
    case CLASS_BINARY:
    case CLASS_DBPOINTER:
        return a.bytes.size != b.bytes.size ? ORDER(a.bytes.size, b.bytes.size) : compare_bytes(a.bytes, b.bytes);
    case CLASS_OID:
    case CLASS_REGEX:
    case CLASS_CODE:
        return compare_bytes(a.bytes, b.bytes);
    case CLASS_BOOL:
        return ORDER(a.boolean, b.boolean);
    case CLASS_DATE:
        return ORDER(a.int64, b.int64);
    case CLASS_TIMESTAMP:
        return ORDER(a.timestamp, b.timestamp);
    case CLASS_CODE_WITH_SCOPE:
        order = compare_bytes(value_scoped_code(a), value_scoped_code(b));
        return order != 0 ? order : compare_fields(value_scope(a), value_scope(b), true, NULL);
    default:
        return 0;
    }
}
