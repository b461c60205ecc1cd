#include "doc/builder.h"
#include "doc/expr/accumulator.h"
#include "support/numbers.h"
#include "support/test.h"

#define DOCUMENTS                                                                                                      \
    "[{'v': 3, 'k': 2}, {'v': null, 'k': 5}, {'k': 1}, {'v': 1.5, 'k': 4}, {'v': 's', 'k': 3}, {'v': 3.0, 'k': 0}]"

/* The expected results and codes are those of mongod 8.3. */
static const struct {
    const char *accumulator, *result;
} results[] = {
    {"{'$sum': '$v'}", "7.5"},
    {"{'$avg': '$v'}", "2.5"},
    {"{'$min': '$v'}", "1.5"},
    {"{'$max': '$v'}", "'s'"},
    {"{'$first': '$v'}", "3"},
    {"{'$last': '$v'}", "3.0"},
    {"{'$push': '$v'}", "[3, null, 1.5, 's', 3.0]"},
    {"{'$stdDevPop': '$v'}", "0.7071067811865476"},
    {"{'$stdDevSamp': '$v'}", "0.8660254037844386"},
    {"{'$count': {}}", "6"},
    {"{'$first': '$z'}", "null"},
    {"{'$avg': '$z'}", "null"},
    {"{'$push': '$z'}", "[]"},
    {"{'$mergeObjects': {'k': '$k', 'v': '$v'}}", "{'k': 0, 'v': 3.0}"},
    {"{'$median': {'input': '$k', 'method': 'approximate'}}", "2.0"},
    {"{'$percentile': {'input': '$k', 'p': [0, 0.9], 'method': 'approximate'}}", "[0.0, 5.0]"},
    {"{'$firstN': {'input': '$v', 'n': 3}}", "[3, null, null]"},
    {"{'$lastN': {'input': '$v', 'n': 3}}", "[1.5, 's', 3.0]"},
    {"{'$minN': {'input': '$k', 'n': 4}}", "[0, 1, 2, 3]"},
    {"{'$maxN': {'input': '$k', 'n': 4}}", "[5, 4, 3, 2]"},
    {"{'$top': {'output': '$v', 'sortBy': {'k': 1}}}", "3.0"},
    {"{'$bottom': {'output': '$v', 'sortBy': {'k': 1}}}", "null"},
    {"{'$topN': {'output': '$v', 'sortBy': {'k': -1}, 'n': 3}}", "[null, 1.5, 's']"},
    {"{'$bottomN': {'output': '$v', 'sortBy': {'k': -1}, 'n': 3}}", "[3, null, 3.0]"},
};

static const struct {
    const char *accumulator;
    int code;
} failures[] = {
    {"1", 40234},
    {"{'$count': 1}", 14},
    {"{'$firstN': 1}", 5787801},
    {"{'$firstN': {'input': 1, 'n': '$v'}}", 5787902},
    {"{'$foo': 1}", 15952},
    {"{'$median': 1}", 7436100},
    {"{'$minN': 1}", 5787900},
    {"{'$percentile': 1}", 7429703},
    {"{'$sum': 1, '$avg': 1}", 40238},
    {"{'$sum': [1]}", 40237},
    {"{'$top': 1}", 5788001},
    {"{'$top': {'output': 1, 'sortBy': 1}}", 10065},
    {"{'$top': {'output': 1, 'sortBy': {'a': 1}, 'n': 1}}", 5788002},
    {"{'$top': {'output': 1}}", 5788005},
    {"{'$top': {'sortBy': {'a': 1}}}", 5788004},
    {"{'$topN': {'output': 1, 'sortBy': {'a': 1}, 'n': 0}}", 5787908},
    {"{'$topN': {'output': 1, 'sortBy': {'a': 1}}}", 5788003},
};

static bool start(const char *spec, struct arena *arena, const struct accumulator **accumulator,
                  struct accumulator_state **out, struct error *err) {
    struct expr_env env = {.arena = test_arena()};
    return accumulator_parse(slice_from_text("r"), json_value("%s", spec), &env, accumulator, err) &&
           accumulator_start(*accumulator, json_value("{'n': 2}"), arena, NULL, out, err);
}

static bool reduce(const char *spec, struct slice documents, struct value *out, struct error *err) {
    const struct accumulator *accumulator = NULL;
    struct accumulator_state *group = NULL;
    bool ok = start(spec, test_arena(), &accumulator, &group, err);
    FOR_EACH_FIELD (document, documents) {
        /* Each row's memory ends with the row, so a state that kept a pointer into it would show. */
        struct arena row = {0};
        struct value argument;
        ok = ok &&
             accumulator_argument(accumulator, arena_copy(&row, document.value.bytes), &row, NULL, &argument, err) &&
             accumulator_add(group, argument, err);
        arena_free(&row);
    }
    return ok && accumulator_finish(group, test_arena(), out, err);
}

static void assert_reduces(const char *spec, const char *documents, const char *expected) {
    struct value value = value_missing();
    assert_ok(reduce(spec, json("%s", documents), &value, &err));
    assert_value(value, expected);
}

TEST(accumulators_give_mongodbs_results) {
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        assert_reduces(results[i].accumulator, DOCUMENTS, results[i].result);
    }
}

TEST(accumulators_fail_with_mongodbs_codes) {
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        struct value value;
        assert_error(reduce(failures[i].accumulator, json(DOCUMENTS), &value, &err), failures[i].code);
    }
}

TEST(a_set_keeps_the_first_of_equal_values) {
    assert_reduces("{'$addToSet': '$v'}", DOCUMENTS, "[3, null, 1.5, 's']");
}

TEST(n_may_come_from_the_group_key) {
    assert_reduces("{'$firstN': {'input': '$k', 'n': '$n'}}", DOCUMENTS, "[2, 5]");
}

TEST(a_sum_of_longs_stays_exact_through_an_overflow) {
    assert_reduces("{'$sum': '$v'}", "[{'v': " LONG(9223372036854775807) "}, {'v': 5}, {'v': -6}]",
                   LONG(9223372036854775806));
}

TEST(the_least_n_of_a_shuffled_run_come_in_order) {
    enum { COUNT = 1009, STRIDE = 389, KEPT = 100 };
    struct builder documents = builder_array(test_arena());
    for (int i = 0; i < COUNT; i++) {
        builder_push(&documents, json_value("{'v': %d}", i * STRIDE % COUNT));
    }
    struct value least = value_array(document_empty());
    assert_ok(reduce("{'$minN': {'input': '$v', 'n': 100}}", builder_finish(&documents), &least, &err));
    int32_t expected = 0;
    FOR_EACH_FIELD (element, least.bytes) {
        assert_int_equal(element.value.int32, expected++);
    }
    assert_int_equal(expected, KEPT);
}

static bool add_often(const char *spec, size_t text_size, size_t times, struct arena *arena, struct error *err) {
    const struct accumulator *accumulator = NULL;
    struct accumulator_state *group = NULL;
    struct value text = value_string(slice_of(arena_zeroed(test_arena(), text_size), text_size));
    bool ok = start(spec, arena, &accumulator, &group, err);
    for (size_t i = 0; ok && i < times; i++) {
        ok = accumulator_add(group, text, err);
    }
    return ok;
}

TEST(replacing_a_value_takes_no_more_memory) {
    struct arena arena = {0};
    assert_ok(add_often("{'$last': '$v'}", KIB, 1000, &arena, &err));
    assert_ok(add_often("{'$lastN': {'input': '$v', 'n': 3}}", KIB, 1000, &arena, &err));
    assert_in_range(arena.size, 4 * KIB, 8 * KIB);
    arena_free(&arena);
}

TEST(one_group_cannot_grow_without_bound) {
    struct arena arena = {0};
    assert_ok(add_often("{'$push': '$v'}", MIB, ACCUMULATOR_SIZE_MAX / MIB - 1, &arena, &err));
    arena_free(&arena);
    assert_error(add_often("{'$push': '$v'}", MIB, ACCUMULATOR_SIZE_MAX / MIB, &arena, &err),
                 ERROR_EXCEEDED_MEMORY_LIMIT);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accumulators_give_mongodbs_results),
        cmocka_unit_test(accumulators_fail_with_mongodbs_codes),
        cmocka_unit_test(a_set_keeps_the_first_of_equal_values),
        cmocka_unit_test(n_may_come_from_the_group_key),
        cmocka_unit_test(a_sum_of_longs_stays_exact_through_an_overflow),
        cmocka_unit_test(the_least_n_of_a_shuffled_run_come_in_order),
        cmocka_unit_test(replacing_a_value_takes_no_more_memory),
        cmocka_unit_test(one_group_cannot_grow_without_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
