#include "doc/validate.h"

#include "base/memory.h"
#include "doc/builder.h"
#include "support/test.h"

#define BYTES(literal) slice_of(literal, sizeof(literal) - 1)

static struct slice every_type(void) {
    return json("{'double': 1.5, 'text': 'é', 'document': {'a': [1, {}]}, 'bool': true, 'null': null,"
                " 'binary': {'$binary': {'base64': 'AQI=', 'subType': '00'}}, 'undefined': {'$undefined': true},"
                " 'old': {'$binary': {'base64': 'AQI=', 'subType': '02'}}, 'oid': {'$oid': '%024d'},"
                " 'date': {'$date': {'$numberLong': '1'}}, 'symbol': {'$symbol': 's'}, 'code': {'$code': 'c'},"
                " 'regex': {'$regularExpression': {'pattern': 'a', 'options': 'i'}}, 'min': {'$minKey': 1},"
                " 'pointer': {'$dbPointer': {'$ref': 'c', '$id': {'$oid': '%024d'}}}, 'max': {'$maxKey': 1},"
                " 'scoped': {'$code': 'c', '$scope': {'a': 1}}, 'long': {'$numberLong': '1'},"
                " 'timestamp': {'$timestamp': {'t': 1, 'i': 1}}, 'decimal': {'$numberDecimal': '1'}}",
                1, 2);
}

/* A document of one field, named "a". */
static struct slice holding(bson_type_t type, struct slice bytes) {
    struct buffer document = {.arena = test_arena()};
    uint8_t head[] = {(uint8_t)(bytes.size + 8), 0, 0, 0, type, 'a', 0};
    buffer_add(&document, slice_of(head, sizeof head));
    buffer_add(&document, bytes);
    buffer_add_byte(&document, 0);
    return buffer_slice(&document);
}

TEST(a_document_of_every_type_passes_only_at_its_own_size) {
    struct slice whole = every_type();
    assert_ok(document_validate(whole, &err));
    assert_ok(document_validate(document_empty(), &err));
    for (size_t size = 0; size < whole.size; size++) {
        assert_error(document_validate(slice_of(whole.data, size), &err), ERROR_INVALID_BSON);
    }
    assert_error(document_validate(BYTES("\5\0\0\0\0\0"), &err), ERROR_INVALID_BSON);
    assert_error(document_validate(BYTES("\6\0\0\0\0\0"), &err), ERROR_INVALID_BSON);
}

TEST(a_value_that_breaks_the_format_is_refused) {
    assert_ok(document_validate(holding(BSON_TYPE_UTF8, BYTES("\3\0\0\0x\0\0")), &err));
    const struct slice broken[] = {
        holding(BSON_TYPE_UTF8, BYTES("\2\0\0\0xy")),
        holding(BSON_TYPE_UTF8, BYTES("\3\0\0\0x\0")),
        holding(BSON_TYPE_UTF8, BYTES("\0\0\0\0")),
        holding(BSON_TYPE_CODE, BYTES("\2\0\0\0xy")),
        holding(BSON_TYPE_BOOL, BYTES("\2")),
        holding(BSON_TYPE_INT64, BYTES("\1\0\0\0")),
        holding(BSON_TYPE_BINARY, BYTES("\xff\xff\xff\xff\0")),
        holding(BSON_TYPE_DOCUMENT, BYTES("\5\0\0\0\1")),
        holding(BSON_TYPE_ARRAY, BYTES("\4\0\0\0")),
        holding((bson_type_t)0x20, BYTES("")),
    };
    for (size_t i = 0; i < COUNT_OF(broken); i++) {
        assert_error(document_validate(broken[i], &err), ERROR_INVALID_BSON);
    }
}

TEST(nesting_is_refused_one_level_past_the_limit) {
    struct slice document = document_empty();
    for (int depth = 1; depth <= DOCUMENT_WIRE_DEPTH_MAX; depth++) {
        assert_ok(document_validate(document, &err));
        document = document_with(test_arena(), document_empty(), "a", value_document(document));
    }
    assert_error(document_validate(document, &err), ERROR_OVERFLOW);
}

/* The copy has an allocation to itself, so that a sanitizer sees any read past its end. */
TEST(whatever_passes_with_one_byte_changed_reads_back_whole) {
    static const uint8_t replacements[] = {0, 1, 2, 3, 5, 0x0c, 0x0f, 0x7f, 0x80, 0xff};
    struct slice whole = every_type();
    uint8_t *bytes = memory_zeroed(whole.size);
    struct slice changed = slice_of(bytes, whole.size);
    size_t passed = 0;
    for (size_t i = 0; i < whole.size * sizeof replacements; i++) {
        memcpy(bytes, whole.data, whole.size);
        bytes[i % whole.size] = replacements[i / whole.size];
        struct error err;
        if (document_validate(changed, &err)) {
            struct builder copy = builder_document(test_arena());
            builder_add_all(&copy, changed);
            assert_true(slice_equal(builder_finish(&copy), changed));
            passed++;
        }
    }
    assert_in_range(passed, whole.size, whole.size * (sizeof replacements - 1));
    free(bytes);
}

TEST(the_scope_of_code_counts_towards_the_depth) {
    struct slice document = json("{'a': {'$code': 'x', '$scope': {'b': {'c': {'d': 1}}}}}");
    assert_true(document_is_deeper_than(document, 3));
    assert_false(document_is_deeper_than(document, 4));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_document_of_every_type_passes_only_at_its_own_size),
        cmocka_unit_test(a_value_that_breaks_the_format_is_refused),
        cmocka_unit_test(nesting_is_refused_one_level_past_the_limit),
        cmocka_unit_test(whatever_passes_with_one_byte_changed_reads_back_whole),
        cmocka_unit_test(the_scope_of_code_counts_towards_the_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
