#include "doc/decimal.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

/* The calling convention of the variant that Ebb links. */
#define DECIMAL_CALL_BY_REFERENCE 0
#define DECIMAL_GLOBAL_ROUNDING 0
#define DECIMAL_GLOBAL_EXCEPTION_FLAGS 0
#include <bid_conf.h>
#include <bid_functions.h>

#include "base/compiler.h"

enum { EXPONENT_BIAS = 6176, EXPONENT_SHIFT = 49, DOUBLE_DIGITS = 15, ACCURATE_STEPS_MAX = 4 };
static const uint64_t sign_bit = UINT64_C(1) << 63;

/* Somewhere for the library to put status flags that nobody reads. */
#define NO_FLAGS (&(_IDEC_flags){0})

static const _IDEC_round rounding_modes[] = {
    [DECIMAL_NEAREST_EVEN] = BID_ROUNDING_TO_NEAREST,
    [DECIMAL_DOWN] = BID_ROUNDING_DOWN,
    [DECIMAL_UP] = BID_ROUNDING_UP,
    [DECIMAL_TOWARD_ZERO] = BID_ROUNDING_TO_ZERO,
    [DECIMAL_NEAREST_AWAY] = BID_ROUNDING_TIES_AWAY,
};

static BID_UINT128 to_bid(bson_decimal128_t d) {
    return (BID_UINT128){.w = {d.low, d.high}};
}

static bson_decimal128_t from_bid(BID_UINT128 bid) {
    return (bson_decimal128_t){.low = bid.w[0], .high = bid.w[1]};
}

bool decimal_is_nan(bson_decimal128_t d) {
    return bid128_isNaN(to_bid(d));
}

bool decimal_is_infinite(bson_decimal128_t d) {
    return bid128_isInf(to_bid(d));
}

bool decimal_is_zero(bson_decimal128_t d) {
    return bid128_isZero(to_bid(d));
}

bool decimal_is_negative(bson_decimal128_t d) {
    return (d.high & sign_bit) != 0;
}

int decimal_compare(bson_decimal128_t a, bson_decimal128_t b) {
    if (bid128_quiet_less(to_bid(a), to_bid(b), NO_FLAGS)) {
        return -1;
    }
    return bid128_quiet_equal(to_bid(a), to_bid(b), NO_FLAGS) ? 0 : 1;
}

bson_decimal128_t decimal_from_int64(int64_t number) {
    return from_bid(bid128_from_int64(number));
}

static bson_decimal128_t power_of_ten(int exponent) {
    return (bson_decimal128_t){.low = 1, .high = (uint64_t)(exponent + EXPONENT_BIAS) << EXPONENT_SHIFT};
}

bson_decimal128_t decimal_from_double_exact(double number) {
    return from_bid(binary64_to_bid128(number, BID_ROUNDING_TO_NEAREST, NO_FLAGS));
}

bson_decimal128_t decimal_from_double(double number) {
    if (number == 0 || !isfinite(number)) {
        return decimal_from_double_exact(number);
    }
    char text[32];
    snprintf(text, sizeof text, "%.*E", DOUBLE_DIGITS - 1, number);
    return from_bid(bid128_from_string(text, BID_ROUNDING_TO_NEAREST, NO_FLAGS));
}

/* The library reads some malformed texts as numbers, so the syntax is checked here. */
static bool is_numeral(const char *text) {
    static const char digits[] = "0123456789";
    text += *text == '+' || *text == '-';
    if (strcasecmp(text, "nan") == 0 || strcasecmp(text, "inf") == 0 || strcasecmp(text, "infinity") == 0) {
        return true;
    }
    size_t whole = strspn(text, digits);
    text += whole;
    size_t fraction = *text == '.' ? strspn(++text, digits) : 0;
    text += fraction;
    if (whole + fraction == 0) {
        return false;
    }
    if (*text != 'e' && *text != 'E') {
        return *text == '\0';
    }
    text += text[1] == '+' || text[1] == '-' ? 2 : 1;
    return *text != '\0' && text[strspn(text, digits)] == '\0';
}

bool decimal_from_text(const char *text, bson_decimal128_t *out) {
    if (!is_numeral(text)) {
        return false;
    }
    _IDEC_flags flags = 0;
    *out = from_bid(bid128_from_string((char *)text, BID_ROUNDING_TO_ZERO, &flags));
    return (flags & (BID_OVERFLOW_EXCEPTION | BID_UNDERFLOW_EXCEPTION)) == 0;
}

double decimal_to_double(bson_decimal128_t d) {
    return bid128_to_binary64(to_bid(d), BID_ROUNDING_TO_NEAREST, NO_FLAGS);
}

bool decimal_to_int64(bson_decimal128_t d, enum decimal_rounding rounding, int64_t *out) {
    _IDEC_flags flags = 0;
    *out = bid128_to_int64_int(to_bid(decimal_to_integral(d, rounding)), &flags);
    return (flags & BID_INVALID_EXCEPTION) == 0;
}

bson_decimal128_t decimal_to_integral(bson_decimal128_t d, enum decimal_rounding rounding) {
    return from_bid(bid128_round_integral_exact(to_bid(d), rounding_modes[rounding], NO_FLAGS));
}

bson_decimal128_t decimal_quantize(bson_decimal128_t d, int exponent, enum decimal_rounding rounding) {
    BID_UINT128 quantum = to_bid(power_of_ten(exponent));
    return from_bid(bid128_quantize(to_bid(d), quantum, rounding_modes[rounding], NO_FLAGS));
}

bson_decimal128_t decimal_pad(bson_decimal128_t d) {
    /* A sum takes the smaller exponent, and this zero has the smallest. */
    return decimal_add(d, (bson_decimal128_t){0});
}

bson_decimal128_t decimal_abs(bson_decimal128_t d) {
    d.high &= ~sign_bit;
    return d;
}

bson_decimal128_t decimal_add(bson_decimal128_t a, bson_decimal128_t b) {
    return from_bid(bid128_add(to_bid(a), to_bid(b), BID_ROUNDING_TO_NEAREST, NO_FLAGS));
}

bson_decimal128_t decimal_subtract(bson_decimal128_t a, bson_decimal128_t b) {
    return from_bid(bid128_sub(to_bid(a), to_bid(b), BID_ROUNDING_TO_NEAREST, NO_FLAGS));
}

bson_decimal128_t decimal_multiply(bson_decimal128_t a, bson_decimal128_t b) {
    return from_bid(bid128_mul(to_bid(a), to_bid(b), BID_ROUNDING_TO_NEAREST, NO_FLAGS));
}

bson_decimal128_t decimal_divide(bson_decimal128_t a, bson_decimal128_t b) {
    return from_bid(bid128_div(to_bid(a), to_bid(b), BID_ROUNDING_TO_NEAREST, NO_FLAGS));
}

bson_decimal128_t decimal_fmod(bson_decimal128_t a, bson_decimal128_t b) {
    return from_bid(bid128_fmod(to_bid(a), to_bid(b), NO_FLAGS));
}

/* For a whole exponent the library multiplies step by step and rounds at each, which can lose nine digits. For any
 * other it uses logarithms, and stays within a last digit or two. So this takes two powers that are not whole. */
static BID_UINT128 power_in_halves(BID_UINT128 base, int exponent) {
    double half = exponent < 0 ? -0.5 : 0.5;
    BID_UINT128 power = bid128_from_int64(bid128_isSigned(base) && exponent % 2 != 0 ? -1 : 1);
    const double parts[] = {exponent - half, half};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        BID_UINT128 part = binary64_to_bid128(parts[i], BID_ROUNDING_TO_NEAREST, NO_FLAGS);
        BID_UINT128 factor = bid128_pow(bid128_abs(base), part, BID_ROUNDING_TO_NEAREST, NO_FLAGS);
        power = bid128_mul(power, factor, BID_ROUNDING_TO_NEAREST, NO_FLAGS);
    }
    return power;
}

bson_decimal128_t decimal_pow(bson_decimal128_t base, bson_decimal128_t exponent) {
    if (bid128_quiet_equal(to_bid(base), bid128_from_int64(10), NO_FLAGS)) {
        return from_bid(bid128_exp10(to_bid(exponent), BID_ROUNDING_TO_NEAREST, NO_FLAGS));
    }
    if (bid128_quiet_equal(to_bid(base), bid128_from_int64(2), NO_FLAGS)) {
        return from_bid(bid128_exp2(to_bid(exponent), BID_ROUNDING_TO_NEAREST, NO_FLAGS));
    }
    _IDEC_flags power_flags = 0;
    _IDEC_flags whole_flags = 0;
    BID_UINT128 power = bid128_pow(to_bid(base), to_bid(exponent), BID_ROUNDING_TO_NEAREST, &power_flags);
    int whole = bid128_to_int32_xrnint(to_bid(exponent), &whole_flags);
    bool has_few_steps = whole >= -ACCURATE_STEPS_MAX && whole <= ACCURATE_STEPS_MAX;
    bool is_accurate = power_flags == 0 || (power_flags == BID_INEXACT_EXCEPTION && has_few_steps);
    return from_bid(whole_flags != 0 || is_accurate ? power : power_in_halves(to_bid(base), whole));
}

bson_decimal128_t decimal_atan2(bson_decimal128_t y, bson_decimal128_t x) {
    return from_bid(bid128_atan2(to_bid(y), to_bid(x), BID_ROUNDING_TO_NEAREST, NO_FLAGS));
}

#define DECIMAL_DEFINE(name)                                                                                           \
    bson_decimal128_t decimal_##name(bson_decimal128_t d) {                                                            \
        return from_bid(bid128_##name(to_bid(d), BID_ROUNDING_TO_NEAREST, NO_FLAGS));                                  \
    }
DECIMAL_FUNCTIONS(DECIMAL_DEFINE)
