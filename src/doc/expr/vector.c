/* Vectors: their binary form, and how alike two are. The form is a byte for the type of the elements, a byte that
 * counts the unused bits at the end, and then the elements. */
#include <math.h>

#include "base/bytes.h"
#include "doc/expr/binary.h"

enum {
    ERROR_SIMILARITY_TYPE = 10413200,
    ERROR_SIMILARITY_SIZES = 10413202,
    ERROR_SIMILARITY_FIRST_ELEMENT = 10413203,
    ERROR_SIMILARITY_SECOND_ELEMENT = 10413204,
    ERROR_SIMILARITY_VECTORS_TYPE = 10413205,
    ERROR_SIMILARITY_SCORE_TYPE = 10413206,
    ERROR_SIMILARITY_UNKNOWN = 10413207,
    ERROR_SIMILARITY_NOT_DOCUMENT = 10413208,
    ERROR_SIMILARITY_COUNT = 10413209,
    ERROR_VECTOR_ELEMENT_TYPE = 10506600,
    ERROR_VECTOR_HEADER = 10506601,
    ERROR_VECTOR_CUT_SHORT = 10506602,
    ERROR_VECTOR_PADDING = 10506606,
};

enum element_type { ELEMENT_INT8 = 0x03, ELEMENT_BIT = 0x10, ELEMENT_FLOAT32 = 0x27 };
enum { HEADER_SIZE = 2, FIRST_BIT = 0x80 };

static bool count_elements(const struct call *call, struct slice bytes, size_t *out) {
    if (bytes.size < HEADER_SIZE) {
        *out = 0;
        return bytes.size == 0 || call_fail(call, ERROR_VECTOR_HEADER, "has a vector whose header is cut short");
    }
    uint8_t type = bytes.data[0];
    size_t padding = bytes.data[1];
    size_t size = bytes.size - HEADER_SIZE;
    if (type != ELEMENT_BIT && type != ELEMENT_INT8 && type != ELEMENT_FLOAT32) {
        return call_fail(call, ERROR_VECTOR_ELEMENT_TYPE, "has a vector with elements of the unknown type %d", type);
    }
    if (padding >= (type == ELEMENT_BIT ? CHAR_BIT : 1)) {
        return call_fail(call, ERROR_VECTOR_PADDING, "has a vector that cannot end in %zu unused bits", padding);
    }
    if (type == ELEMENT_BIT) {
        *out = size > 0 ? size * CHAR_BIT - padding : 0;
    } else {
        *out = type == ELEMENT_INT8 ? size : size / sizeof(float);
    }
    return type != ELEMENT_FLOAT32 || size % sizeof(float) == 0 ||
           call_fail(call, ERROR_VECTOR_CUT_SHORT, "has a vector whose last element is cut short");
}

static struct value element_at(struct slice bytes, size_t i, bool is_big_endian) {
    const uint8_t *elements = bytes.data + HEADER_SIZE;
    struct value element;
    if (bytes.data[0] == ELEMENT_BIT) {
        element = value_bool((elements[i / CHAR_BIT] & FIRST_BIT >> i % CHAR_BIT) != 0);
    } else if (bytes.data[0] == ELEMENT_INT8) {
        element = value_int32((int8_t)elements[i]);
    } else {
        binary_to_number(slice_of(elements + i * sizeof(float), sizeof(float)), BSON_TYPE_DOUBLE, is_big_endian,
                         &element);
    }
    return element;
}

bool call_vector_to_array(const struct call *call, struct value vector, bool is_big_endian, struct value *out) {
    struct slice bytes = value_binary_bytes(vector);
    struct builder array = builder_array(call->arena);
    size_t count = 0;
    bool ok = count_elements(call, bytes, &count);
    for (size_t i = 0; ok && i < count; i++) {
        ok = call_push(call, &array, element_at(bytes, i, is_big_endian));
    }
    *out = builder_finish_value(&array);
    return ok;
}

static bool choose_element_type(const struct call *call, struct slice array, enum element_type *out) {
    bool has_bool = false;
    *out = ELEMENT_BIT;
    FOR_EACH_FIELD (element, array) {
        bson_type_t type = element.value.type;
        int32_t whole = 0;
        bool is_small = number_to_exact_int32(element.value, &whole) && whole >= INT8_MIN && whole <= INT8_MAX;
        if (type != BSON_TYPE_BOOL && type != BSON_TYPE_DOUBLE && !(type == BSON_TYPE_INT32 && is_small)) {
            return call_refuse(call, ERROR_CONVERSION_FAILURE, "booleans, doubles or ints of 8 bits for a vector",
                               element.value);
        }
        has_bool |= type == BSON_TYPE_BOOL;
        if (type == BSON_TYPE_DOUBLE && !is_small) {
            *out = ELEMENT_FLOAT32;
        } else if (*out == ELEMENT_BIT && (type == BSON_TYPE_DOUBLE || whole < 0 || whole > 1)) {
            *out = ELEMENT_INT8;
        }
    }
    return !has_bool || *out == ELEMENT_BIT ||
           call_fail(call, ERROR_CONVERSION_FAILURE, "cannot mix booleans and numbers in a vector");
}

bool call_array_to_vector(const struct call *call, struct slice array, bool is_big_endian, struct value *out) {
    enum element_type type = ELEMENT_BIT;
    if (!choose_element_type(call, array, &type) || !call_check_memory(call, array.size)) {
        return false;
    }
    struct buffer bytes = {.arena = call->arena};
    buffer_add_byte(&bytes, type);
    buffer_add_byte(&bytes, 0);
    unsigned unused_bits = 0;
    FOR_EACH_FIELD (element, array) {
        if (type == ELEMENT_FLOAT32) {
            union {
                float number;
                uint32_t bits;
            } narrow = {(float)number_to_double(element.value)};
            (is_big_endian ? store_be32 : store_le32)(buffer_extend(&bytes, sizeof narrow), narrow.bits);
        } else if (type == ELEMENT_INT8) {
            buffer_add_byte(&bytes, (uint8_t)number_to_saturated_int64(element.value));
        } else {
            if (unused_bits == 0) {
                buffer_add_byte(&bytes, 0);
                unused_bits = CHAR_BIT;
            }
            bytes.data[bytes.size - 1] |= (uint8_t)(value_is_true(element.value) << --unused_bits);
        }
    }
    bytes.data[1] = (uint8_t)unused_bits;
    *out = value_binary(call->arena, SUBTYPE_VECTOR, buffer_slice(&bytes));
    return true;
}

enum similarity { COSINE, DOT_PRODUCT, EUCLIDEAN };

/* node->prepared is not NULL if the result is to be a score, which grows with likeness. */
static bool parse_similarity(struct parser *parser, struct value spec, struct expr *node) {
    static const struct named_form form = {
        ERROR_SIMILARITY_NOT_DOCUMENT, ERROR_SIMILARITY_UNKNOWN, {{"vectors", ERROR_SIMILARITY_COUNT}, {"score"}}};
    enum { VECTORS, SCORE };
    struct value specs[] = {spec, value_missing()};
    if (spec.type != BSON_TYPE_ARRAY && !named_form_read(&form, expr_name(node), spec, specs, parser->err)) {
        return false;
    }
    struct call call = parser_call(parser, node);
    node->prepared = value_is_true(specs[SCORE]) ? &form : NULL;
    return call_expect(&call, specs[VECTORS], BSON_TYPE_ARRAY, "vectors", ERROR_SIMILARITY_VECTORS_TYPE) &&
           (value_is_missing(specs[SCORE]) ||
            call_expect(&call, specs[SCORE], BSON_TYPE_BOOL, "score", ERROR_SIMILARITY_SCORE_TYPE)) &&
           parser_parse_list(parser, specs[VECTORS], node) &&
           (node->count == 2 || call_fail(&call, ERROR_SIMILARITY_COUNT, "takes 2 vectors, not %zu", node->count));
}

static bool read_array(const struct call *call, struct value operand, struct value *out) {
    *out = operand;
    return operand.type == BSON_TYPE_ARRAY ||
           (value_is_vector(operand) ? call_vector_to_array(call, operand, false, out)
                                     : call_refuse(call, ERROR_SIMILARITY_TYPE, "an array or a vector", operand));
}

static bool read_coordinate(const struct call *call, size_t position, struct value element, double *out) {
    if (element.type == BSON_TYPE_BOOL && value_is_vector(call->args[position])) {
        element = value_int32(element.boolean);
    }
    if (!call_expect_number(call, element,
                            position == 0 ? ERROR_SIMILARITY_FIRST_ELEMENT : ERROR_SIMILARITY_SECOND_ELEMENT)) {
        return false;
    }
    *out = number_to_double(element);
    return true;
}

static bool apply_similarity(const struct call *call) {
    enum similarity kind = call_variant(call);
    struct value first;
    struct value second;
    if (!read_array(call, call->args[0], &first) || !read_array(call, call->args[1], &second)) {
        return false;
    }
    if (document_count(first.bytes) != document_count(second.bytes)) {
        return call_fail(call, ERROR_SIMILARITY_SIZES, "needs two vectors of the same size");
    }
    double sum = 0;
    double first_squares = 0;
    double second_squares = 0;
    struct fields partners = fields_of(second.bytes);
    FOR_EACH_FIELD (element, first.bytes) {
        struct field partner;
        double a = 0;
        double b = 0;
        fields_next(&partners, &partner);
        if (!read_coordinate(call, 0, element.value, &a) || !read_coordinate(call, 1, partner.value, &b)) {
            return false;
        }
        sum += kind == EUCLIDEAN ? (a - b) * (a - b) : a * b;
        first_squares += a * a;
        second_squares += b * b;
    }
    double lengths = sqrt(first_squares) * sqrt(second_squares);
    double result = kind == EUCLIDEAN ? sqrt(sum) : kind == DOT_PRODUCT ? sum : lengths == 0 ? 0 : sum / lengths;
    double score = kind == EUCLIDEAN ? 1 / (1 + result) : (1 + result) / 2;
    return call_return(call, value_double(call->node->prepared != NULL ? score : result));
}

// clang-format off
#define SIMILARITY(name, kind) \
    {name, apply_similarity, .flags = OPERATOR_NULL_IF_ANY, .parse = parse_similarity, .variant = (kind)}
// clang-format on

const struct expr_operator expr_vector_operators[] = {
    SIMILARITY("$similarityCosine", COSINE),
    SIMILARITY("$similarityDotProduct", DOT_PRODUCT),
    SIMILARITY("$similarityEuclidean", EUCLIDEAN),
    {0},
};
