#include "doc/update/update.h"

#include "base/clock.h"
#include "support/test.h"

struct sample {
    const char *document; /* NULL for an upsert. */
    const char *update;
    const char *filter;
    const char *array_filters;
};

static bool run(struct sample sample, struct update_result *out, struct error *err) {
    struct expr_env env = {.arena = test_arena()};
    struct slice array_filters = json_value("%s", sample.array_filters != NULL ? sample.array_filters : "[]").bytes;
    struct update_options options = {0};
    const struct update *update = NULL;
    const struct match *filter = NULL;
    if (!update_parse(json("%s", sample.update), array_filters, &env, &update, err) ||
        !match_parse(json("%s", sample.filter != NULL ? sample.filter : "{}"), &env, &filter, err)) {
        return false;
    }
    if (sample.document == NULL) {
        return update_upsert(update, filter, options, env.arena, &out->document, err);
    }
    struct slice document = json("%s", sample.document);
    bool matched = false;
    return match_test_position(filter, document, env.arena, NULL, &matched, &options.position, err) &&
           update_apply(update, document, options, env.arena, out, err);
}

static struct update_result result_of(struct sample sample) {
    struct update_result result = {0};
    assert_ok(run(sample, &result, &err));
    return result;
}

#define UPDATED(...) result_of((struct sample){__VA_ARGS__}).document
#define assert_refused(code, ...)                                                                                      \
    assert_error(run((struct sample){__VA_ARGS__}, &(struct update_result){0}, &err), code)

TEST(new_fields_follow_old_ones_in_the_order_of_their_names) {
    assert_document(UPDATED("{'m': 1}", "{'$set': {'z': 1, 'b': 1, '10': 1, '9': 1}, '$inc': {'a': 1}}"),
                    "{'m': 1, '9': 1, '10': 1, 'a': 1, 'b': 1, 'z': 1}");
    assert_document(UPDATED("{'b': 1, 'a': 1}", "{'$set': {'a': 'x', 'b': [2], 'c.y': 1, 'c.x': 2}}"),
                    "{'b': [2], 'a': 'x', 'c': {'x': 2, 'y': 1}}");
    assert_document(UPDATED("{'a': 1, 'b': 2, 'c': 3}", "{'$unset': {'a': 1, 'c': 1, 'd.e': 1}}"), "{'b': 2}");
    assert_document(UPDATED("{'a': 1}", "{'$set': {'a': 1.0}}"), "{'a': 1.0}");
}

TEST(a_position_pads_an_array_and_never_shifts_it) {
    assert_document(UPDATED("{'a': [1]}", "{'$set': {'a.3.b': 5, 'a.0': 7, 'a.2': 6}}"),
                    "{'a': [7, null, 6, {'b': 5}]}");
    assert_document(UPDATED("{'a': [1, 2]}", "{'$unset': {'a.0': 1, 'a.5': 1}}"), "{'a': [null, 2]}");
    assert_document(UPDATED("{'a': [1, 2]}", "{'$set': {'a.01': 5}}"), "{'a': [1, 5]}");
    assert_document(UPDATED("{}", "{'$set': {'a.0': 1}}"), "{'a': {'0': 1}}");
    assert_refused(ERROR_CANNOT_BACKFILL_ARRAY, "{'a': []}", "{'$set': {'a.1500001': 1}}");
    assert_refused(ERROR_PATH_NOT_VIABLE, "{'a': []}", "{'$set': {'a.4294967296': 1}}");
}

TEST(a_path_cannot_run_through_a_scalar) {
    assert_refused(ERROR_PATH_NOT_VIABLE, "{'a': 1}", "{'$set': {'a.b': 1}}");
    assert_refused(ERROR_PATH_NOT_VIABLE, "{'a': [1]}", "{'$inc': {'a.b': 1}}");
    assert_refused(ERROR_PATH_NOT_VIABLE, "{'a': null}", "{'$pop': {'a.b': 1}}");
    assert_document(UPDATED("{'a': 1}", "{'$unset': {'a.b': 1}}"), "{'a': 1}");
}

TEST(a_malformed_update_is_refused) {
    assert_refused(ERROR_FAILED_TO_PARSE, "{}", "{'$bad': {}}");
    assert_refused(ERROR_FAILED_TO_PARSE, "{}", "{'$set': 1}");
    assert_refused(ERROR_FAILED_TO_PARSE, "{}", "{'$set': {'a': 1}, 'b': 1}");
    assert_refused(ERROR_EMPTY_FIELD_NAME, "{}", "{'$set': {'a..b': 1}}");
    assert_refused(ERROR_BAD_VALUE, "{}", "{'$set': {'$[]': 1}}");
    assert_refused(ERROR_BAD_VALUE, "{}", "{'$set': {'a.$.$': 1}}");
    assert_refused(ERROR_CONFLICTING_UPDATE_OPERATORS, "{}", "{'$set': {'a': 1}, '$inc': {'a.b': 1}}");
    assert_refused(ERROR_CONFLICTING_UPDATE_OPERATORS, "{}", "{'$set': {'a.$[]': 1, 'a.0': 1}}");
    assert_refused(ERROR_BAD_VALUE, "{}", "{'$currentDate': {'a': 1}}");
}

TEST(arithmetic_widens_but_never_overflows) {
    assert_document(UPDATED("{'a': 2147483647}", "{'$inc': {'a': 1}}"), "{'a': {'$numberLong': '2147483648'}}");
    assert_document(UPDATED("{'a': 1}", "{'$inc': {'a': 0.5, 'b': 2}}"), "{'a': 1.5, 'b': 2}");
    assert_document(UPDATED("{'a': 3}", "{'$mul': {'a': -2, 'b': 2.5}}"), "{'a': -6, 'b': 0.0}");
    assert_refused(ERROR_BAD_VALUE, "{'a': {'$numberLong': '9223372036854775807'}}", "{'$inc': {'a': 1}}");
    assert_document(UPDATED("{'a': {'$numberDecimal': '1.0'}}", "{'$inc': {'a': {'$numberDecimal': '0.00'}}}"),
                    "{'a': {'$numberDecimal': '1.0'}}");
    assert_refused(ERROR_TYPE_MISMATCH, "{'a': 'x'}", "{'$mul': {'a': 1}}");
    assert_refused(ERROR_TYPE_MISMATCH, "{}", "{'$inc': {'a': 'x'}}");
    assert_document(UPDATED("{'a': 1, 'b': 1}", "{'$min': {'a': null}, '$max': {'b': 1.0, 'c': 0}}"),
                    "{'a': null, 'b': 1, 'c': 0}");
    assert_document(UPDATED("{'a': 3}", "{'$bit': {'a': {'and': 6, 'or': {'$numberLong': '8'}}, 'b': {'xor': 5}}}"),
                    "{'a': {'$numberLong': '10'}, 'b': 5}");
    assert_refused(ERROR_BAD_VALUE, "{'a': 3.0}", "{'$bit': {'a': {'or': 1}}}");
    assert_refused(ERROR_BAD_VALUE, "{}", "{'$bit': {'a': {}}}");
}

TEST(rename_moves_a_value_between_documents_only) {
    assert_document(UPDATED("{'a': 1, 'b': 2, 'c': 3}", "{'$rename': {'c': 'a'}}"), "{'a': 3, 'b': 2}");
    assert_document(UPDATED("{'a': {'b': 1}}", "{'$rename': {'a.b': 'x.y', 'no': 'z'}}"), "{'a': {}, 'x': {'y': 1}}");
    assert_refused(ERROR_BAD_VALUE, "{'a': [1]}", "{'$rename': {'a.0': 'b'}}");
    assert_refused(ERROR_BAD_VALUE, "{'a': 1, 'b': []}", "{'$rename': {'a': 'b.0'}}");
    assert_refused(ERROR_PATH_NOT_VIABLE, "{'a': 1}", "{'$rename': {'a.x': 'b'}}");
    assert_refused(ERROR_BAD_VALUE, "{'a': 1}", "{'$rename': {'a': 'a.b'}}");
    assert_refused(ERROR_CONFLICTING_UPDATE_OPERATORS, "{'a': 1}", "{'$rename': {'a': 'b', 'b': 'c'}}");
}

TEST(push_inserts_then_sorts_then_slices) {
    assert_document(UPDATED("{}", "{'$push': {'a': [1]}}"), "{'a': [[1]]}");
    assert_document(UPDATED("{'a': [1, 2]}", "{'$push': {'a': {'$each': [8, 9], '$position': -1}}}"),
                    "{'a': [1, 8, 9, 2]}");
    assert_document(UPDATED("{'a': [5, 1]}", "{'$push': {'a': {'$slice': -2, '$sort': 1, '$each': [3]}}}"),
                    "{'a': [3, 5]}");
    assert_document(UPDATED("{'a': [{'k': 1}, 7]}", "{'$push': {'a': {'$each': [{'k': 2}, 6], '$sort': {'k': -1}}}}"),
                    "{'a': [{'k': 2}, {'k': 1}, 7, 6]}");
    assert_document(UPDATED("{'a': [1]}", "{'$push': {'a': {'$each': [2], '$slice': 0}}}"), "{'a': []}");
    assert_refused(ERROR_BAD_VALUE, "{'a': 1}", "{'$push': {'a': 1}}");
    assert_refused(ERROR_BAD_VALUE, "{}", "{'$push': {'a': {'$each': [], '$sort': {}}}}");
}

TEST(elements_are_added_and_removed_by_value) {
    assert_document(UPDATED("{'a': [1, 1]}", "{'$addToSet': {'a': {'$each': [3, 1.0, 2, 3.0]}}}"),
                    "{'a': [1, 1, 3, 2]}");
    assert_refused(ERROR_TYPE_MISMATCH, "{}", "{'$addToSet': {'a': {'$each': 1}}}");
    assert_document(UPDATED("{'a': [1, 2], 'b': [1, 2], 'c': []}", "{'$pop': {'a': 1, 'b': -1, 'c': 1, 'd': 1}}"),
                    "{'a': [1], 'b': [2], 'c': []}");
    assert_refused(ERROR_FAILED_TO_PARSE, "{'a': [1]}", "{'$pop': {'a': 2}}");
    assert_document(UPDATED("{'a': [1, [1], 1.0, 2]}", "{'$pull': {'a': 1}}"), "{'a': [[1], 2]}");
    assert_document(UPDATED("{'a': [1, [5], 5]}", "{'$pull': {'a': {'$gt': 2}}}"), "{'a': [1]}");
    assert_document(UPDATED("{'a': [{'k': 1, 'j': 1}, [{'k': 1}], 1]}", "{'$pull': {'a': {'k': 1}}}"),
                    "{'a': [[{'k': 1}], 1]}");
    assert_refused(ERROR_BAD_VALUE, "{'a': [1]}", "{'$pull': {'a': {'$not': {'$gt': 1}}}}");
    assert_refused(ERROR_QUERY_FEATURE_NOT_ALLOWED, "{'a': [1]}", "{'$pull': {'a': {'$expr': true}}}");
    assert_document(UPDATED("{'a': [1, 2, [1]]}", "{'$pullAll': {'a': [1.0, [1]]}}"), "{'a': [2]}");
}

TEST(dollar_stands_for_the_element_that_matched) {
    assert_document(UPDATED("{'a': [1, 2]}", "{'$set': {'a.$': 5, 'a.0': 6}}", .filter = "{'a': 2}"), "{'a': [6, 5]}");
    assert_document(UPDATED("{'a': [{'x': 1}]}", "{'$set': {'a.$.z': 5, 'a.0.y': 6}}", .filter = "{'a.x': 1}"),
                    "{'a': [{'x': 1, 'y': 6, 'z': 5}]}");
    assert_refused(ERROR_CONFLICTING_UPDATE_OPERATORS, "{'a': [1, 2]}", "{'$set': {'a.$': 5, 'a.1': 6}}",
                   .filter = "{'a': 2}");
    assert_refused(ERROR_BAD_VALUE, "{'a': [1]}", "{'$set': {'a.$': 5}}");
}

TEST(array_filters_choose_elements) {
    assert_document(
        UPDATED("{'a': [[1], [2, 3]]}", "{'$inc': {'a.$[].$[x]': 10}}", .array_filters = "[{'x': {'$gt': 1}}]"),
        "{'a': [[1], [12, 13]]}");
    assert_document(
        UPDATED("{'a': [{'k': 1}, {}]}", "{'$set': {'a.$[].z': 1, 'a.$[x].b': 1}}", .array_filters = "[{'x.k': 1}]"),
        "{'a': [{'k': 1, 'b': 1, 'z': 1}, {'z': 1}]}");
    assert_refused(ERROR_CONFLICTING_UPDATE_OPERATORS, "{'a': [1, 2]}", "{'$set': {'a.$[]': 0, 'a.$[x]': 1}}",
                   .array_filters = "[{'x': 2}]");
    assert_refused(ERROR_BAD_VALUE, "{'a': 1}", "{'$set': {'a.$[]': 0}}");
    assert_refused(ERROR_BAD_VALUE, "{'a': []}", "{'$set': {'a.$[x]': 0}}");
    assert_refused(ERROR_FAILED_TO_PARSE, "{'a': []}", "{'$set': {'a.$[]': 0}}", .array_filters = "[{'x': 1}]");
    assert_refused(ERROR_FAILED_TO_PARSE, "{'a': []}", "{'$set': {'a.$[x]': 0}}",
                   .array_filters = "[{'x': 1, 'y': 1}]");
    assert_refused(ERROR_BAD_VALUE, "{'a': []}", "{'$set': {'a.$[X]': 0}}", .array_filters = "[{'X': 1}]");
}

TEST(the_id_stays_as_it_is) {
    assert_document(UPDATED("{'_id': 1}", "{'$set': {'_id': 1, 'a': 1}}"), "{'_id': 1, 'a': 1}");
    assert_refused(ERROR_IMMUTABLE_FIELD, "{'_id': 1}", "{'$set': {'_id': 1.0}}");
    assert_refused(ERROR_IMMUTABLE_FIELD, "{'_id': 1}", "{'$unset': {'_id': 1}}");
    assert_document(UPDATED("{'_id': 1, 'a': 1}", "{'b': 2}"), "{'_id': 1, 'b': 2}");
    assert_document(UPDATED("{'_id': 1}", "{'b': 2, '_id': 1}"), "{'_id': 1, 'b': 2}");
    assert_refused(ERROR_IMMUTABLE_FIELD, "{'_id': 1}", "{'_id': 2}");
    assert_refused(ERROR_INVALID_ID_FIELD, "{'_id': 1}", "{'_id': [1]}");
}

TEST(only_an_insert_writes_a_dollar_name_at_the_top) {
    assert_refused(ERROR_DOLLAR_PREFIXED_FIELD_NAME, "{}", "{'$set': {'$x': 1}}");
    assert_refused(ERROR_DOLLAR_PREFIXED_FIELD_NAME, "{'_id': 1}", "{'a': 1, '$x': 1}");
    assert_refused(ERROR_INVALID_DBREF, "{'_id': 1}", "{'a': 1, '$id': 1}");
    assert_document(UPDATED("{'$x': {'a': 1}}", "{'$set': {'$x.a': 2, 'b.$y': 1}}"),
                    "{'$x': {'a': 2}, 'b': {'$y': 1}}");
    assert_document(UPDATED("{'$x': 1}", "{'$rename': {'$x': 'x'}}"), "{'x': 1}");
    assert_document(UPDATED(NULL, "{'$set': {'$x': 1}}", .filter = "{'_id': 1}"), "{'_id': 1, '$x': 1}");
}

TEST(an_upsert_starts_from_the_equalities_of_its_filter) {
    assert_document(UPDATED(NULL, "{'$setOnInsert': {'s': 1}, '$inc': {'a.b': 1}}",
                            .filter = "{'a.b': 1, '_id': 1, 'c': {'$gt': 1}}"),
                    "{'_id': 1, 'a': {'b': 2}, 's': 1}");
    assert_document(
        UPDATED(NULL, "{'$set': {'z': 1}}", .filter = "{'_id': 1, 'a': {'$in': [2]}, '$or': [{'b': 1}, {'c': 1}]}"),
        "{'_id': 1, 'a': 2, 'z': 1}");
    assert_document(UPDATED(NULL, "{'$set': {'_id': 5}}", .filter = "{'a': 1}"), "{'_id': 5, 'a': 1}");
    assert_document(UPDATED(NULL, "{'z': 1}", .filter = "{'_id': 1, 'a': 1}"), "{'_id': 1, 'z': 1}");
    assert_refused(ERROR_NOT_SINGLE_VALUE_FIELD, NULL, "{'$set': {'z': 1}}", .filter = "{'a': 1, 'a.b': 1}");
    assert_refused(ERROR_IMMUTABLE_FIELD, NULL, "{'$set': {'_id': 2}}", .filter = "{'_id': 1}");
    assert_refused(ERROR_NOT_EXACT_VALUE_FIELD, NULL, "{'z': 1}", .filter = "{'_id.a': 1}");
    assert_refused(ERROR_NOT_SINGLE_VALUE_FIELD, NULL, "{'_id': [1]}", .filter = "{}");
    assert_document(UPDATED("{'a': 1}", "{'$setOnInsert': {'a.b': 1}}"), "{'a': 1}");
}

TEST(two_spellings_of_one_position_conflict) {
    assert_refused(ERROR_CONFLICTING_UPDATE_OPERATORS, "{'a': [1, 2]}", "{'$set': {'a.01': 5, 'a.1': 6}}");
}

TEST(some_updates_count_as_changes_though_the_bytes_stay) {
    assert_true(result_of((struct sample){"{'a': [1]}", "{'$push': {'a': {'$each': [], '$sort': 1}}}"}).touched);
    assert_true(result_of((struct sample){"{'_id': 1, 'a': 1}", "{'a': 1}"}).touched);
    assert_false(result_of((struct sample){"{'_id': 1, 'a': 1}", "{'_id': 1, 'a': 1}"}).touched);
    assert_false(result_of((struct sample){"{'a': [1]}", "{'$push': {'a': {'$each': [], '$slice': 5}}}"}).touched);
}

TEST(an_update_stops_at_the_size_of_a_document) {
    assert_refused(ERROR_BSON_OBJECT_TOO_LARGE, "{'a': [], 'b': []}", "{'$set': {'a.1500000': 1, 'b.1500000': 1}}");
}

TEST(current_date_reads_the_clock_and_never_repeats_a_timestamp) {
    clock_set_wall_ms(7000);
    struct slice dated =
        UPDATED("{}", "{'$currentDate': {'a': true, 'b': {'$type': 'timestamp'}, 'c': {'$type': 'timestamp'}}}");
    assert_true(value_identical(document_get(dated, "a"), value_date(7000)));
    assert_int_equal(document_get(dated, "b").timestamp >> 32, 7);
    assert_int_equal(document_get(dated, "c").timestamp, document_get(dated, "b").timestamp + 1);
}

static struct slice prepared(struct slice document, bool keep_empty_timestamps) {
    struct slice out = {0};
    assert_ok(document_prepare_for_insert(document, keep_empty_timestamps, test_arena(), &out, &err));
    return out;
}

TEST(an_insert_is_copied_only_to_mend_its_id_or_timestamps) {
    clock_set_wall_ms(7000);
    struct slice stamped = json("{'_id': 1, 't': {'$timestamp': {'t': 0, 'i': 0}}}");
    assert_ptr_equal(prepared(stamped, true).data, stamped.data);
    assert_int_equal(document_get(prepared(stamped, false), "t").timestamp >> 32, 7);
    assert_document(prepared(json("{'a': 1, '_id': 2}"), false), "{'_id': 2, 'a': 1}");
    assert_int_equal(document_at(prepared(json("{'a': 1}"), false), 0).type, BSON_TYPE_OID);
}

TEST(an_insert_needs_one_id_of_a_permitted_type) {
    struct slice out;
    struct arena *arena = test_arena();
    assert_error(document_prepare_for_insert(json("{'_id': [1]}"), false, arena, &out, &err), ERROR_INVALID_ID_FIELD);
    assert_error(document_prepare_for_insert(json("{'_id': 1, '_id': 2}"), false, arena, &out, &err), ERROR_BAD_VALUE);
    assert_error(document_prepare_for_insert(json("{'_id': {'a': [{'$b': 1}]}}"), false, arena, &out, &err),
                 ERROR_DOLLAR_PREFIXED_FIELD_NAME);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_fields_follow_old_ones_in_the_order_of_their_names),
        cmocka_unit_test(a_position_pads_an_array_and_never_shifts_it),
        cmocka_unit_test(a_path_cannot_run_through_a_scalar),
        cmocka_unit_test(a_malformed_update_is_refused),
        cmocka_unit_test(arithmetic_widens_but_never_overflows),
        cmocka_unit_test(rename_moves_a_value_between_documents_only),
        cmocka_unit_test(push_inserts_then_sorts_then_slices),
        cmocka_unit_test(elements_are_added_and_removed_by_value),
        cmocka_unit_test(dollar_stands_for_the_element_that_matched),
        cmocka_unit_test(array_filters_choose_elements),
        cmocka_unit_test(the_id_stays_as_it_is),
        cmocka_unit_test(only_an_insert_writes_a_dollar_name_at_the_top),
        cmocka_unit_test(an_upsert_starts_from_the_equalities_of_its_filter),
        cmocka_unit_test(two_spellings_of_one_position_conflict),
        cmocka_unit_test(some_updates_count_as_changes_though_the_bytes_stay),
        cmocka_unit_test(an_update_stops_at_the_size_of_a_document),
        cmocka_unit_test(current_date_reads_the_clock_and_never_repeats_a_timestamp),
        cmocka_unit_test(an_insert_is_copied_only_to_mend_its_id_or_timestamps),
        cmocka_unit_test(an_insert_needs_one_id_of_a_permitted_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
