/* Powers, logarithms and trigonometry. */
#include <math.h>

#include "doc/expr/node.h"

enum {
    ERROR_SQRT_DOMAIN = 28714,
    ERROR_LOG_TYPE = 28756,
    ERROR_LOG_BASE_TYPE = 28757,
    ERROR_LOG_DOMAIN = 28758,
    ERROR_LOG_BASE_DOMAIN = 28759,
    ERROR_LOG10_DOMAIN = 28761,
    ERROR_POW_BASE_TYPE = 28762,
    ERROR_POW_EXPONENT_TYPE = 28763,
    ERROR_POW_OF_ZERO = 28764,
    ERROR_LN_DOMAIN = 28766,
    ERROR_TRIGONOMETRY_DOMAIN = 50989,
    ERROR_ATAN2_FIRST_TYPE = 51044,
    ERROR_ATAN2_SECOND_TYPE = 51045,
};

struct domain {
    double least, most;
    bool excludes_least, excludes_most;
    const char *description;
};

static const struct domain not_negative = {0, INFINITY, false, false, "a number that is not negative"};
static const struct domain positive = {0, INFINITY, true, false, "a positive number"};
static const struct domain finite_numbers = {-INFINITY, INFINITY, true, true, "a finite number"};
static const struct domain unit_interval = {-1, 1, false, false, "a number from -1 to 1"};
static const struct domain one_or_more = {1, INFINITY, false, false, "a number of 1 or more"};

/* NaN is in every domain. */
static bool check_domain(const struct call *call, const struct domain *domain, struct value x, int code) {
    if (domain == NULL || number_is_nan(x)) {
        return true;
    }
    bool inside = value_compare(x, value_double(domain->least), NULL) >= (domain->excludes_least ? 1 : 0) &&
                  value_compare(x, value_double(domain->most), NULL) <= (domain->excludes_most ? -1 : 0);
    return inside || call_refuse(call, code, domain->description, x);
}

struct function {
    double (*of_double)(double);
    bson_decimal128_t (*of_decimal)(bson_decimal128_t);
    const struct domain *domain;
    int domain_code;
};

static bool apply_function(const struct call *call) {
    const struct function *function = call_detail(call);
    struct value x = call->args[0];
    if (!call_expect_number(call, x, ERROR_OPERAND_NOT_NUMBER) ||
        !check_domain(call, function->domain, x, function->domain_code)) {
        return false;
    }
    if (function->domain == &positive && number_is_nan(x)) {
        return call_return(call, value_double(NAN)); /* MongoDB's logarithms give a double NaN for a decimal one. */
    }
    return call_return(call, x.type == BSON_TYPE_DECIMAL128 ? value_decimal(function->of_decimal(x.decimal))
                                                            : value_double(function->of_double(number_to_double(x))));
}

static double to_radians(double degrees) {
    return degrees * (M_PI / 180);
}

static double to_degrees(double radians) {
    return radians * (180 / M_PI);
}

static bson_decimal128_t decimal_pi(void) {
    bson_decimal128_t pi;
    bool parsed = decimal_from_text("3.141592653589793238462643383279503", &pi);
    ASSERT(parsed);
    return pi;
}

static bson_decimal128_t decimal_to_radians(bson_decimal128_t degrees) {
    return decimal_multiply(degrees, decimal_divide(decimal_pi(), decimal_from_int64(180)));
}

static bson_decimal128_t decimal_to_degrees(bson_decimal128_t radians) {
    return decimal_multiply(radians, decimal_divide(decimal_from_int64(180), decimal_pi()));
}

static bool expect_two_numbers(const struct call *call, int first_code, int second_code) {
    return call_expect_number(call, call->args[0], first_code) && call_expect_number(call, call->args[1], second_code);
}

static bool has_decimal(struct value a, struct value b) {
    return number_wider_type(a.type, b.type) == BSON_TYPE_DECIMAL128;
}

static bool apply_atan2(const struct call *call) {
    struct value y;
    struct value x;
    return call_require(call, 0, &y) && call_expect_number(call, y, ERROR_ATAN2_FIRST_TYPE) &&
           call_require(call, 1, &x) && call_expect_number(call, x, ERROR_ATAN2_SECOND_TYPE) &&
           call_return(call, has_decimal(y, x)
                                 ? value_decimal(decimal_atan2(number_to_decimal(y), number_to_decimal(x)))
                                 : value_double(atan2(number_to_double(y), number_to_double(x))));
}

static bool apply_log(const struct call *call) {
    struct value x = call->args[0];
    struct value base = call->args[1];
    if (!expect_two_numbers(call, ERROR_LOG_TYPE, ERROR_LOG_BASE_TYPE)) {
        return false;
    }
    /* If the base is invalid, MongoDB checks x as a double. A tiny decimal is then 0, which changes the error code. */
    bool base_is_bad = number_sign(base) <= 0 || value_equal(base, value_int32(1), NULL);
    if (!check_domain(call, &positive, base_is_bad ? value_double(number_to_double(x)) : x, ERROR_LOG_DOMAIN) ||
        !check_domain(call, &positive, base, ERROR_LOG_BASE_DOMAIN)) {
        return false;
    }
    if (value_equal(base, value_int32(1), NULL)) {
        return call_fail(call, ERROR_LOG_BASE_DOMAIN, "cannot have a base of 1");
    }
    if (has_decimal(x, base) && !number_is_nan(x) && !number_is_nan(base)) {
        return call_return(call, value_decimal(decimal_divide(decimal_log(number_to_decimal(x)),
                                                              decimal_log(number_to_decimal(base)))));
    }
    return call_return(call, value_double(log(number_to_double(x)) / log(number_to_double(base))));
}

/* False if the power is not a whole number that fits a long. */
static bool integer_power(int64_t base, int64_t exponent, int64_t *out) {
    if (base >= -1 && base <= 1) {
        *out = exponent == 0 || (base == -1 && exponent % 2 == 0) ? 1 : base;
        return true;
    }
    *out = 1;
    for (int64_t i = 0; i < exponent; i++) {
        if (__builtin_mul_overflow(*out, base, out)) {
            return false;
        }
    }
    return exponent >= 0;
}

static bool apply_pow(const struct call *call) {
    struct value base = call->args[0];
    struct value exponent = call->args[1];
    if (!expect_two_numbers(call, ERROR_POW_BASE_TYPE, ERROR_POW_EXPONENT_TYPE)) {
        return false;
    }
    bool is_negative =
        exponent.type == BSON_TYPE_DECIMAL128 ? decimal_is_negative(exponent.decimal) : number_sign(exponent) < 0;
    if (!value_is_true(base) && is_negative) {
        return call_fail(call, ERROR_POW_OF_ZERO, "cannot raise 0 to a negative power");
    }
    bson_type_t type = number_wider_type(base.type, exponent.type);
    if (type == BSON_TYPE_DECIMAL128) {
        return call_return(
            call, value_decimal(decimal_pad(decimal_pow(number_to_decimal(base), number_to_decimal(exponent)))));
    }
    int64_t power = 0;
    if (type != BSON_TYPE_DOUBLE && integer_power(value_as_int64(base), value_as_int64(exponent), &power)) {
        return call_return(call, number_of_integer_type(type, power));
    }
    return call_return(call, value_double(pow(number_to_double(base), number_to_double(exponent))));
}

static bool apply_sigmoid(const struct call *call) {
    struct value x = call->args[0];
    if (!call_expect_number(call, x, ERROR_TYPE_MISMATCH)) {
        return false;
    }
    if (x.type != BSON_TYPE_DECIMAL128) {
        return call_return(call, value_double(1 / (1 + exp(-number_to_double(x)))));
    }
    bson_decimal128_t one = decimal_from_int64(1);
    bson_decimal128_t negated = decimal_multiply(decimal_from_int64(-1), x.decimal);
    return call_return(call, value_decimal(decimal_divide(one, decimal_add(one, decimal_exp(negated)))));
}

// clang-format off
#define FUNCTION(name, ...) \
    {name, apply_function, 1, 1, OPERATOR_NULL_IF_ANY, .detail = &(const struct function){__VA_ARGS__}}
// clang-format on

const struct expr_operator expr_math_operators[] = {
    FUNCTION("$sqrt", sqrt, decimal_sqrt, &not_negative, ERROR_SQRT_DOMAIN),
    FUNCTION("$exp", exp, decimal_exp),
    FUNCTION("$ln", log, decimal_log, &positive, ERROR_LN_DOMAIN),
    FUNCTION("$log10", log10, decimal_log10, &positive, ERROR_LOG10_DOMAIN),
    FUNCTION("$sin", sin, decimal_sin, &finite_numbers, ERROR_TRIGONOMETRY_DOMAIN),
    FUNCTION("$cos", cos, decimal_cos, &finite_numbers, ERROR_TRIGONOMETRY_DOMAIN),
    FUNCTION("$tan", tan, decimal_tan, &finite_numbers, ERROR_TRIGONOMETRY_DOMAIN),
    FUNCTION("$asin", asin, decimal_asin, &unit_interval, ERROR_TRIGONOMETRY_DOMAIN),
    FUNCTION("$acos", acos, decimal_acos, &unit_interval, ERROR_TRIGONOMETRY_DOMAIN),
    FUNCTION("$atan", atan, decimal_atan),
    FUNCTION("$sinh", sinh, decimal_sinh),
    FUNCTION("$cosh", cosh, decimal_cosh),
    FUNCTION("$tanh", tanh, decimal_tanh),
    FUNCTION("$asinh", asinh, decimal_asinh),
    FUNCTION("$acosh", acosh, decimal_acosh, &one_or_more, ERROR_TRIGONOMETRY_DOMAIN),
    FUNCTION("$atanh", atanh, decimal_atanh, &unit_interval, ERROR_TRIGONOMETRY_DOMAIN),
    FUNCTION("$degreesToRadians", to_radians, decimal_to_radians),
    FUNCTION("$radiansToDegrees", to_degrees, decimal_to_degrees),
    {"$atan2", apply_atan2, 2, 2, OPERATOR_LAZY},
    {"$log", apply_log, 2, 2, OPERATOR_NULL_IF_ANY},
    {"$pow", apply_pow, 2, 2, OPERATOR_NULL_IF_ANY},
    {"$sigmoid", apply_sigmoid, .flags = OPERATOR_NULL_IF_ANY, .parse = parser_parse_one},
    {0},
};
