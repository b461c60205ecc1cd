#include "doc/number.h"
#include "support/numbers.h"
#include "support/test.h"

TEST(an_int_that_overflows_becomes_a_long) {
    struct value result;
    assert_true(number_add(value_int32(INT32_MAX - 1), value_int32(1), &result));
    assert_value(result, "2147483647");
    assert_true(number_add(value_int32(INT32_MAX), value_int32(1), &result));
    assert_value(result, LONG(2147483648));
}

TEST(a_long_that_overflows_is_reported) {
    struct value result;
    assert_false(number_add(value_int64(INT64_MAX), value_int32(1), &result));
    assert_false(number_subtract(value_int64(INT64_MIN), value_int32(1), &result));
    assert_false(number_multiply(value_int64(INT64_MIN), value_int32(-1), &result));
    assert_true(value_identical(result, value_double(0x1p63)));
}

TEST(a_double_joins_a_decimal_with_15_digits) {
    struct value result;
    assert_true(number_add(json_value(DECIMAL(1)), value_double(0.1), &result));
    assert_value(result, DECIMAL(1.100000000000000));
}

TEST(only_whole_numbers_in_range_convert_exactly) {
    int64_t whole = 0;
    assert_true(number_to_exact_int64(value_double(-0x1p63), &whole) && whole == INT64_MIN);
    assert_true(number_to_exact_int64(json_value(DECIMAL(7.00)), &whole) && whole == 7);
    assert_false(number_to_exact_int64(value_double(0x1p63), &whole));
    assert_false(number_to_exact_int64(json_value(DECIMAL(7.01)), &whole));
    assert_false(number_to_exact_int64(value_text("7"), &whole));
}

TEST(saturation_stops_at_the_ends_and_takes_nan_for_zero) {
    assert_int_equal(number_to_saturated_int64(value_double(1e30)), INT64_MAX);
    assert_int_equal(number_to_saturated_int64(json_value(DECIMAL(-Infinity))), INT64_MIN);
    assert_int_equal(number_to_saturated_int64(json_value(DOUBLE(NaN))), 0);
    assert_int_equal(number_to_saturated_int64(value_double(-2.9)), -2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_int_that_overflows_becomes_a_long),
        cmocka_unit_test(a_long_that_overflows_is_reported),
        cmocka_unit_test(a_double_joins_a_decimal_with_15_digits),
        cmocka_unit_test(only_whole_numbers_in_range_convert_exactly),
        cmocka_unit_test(saturation_stops_at_the_ends_and_takes_nan_for_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
