#include <float.h>
#include <math.h>

#include "doc/builder.h"
#include "doc/decimal.h"
#include "doc/key.h"
#include "support/test.h"

static struct value decimal(const char *text) {
    bson_decimal128_t number;
    assert_true(bson_decimal128_from_string(text, &number));
    return value_decimal(number);
}

/* Numbers near the points where the encoding changes form, in every type. */
static struct value random_number(uint64_t *seed) {
    static const double anchors[] = {0,      0.1,    0.5,  1,       255,          256,      65536, 0x1p31,
                                     0x1p53, 0x1p63, 1e34, DBL_MAX, DBL_TRUE_MIN, INFINITY, NAN};
    static const char *const decimals[] = {"0.1",
                                           "0.10",
                                           "0.1000000000000000055511151231257827",
                                           "1E-6176",
                                           "1E+6144",
                                           "1E+309",
                                           "9223372036854775807.5",
                                           "9223372036854775808",
                                           "9223372036854775808.5",
                                           "1.000",
                                           "0E+10",
                                           "9007199254740993"};
    double sign = random_below(seed, 2) == 0 ? 1 : -1;
    double real = sign * anchors[random_below(seed, COUNT_OF(anchors))];
    int64_t nudge = (int64_t)random_below(seed, 3) - 1;
    int64_t whole = fabs(real) < 0x1p63 ? (int64_t)real : sign > 0 ? INT64_MAX : INT64_MIN;
    switch (random_below(seed, 7)) {
    case 0:
        return value_integer(add_saturating(whole, nudge));
    case 1:
        return value_int64(add_saturating(whole, nudge));
    case 2:
        return value_double(nudge == 0 ? real : nextafter(real, (double)nudge * INFINITY));
    case 3:
        return value_decimal(decimal_from_double_exact(real));
    case 4:
        return value_decimal(decimal_from_int64(add_saturating(whole, nudge)));
    case 5:
        return value_double(real + (double)nudge);
    default:
        return decimal(
            arena_format(test_arena(), "%s%s", sign > 0 ? "" : "-", decimals[random_below(seed, COUNT_OF(decimals))]));
    }
}

static struct slice random_bytes(uint64_t *seed) {
    static const uint8_t alphabet[] = {0, 1, 2, 'a', 'A', 0x7f};
    size_t size = random_below(seed, 4);
    uint8_t *bytes = arena_alloc(test_arena(), size);
    for (size_t i = 0; i < size; i++) {
        bytes[i] = alphabet[random_below(seed, sizeof alphabet)];
    }
    return slice_of(bytes, size);
}

static struct value random_value(uint64_t *seed, int depth) {
    static const char *const others[] = {
        "null",
        "true",
        "false",
        "{'$minKey': 1}",
        "{'$maxKey': 1}",
        "{'$undefined': true}",
        "{'$oid': '000000000000000000000001'}",
        "{'$oid': 'ff0000000000000000000000'}",
        "{'$timestamp': {'t': 1, 'i': 2}}",
        "{'$timestamp': {'t': 4294967295, 'i': 0}}",
        "{'$regularExpression': {'pattern': 'a', 'options': 'i'}}",
        "{'$regularExpression': {'pattern': 'ab', 'options': ''}}",
        "{'$symbol': 'a'}",
        "{'$code': 'a'}",
        "{'$code': 'a', '$scope': {'b': 1}}",
        "{'$code': 'a', '$scope': {'b': 2.5}}",
        "{'$dbPointer': {'$ref': 'b', '$id': {'$oid': '000000000000000000000001'}}}",
    };
    static const char *const names[] = {"", "a", "ab", "b"};
    uint64_t kind = random_below(seed, depth > 0 ? 9 : 7);
    if (kind < 3) {
        return random_number(seed);
    }
    switch (kind) {
    case 3:
        return value_string(random_bytes(seed));
    case 4:
        return value_binary(test_arena(), (uint8_t)random_below(seed, 2), random_bytes(seed));
    case 5:
        return value_date((int64_t)(random_below(seed, 4) << 62) + (int64_t)random_below(seed, 2));
    case 6:
        return json_value("%s", others[random_below(seed, COUNT_OF(others))]);
    default: {
        struct builder fields = kind == 7 ? builder_document(test_arena()) : builder_array(test_arena());
        for (uint64_t left = random_below(seed, 3); left > 0; left--) {
            builder_add(&fields, names[random_below(seed, COUNT_OF(names))], random_value(seed, depth - 1));
        }
        return builder_finish_value(&fields);
    }
    }
}

static struct slice key_of(struct value value, const struct collation *collation, bool descending) {
    struct buffer key = {.arena = test_arena()};
    key_add_directed(&key, value, collation, descending);
    return buffer_slice(&key);
}

static void check_all_pairs(const struct collation *collation, bool descending) {
    enum { COUNT = 900 };
    static struct value values[COUNT];
    static struct slice keys[COUNT];
    uint64_t seed = 1 + descending;
    for (size_t i = 0; i < COUNT; i++) {
        values[i] = random_value(&seed, 2);
        keys[i] = key_of(values[i], collation, descending);
        assert_int_equal(key_size(keys[i], descending), keys[i].size);
        assert_in_range(keys[i].data[0], 1, KEY_AFTER - 1);
        if (key_is_reversible(values[i], collation)) {
            assert_true(value_identical(key_decode(keys[i], descending, test_arena()), values[i]));
        }
    }
    for (size_t a = 0; a < COUNT; a++) {
        for (size_t b = 0; b < COUNT; b++) {
            int by_key = slice_compare(keys[a], keys[b]);
            int by_value = value_compare(values[a], values[b], collation) * (descending ? -1 : 1);
            if ((by_key > 0) - (by_key < 0) != by_value || (by_key != 0 && slice_starts_with(keys[a], keys[b]))) {
                fail_msg("keys disagree with values: %s, %s", value_describe(test_arena(), values[a]),
                         value_describe(test_arena(), values[b]));
            }
        }
    }
}

TEST(keys_sort_as_values_compare) {
    check_all_pairs(NULL, false);
}

TEST(inverted_keys_sort_the_other_way) {
    check_all_pairs(NULL, true);
}

TEST(keys_follow_a_collation) {
    const struct collation *collation = NULL;
    assert_ok(collation_parse(json("{'locale': 'en', 'strength': 2}"), test_arena(), &collation, &err));
    assert_true(slice_equal(key_of(value_text("Ann"), collation, false), key_of(value_text("ann"), collation, false)));
    check_all_pairs(collation, false);
}

TEST(numbers_compare_exactly_across_types) {
    assert_int_equal(value_compare(value_int64(9007199254740993), value_double(9007199254740992.0), NULL), 1);
    assert_int_equal(value_compare(value_int64(INT64_MAX), value_double(0x1p63), NULL), -1);
    assert_int_equal(value_compare(value_double(0.1), decimal("0.1"), NULL), 1);
    assert_int_equal(value_compare(value_int32(1), decimal("1.00"), NULL), 0);
    assert_int_equal(value_compare(value_double(NAN), value_double(-INFINITY), NULL), -1);
    assert_int_equal(value_compare(value_double(NAN), decimal("NaN"), NULL), 0);
}

/* Keys are stored: a change to any of these needs a new data format. */
TEST(the_stored_form_is_fixed) {
    static const struct {
        const char *value;
        const char *hex;
    } cases[] = {
        {"0", "1f00"},
        {"300", "21012c00"},
        {"-2", "1dfe00"},
        {"1.5", "200101bff800000000000000"},
        {"'a'", "306100"},
        {"{'$date': {'$numberLong': '1'}}", "608000000000000001"},
        {"{'a': [true, null]}", "384061004059100000"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct slice key = key_of(json_value("%s", cases[i].value), NULL, false);
        struct buffer hex = {.arena = test_arena()};
        for (size_t at = 0; at < key.size; at++) {
            buffer_format(&hex, "%02x", key.data[at]);
        }
        assert_string_equal(arena_copy_text(test_arena(), buffer_slice(&hex)), cases[i].hex);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_sort_as_values_compare), cmocka_unit_test(inverted_keys_sort_the_other_way),
        cmocka_unit_test(keys_follow_a_collation),     cmocka_unit_test(numbers_compare_exactly_across_types),
        cmocka_unit_test(the_stored_form_is_fixed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
