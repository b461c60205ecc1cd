#include "command/core/options.h"

#include "command/core/namespace.h"
#include "support/test.h"

struct sample {
    bool strict, loose;
    int64_t count;
    const char *name;
    struct slice filter;
    struct documents rows;
    struct value anything;
};

static const struct option_spec sample_options[] = {
    {"name", OPTION_STRING, offsetof(struct sample, name), .required = true},
    {"strict", OPTION_BOOL, offsetof(struct sample, strict), .initial = true},
    {"loose", OPTION_FLAG, offsetof(struct sample, loose)},
    {"count", OPTION_INTEGER, offsetof(struct sample, count), .initial = 7, .min = 1, .max = 10},
    {"filter", OPTION_DOCUMENT, offsetof(struct sample, filter)},
    {"rows", OPTION_DOCUMENTS, offsetof(struct sample, rows)},
    {"anything", OPTION_VALUE, offsetof(struct sample, anything)},
    {"hint", OPTION_IGNORED},
    {"lacking", OPTION_UNSUPPORTED},
    {0},
};

static bool parse(const char *fields, struct sample *out, struct error *err) {
    memset(out, 1, sizeof *out); /* Whatever is absent must be overwritten. */
    return options_parse(sample_options, "sample", json("{%s}", fields), test_arena(), out, err);
}

TEST(absent_and_null_fields_get_their_initial_values) {
    struct sample sample;
    assert_ok(parse("'name': 'a', 'count': null, 'lacking': null", &sample, &err));
    assert_true(sample.strict);
    assert_false(sample.loose);
    assert_int_equal(sample.count, 7);
    assert_int_equal(sample.filter.size, 0);
    assert_int_equal(sample.rows.count, 0);
    assert_true(value_is_missing(sample.anything));
}

TEST(given_fields_are_stored) {
    struct sample sample;
    assert_ok(parse("'name': 'a', 'strict': false, 'loose': 2, 'count': 10.9, 'filter': {}, 'hint': 1, "
                    "'rows': [{}, {'b': 1}], 'anything': null",
                    &sample, &err));
    assert_string_equal(sample.name, "a");
    assert_false(sample.strict);
    assert_true(sample.loose);
    assert_int_equal(sample.count, 10);
    assert_int_equal(sample.filter.size, document_empty().size);
    assert_int_equal(sample.rows.count, 2);
    assert_document(sample.rows.items[1], "{'b': 1}");
    assert_int_equal(sample.anything.type, BSON_TYPE_NULL);
}

TEST(each_fault_has_its_code) {
    struct sample sample;
    assert_error(parse("'name': null", &sample, &err), ERROR_IDL_FAILED_TO_PARSE);
    assert_error(parse("'name': 'a', 'name': 'b'", &sample, &err), ERROR_IDL_DUPLICATE_FIELD);
    assert_error(parse("'name': null, 'name': 'b'", &sample, &err), ERROR_IDL_DUPLICATE_FIELD);
    assert_error(parse("'name': 'a', 'name': null", &sample, &err), ERROR_IDL_DUPLICATE_FIELD);
    assert_error(parse("'names': 'a'", &sample, &err), ERROR_IDL_UNKNOWN_FIELD);
    assert_error(parse("'': 'a'", &sample, &err), ERROR_IDL_UNKNOWN_FIELD);
    assert_error(parse("'name': 'a\\u0000b'", &sample, &err), ERROR_BAD_VALUE);
    assert_error(parse("'strict': 1", &sample, &err), ERROR_TYPE_MISMATCH);
    assert_error(parse("'rows': [{}, 1]", &sample, &err), ERROR_TYPE_MISMATCH);
    assert_error(parse("'count': 0", &sample, &err), ERROR_BAD_VALUE);
    assert_error(parse("'count': 11", &sample, &err), ERROR_BAD_VALUE);
    assert_error(parse("'lacking': false", &sample, &err), ERROR_NOT_IMPLEMENTED);
}

static bool check_lengths(int database_size, int collection_size, struct error *err) {
    const char *ns = arena_format(test_arena(), "%0*d.%0*d", database_size, 0, collection_size, 0);
    return namespace_check(test_arena(), slice_from_text(ns), err);
}

TEST(names_end_at_their_limits) {
    assert_ok(check_lengths(DATABASE_NAME_MAX, 1, &err));
    assert_error(check_lengths(DATABASE_NAME_MAX + 1, 1, &err), ERROR_INVALID_NAMESPACE);
    assert_ok(check_lengths(1, NAMESPACE_MAX - 2, &err));
    assert_error(check_lengths(1, NAMESPACE_MAX - 1, &err), ERROR_INVALID_NAMESPACE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(absent_and_null_fields_get_their_initial_values),
        cmocka_unit_test(given_fields_are_stored),
        cmocka_unit_test(each_fault_has_its_code),
        cmocka_unit_test(names_end_at_their_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
