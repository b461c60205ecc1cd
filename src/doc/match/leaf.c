/* What each operator asks of a single value. */
#include "doc/compare.h"
#include "doc/match/geo.h"
#include "doc/match/value_set.h"
#include "doc/number.h"

static bool order_passes(enum match_kind kind, int order) {
    if (order == 0) {
        return kind == MATCH_EQ || kind == MATCH_LTE || kind == MATCH_GTE;
    }
    return order < 0 ? kind == MATCH_LT || kind == MATCH_LTE : kind == MATCH_GT || kind == MATCH_GTE;
}

/* Unlike a sort, a filter compares only within a class, and NaN with nothing but NaN. */
static bool compares_in_class(const struct match *node, struct value value) {
    struct value operand = node->operand;
    if (value_is_missing(value) && operand.type == BSON_TYPE_NULL) {
        return order_passes(node->kind, 0);
    }
    if (value_class_of(value.type) != value_class_of(operand.type)) {
        return (operand.type == BSON_TYPE_MINKEY && order_passes(node->kind, 1)) ||
               (operand.type == BSON_TYPE_MAXKEY && order_passes(node->kind, -1));
    }
    return number_is_nan(value) == number_is_nan(operand) &&
           order_passes(node->kind, value_compare(value, operand, node->collation));
}

static bool compares(const struct match *node, struct value value) {
    const struct value *operand = &node->operand;
    if (value.type == operand->type) {
        if (value.type == BSON_TYPE_INT32) {
            return order_passes(node->kind, (value.int32 > operand->int32) - (value.int32 < operand->int32));
        }
        if (value.type == BSON_TYPE_INT64 || value.type == BSON_TYPE_DATE_TIME) {
            return order_passes(node->kind, (value.int64 > operand->int64) - (value.int64 < operand->int64));
        }
        if (value.type == BSON_TYPE_OID || (value.type == BSON_TYPE_UTF8 && node->collation == NULL)) {
            return node->kind == MATCH_EQ ? slice_equal(value.bytes, operand->bytes)
                                          : order_passes(node->kind, slice_compare(value.bytes, operand->bytes));
        }
    }
    return compares_in_class(node, value);
}

static bool regex_passes(struct match_run *run, const struct match *node, struct value value) {
    if (value.type == BSON_TYPE_UTF8 || value.type == BSON_TYPE_SYMBOL) {
        return match_run_regex(run, node->regex, value.bytes);
    }
    return value.type == BSON_TYPE_REGEX && value_equal(value, node->operand, NULL);
}

static bool is_in(struct match_run *run, const struct match *node, struct value value) {
    if (value_set_find(node->values, node->value_count, value_or_null(value), node->collation) != NULL) {
        return true;
    }
    for (size_t i = 0; i < node->child_count && match_run_step(run); i++) {
        if (regex_passes(run, &node->children[i], value)) {
            return true;
        }
    }
    return false;
}

static bool has_remainder(const struct match *node, struct value value) {
    int64_t number = 0;
    if (!value_is_number(value) || !number_truncate_to_int64(value, &number)) {
        return false;
    }
    /* The least long divided by -1 overflows. */
    return (node->divisor == -1 ? 0 : number % node->divisor) == node->remainder;
}

/* What was found among the bits that an operator asks about. */
struct bits_seen {
    bool set;
    bool clear;
};

static void see_bits(struct bits_seen *seen, uint64_t bits, uint64_t mask) {
    seen->set = seen->set || (bits & mask) != 0;
    seen->clear = seen->clear || (~bits & mask) != 0;
}

static uint8_t byte_or_zero(struct slice bytes, size_t at) {
    return at < bytes.size ? bytes.data[at] : 0;
}

static bool bits_pass(const struct match *node, struct value value) {
    struct bits_seen seen = {0};
    int64_t number = 0;
    if (value.type == BSON_TYPE_BINARY) {
        struct slice bytes = value_binary_bytes(value);
        for (size_t i = 0; i < node->bits->mask.size; i++) {
            see_bits(&seen, byte_or_zero(bytes, i), node->bits->mask.data[i]);
        }
        FOR_EACH_FIELD (element, node->bits->positions) {
            size_t position = (size_t)number_to_saturated_int64(element.value);
            see_bits(&seen, byte_or_zero(bytes, position / CHAR_BIT), 1U << (position % CHAR_BIT));
        }
    } else if (number_to_exact_int64(value, &number)) {
        see_bits(&seen, (uint64_t)number, node->bits->of_number);
    } else {
        return false;
    }
    switch (node->kind) {
    case MATCH_BITS_ALL_SET:
        return !seen.clear;
    case MATCH_BITS_ALL_CLEAR:
        return !seen.set;
    case MATCH_BITS_ANY_SET:
        return seen.set;
    default:
        return seen.clear;
    }
}

bool match_leaf_passes(struct match_run *run, const struct match *node, struct value value) {
    switch (node->kind) {
    case MATCH_EQ:
    case MATCH_LT:
    case MATCH_LTE:
    case MATCH_GT:
    case MATCH_GTE:
        return compares(node, value);
    case MATCH_IN:
        return is_in(run, node, value);
    case MATCH_REGEX:
        return regex_passes(run, node, value);
    case MATCH_EXISTS:
        return !value_is_missing(value);
    case MATCH_TYPE:
        return (node->types & match_type_bit(value.type)) != 0;
    case MATCH_MOD:
        return has_remainder(node, value);
    case MATCH_GEO_WITHIN:
    case MATCH_GEO_INTERSECTS:
    case MATCH_NEAR:
        return match_geo_passes(run, node, value);
    case MATCH_SIZE:
        return value.type == BSON_TYPE_ARRAY && (int64_t)document_count(value.bytes) == node->operand.int64;
    default:
        return bits_pass(node, value);
    }
}
