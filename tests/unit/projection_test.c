#include "doc/projection/projection.h"

#include "support/test.h"

static const char sample[] = "{'_id': 1, 'a': [{'x': 1, 'y': 2}, 5, [{'x': 3}]], 's': 5, 'n': [1, 2, 3, 4]}";

static bool project(const char *spec, const char *filter, struct slice *out, struct error *err) {
    struct expr_env env = {.arena = test_arena()};
    const struct match *match = NULL;
    const struct projection *projection = NULL;
    return match_parse(json("%s", filter), &env, &match, err) &&
           projection_parse_find(json("%s", spec), match, &env, &projection, err) &&
           projection_apply(projection, json("%s", sample), test_arena(), NULL, out, err);
}

static bool add_fields(struct slice spec, struct slice document, struct slice *out, struct error *err) {
    const struct projection *projection = NULL;
    return projection_parse_additions(spec, &(struct expr_env){.arena = test_arena()}, &projection, err) &&
           projection_apply(projection, document, test_arena(), NULL, out, err);
}

static struct slice projected(const char *spec, const char *filter) {
    struct slice result = {0};
    assert_ok(project(spec, filter, &result, &err));
    return result;
}

TEST(a_dotted_path_reaches_into_arrays) {
    assert_document(projected("{'a.x': 1}", "{}"), "{'_id': 1, 'a': [{'x': 1}, [{'x': 3}]]}");
    assert_document(projected("{'a.x': 0, 'n': 0, '_id': 0}", "{}"), "{'a': [{'y': 2}, 5, [{}]], 's': 5}");
}

TEST(computed_fields_follow_kept_ones) {
    assert_document(projected("{'k': '$s', '_id': '$s', 's': 1, 'gone': '$none'}", "{}"), "{'s': 5, 'k': 5, '_id': 5}");
    assert_document(projected("{'a.k': '$s', '_id': 0}", "{}"), "{'a': [{'k': 5}, {'k': 5}, [{'k': 5}]]}");
}

TEST(a_wide_projection_finds_every_field) {
    assert_document(projected("{'z': 1, 's': 1, 'y': 1, 'x': 1, 'w': 1, 'n': 1, 'c': 1, 'b': 1, 'aa': 1}", "{}"),
                    "{'_id': 1, 's': 5, 'n': [1, 2, 3, 4]}");
}

TEST(slice_keeps_the_other_fields_unless_one_is_included) {
    assert_document(projected("{'n': {'$slice': -1}, 'a': 0}", "{}"), "{'_id': 1, 's': 5, 'n': [4]}");
    assert_document(projected("{'n': {'$slice': [1, 2]}, '_id': 1}", "{}"), "{'_id': 1, 'n': [2, 3]}");
    assert_document(projected("{'n': {'$slice': [-9, 1]}, '_id': 1}", "{}"), "{'_id': 1, 'n': [1]}");
}

TEST(one_element_is_chosen_by_a_condition_or_by_the_filter) {
    assert_document(projected("{'n': {'$elemMatch': {'$gt': 2}}, 'a': {'$elemMatch': {'x': 9}}}", "{}"),
                    "{'_id': 1, 'n': [3]}");
    assert_document(projected("{'n.$': 1}", "{'n': {'$gt': 1}}"), "{'_id': 1, 'n': [2]}");
}

TEST(contradictions_are_refused) {
    static const struct {
        const char *spec;
        int code;
    } cases[] = {
        {"{'a': 1, 'b': 0}", 31254},   {"{'a': 0, 'b': 1}", 31253},   {"{'a': 0, 'b': '$s'}", 31310},
        {"{'a': 1, 'a.b': 1}", 31249}, {"{'a.b': 1, 'a': 1}", 31250}, {"{'b': {}}", 51270},
        {"{'n.$': 1}", 51246},         {"{'n.$.x': 1}", 31394},       {"{'b': {'$nope': 1}}", 31325},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct slice result;
        assert_error(project(cases[i].spec, "{}", &result, &err), cases[i].code);
    }
}

TEST(added_fields_replace_in_place) {
    struct slice result = {0};
    assert_ok(add_fields(json("{'k': 0, 's.t': '$_id', 'a': '$$REMOVE'}"), json("%s", sample), &result, &err));
    assert_document(result, "{'_id': 1, 's': {'t': 1}, 'n': [1, 2, 3, 4], 'k': 0}");
}

TEST(a_result_cannot_nest_without_end) {
    struct slice spec = json("{'a.a': '$a'}");
    struct slice document = json("{'a': 1}");
    for (int depth = 1; depth < DOCUMENT_WIRE_DEPTH_MAX; depth++) {
        assert_ok(add_fields(spec, document, &document, &err));
    }
    assert_error(add_fields(spec, document, &document, &err), ERROR_OVERFLOW);
}

TEST(a_field_computed_for_each_element_does_not_pile_up_memory) {
    struct slice document = {0};
    assert_ok(add_fields(json("{'a': {'$map': {'input': {'$range': [0, 500]}, 'in': {'n': 1}}}}"), json("{}"),
                         &document, &err));
    const struct projection *projection = NULL;
    assert_ok(projection_parse_additions(json("{'a.total': {'$sum': '$a.n'}}"),
                                         &(struct expr_env){.arena = test_arena()}, &projection, &err));
    struct arena arena = {0};
    assert_ok(projection_apply(projection, document, &arena, NULL, &document, &err));
    assert_value(document_at(document_get(document, "a").bytes, 499), "{'n': 1, 'total': 500}");
    assert_in_range(arena.size, 0, 256 * KIB);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dotted_path_reaches_into_arrays),
        cmocka_unit_test(computed_fields_follow_kept_ones),
        cmocka_unit_test(a_wide_projection_finds_every_field),
        cmocka_unit_test(slice_keeps_the_other_fields_unless_one_is_included),
        cmocka_unit_test(one_element_is_chosen_by_a_condition_or_by_the_filter),
        cmocka_unit_test(contradictions_are_refused),
        cmocka_unit_test(added_fields_replace_in_place),
        cmocka_unit_test(a_result_cannot_nest_without_end),
        cmocka_unit_test(a_field_computed_for_each_element_does_not_pile_up_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
