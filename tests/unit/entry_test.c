/* data/schema/index_walk.h and data/schema/entry.h: which values of a document an index holds, and what is stored for
 * them. */
#include "data/schema/entry.h"

#include "data/schema/definition.h"
#include "data/schema/index_walk.h"
#include "doc/builder.h"
#include "support/test.h"

#define DATE(ms) "{'$date': {'$numberLong': '" #ms "'}}"

static const struct slice record = {(const uint8_t *)"record", 6};

static void release_schema(void *schema) {
    schema_release(schema);
}

/* `spec` is the inside of an index's specification. */
static const struct index *index_of(const char *spec) {
    struct definition definition = {.ns = "test.c", .options = document_empty(), .index_count = 2};
    definition.indexes[0].spec = definition_id_index_spec(definition.options, test_arena());
    definition.indexes[1] = (struct index_definition){.id = 1, .spec = json("{'name': 'i', %s}", spec)};
    const struct schema *schema = NULL;
    assert_ok(schema_new(&definition, NULL, &schema, &err));
    arena_defer(test_arena(), release_schema, (void *)schema);
    return &schema->indexes[1];
}

struct recorder {
    struct index_walk walk;
    struct builder values;
};

static bool record_values(struct index_walk *walk, const struct value *values, UNUSED struct error *err) {
    for (size_t i = 0; i < walk->index->field_count; i++) {
        builder_push(&((struct recorder *)walk)->values, values[i]);
    }
    return true;
}

/* `expected` lists the values of each visit, one visit after the other. */
static void assert_walk(const char *spec, const char *document, const char *expected, uint32_t multikey) {
    struct recorder recorder = {{index_of(spec), record_values}, builder_array(test_arena())};
    assert_ok(index_walk(&recorder.walk, json("%s", document), &err));
    assert_value(builder_finish_value(&recorder.values), expected);
    assert_int_equal(recorder.walk.multikey, multikey);
}

static struct entries entries_in(const struct index *index, struct slice document) {
    struct entries entries = {0};
    assert_ok(entries_of(index, record, document, test_arena(), &entries, &err));
    ASSERT(entries.count > 0);
    return entries;
}

TEST(an_array_is_indexed_by_its_elements_and_a_missing_field_as_null) {
    assert_walk("'key': {'a': 1}", "{}", "[null]", 0);
    assert_walk("'key': {'a': 1}", "{'a': [2, [1]]}", "[2, [1]]", 1);
    assert_walk("'key': {'a': 1}", "{'a': []}", "[{'$undefined': true}]", 1);
    assert_walk("'key': {'a.b': 1}", "{'a': 5}", "[null]", 0);
    assert_walk("'key': {'a.b': 1}", "{'a': [{'b': [1, 2]}, {}, [{'b': 3}]]}", "[1, 2, null, null]", 1);
    assert_walk("'key': {'a.1': 1}", "{'a': [4, 5]}", "[5]", 1);
}

TEST(fields_of_one_array_pair_up_by_element) {
    assert_walk("'key': {'a.b': 1, 'a.c': 1}", "{'a': [{'b': 1, 'c': 2}, {'b': 3}]}", "[1, 2, 3, null]", 3);
    assert_walk("'key': {'a': 1, 'b': 1}", "{'a': 0, 'b': [1, 2]}", "[0, 1, 0, 2]", 2);
}

TEST(sparse_and_partial_indexes_leave_documents_out) {
    assert_walk("'key': {'a': 1, 'b': 1}, 'sparse': true", "{'c': 1}", "[]", 0);
    assert_walk("'key': {'a': 1, 'b': 1}, 'sparse': true", "{'b': null}", "[null, null]", 0);
    assert_walk("'key': {'a': 1}, 'partialFilterExpression': {'b': 1}", "{'a': [1], 'b': 2}", "[]", 0);
    assert_walk("'key': {'a': 1}, 'partialFilterExpression': {'b': 1}", "{'b': 1}", "[null]", 0);
}

TEST(separate_arrays_and_ambiguous_positions_are_refused) {
    struct entries entries;
    const struct index *pair = index_of("'key': {'a': 1, 'b': 1}");
    assert_error(entries_of(pair, record, json("{'a': [1], 'b': []}"), test_arena(), &entries, &err),
                 ERROR_CANNOT_INDEX_PARALLEL_ARRAYS);
    const struct index *position = index_of("'key': {'a.0': 1}");
    assert_error(entries_of(position, record, json("{'a': [{'0': 1}]}"), test_arena(), &entries, &err), 16746);
}

TEST(entries_are_sorted_and_distinct_and_end_in_the_record_key) {
    const struct index *index = index_of("'key': {'a': 1, 'b': -1}");
    struct slice document = json("{'a': 'x', 'b': [1, 3, 1.0, 2]}");
    struct entries entries = entries_in(index, document);
    assert_int_equal(entries.count, 3);
    for (size_t i = 0; i < entries.count; i++) {
        struct entry entry = entries.items[i];
        assert_true(entry_is_multikey(entry.value));
        assert_int_equal(entry_fields_size(index, entry.key), entry.fields_size);
        assert_true(slice_equal(slice_after(entry.key, entry.fields_size), record));
        struct slice shown =
            entries_key_value(index, document, slice_of(entry.key.data, entry.fields_size), test_arena());
        assert_true(slice_equal(shown, json("{'a': 'x', 'b': %zu}", 3 - i)));
    }
}

TEST(an_entry_gives_back_its_values_with_their_types) {
    const struct index *index = index_of("'key': {'a': 1, 'b': -1}");
    const char *samples[] = {"1", "1.0", "-0.0", "{'$numberLong': '1'}", "'text'", "{'c': 1.0}", "null", (DATE(5))};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct entry entry = entries_in(index, json("{'a': true, 'b': %s}", samples[i])).items[0];
        struct value values[2];
        entry_values(index, entry.key, entry.value, test_arena(), values);
        assert_value(values[0], "true");
        assert_value(values[1], samples[i]);
    }
}

TEST(the_earliest_date_counts_and_its_entry_holds_the_size_of_the_document) {
    const struct index *index = index_of("'key': {'a': -1}");
    struct slice document = json("{'a': [" DATE(9) ", [" DATE(-7) "], 1, " DATE(-2) "]}");
    assert_int_equal(entries_earliest_date(index, document), -2);
    assert_int_equal(entries_earliest_date(index, json("{'a': 'never'}")), INT64_MAX);
    struct entries entries = entries_in(index, document);
    assert_int_equal(entry_document_size(entries.items[entries.count - 1].value), document.size);
}

TEST(the_keys_of_one_document_are_bounded_in_size) {
    char *text = memset(arena_alloc(test_arena(), MIB), 'x', MIB);
    struct builder document = builder_document(test_arena());
    builder_add(&document, "a", value_string(slice_of(text, MIB)));
    builder_open_array(&document, "b");
    for (int32_t i = 0; i < ENTRIES_SIZE_MAX / MIB; i++) {
        builder_push(&document, value_int32(i));
    }
    builder_close(&document);
    struct entries entries;
    const struct index *index = index_of("'key': {'a': 1, 'b': 1}");
    assert_error(entries_of(index, record, builder_finish(&document), test_arena(), &entries, &err),
                 ERROR_CANNOT_BUILD_INDEX_KEYS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_array_is_indexed_by_its_elements_and_a_missing_field_as_null),
        cmocka_unit_test(fields_of_one_array_pair_up_by_element),
        cmocka_unit_test(sparse_and_partial_indexes_leave_documents_out),
        cmocka_unit_test(separate_arrays_and_ambiguous_positions_are_refused),
        cmocka_unit_test(entries_are_sorted_and_distinct_and_end_in_the_record_key),
        cmocka_unit_test(an_entry_gives_back_its_values_with_their_types),
        cmocka_unit_test(the_earliest_date_counts_and_its_entry_holds_the_size_of_the_document),
        cmocka_unit_test(the_keys_of_one_document_are_bounded_in_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
