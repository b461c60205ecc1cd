#include "query/pipeline/granularity.h"

#include <math.h>

#include "doc/number.h"

enum {
    ERROR_GRANULARITY_UNKNOWN = 40257,
    ERROR_GRANULARITY_NOT_NUMBER = 40258,
    ERROR_GRANULARITY_NAN = 40259,
    ERROR_GRANULARITY_NEGATIVE = 40260,
};

/* One decade of each family's finest series (ISO 3, IEC 60063). A coarser one takes every second, fourth, ... */
static const short renard[] = {
    100, 103, 106, 109, 112, 115, 118, 122, 125, 128, 132, 136, 140, 145, 150, 155, 160, 165, 170, 175,
    180, 185, 190, 195, 200, 206, 212, 218, 224, 230, 236, 243, 250, 258, 265, 272, 280, 290, 300, 307,
    315, 325, 335, 345, 355, 365, 375, 387, 400, 412, 425, 437, 450, 462, 475, 487, 500, 515, 530, 545,
    560, 580, 600, 615, 630, 650, 670, 690, 710, 730, 750, 775, 800, 825, 850, 875, 900, 925, 950, 975,
};
static const short coarse_e[] = {100, 110, 120, 130, 150, 160, 180, 200, 220, 240, 270, 300,
                                 330, 360, 390, 430, 470, 510, 560, 620, 680, 750, 820, 910};
static const short one_two_five[] = {100, 200, 500};

struct granularity {
    const char *name;
    int steps;           /* In a decade; 0 for the powers of two. */
    const short *family; /* NULL if the steps are evenly spaced powers of ten, to three digits. */
    size_t stride;
};

static const struct granularity granularities[] = {
    {"R5", 5, renard, 16},
    {"R10", 10, renard, 8},
    {"R20", 20, renard, 4},
    {"R40", 40, renard, 2},
    {"R80", 80, renard, 1},
    {"1-2-5", 3, one_two_five, 1},
    {"E6", 6, coarse_e, 4},
    {"E12", 12, coarse_e, 2},
    {"E24", 24, coarse_e, 1},
    {"E48", 48},
    {"E96", 96},
    {"E192", 192},
    {"POWERSOF2", 0},
};

bool granularity_find(struct slice name, const struct granularity **out, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(granularities); i++) {
        if (slice_is(name, granularities[i].name)) {
            *out = &granularities[i];
            return true;
        }
    }
    return error_set(err, ERROR_GRANULARITY_UNKNOWN, "there is no granularity named \"%.*s\"", SLICE_ARGS(name));
}

bool granularity_check(struct value value, struct error *err) {
    int code = !value_is_number(value)  ? ERROR_GRANULARITY_NOT_NUMBER
               : number_is_nan(value)   ? ERROR_GRANULARITY_NAN
               : number_sign(value) < 0 ? ERROR_GRANULARITY_NEGATIVE
                                        : 0;
    return code == 0 || error_set(err, code, "with a granularity, $bucketAuto groups only numbers from 0 up");
}

/* Member number `index` of the series, where member 0 is 1. */
static double member(const struct granularity *series, int index) {
    if (series->steps == 0) {
        return ldexp(1, index);
    }
    int decade = (int)floor((double)index / series->steps);
    int step = index - decade * series->steps;
    double digits = series->family != NULL ? series->family[(size_t)step * series->stride]
                                           : round(100 * pow(10, (double)step / series->steps));
    digits = digits == 919 ? 920 : digits; /* E192's one departure from its formula. */
    return decade >= 2 ? digits * pow(10, decade - 2) : digits / pow(10, 2 - decade);
}

struct value granularity_round(const struct granularity *granularity, struct value number, bool up) {
    double real = number_to_double(number);
    if (real == 0 || isinf(real)) {
        return number;
    }
    /* Starts a few members away on the other side, which covers how far the series strays from its formula. */
    int direction = up ? 1 : -1;
    int index = (int)(granularity->steps == 0 ? log2(real) : log10(real) * granularity->steps) - 3 * direction;
    while (up ? member(granularity, index) <= real : member(granularity, index) >= real) {
        index += direction;
    }
    struct value rounded = value_double(member(granularity, index));
    if (number.type == BSON_TYPE_DECIMAL128) {
        return value_decimal(number_to_decimal(rounded));
    }
    int64_t whole = 0;
    return granularity->steps == 0 && number_to_exact_int64(rounded, &whole) ? value_integer(whole) : rounded;
}
