#include "doc/sort_key.h"

#include "doc/key.h"
#include "support/test.h"

static bool key_of(const char *pattern, const char *document, struct buffer *key, struct error *err) {
    struct sort_spec spec;
    *key = (struct buffer){.arena = test_arena()};
    return sort_spec_parse(json("%s", pattern), NULL, test_arena(), &spec, err) &&
           sort_key_add(&spec, json("%s", document), key, err);
}

/* `values` is an array of what each field should sort by. */
static void assert_sorts_by(const char *pattern, const char *document, const char *values) {
    struct buffer key;
    assert_ok(key_of(pattern, document, &key, &err));
    struct buffer expected = {.arena = test_arena()};
    size_t position = 0;
    FOR_EACH_FIELD (field, json("%s", pattern)) {
        key_add_directed(&expected, document_at(json_value("%s", values).bytes, position++), NULL,
                         field.value.int32 < 0);
    }
    if (!slice_equal(buffer_slice(&key), buffer_slice(&expected))) {
        fail_msg("%s under %s does not sort by %s", document, pattern, values);
    }
}

TEST(an_array_sorts_by_the_element_that_comes_first) {
    assert_sorts_by("{'a': 1}", "{'a': [3, 1, 2]}", "[1]");
    assert_sorts_by("{'a': -1}", "{'a': [1, 'long text', 3]}", "['long text']");
    assert_sorts_by("{'a': 1}", "{'a': [[0], [1]]}", "[[0]]");
}

TEST(a_missing_field_is_null_and_an_empty_array_is_less) {
    assert_sorts_by("{'a': 1}", "{}", "[null]");
    assert_sorts_by("{'a.b': 1}", "{'a': []}", "[null]");
    assert_sorts_by("{'a.b': 1}", "{'a': [4, {'b': 3}]}", "[null]");
    assert_sorts_by("{'a': 1}", "{'a': []}", "[{'$undefined': true}]");
}

TEST(fields_of_one_array_come_from_the_same_element) {
    assert_sorts_by("{'a.b': 1, 'a.c': 1}", "{'a': [{'b': 2, 'c': 1}, {'b': 1, 'c': 9}]}", "[1, 9]");
}

TEST(a_number_in_the_path_picks_an_element) {
    assert_sorts_by("{'a.1': 1}", "{'a': [1, 5]}", "[5]");
    assert_sorts_by("{'a.0': 1}", "{'a': [[2, 1]]}", "[[2, 1]]");
    assert_sorts_by("{'a.0.b': 1}", "{'a': [[{'b': 7}]]}", "[7]");
}

TEST(what_has_no_one_order_is_refused) {
    struct buffer key;
    assert_error(key_of("{'a': 1, 'b': 1}", "{'a': [1], 'b': []}", &key, &err), ERROR_BAD_VALUE);
    assert_error(key_of("{'a.0': 1}", "{'a': [{'0': 5}]}", &key, &err), 16746);
    assert_error(key_of("{'a': 2}", "{}", &key, &err), 15975);
    assert_error(key_of("{'a': 'up'}", "{}", &key, &err), 15974);
    assert_error(key_of("{'a..b': 1}", "{}", &key, &err), 15998);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_array_sorts_by_the_element_that_comes_first),
        cmocka_unit_test(a_missing_field_is_null_and_an_empty_array_is_less),
        cmocka_unit_test(fields_of_one_array_come_from_the_same_element),
        cmocka_unit_test(a_number_in_the_path_picks_an_element),
        cmocka_unit_test(what_has_no_one_order_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
