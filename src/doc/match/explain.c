/* Says why a document failed its collection's validator, in the shape that MongoDB gives to errInfo.
 *
 * The validator is parsed again, verbatim, so that each node is an operator as it was written. `matched` is what a
 * node did, which is the opposite of what its parent needed. The filter's nesting bounds the recursion. */
#include "doc/match/explain.h"
#include "doc/match/value_set.h"

static void explain_node(struct explanation *explanation, const struct match *node, struct slice document,
                         bool matched);

/* The values that a condition looked at. As in mongod, the list ends at the first branch that lacks the path. */
struct considered {
    struct match_run *run;
    const struct path *path;
    bool whole_arrays;
    struct buffer values;
    bool found; /* True also for an empty array, which gives no values. */
    bool ended;
};

static void consider_value(struct considered *considered, struct value value) {
    considered->ended = considered->ended || value_is_missing(value);
    if (!considered->ended) {
        considered->found = true;
        *BUFFER_PUSH(&considered->values, struct value) = value;
    }
}

static void consider_path(struct considered *considered, size_t part, struct value value) {
    const struct path *path = considered->path;
    for (; part < path->count && value.type == BSON_TYPE_DOCUMENT; part++) {
        value = document_find(value.bytes, path->parts[part].name);
    }
    bool at_end = part == path->count;
    if (value.type != BSON_TYPE_ARRAY || (at_end && considered->whole_arrays)) {
        consider_value(considered, at_end ? value : value_missing());
        return;
    }
    considered->found = considered->found || (at_end && !considered->ended);
    int32_t index = 0;
    FOR_EACH_FIELD (element, value.bytes) {
        if (considered->ended || !match_run_step(considered->run)) {
            return;
        }
        if (!at_end && element.value.type == BSON_TYPE_DOCUMENT) {
            consider_path(considered, part, element.value);
        }
        bool is_named = !at_end && index++ == path->parts[part].position;
        if (at_end || (is_named && part + 1 == path->count)) {
            consider_value(considered, element.value);
        } else if (is_named && value_is_container(element.value)) {
            consider_path(considered, part + 2, document_find(element.value.bytes, path->parts[part + 1].name));
        }
    }
}

static void add_one_or_many(struct builder *out, const char *one, const char *many, const struct value *values,
                            size_t count) {
    if (count == 1) {
        builder_add(out, one, values[0]);
        return;
    }
    builder_open_array(out, many);
    for (size_t i = 0; i < count && builder_size(out) <= MATCH_DETAILS_SIZE_MAX; i++) {
        builder_push(out, values[i]);
    }
    builder_close(out);
}

/* `types` has a match_type_bit() for each. */
static void add_type_names(struct builder *out, const char *one, const char *many, uint32_t types) {
    struct value names[CHAR_BIT * sizeof types];
    size_t count = 0;
    for (int number = BSON_TYPE_DOUBLE; number <= BSON_TYPE_MINKEY; number++) {
        bool exists = number <= BSON_TYPE_DECIMAL128 || number == BSON_TYPE_MAXKEY || number == BSON_TYPE_MINKEY;
        if (exists && (types & match_type_bit(number)) != 0) {
            names[count++] = value_text(value_type_name(number));
        }
    }
    if (count > 0) {
        add_one_or_many(out, one, many, names, value_set_sort(names, count, NULL));
    }
}

/* The types on which a condition can succeed at all, or 0 for any. */
static uint32_t types_expected(enum match_kind kind) {
    uint32_t numbers = match_types_named(slice_from_text("number"));
    if (kind == MATCH_REGEX) {
        return match_type_bit(BSON_TYPE_UTF8) | match_type_bit(BSON_TYPE_SYMBOL) | match_type_bit(BSON_TYPE_REGEX);
    }
    if (kind >= MATCH_SIZE) {
        return match_type_bit(BSON_TYPE_ARRAY);
    }
    if (kind >= MATCH_BITS_ALL_SET) {
        return numbers | match_type_bit(BSON_TYPE_BINARY);
    }
    return kind == MATCH_MOD ? numbers : 0;
}

/* `node` is a condition on a path, or an $all. */
static void explain_condition(struct explanation *explanation, const struct match *node, struct slice document,
                              bool matched) {
    struct builder *out = &explanation->out;
    bool is_all = node->kind == MATCH_AND;
    struct considered considered = {&explanation->run, is_all ? &node->children->path : &node->path,
                                    is_all || node->kind >= MATCH_SIZE};
    consider_path(&considered, 0, value_document(document));
    const struct value *values = BUFFER_ITEMS(&considered.values, struct value);
    size_t count = BUFFER_COUNT(&considered.values, struct value);
    uint32_t types = 0;
    for (size_t i = 0; i < count; i++) {
        types |= match_type_bit(values[i].type);
    }
    uint32_t expected = types_expected(node->kind);
    if (!considered.found) {
        explanation_add_reason(explanation, "the field is missing");
    } else if (expected != 0 && (types & expected) == 0) {
        explanation_add_reason(explanation, "the operator does not apply to this type");
        add_type_names(out, "consideredType", "consideredTypes", types);
        add_type_names(out, "expectedType", "expectedTypes", expected);
    } else {
        explanation_add_reason(explanation,
                               matched ? "the value is ruled out" : "the value does not meet the condition");
    }
    if (considered.found) {
        add_one_or_many(out, "consideredValue", "consideredValues", values, count);
    }
    if (node->kind == MATCH_TYPE) {
        add_type_names(out, "consideredType", "consideredTypes", types);
    }
    buffer_free(&considered.values);
}

static void explain_expression(struct explanation *explanation, const struct match *node, struct slice document,
                               bool matched) {
    struct builder *out = &explanation->out;
    struct value result = value_missing();
    struct error err = {0};
    if (expr_evaluate(node->expr, document, explanation->run.scratch, explanation->run.op, &result, &err)) {
        explanation_add_reason(explanation, matched ? "the expression is true" : "the expression is false");
        builder_add(out, "expressionResult", result);
        return;
    }
    explanation_add_reason(explanation, "the expression ends in an error");
    builder_open_document(out, "details");
    builder_add(out, "code", value_int32(err.code));
    builder_add(out, "codeName", value_text(error_code_name(err.code)));
    builder_add(out, "errmsg", value_text(err.message));
    builder_close(out);
}

/* Lists the children that did what `matched` says, and those that ended in an error. */
static void explain_clauses(struct explanation *explanation, const struct match *node, struct slice document,
                            bool matched) {
    struct builder *out = &explanation->out;
    builder_open_array(out, matched ? "clausesSatisfied" : "clausesNotSatisfied");
    for (size_t i = 0; i < node->child_count && explanation_goes_on(explanation); i++) {
        bool passed = false;
        struct error err;
        if (!match_test(&node->children[i], document, explanation->run.scratch, explanation->run.op, &passed, &err) ||
            passed == matched) {
            builder_open_document(out, NULL);
            builder_add(out, "index", value_integer((int64_t)i));
            builder_open_document(out, "details");
            explain_node(explanation, &node->children[i], document, matched);
            builder_close(out);
            builder_close(out);
        }
    }
    builder_close(out);
}

/* An operator that is quoted whole. */
static void explain_leaf(struct explanation *explanation, const struct match *node, struct slice document,
                         bool matched) {
    builder_add(&explanation->out, "specifiedAs", value_document(node->source));
    if (node->kind == MATCH_NOT) {
        node = node->children;
        matched = !matched;
    }
    if (node->kind == MATCH_TRUE || node->kind == MATCH_FALSE || node->kind == MATCH_SCHEMA) {
        explanation_add_reason(explanation, matched ? "every document matches this" : "no document can match this");
    } else if (node->kind == MATCH_EXISTS) {
        explanation_add_reason(explanation, matched ? "the field is present" : "the field is missing");
    } else if (node->kind == MATCH_EXPR || node->kind == MATCH_SAMPLE) {
        explain_expression(explanation, node, document, matched);
    } else {
        explain_condition(explanation, node, document, matched);
    }
}

static void explain_node(struct explanation *explanation, const struct match *node, struct slice document,
                         bool matched) {
    const char *name = node->name != NULL ? node->name : "$and";
    builder_add(&explanation->out, "operatorName", value_text(name));
    if (strcmp(name, "$and") == 0 || node->kind == MATCH_OR || node->kind == MATCH_NOR) {
        explain_clauses(explanation, node, document, matched != (node->kind == MATCH_NOR));
    } else if (strcmp(name, "$not") == 0) {
        builder_open_document(&explanation->out, "details");
        explain_node(explanation, node->children, document, !matched);
        builder_close(&explanation->out);
    } else if (node->kind != MATCH_SCHEMA || schema_accepts_no_document(node->schema)) {
        explain_leaf(explanation, node, document, matched);
    } else if (matched) {
        explanation_add_reason(explanation, "the document fits a schema that is ruled out");
    } else {
        explain_schema(explanation, node->schema, "schemaRulesNotSatisfied", value_document(document));
    }
}

/* Missing if they would be too large or too deep to send. */
static struct value details_of(const struct match *validator, struct slice document, struct arena *scratch,
                               struct operation *op) {
    struct error err;
    struct expr_env env = {.arena = scratch, .collation = validator->collation};
    struct match_parser parser = match_parser_start(&env, &err);
    parser.verbatim = true;
    struct match root;
    if (!match_parse_filter(&parser, validator->source, &root)) {
        return value_missing();
    }
    struct explanation explanation = {builder_document(scratch), {.scratch = scratch, .op = op, .err = &err}, document};
    explain_node(&explanation, &root, document, false);
    bool is_whole = explanation_goes_on(&explanation);
    struct value details = builder_finish_value(&explanation.out);
    return is_whole && !document_is_deeper_than(details.bytes, DOCUMENT_DEPTH_MAX) ? details : value_missing();
}

struct slice match_validation_details(const struct match *validator, struct slice document, struct arena *arena,
                                      struct operation *op) {
    struct arena scratch = {0};
    struct value details = details_of(validator, document, &scratch, op);
    struct builder out = builder_document(arena);
    builder_open_document(&out, "errInfo");
    builder_add(&out, "failingDocumentId", document_get(document, "_id"));
    builder_add(&out, "details", details);
    if (value_is_missing(details)) {
        builder_add(&out, "truncated", value_bool(true));
    }
    builder_close(&out);
    arena_free(&scratch);
    return builder_finish(&out);
}
