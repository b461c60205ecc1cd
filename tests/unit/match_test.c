/* Filters, schemas, regexes and collations. The answers in the tables are mongod's. */
#include "doc/match/match.h"

#include "doc/builder.h"
#include "doc/compare.h"
#include "doc/regex.h"
#include "support/test.h"

struct row {
    const char *matches; /* For each value, 'y' or '-'. */
    const char *condition;
};

struct refusal {
    const char *spec;
    int code;
};

/* In place of a path: the condition is a whole filter, or a schema for the field `a`. */
static const char AS_FILTER[] = "filter";
static const char AS_SCHEMA[] = "schema";

static const struct match *parsed(struct slice filter, const struct collation *collation) {
    const struct match *match = NULL;
    assert_ok(match_parse_stored(filter, test_arena(), collation, &match, &err));
    return match;
}

static bool matches(const struct match *match, struct slice document) {
    bool matched = false;
    assert_ok(match_test(match, document, test_arena(), NULL, &matched, &err));
    return matched;
}

/* Tests each row's condition on `path` against {a: value}, for each of the values. */
static void check_rows(const char *values, const char *path, const struct row *rows, size_t count) {
    for (const struct row *row = rows; row < rows + count; row++) {
        struct slice filter = path == AS_FILTER   ? json("%s", row->condition)
                              : path == AS_SCHEMA ? json("{'$jsonSchema': {'properties': {'a': %s}}}", row->condition)
                                                  : json("{'%s': %s}", path, row->condition);
        const struct match *match = parsed(filter, NULL);
        struct buffer actual = {.arena = test_arena()};
        FOR_EACH_FIELD (element, json("%s", values)) {
            struct slice document = document_with(test_arena(), document_empty(), "a", element.value);
            buffer_add_byte(&actual, matches(match, document) ? 'y' : '-');
        }
        if (!slice_is(buffer_slice(&actual), row->matches)) {
            fail_msg("%s matches %.*s, not %s", row->condition, SLICE_ARGS(buffer_slice(&actual)), row->matches);
        }
    }
}

static const struct collation *collation_of(const char *spec) {
    const struct collation *collation = NULL;
    assert_ok(collation_parse(json("%s", spec), test_arena(), &collation, &err));
    return collation;
}

static void add_without_prose(struct builder *out, struct slice document) {
    FOR_EACH_FIELD (field, document) {
        if (value_is_container(field.value)) {
            builder_open_field(out, field.name, field.value.type);
            add_without_prose(out, field.value.bytes);
            builder_close(out);
        } else {
            bool is_prose = slice_is(field.name, "reason") || slice_is(field.name, "errmsg");
            builder_add_field(out, field.name, is_prose ? value_text("") : field.value);
        }
    }
}

static struct slice error_info(const char *validator, struct slice document) {
    const struct match *match = parsed(json("%s", validator), NULL);
    bool valid = true;
    assert_ok(match_validate(match, document, test_arena(), NULL, &valid, &err));
    assert_false(valid);
    return document_get(match_validation_details(match, document, test_arena(), NULL), "errInfo").bytes;
}

/* Messages are emptied, since Ebb words its own. */
static struct slice details(const char *validator, const char *document) {
    struct builder out = builder_document(test_arena());
    add_without_prose(&out, document_get(error_info(validator, json("%s", document)), "details").bytes);
    return builder_finish(&out);
}

TEST(comparisons_stay_within_a_class_of_types) {
    static const struct row rows[] = {
        {"-y------", "2"},
        {"-yy-----", "{'$gt': 1}"},
        {"yyy-----", "{'$lte': 2.5}"},
        {"---y----", "{'$gte': '1'}"},
        {"y-yyyyyy", "{'$ne': 2}"},
        {"-----y--", "{'$gte': {'$numberDouble': 'NaN'}}"},
        {"yyyyyyyy", "{'$lt': {'$maxKey': 1}}"},
        {"y--yy---", "{'$in': [1, '2', null]}"},
        {"y-yyyy-y", "{'$nin': [2, true]}"},
        {"y--yyyyy", "{'$not': {'$gt': 1}}"},
        {"yyy-yy--", "{'$type': ['number', 'null']}"},
    };
    check_rows("[1, 2.0, {'$numberDecimal': '2.5'}, '2', null, {'$numberDouble': 'NaN'}, true, {'$date': 2}]", "a",
               rows, COUNT_OF(rows));
}

TEST(null_stands_for_a_missing_field) {
    static const struct row rows[] = {
        {"yy-y--y-", "null"},
        {"--y-yy-y", "{'$ne': null}"},
        {"yy-y--y-", "{'$gte': null}"},
        {"--------", "{'$gt': null}"},
        {"-yy----y", "{'$exists': true}"},
        {"y--yyyy-", "{'$exists': 0}"},
        {"-y------", "{'$type': 'null'}"},
    };
    check_rows("[{}, {'b': null}, {'b': 1}, 1, [], [1], [{}], [{'b': []}]]", "a.b", rows, COUNT_OF(rows));
}

TEST(an_array_offers_its_elements_and_itself) {
    static const struct row rows[] = {
        {"y-yy---", "1"},
        {"--y-y--", "[1]"},
        {"-y-----", "[]"},
        {"---y--y", "{'$gt': 2, '$lt': 4}"},
        {"------y", "{'$elemMatch': {'$gt': 2, '$lt': 4}}"},
        {"-----y-", "{'$elemMatch': {'$size': 2}}"},
        {"--y-yyy", "{'$size': 1}"},
        {"---y---", "{'$all': [5, 1]}"},
        {"--y-y--", "{'$all': [[1]]}"},
        {"-------", "{'$all': []}"},
        {"-yyyyyy", "{'$type': 'array'}"},
    };
    check_rows("[1, [], [1], [1, 5], [[1]], [[1, 5]], [3]]", "a", rows, COUNT_OF(rows));
}

TEST(a_number_in_a_path_names_a_position_or_a_field) {
    static const struct row rows[] = {
        {"y-yy-y", "7"},
        {"-y---y", "[7]"},
        {"yyyyyy", "{'$exists': true}"},
    };
    check_rows("[[7], [[7]], {'0': 7}, [{'0': 7}], [1, 7], [{'0': [7]}]]", "a.0", rows, COUNT_OF(rows));
}

TEST(element_match_needs_one_element_to_pass_all) {
    static const struct row rows[] = {
        {"y---", "{'$elemMatch': {'x': 1, 'y': 2}}"},
        {"yy--", "{'$elemMatch': {'$or': [{'x': 2}, {'y': 2}]}}"},
        {"yy--", "{'$elemMatch': {}}"},
        {"yy--", "{'$all': [{'$elemMatch': {'x': 1}}, {'$elemMatch': {'y': 2}}]}"},
    };
    check_rows("[[{'x': 1, 'y': 2}], [{'x': 1}, {'y': 2}], {'x': 1, 'y': 2}, [1]]", "a", rows, COUNT_OF(rows));
}

TEST(remainders_and_bits_take_whole_numbers) {
    static const struct row rows[] = {
        {"y-y---", "{'$mod': [2, 1]}"},          {"-y----", "{'$mod': [2.9, -1]}"},
        {"y----y", "{'$bitsAllSet': 5}"},        {"-y----", "{'$bitsAllSet': [70]}"},
        {"yy---y", "{'$bitsAnySet': [0, 1]}"},   {"---y--", "{'$bitsAllClear': 3}"},
        {"-y-y--", "{'$bitsAnyClear': [0, 2]}"},
    };
    check_rows("[5, -5, 5.5, 4.0, '5', {'$binary': {'base64': 'BQ==', 'subType': '00'}}]", "a", rows, COUNT_OF(rows));
}

TEST(a_regex_searches_strings) {
    static const struct row rows[] = {
        {"y---yy", "{'$regularExpression': {'pattern': '^ab', 'options': ''}}"},
        {"yy--y-", "{'$regularExpression': {'pattern': '^ab', 'options': 'i'}}"},
        {"y-y-y-", "{'$regularExpression': {'pattern': '^ab', 'options': 'm'}}"},
        {"--y---", "{'$regularExpression': {'pattern': 'x.a', 'options': 's'}}"},
        {"y-y---", "{'$regularExpression': {'pattern': 'a b c', 'options': 'x'}}"},
        {"---y--", "{'$regularExpression': {'pattern': '^é$', 'options': 'i'}}"},
        {"-----y", "{'$eq': {'$regularExpression': {'pattern': '^ab', 'options': ''}}}"},
        {"-y--y-", "{'$in': [{'$regularExpression': {'pattern': 'C', 'options': ''}}, 'z']}"},
        {"-y-y-y", "{'$not': {'$regularExpression': {'pattern': 'b', 'options': ''}}}"},
    };
    check_rows("['abc', 'ABC', 'x\\nabc', 'É', ['z', 'ab'], {'$regularExpression': {'pattern': '^ab', 'options': ''}}]",
               "a", rows, COUNT_OF(rows));
}

TEST(a_schema_rule_is_about_one_kind_of_value) {
    static const struct row rows[] = {
        {"y------y", "{'bsonType': ['int', 'null']}"},
        {"yy------", "{'type': 'number'}"},
        {"--yyyyyy", "{'minimum': 3, 'exclusiveMinimum': true}"},
        {"y-yyyyyy", "{'multipleOf': 1.5}"},
        {"yyyyyyyy", "{'maxLength': 2, 'pattern': '^.a'}"},
        {"yyy-yyyy", "{'uniqueItems': true}"},
        {"yyyy-yyy", "{'items': {'type': 'number'}}"},
        {"yyy--yyy", "{'items': [{}], 'additionalItems': false}"},
        {"yyyyy-yy", "{'required': ['y']}"},
        {"yyyyy-yy", "{'dependencies': {'x': ['y']}}"},
        {"yyyyyy-y", "{'properties': {'x': {}}, 'additionalProperties': false}"},
        {"yyyyyy-y", "{'patternProperties': {'^y': {'maximum': 1}}}"},
        {"y-----y-", "{'enum': [3.0, {'y': 2, 'x': 1}]}"},
        {"-yyyyyyy", "{'oneOf': [{'type': 'number'}, {'minimum': 3}]}"},
        {"-----y--", "{'not': {'minProperties': 2}}"},
    };
    check_rows("[3, 2.5, 'éa', [1, 1.0], [1, 'x'], {'x': 1}, {'x': 1, 'y': 2}, null]", AS_SCHEMA, rows, COUNT_OF(rows));
}

TEST(logical_operators_combine_filters) {
    static const struct row rows[] = {
        {"yyy", "{}"},
        {"y-y", "{'$or': [{'a': 1}, {'a': 3}]}"},
        {"-y-", "{'$and': [{'a': {'$gt': 1}}, {'a': {'$lt': 3}}]}"},
        {"-yy", "{'$nor': [{'a': 1}, {'$alwaysFalse': 1}]}"},
        {"y-y", "{'$or': [{'a': 1}, {'$expr': {'$gt': ['$a', 2]}}]}"},
        {"-y-", "{'$comment': 'why', 'a': 2}"},
        {"---", "{'$sampleRate': 0}"},
    };
    check_rows("[1, 2, 3]", AS_FILTER, rows, COUNT_OF(rows));
}

TEST(a_malformed_filter_is_refused) {
    static const struct refusal refusals[] = {
        {"{'$nope': 1}", 2},
        {"{'a': {'$gt': 1, 'b': 1}}", 2},
        {"{'$or': []}", 2},
        {"{'a': {'$in': 1}}", 2},
        {"{'a': {'$in': [{'$gt': 1}]}}", 2},
        {"{'a': {'$size': -1}}", 2},
        {"{'a': {'$mod': [0, 0]}}", 2},
        {"{'a': {'$type': 'nope'}}", 2},
        {"{'a': {'$type': []}}", 9},
        {"{'a': {'$not': 1}}", 2},
        {"{'a': {'$bitsAllSet': -1}}", 9},
        {"{'a': {'$elemMatch': {'$expr': true}}}", 2},
        {"{'a': {'$regularExpression': {'pattern': '(', 'options': ''}}}", 51091},
        {"{'$jsonSchema': 1}", 14},
        {"{'$jsonSchema': {'type': 'integer'}}", 9},
        {"{'$jsonSchema': {'required': ['a', 'a']}}", 9},
        {"{'$jsonSchema': {'format': 'email'}}", 9},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        const struct match *match = NULL;
        assert_error(match_parse_stored(json("%s", refusals[i].spec), test_arena(), NULL, &match, &err),
                     refusals[i].code);
    }
}

TEST(a_malformed_collation_is_refused) {
    static const struct refusal refusals[] = {
        {"{'strength': 1}", 40414},
        {"{'locale': 'xx'}", 2},
        {"{'locale': 'en', 'strength': 6}", 2},
        {"{'locale': 'en', 'caseLevel': 1}", 14},
        {"{'locale': 'en', 'nope': 1}", 40415},
        {"{'locale': 'en', 'strength': 1, 'backwards': true}", 2},
        {"{'locale': 'en', 'version': '1'}", 161},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        const struct collation *collation = NULL;
        assert_error(collation_parse(json("%s", refusals[i].spec), test_arena(), &collation, &err), refusals[i].code);
    }
}

TEST(a_collation_and_its_keys_give_one_order) {
    static const struct {
        const char *spec, *a, *b;
        int order;
    } cases[] = {
        {"{'locale': 'en'}", "a", "B", -1},
        {"{'locale': 'en'}", "a", "A", -1},
        {"{'locale': 'en', 'caseFirst': 'upper'}", "a", "A", 1},
        {"{'locale': 'en', 'strength': 2}", "a", "A", 0},
        {"{'locale': 'en', 'strength': 2}", "é", "e", 1},
        {"{'locale': 'en', 'strength': 1}", "é", "E", 0},
        {"{'locale': 'en', 'numericOrdering': true}", "a10", "a9", 1},
        {"{'locale': 'en', 'alternate': 'shifted'}", "a b", "ab", 0},
        {"{'locale': 'sv'}", "ä", "z", 1},
        {"{'locale': 'de'}", "ä", "z", -1},
        {"{'locale': 'fr_CA'}", "côte", "coté", -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct collation *collation = collation_of(cases[i].spec);
        struct buffer keys[] = {{.arena = test_arena()}, {.arena = test_arena()}};
        collation_add_key(collation, slice_from_text(cases[i].a), &keys[0]);
        collation_add_key(collation, slice_from_text(cases[i].b), &keys[1]);
        int order = slice_compare(buffer_slice(&keys[0]), buffer_slice(&keys[1]));
        assert_int_equal((order > 0) - (order < 0), cases[i].order);
        assert_int_equal(value_compare(value_text(cases[i].a), value_text(cases[i].b), collation), cases[i].order);
    }
}

TEST(a_failed_validator_names_the_operators_as_they_were_written) {
    assert_document(details("{'a': {'$gt': 1, '$lt': 0}, 'b': 1}", "{'a': [2, 3]}"),
                    "{'operatorName': '$and', 'clausesNotSatisfied': [{'index': 1, 'details': {'operatorName': '$lt', "
                    "'specifiedAs': {'a': {'$lt': 0}}, 'reason': '', 'consideredValues': [2, 3]}}, {'index': 2, "
                    "'details': {'operatorName': '$eq', 'specifiedAs': {'b': 1}, 'reason': ''}}]}");
    assert_document(details("{'$nor': [{'a': {'$not': {'$size': 1}}}]}", "{'a': 1}"),
                    "{'operatorName': '$nor', 'clausesSatisfied': [{'index': 0, 'details': {'operatorName': '$not', "
                    "'details': {'operatorName': '$size', 'specifiedAs': {'a': {'$size': 1}}, 'reason': '', "
                    "'consideredType': 'int', 'expectedType': 'array', 'consideredValue': 1}}}]}");
    assert_document(
        details("{'$or': [{'a': {'$nin': [1]}}, {'a': {'$exists': false}}, {'a': {'$type': 'string'}}]}", "{'a': 1}"),
        "{'operatorName': '$or', 'clausesNotSatisfied': [{'index': 0, 'details': {'operatorName': '$nin', "
        "'specifiedAs': {'a': {'$nin': [1]}}, 'reason': '', 'consideredValue': 1}}, {'index': 1, 'details': "
        "{'operatorName': '$exists', 'specifiedAs': {'a': {'$exists': false}}, 'reason': ''}}, {'index': 2, 'details': "
        "{'operatorName': '$type', 'specifiedAs': {'a': {'$type': 'string'}}, 'reason': '', 'consideredValue': 1, "
        "'consideredType': 'int'}}]}");
    assert_document(details("{'$expr': {'$divide': [1, '$a']}}", "{'a': 0}"),
                    "{'operatorName': '$expr', 'specifiedAs': {'$expr': {'$divide': [1, '$a']}}, 'reason': '', "
                    "'details': {'code': 2, 'codeName': 'BadValue', 'errmsg': ''}}");
}

TEST(a_failed_schema_names_the_rules_and_members) {
    assert_document(
        details("{'$jsonSchema': {'title': 'T', 'required': ['c', 'b'], 'properties': {'_id': {}}, "
                "'additionalProperties': false}}",
                "{'a': 1}"),
        "{'operatorName': '$jsonSchema', 'title': 'T', 'schemaRulesNotSatisfied': [{'operatorName': "
        "'additionalProperties', 'specifiedAs': {'additionalProperties': false}, 'additionalProperties': ['a']}, "
        "{'operatorName': 'required', 'specifiedAs': {'required': ['c', 'b']}, 'missingProperties': ['b', 'c']}]}");
    assert_document(
        details("{'$jsonSchema': {'properties': {'a': {'description': 'D', 'uniqueItems': true, 'items': {'maximum': "
                "2}}}}}",
                "{'a': [2, 3, 2]}"),
        "{'operatorName': '$jsonSchema', 'schemaRulesNotSatisfied': [{'operatorName': 'properties', "
        "'propertiesNotSatisfied': [{'propertyName': 'a', 'description': 'D', 'details': [{'operatorName': "
        "'uniqueItems', 'specifiedAs': {'uniqueItems': true}, 'reason': '', 'consideredValue': [2, 3, 2], "
        "'duplicatedValue': 2}, {'operatorName': 'items', 'reason': '', 'itemIndex': 1, 'details': [{'operatorName': "
        "'maximum', 'specifiedAs': {'maximum': 2}, 'reason': '', 'consideredValue': 3}]}]}]}]}");
    assert_document(details("{'$jsonSchema': {'dependencies': {'a': ['b']}, 'oneOf': [{}, {}]}}", "{'a': 1}"),
                    "{'operatorName': '$jsonSchema', 'schemaRulesNotSatisfied': [{'operatorName': 'dependencies', "
                    "'failingDependencies': [{'conditionalProperty': 'a', 'missingProperties': ['b']}]}, "
                    "{'operatorName': 'oneOf', 'reason': '', 'matchingSchemaIndexes': [0, 1]}]}");
}

TEST(details_that_are_too_large_are_left_out) {
    struct slice text = slice_of(arena_zeroed(test_arena(), MATCH_DETAILS_SIZE_MAX), MATCH_DETAILS_SIZE_MAX);
    struct slice document = document_with(test_arena(), json("{'_id': 7}"), "a", value_string(text));
    assert_document(error_info("{'a': 1}", document), "{'failingDocumentId': 7, 'truncated': true}");
}

TEST(a_collation_applies_to_comparisons_but_not_to_regexes) {
    const struct collation *caseless = collation_of("{'locale': 'en', 'strength': 2}");
    assert_true(matches(parsed(json("{'a': {'$in': ['b', 'x']}}"), caseless), json("{'a': 'B'}")));
    assert_true(matches(parsed(json("{'a': {'k': ['b']}}"), caseless), json("{'a': {'k': ['B']}}")));
    assert_false(matches(parsed(json("{'a': {'k': 1}}"), caseless), json("{'a': {'K': 1}}")));
    assert_false(matches(parsed(json("{'a': {'$regex': 'b'}}"), caseless), json("{'a': 'B'}")));
}

TEST(the_position_is_that_of_the_first_element_to_match) {
    bool matched = false;
    int32_t position = 0;
    struct slice document = json("{'a': [{'b': [1]}, {'b': [1, 1, 5]}, {'b': 5}], 'c': 1}");
    assert_ok(
        match_test_position(parsed(json("{'a.b': 5}"), NULL), document, test_arena(), NULL, &matched, &position, &err));
    assert_int_equal(position, 1);
    assert_ok(
        match_test_position(parsed(json("{'c': 1}"), NULL), document, test_arena(), NULL, &matched, &position, &err));
    assert_true(matched);
    assert_int_equal(position, MATCH_NO_POSITION);
}

TEST(a_regex_gives_the_same_groups_once_it_is_machine_code) {
    const struct regex *regex = NULL;
    assert_ok(regex_compile(slice_from_text("(x)?(é+)"), slice_from_text(""), test_arena(), &regex, &err));
    for (int search = 0; search < 200; search++) {
        struct slice groups[3] = {0};
        bool matched = false;
        assert_ok(regex_find(regex, slice_from_text("xé éé"), strlen("xé"), groups, &matched, &err));
        assert_true(matched && groups[1].data == NULL && slice_is(groups[2], "éé"));
    }
}

TEST(a_regex_that_backtracks_without_end_is_an_error) {
    const struct regex *regex = NULL;
    bool matched = false;
    assert_ok(regex_compile(slice_from_text("^(a+)+$"), slice_from_text(""), test_arena(), &regex, &err));
    assert_error(regex_test(regex, slice_from_text("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab"), &matched, &err),
                 51156);
}

TEST(the_expressions_of_a_filter_do_not_pile_up_memory) {
    struct builder filter = builder_document(test_arena());
    builder_open_array(&filter, "$and");
    for (int i = 0; i < 50; i++) {
        builder_push(&filter, json_value("{'$expr': {'$range': [0, '$n']}}"));
    }
    builder_close(&filter);
    struct arena scratch = {0};
    bool matched = false;
    assert_ok(match_test(parsed(builder_finish(&filter), NULL), json("{'n': 10000}"), &scratch, NULL, &matched, &err));
    assert_true(matched);
    assert_in_range(scratch.size, 0, 2 * MIB);
    arena_free(&scratch);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comparisons_stay_within_a_class_of_types),
        cmocka_unit_test(null_stands_for_a_missing_field),
        cmocka_unit_test(an_array_offers_its_elements_and_itself),
        cmocka_unit_test(a_number_in_a_path_names_a_position_or_a_field),
        cmocka_unit_test(element_match_needs_one_element_to_pass_all),
        cmocka_unit_test(remainders_and_bits_take_whole_numbers),
        cmocka_unit_test(a_regex_searches_strings),
        cmocka_unit_test(a_schema_rule_is_about_one_kind_of_value),
        cmocka_unit_test(logical_operators_combine_filters),
        cmocka_unit_test(a_malformed_filter_is_refused),
        cmocka_unit_test(a_malformed_collation_is_refused),
        cmocka_unit_test(a_collation_and_its_keys_give_one_order),
        cmocka_unit_test(a_failed_validator_names_the_operators_as_they_were_written),
        cmocka_unit_test(a_failed_schema_names_the_rules_and_members),
        cmocka_unit_test(details_that_are_too_large_are_left_out),
        cmocka_unit_test(a_collation_applies_to_comparisons_but_not_to_regexes),
        cmocka_unit_test(the_position_is_that_of_the_first_element_to_match),
        cmocka_unit_test(a_regex_gives_the_same_groups_once_it_is_machine_code),
        cmocka_unit_test(a_regex_that_backtracks_without_end_is_an_error),
        cmocka_unit_test(the_expressions_of_a_filter_do_not_pile_up_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
