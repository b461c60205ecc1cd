/* Variables, folding, what planners ask, and limits. */
#include "base/clock.h"
#include "doc/expr/expr.h"
#include "support/test.h"

static const struct expr *parse_in(const struct expr_env *env, const char *spec) {
    const struct expr *expr = NULL;
    assert_ok(expr_parse(json_value("%s", spec), env, &expr, &err));
    return expr;
}

static const struct expr *parse(const char *spec) {
    return parse_in(&(struct expr_env){.arena = test_arena()}, spec);
}

static struct value evaluate(const struct expr *expr, const char *document) {
    struct value value = value_missing();
    assert_ok(expr_evaluate(expr, json("%s", document), test_arena(), NULL, &value, &err));
    return value;
}

/* For evaluations that take much memory. */
static void assert_ends_with(const char *spec, const char *document, struct operation *op, int code) {
    struct arena arena = {0};
    struct value value;
    assert_outcome(expr_evaluate(parse(spec), json("%s", document), &arena, op, &value, &err), code);
    arena_free(&arena);
}

TEST(let_variables_and_now_become_constants) {
    struct expr_env env;
    assert_ok(expr_env_init(&env, test_arena(), NULL, json("{'a': {'n': 2}, 'b': {'$add': ['$$a.n', 1]}}"), 1000, NULL,
                            &err));
    struct value value;
    assert_true(expr_as_constant(parse_in(&env, "{'$add': ['$$NOW', '$$b']}"), &value));
    assert_true(value_identical(value, value_date(1003)));
}

TEST(a_commands_let_cannot_read_fields_or_define_system_names) {
    struct expr_env env;
    assert_error(expr_env_init(&env, test_arena(), NULL, json("{'a': '$x'}"), 0, NULL, &err), 4890500);
    assert_error(expr_env_init(&env, test_arena(), NULL, json("{'NOW': 1}"), 0, NULL, &err), ERROR_FAILED_TO_PARSE);
}

TEST(a_stored_tree_reads_the_clock_at_each_evaluation) {
    const struct expr *expr = parse("{'$add': ['$$NOW', 1]}");
    assert_true(expr_is_volatile(expr));
    clock_set_wall_ms(5000);
    assert_int_equal(evaluate(expr, "{}").int64, 5001);
    clock_set_wall_ms(9000);
    assert_int_equal(evaluate(expr, "{}").int64, 9001);
}

TEST(checking_does_not_compute_with_variables) {
    struct expr_env env = {.arena = test_arena(), .checking = true};
    expr_env_define(&env, slice_from_text("list"), value_null());
    struct value value;
    assert_false(expr_as_constant(parse_in(&env, "{'$size': '$$list'}"), &value));
}

TEST(rand_is_never_folded) {
    const struct expr *expr = parse("{'$multiply': [{'$rand': {}}, 1]}");
    double first = evaluate(expr, "{}").real;
    assert_true(first >= 0 && first < 1);
    assert_true(evaluate(expr, "{}").real != first);
}

TEST(current_can_differ_from_root) {
    struct value value = value_missing();
    assert_ok(expr_evaluate_at(parse("['$a', '$$ROOT.a']"), json("{'a': 1}"), json("{'a': 2}"), test_arena(), NULL,
                               &value, &err));
    assert_value(value, "[2, 1]");
}

TEST(comparisons_and_sets_follow_the_collation) {
    struct expr_env env = {.arena = test_arena()};
    assert_ok(collation_parse(json("{'locale': 'en', 'strength': 2}"), test_arena(), &env.collation, &err));
    const struct expr *expr =
        parse_in(&env, "[{'$eq': ['$s', 'A']}, {'$in': ['$s', ['A']]}, {'$setUnion': [['B', '$s', 'A']]}]");
    assert_value(evaluate(expr, "{'s': 'a'}"), "[true, true, ['a', 'B']]");
}

TEST(a_planner_sees_operators_paths_and_fields) {
    const struct expr *expr = parse("{'$eq': ['$a.b', {'$add': ['$c', '$a']}]}");
    assert_string_equal(expr_operator_name(expr), "$eq");
    assert_int_equal(expr_operand_count(expr), 2);
    assert_true(slice_is(expr_as_path(expr_operand(expr, 0))->text, "a.b"));
    assert_null(expr_as_path(expr_operand(expr, 1)));
    struct buffer names = {.arena = test_arena()};
    assert_true(expr_add_fields_read(expr, &names));
    assert_int_equal(BUFFER_COUNT(&names, struct slice), 2);
    assert_false(expr_add_fields_read(parse("{'$bsonSize': '$$ROOT'}"), &names));
}

TEST(unsupported_operators_are_refused_as_such) {
    const struct expr *expr = NULL;
    struct expr_env env = {.arena = test_arena()};
    assert_error(expr_parse(json_value("{'$function': {}}"), &env, &expr, &err), ERROR_NOT_IMPLEMENTED);
    assert_error(expr_parse(json_value("{'$nonsense': 1}"), &env, &expr, &err), ERROR_INVALID_PIPELINE_OPERATOR);
}

#define REDUCE(initial, body)                                                                                          \
    "{'$reduce': {'input': {'$range': [0, '$n']}, 'initialValue': " initial ", 'in': " body "}}"

TEST(a_long_reduce_does_not_keep_its_intermediate_values) {
    struct arena arena = {0};
    struct value value = value_missing();
    const struct expr *expr = parse(REDUCE("''", "{'$concat': ['$$value', '0123456789']}"));
    assert_ok(expr_evaluate(expr, json("{'n': 10000}"), &arena, NULL, &value, &err));
    assert_int_equal(value.bytes.size, 100000);
    assert_memory_equal(value.bytes.data + 99990, "0123456789", 10);
    assert_in_range(arena.size, 0, MIB);
    arena_free(&arena);
}

TEST(a_result_cannot_nest_too_deeply) {
    assert_ends_with(REDUCE("1", "['$$value']"), "{'n': 200}", NULL, 0);
    assert_ends_with(REDUCE("1", "['$$value']"), "{'n': 201}", NULL, ERROR_OVERFLOW);
}

#define DOUBLING REDUCE("'x'", "{'$concat': ['$$value', '$$value']}")

TEST(a_result_cannot_grow_without_bound) {
    assert_ends_with(DOUBLING, "{'n': 25}", NULL, 0);
    assert_ends_with(DOUBLING, "{'n': 27}", NULL, ERROR_EXCEEDED_MEMORY_LIMIT);
    assert_ends_with("{'$range': [0, '$n']}", "{'n': 2000000000}", NULL, ERROR_EXCEEDED_MEMORY_LIMIT);
}

TEST(many_allowed_values_cannot_together_take_unbounded_memory) {
    const char *eight = "{'$max': [" DOUBLING "," DOUBLING "," DOUBLING "," DOUBLING "," DOUBLING "," DOUBLING
                        "," DOUBLING "," DOUBLING "]}";
    assert_ends_with(eight, "{'n': 20}", NULL, 0);
    assert_ends_with(eight, "{'n': 25}", NULL, ERROR_EXCEEDED_MEMORY_LIMIT);
}

TEST(a_killed_operation_stops_an_evaluation) {
    struct operations *registry = operations_new();
    struct operation op;
    operation_attach(&op, registry, "test", NULL);
    operation_begin(&op, "command", "", (struct slice){0});
    operation_kill(&op, ERROR_INTERRUPTED);
    assert_ends_with("{'$map': {'input': '$a', 'in': 1}}", "{'a': [1]}", &op, ERROR_INTERRUPTED);
    operation_end(&op);
    operation_detach(&op);
    operations_free(registry);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(let_variables_and_now_become_constants),
        cmocka_unit_test(a_commands_let_cannot_read_fields_or_define_system_names),
        cmocka_unit_test(a_stored_tree_reads_the_clock_at_each_evaluation),
        cmocka_unit_test(checking_does_not_compute_with_variables),
        cmocka_unit_test(rand_is_never_folded),
        cmocka_unit_test(current_can_differ_from_root),
        cmocka_unit_test(comparisons_and_sets_follow_the_collation),
        cmocka_unit_test(a_planner_sees_operators_paths_and_fields),
        cmocka_unit_test(unsupported_operators_are_refused_as_such),
        cmocka_unit_test(a_long_reduce_does_not_keep_its_intermediate_values),
        cmocka_unit_test(a_result_cannot_nest_too_deeply),
        cmocka_unit_test(a_result_cannot_grow_without_bound),
        cmocka_unit_test(many_allowed_values_cannot_together_take_unbounded_memory),
        cmocka_unit_test(a_killed_operation_stops_an_evaluation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
