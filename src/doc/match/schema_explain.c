/* Says which rules of a $jsonSchema a value breaks. The schema's nesting bounds the recursion. */
#include "doc/match/explain.h"
#include "doc/match/value_set.h"

/* One broken rule. */
struct breach {
    struct explanation *explanation;
    struct builder *out;
    const struct json_schema *schema;
    const struct schema_rule *rule;
    struct value value;
};

static void add_rules(struct explanation *explanation, const struct json_schema *schema, const char *name,
                      struct value value);

static void add_notes(struct builder *out, const struct json_schema *schema) {
    builder_add(out, "title", document_get(schema->spec, "title"));
    builder_add(out, "description", document_get(schema->spec, "description"));
}

static bool breaks(const struct breach *breach, const struct json_schema *schema, struct value value) {
    return explanation_goes_on(breach->explanation) && !json_schema_accepts(&breach->explanation->run, schema, value);
}

static void add_specification(const struct breach *breach) {
    const struct schema_rule *rule = breach->rule;
    builder_open_document(breach->out, "specifiedAs");
    builder_add(breach->out, rule->keyword, rule->argument);
    if ((rule->kind == RULE_MINIMUM || rule->kind == RULE_MAXIMUM) && rule->exclusive) {
        builder_add(breach->out, rule->kind == RULE_MINIMUM ? "exclusiveMinimum" : "exclusiveMaximum",
                    value_bool(true));
    }
    builder_close(breach->out);
}

static bool is_whole_document(const struct explanation *explanation, struct value value) {
    return value.type == BSON_TYPE_DOCUMENT && value.bytes.data == explanation->document.data;
}

static bool lists_a_document(const struct schema_rule *rule) {
    for (size_t i = 0; i < rule->value_count; i++) {
        if (rule->values[i].type == BSON_TYPE_DOCUMENT) {
            return true;
        }
    }
    return false;
}

static void explain_plain(const struct breach *breach, const char *reason) {
    const struct schema_rule *rule = breach->rule;
    struct builder *out = breach->out;
    add_specification(breach);
    explanation_add_reason(breach->explanation, reason);
    if (rule->subject == SUBJECT_DOCUMENT) {
        builder_add(out, "numberOfProperties", value_integer((int64_t)document_count(breach->value.bytes)));
        return;
    }
    if (rule->kind == RULE_ENUM && is_whole_document(breach->explanation, breach->value) && !lists_a_document(rule)) {
        return;
    }
    builder_add(out, "consideredValue", breach->value);
    if (rule->kind == RULE_TYPE) {
        builder_add(out, "consideredType", value_text(value_type_name(breach->value.type)));
    } else if (rule->kind == RULE_UNIQUE_ITEMS) {
        builder_add(out, "duplicatedValue",
                    json_schema_duplicate(breach->value.bytes, breach->explanation->run.scratch));
    } else if (rule->subject == SUBJECT_ARRAY) {
        builder_add(out, "numberOfItems", value_integer((int64_t)document_count(breach->value.bytes)));
    }
}

static void explain_alternatives(const struct breach *breach) {
    const struct schema_rule *rule = breach->rule;
    struct builder *out = breach->out;
    bool too_many = false;
    for (size_t i = 0; rule->kind == RULE_ONE_OF && i < rule->branch_count; i++) {
        too_many = too_many || !breaks(breach, rule->branches[i].schema, breach->value);
    }
    if (too_many) {
        explanation_add_reason(breach->explanation, "the value fits several of the schemas");
    }
    builder_open_array(out, too_many ? "matchingSchemaIndexes" : "schemasNotSatisfied");
    for (size_t i = 0; i < rule->branch_count; i++) {
        bool broken = breaks(breach, rule->branches[i].schema, breach->value);
        if (too_many && !broken) {
            builder_push(out, value_integer((int64_t)i));
        } else if (!too_many && broken) {
            builder_open_document(out, NULL);
            builder_add(out, "index", value_integer((int64_t)i));
            explain_schema(breach->explanation, rule->branches[i].schema, "details", breach->value);
            builder_close(out);
        }
    }
    builder_close(out);
}

/* For `items` with a schema for each position. */
static void explain_positions(const struct breach *breach) {
    const struct schema_rule *rule = breach->rule;
    builder_open_array(breach->out, "details");
    size_t index = 0;
    FOR_EACH_FIELD (item, breach->value.bytes) {
        if (index < rule->branch_count && breaks(breach, rule->branches[index].schema, item.value)) {
            builder_open_document(breach->out, NULL);
            builder_add(breach->out, "itemIndex", value_int64((int64_t)index));
            add_rules(breach->explanation, rule->branches[index].schema, "details", item.value);
            builder_close(breach->out);
        }
        index++;
    }
    builder_close(breach->out);
}

/* Whether `items`, `additionalItems` or `additionalProperties` is about this member of the value. */
static bool covers(const struct breach *breach, struct slice name, int64_t index) {
    if (breach->rule->kind == RULE_ADDITIONAL_PROPERTIES) {
        return json_schema_is_additional(&breach->explanation->run, breach->schema, name);
    }
    return breach->rule->kind == RULE_ITEMS || index >= breach->rule->count;
}

/* For `additionalItems: false` and `additionalProperties: false`. */
static void explain_forbidden(const struct breach *breach) {
    bool of_array = breach->rule->subject == SUBJECT_ARRAY;
    add_specification(breach);
    if (of_array) {
        explanation_add_reason(breach->explanation, "the array goes on after its listed items");
    }
    builder_open_array(breach->out, breach->rule->keyword);
    int64_t index = 0;
    FOR_EACH_FIELD (member, breach->value.bytes) {
        if (explanation_goes_on(breach->explanation) && covers(breach, member.name, index++)) {
            builder_push(breach->out, of_array ? member.value : value_string(member.name));
        }
    }
    builder_close(breach->out);
}

/* For a rule that gives many members one schema: only the first that breaks it is reported. */
static void explain_first_member(const struct breach *breach) {
    const struct schema_rule *rule = breach->rule;
    bool of_array = rule->subject == SUBJECT_ARRAY;
    add_notes(breach->out, rule->schema);
    explanation_add_reason(breach->explanation,
                           of_array ? "an item does not fit its schema" : "a property does not fit its schema");
    int64_t index = 0;
    FOR_EACH_FIELD (member, breach->value.bytes) {
        if (covers(breach, member.name, index) && breaks(breach, rule->schema, member.value)) {
            builder_add(breach->out, of_array ? "itemIndex" : "failingProperty",
                        of_array ? value_integer(index) : value_string(member.name));
            add_rules(breach->explanation, rule->schema, "details", member.value);
            return;
        }
        index++;
    }
}

/* Lists the missing names: sorted for `required`, and in the order in which they were written for `dependencies`. */
static void add_missing(const struct breach *breach, const struct schema_rule *required, bool by_name) {
    struct buffer missing = {0};
    for (size_t i = 0; i < required->branch_count && explanation_goes_on(breach->explanation); i++) {
        struct value field;
        if (!json_schema_branch_accepts(&breach->explanation->run, required, &required->branches[i], breach->value,
                                        &field)) {
            *BUFFER_PUSH(&missing, struct value) = value_string(required->branches[i].path.text);
        }
    }
    struct value *names = BUFFER_ITEMS(&missing, struct value);
    size_t count = BUFFER_COUNT(&missing, struct value);
    count = by_name ? value_set_sort(names, count, NULL) : count;
    builder_open_array(breach->out, "missingProperties");
    for (size_t i = 0; i < count; i++) {
        builder_push(breach->out, names[i]);
    }
    builder_close(breach->out);
    buffer_free(&missing);
}

/* For `properties` and `dependencies`. */
static void explain_named(const struct breach *breach) {
    const struct schema_rule *rule = breach->rule;
    bool of_properties = rule->kind == RULE_PROPERTIES;
    builder_open_array(breach->out, of_properties ? "propertiesNotSatisfied" : "failingDependencies");
    for (const struct schema_branch *branch = rule->branches; branch < rule->branches + rule->branch_count; branch++) {
        struct value field;
        if (!explanation_goes_on(breach->explanation) ||
            json_schema_branch_accepts(&breach->explanation->run, rule, branch, breach->value, &field)) {
            continue;
        }
        builder_open_document(breach->out, NULL);
        builder_add(breach->out, of_properties ? "propertyName" : "conditionalProperty",
                    value_string(branch->path.text));
        if (of_properties) {
            explain_schema(breach->explanation, branch->schema, "details", field);
        } else if (document_find(rule->argument.bytes, branch->path.text).type == BSON_TYPE_ARRAY) {
            add_missing(breach, branch->schema->rules, false);
        } else {
            add_rules(breach->explanation, branch->schema, "details", breach->value);
        }
        builder_close(breach->out);
    }
    builder_close(breach->out);
}

/* For each pattern, the first property that breaks its schema. */
static void explain_patterns(const struct breach *breach) {
    const struct schema_rule *rule = breach->rule;
    builder_open_array(breach->out, "details");
    for (const struct schema_branch *branch = rule->branches; branch < rule->branches + rule->branch_count; branch++) {
        FOR_EACH_FIELD (field, explanation_goes_on(breach->explanation) ? breach->value.bytes : document_empty()) {
            if (match_run_regex(&breach->explanation->run, branch->regex, field.name) &&
                breaks(breach, branch->schema, field.value)) {
                builder_open_document(breach->out, NULL);
                builder_add(breach->out, "propertyName", value_string(field.name));
                add_notes(breach->out, branch->schema);
                builder_add(breach->out, "regexMatched", value_string(branch->path.text));
                add_rules(breach->explanation, branch->schema, "details", field.value);
                builder_close(breach->out);
                break;
            }
        }
    }
    builder_close(breach->out);
}

static void explain_breach(const struct breach *breach) {
    static const char *const plain_reasons[RULE_DEPENDENCIES + 1] = {
        [RULE_TYPE] = "the value has another type",         [RULE_ENUM] = "the value is none of those listed",
        [RULE_MINIMUM] = "the number is too small",         [RULE_MAXIMUM] = "the number is too large",
        [RULE_MULTIPLE_OF] = "dividing leaves a remainder", [RULE_MIN_COUNT] = "the value is too short",
        [RULE_MAX_COUNT] = "the value is too long",         [RULE_PATTERN] = "the pattern is not found in the string",
        [RULE_UNIQUE_ITEMS] = "an item is there twice",
    };
    const struct schema_rule *rule = breach->rule;
    switch (rule->kind) {
    case RULE_ALL_OF:
    case RULE_ANY_OF:
    case RULE_ONE_OF:
        explain_alternatives(breach);
        break;
    case RULE_NOT:
        explanation_add_reason(breach->explanation, "the value fits a schema that is ruled out");
        break;
    case RULE_ITEMS:
        (rule->schema == NULL ? explain_positions : explain_first_member)(breach);
        break;
    case RULE_ADDITIONAL_ITEMS:
    case RULE_ADDITIONAL_PROPERTIES:
        (rule->schema == NULL ? explain_forbidden : explain_first_member)(breach);
        break;
    case RULE_REQUIRED:
        add_specification(breach);
        add_missing(breach, rule, true);
        break;
    case RULE_PROPERTIES:
    case RULE_DEPENDENCIES:
        explain_named(breach);
        break;
    case RULE_PATTERN_PROPERTIES:
        explain_patterns(breach);
        break;
    default:
        explain_plain(breach, plain_reasons[rule->kind]);
    }
}

bool schema_accepts_no_document(const struct json_schema *schema) {
    const struct schema_rule *stated = json_schema_type_rule(schema);
    return stated != NULL && (stated->types & match_type_bit(BSON_TYPE_DOCUMENT)) == 0;
}

/* As in mongod, if a schema states one type and the value has another, the rules about the value's type are not
 * reported, except `dependencies`. */
static bool is_moot(const struct json_schema *schema, const struct schema_rule *rule, struct value value) {
    const struct schema_rule *stated = json_schema_type_rule(schema);
    if (stated == NULL || rule->subject == SUBJECT_ANY || rule->kind == RULE_DEPENDENCIES ||
        (stated->argument.type == BSON_TYPE_ARRAY && document_count(stated->argument.bytes) > 1)) {
        return false;
    }
    uint32_t subject =
        value_is_number(value) ? match_types_named(slice_from_text("number")) : match_type_bit(value.type);
    return (stated->types & subject) == 0;
}

static void add_rules(struct explanation *explanation, const struct json_schema *schema, const char *name,
                      struct value value) {
    struct builder *out = &explanation->out;
    if (is_whole_document(explanation, value) && schema_accepts_no_document(schema)) {
        builder_open_document(out, name);
        builder_add(out, "operatorName", value_text("$jsonSchema"));
        builder_open_document(out, "specifiedAs");
        builder_add(out, "$jsonSchema", value_document(schema->spec));
        builder_close(out);
        explanation_add_reason(explanation, "no document can match this");
        builder_close(out);
        return;
    }
    builder_open_array(out, name);
    for (size_t i = 0; i < schema->rule_count && explanation_goes_on(explanation); i++) {
        const struct schema_rule *rule = &schema->rules[i];
        if (!is_moot(schema, rule, value) && !json_schema_rule_accepts(&explanation->run, schema, rule, value)) {
            builder_open_document(out, NULL);
            builder_add(out, "operatorName", value_text(rule->keyword));
            explain_breach(&(struct breach){explanation, out, schema, rule, value});
            builder_close(out);
        }
    }
    builder_close(out);
}

void explain_schema(struct explanation *explanation, const struct json_schema *schema, const char *name,
                    struct value value) {
    add_notes(&explanation->out, schema);
    add_rules(explanation, schema, name, value);
}
