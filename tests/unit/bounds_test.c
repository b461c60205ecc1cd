#include "support/test.h"

#include "query/key_set.h"
#include "query/plan/implication.h"
#include "query/plan/regex_prefix.h"

static bool intervals_contain(struct intervals set, struct slice key) {
    size_t at = intervals_before(set, key);
    return at < set.count && cut_precedes(set.items[at].lower, key);
}

static const struct match *filter(const char *text) {
    const struct match *match = NULL;
    assert_ok(match_parse_stored(json("%s", text), test_arena(), NULL, &match, &err));
    return match;
}

static struct bounds bounds_on(const char *field, bool multikey, const char *text) {
    struct path *path = ARENA_NEW(test_arena(), struct path);
    assert_ok(path_parse(slice_from_text(field), test_arena(), path, &err));
    struct bounds_target target = {
        .arena = test_arena(), .arena_size_max = SIZE_MAX, .path = path, .multikey = multikey};
    return bounds_of(filter(text), &target);
}

static struct slice key_of(const char *value, bool descending) {
    struct buffer key = {.arena = test_arena()};
    key_add_directed(&key, json_value("%s", value), NULL, descending);
    return buffer_slice(&key);
}

static const char *const samples[] = {
    "null", "{'$numberDouble': 'NaN'}", "-1", "1", "1.5", "2", "3", "''", "'ab'", "'abc'", "'b'", "{'x': 1}", "true"};

/* Expects a 1 for each sample that the bounds hold, in an ascending and in a descending index alike. */
static void assert_holds(struct bounds bounds, const char *expected) {
    struct intervals inverted = intervals_invert(test_arena(), bounds.keys);
    char ascending[COUNT_OF(samples) + 1] = {0};
    char descending[COUNT_OF(samples) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        ascending[i] = intervals_contain(bounds.keys, key_of(samples[i], false)) ? '1' : '.';
        descending[i] = intervals_contain(inverted, key_of(samples[i], true)) ? '1' : '.';
    }
    assert_string_equal(ascending, expected);
    assert_string_equal(descending, expected);
}

TEST(conditions_on_a_field_without_arrays_give_these_keys) {
    static const struct {
        const char *filter;
        const char *holds;
        bool exact;
    } cases[] = {
        {"{'a': 1.0}", "...1.........", true},
        {"{'a': null}", "1............", true},
        {"{'a': {'$gt': 1}}", "....111......", true},
        {"{'a': {'$lte': 1}}", "..11.........", true},
        {"{'a': {'$gte': {'$numberDouble': 'NaN'}}}", ".1...........", true},
        {"{'a': {'$gt': null}}", ".............", true},
        {"{'a': {'$gte': 1, '$lt': 3, '$ne': 1.5}}", "...1.1.......", true},
        {"{'a': {'$gt': 'ab'}}", ".........11..", true},
        {"{'a': {'$in': [3, 'b', null]}}", "1.....1...1..", true},
        {"{'a': {'$nin': [3, 'b', null]}}", ".11111.111.11", true},
        {"{'a': {'$not': {'$gt': 1}}}", "1111...111111", true},
        {"{'$or': [{'a': {'$lt': 1}}, {'a': true}]}", "..1.........1", true},
        {"{'a': {'$regex': '^ab'}}", "........11...", false},
        {"{'a': {'$regex': 'ab'}}", ".......1111..", false},
        {"{'a': {'$type': 'int'}}", ".111111......", false},
        {"{'a': {'$exists': false}}", "1............", false},
        {"{'$expr': {'$eq': [2, '$a']}}", ".....1.......", false},
        {"{'$expr': {'$gt': [2, '$a']}}", "111111.......", false},
        {"{'a': 1, 'b': 1}", "...1.........", false},
        {"{'$or': [{'a': 1}, {'b': 1}]}", "1111111111111", false},
        {"{'a': {'$gt': {'$minKey': 1}}}", "1111111111111", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bounds bounds = bounds_on("a", false, cases[i].filter);
        assert_holds(bounds, cases[i].holds);
        assert_int_equal(bounds.exact, cases[i].exact);
    }
}

TEST(conditions_that_different_elements_may_meet_are_not_intersected) {
    assert_holds(bounds_on("a", true, "{'a': {'$gt': 1, '$lt': 3}}"), "....111......");
    assert_holds(bounds_on("a", true, "{'a': {'$elemMatch': {'$gt': 1, '$lt': 3}}}"), "....11.......");
    assert_holds(bounds_on("a.b", true, "{'a': {'$elemMatch': {'b': 2, 'c': 3}}}"), ".....1.......");
}

TEST(an_array_is_sought_by_its_first_element_and_as_a_whole) {
    struct bounds bounds = bounds_on("a", true, "{'a': [2, 3]}");
    assert_holds(bounds, ".....1.......");
    assert_true(intervals_contain(bounds.keys, key_of("[2, 3]", false)));
    assert_true(intervals_contain(bounds_on("a", true, "{'a': []}").keys, key_of("{'$undefined': true}", false)));
}

TEST(only_filters_that_need_the_field_suit_a_sparse_index) {
    assert_true(bounds_on("a", false, "{'a': 1}").present);
    assert_true(bounds_on("a", false, "{'a': {'$exists': true}}").present);
    assert_true(bounds_on("a", false, "{'a': {'$ne': null}}").present);
    assert_false(bounds_on("a", false, "{'a': {'$ne': 1}}").present);
    assert_false(bounds_on("a", false, "{'a': {'$in': [1, null]}}").present);
    assert_false(bounds_on("a", false, "{'b': 1}").present);
}

static bool implies(const char *query, const char *partial) {
    return match_implies(filter(query), filter(partial), test_arena(), SIZE_MAX);
}

TEST(a_query_implies_a_partial_filter_only_if_no_match_can_escape_it) {
    assert_true(implies("{'a': 7, 'b': 1}", "{'a': {'$gt': 5}}"));
    assert_true(implies("{'a': {'$gt': 5}}", "{'a': {'$gte': 5}}"));
    assert_true(implies("{'a': {'$in': [1, 2]}}", "{'a': {'$exists': true}}"));
    assert_true(implies("{'a': null}", "{'a': null}"));
    assert_true(implies("{'$or': [{'a': 1}, {'b': 2}]}", "{'$or': [{'b': {'$gt': 0}}, {'a': 1}]}"));
    assert_false(implies("{'a': {'$gte': 5}}", "{'a': {'$gt': 5}}"));
    assert_false(implies("{'a': null}", "{'a': {'$exists': true}}"));
    assert_false(implies("{'a': 1}", "{'a': 1, 'b': 1}"));
    assert_false(implies("{'$or': [{'a': 7}, {'b': 2}]}", "{'a': {'$gt': 5}}"));
    /* {a: [0, 9]} matches this query. */
    assert_false(implies("{'a': {'$gt': 1, '$lt': 3}}", "{'a': {'$in': [2]}}"));
}

TEST(a_regex_prefix_stops_before_whatever_may_be_absent) {
    static const char *const cases[][3] = {
        {"^abc", "", "abc"},    {"\\Aabc", "m", "abc"}, {"^abc", "m", ""},       {"^abc", "i", ""},
        {"abc", "", ""},        {"^abc*", "", "ab"},    {"^abc{0,2}", "", "ab"}, {"^abc+", "", "abc"},
        {"^a\\.b.", "", "a.b"}, {"^ab\\d", "", "ab"},   {"^ab|cd", "", ""},      {"^aé?", "", "a"},
        {"^ab(?#)*", "", "a"},  {"^ab\\E?", "", "a"},   {"^a b", "x", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct slice prefix = regex_prefix_of(test_arena(), cases[i][0], cases[i][1]);
        assert_string_equal(arena_copy_text(test_arena(), prefix), cases[i][2]);
    }
}

TEST(a_key_set_keeps_its_keys_as_it_grows) {
    struct key_set set = {0};
    for (uint32_t key = 0; key < 2000; key += 2) {
        key_set_add(&set, slice_of(&key, sizeof key));
    }
    for (uint32_t key = 0; key < 2000; key++) {
        assert_int_equal(key_set_has(&set, slice_of(&key, sizeof key)), key % 2 == 0);
    }
    key_set_free(&set);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conditions_on_a_field_without_arrays_give_these_keys),
        cmocka_unit_test(conditions_that_different_elements_may_meet_are_not_intersected),
        cmocka_unit_test(an_array_is_sought_by_its_first_element_and_as_a_whole),
        cmocka_unit_test(only_filters_that_need_the_field_suit_a_sparse_index),
        cmocka_unit_test(a_query_implies_a_partial_filter_only_if_no_match_can_escape_it),
        cmocka_unit_test(a_regex_prefix_stops_before_whatever_may_be_absent),
        cmocka_unit_test(a_key_set_keeps_its_keys_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
