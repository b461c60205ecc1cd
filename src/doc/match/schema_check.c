/* Tests a value against a parsed $jsonSchema. No collation applies. */
#include "base/sort.h"
#include "base/text.h"
#include "doc/builder.h"
#include "doc/match/schema.h"
#include "doc/match/value_set.h"
#include "doc/number.h"

static void add_sorted_fields(struct builder *out, struct value container) {
    struct buffer list = {0};
    FOR_EACH_FIELD (field, container.bytes) {
        *BUFFER_PUSH(&list, struct field) = (struct field){field.name, field.value};
    }
    struct field *fields = BUFFER_ITEMS(&list, struct field);
    size_t count = BUFFER_COUNT(&list, struct field);
    if (container.type == BSON_TYPE_DOCUMENT) {
        sort_by_key(fields, count, sizeof *fields);
    }
    for (size_t i = 0; i < count; i++) {
        if (value_is_container(fields[i].value)) {
            builder_open_field(out, fields[i].name, fields[i].value.type);
            add_sorted_fields(out, fields[i].value);
            builder_close(out);
        } else {
            builder_add_field(out, fields[i].name, fields[i].value);
        }
    }
    buffer_free(&list);
}

/* JSON knows no order of fields, so values are compared with theirs sorted. */
static struct value with_sorted_fields(struct value value, struct arena *arena) {
    if (!value_is_container(value)) {
        return value;
    }
    struct builder sorted = value.type == BSON_TYPE_ARRAY ? builder_array(arena) : builder_document(arena);
    add_sorted_fields(&sorted, value);
    return builder_finish_value(&sorted);
}

bool json_schema_distinct(struct slice array, struct arena *arena, const struct value **values, size_t *count) {
    size_t total = 0;
    struct value *elements = array_elements(with_sorted_fields(value_array(array), arena).bytes, arena, &total);
    *values = elements;
    *count = value_set_sort(elements, total, NULL);
    return *count == total;
}

struct value json_schema_duplicate(struct slice array, struct arena *arena) {
    const struct value *values = NULL;
    size_t count = 0;
    json_schema_distinct(array, arena, &values, &count);
    bool *seen = ARENA_ARRAY(arena, bool, count);
    FOR_EACH_FIELD (element, array) {
        size_t at = (size_t)(value_set_find(values, count, with_sorted_fields(element.value, arena), NULL) - values);
        if (seen[at]) {
            return element.value;
        }
        seen[at] = true;
    }
    return value_missing();
}

/* Enum and uniqueItems copy what they compare. They may run once for each element of a long array, so the copy is
 * not left in the run's scratch arena. */
static bool set_rule_accepts(const struct schema_rule *rule, struct value value) {
    struct arena arena = {0};
    const struct value *values = NULL;
    size_t count = 0;
    bool accepts =
        rule->kind == RULE_ENUM
            ? value_set_find(rule->values, rule->value_count, with_sorted_fields(value, &arena), NULL) != NULL
            : !rule->argument.boolean || json_schema_distinct(value.bytes, &arena, &values, &count);
    arena_free(&arena);
    return accepts;
}

static bool is_subject(enum rule_subject subject, struct value value) {
    switch (subject) {
    case SUBJECT_NUMBER:
        return value_is_number(value);
    case SUBJECT_STRING:
        return value.type == BSON_TYPE_UTF8;
    case SUBJECT_ARRAY:
        return value.type == BSON_TYPE_ARRAY;
    case SUBJECT_DOCUMENT:
        return value.type == BSON_TYPE_DOCUMENT;
    default:
        return true;
    }
}

/* Characters, elements or fields. */
static int64_t count_of(struct value value) {
    return (int64_t)(value_is_container(value) ? document_count(value.bytes) : text_length(value.bytes));
}

static bool is_within_bound(const struct schema_rule *rule, struct value number) {
    int order = value_compare(number, rule->argument, NULL);
    if (number_is_nan(number) != number_is_nan(rule->argument)) {
        return false;
    }
    return order == 0 ? !rule->exclusive : (order > 0) == (rule->kind == RULE_MINIMUM);
}

/* What a schema is about: one value, or all those that a dotted name leads to through arrays. */
struct value_list {
    const struct value *items;
    size_t count;
};

static bool list_accepted(struct match_run *run, const struct json_schema *schema, struct value_list values);

static bool is_logical(enum rule_kind kind) {
    return kind == RULE_ALL_OF || kind == RULE_ANY_OF || kind == RULE_ONE_OF || kind == RULE_NOT;
}

static bool logical_rule_accepts(struct match_run *run, const struct schema_rule *rule, struct value_list values) {
    if (rule->kind == RULE_NOT) {
        return !list_accepted(run, rule->schema, values);
    }
    size_t count = 0;
    for (size_t i = 0; i < rule->branch_count && match_run_step(run); i++) {
        count += list_accepted(run, rule->branches[i].schema, values);
    }
    return rule->kind == RULE_ALL_OF ? count == rule->branch_count : rule->kind == RULE_ANY_OF ? count > 0 : count == 1;
}

/* As in mongod, a keyword holds if any of the values that it is about passes it. */
static bool some_value_passes(struct match_run *run, const struct json_schema *schema, const struct schema_rule *rule,
                              struct value_list values) {
    bool applies = false;
    for (size_t i = 0; i < values.count && match_run_step(run); i++) {
        if (is_subject(rule->subject, values.items[i])) {
            if (json_schema_rule_accepts(run, schema, rule, values.items[i])) {
                return true;
            }
            applies = true;
        }
    }
    return !applies;
}

static bool list_accepted(struct match_run *run, const struct json_schema *schema, struct value_list values) {
    if (values.count == 1) {
        return json_schema_accepts(run, schema, values.items[0]);
    }
    for (const struct schema_rule *rule = schema->rules; rule < schema->rules + schema->rule_count; rule++) {
        if (is_logical(rule->kind) ? !logical_rule_accepts(run, rule, values)
                                   : !some_value_passes(run, schema, rule, values)) {
            return false;
        }
    }
    return true;
}

static bool items_accepted(struct match_run *run, const struct schema_rule *rule, struct slice array) {
    size_t index = 0;
    FOR_EACH_FIELD (item, array) {
        const struct json_schema *schema = index < rule->branch_count ? rule->branches[index].schema : rule->schema;
        bool exempt = rule->kind == RULE_ITEMS ? schema == NULL : (int64_t)index < rule->count;
        if (!exempt && (schema == NULL || !json_schema_accepts(run, schema, item.value))) {
            return false;
        }
        index++;
    }
    return true;
}

/* Adds the values at the path, from `part` on. It crosses arrays as a filter does, but leaves one at the end whole. */
static void gather_values(struct match_run *run, const struct path *path, size_t part, struct value value,
                          struct buffer *out) {
    for (; part < path->count && value.type == BSON_TYPE_DOCUMENT; part++) {
        value = document_find(value.bytes, path->parts[part].name);
    }
    if (part == path->count && !value_is_missing(value)) {
        *BUFFER_PUSH(out, struct value) = value;
    } else if (value.type == BSON_TYPE_ARRAY) {
        struct fields elements = fields_of(value.bytes);
        struct field element;
        for (int32_t index = 0; match_run_step(run) && fields_next(&elements, &element); index++) {
            if (element.value.type == BSON_TYPE_DOCUMENT) {
                gather_values(run, path, part, element.value, out);
            }
            if (index == path->parts[part].position) {
                gather_values(run, path, part + 1, element.value, out);
            }
        }
    }
}

bool json_schema_branch_accepts(struct match_run *run, const struct schema_rule *rule,
                                const struct schema_branch *branch, struct value document, struct value *field) {
    struct buffer gathered = {0};
    struct value_list values = {field, 1};
    *field = path_get(&branch->path, document.bytes);
    if (value_is_missing(*field) && branch->path.count > 1) {
        gather_values(run, &branch->path, 0, document, &gathered);
        values = (struct value_list){BUFFER_ITEMS(&gathered, struct value), BUFFER_COUNT(&gathered, struct value)};
        *field = values.count > 0 ? values.items[0] : value_missing();
    }
    bool accepts = value_is_missing(*field) != (rule->kind == RULE_REQUIRED);
    if (!value_is_missing(*field) && rule->kind != RULE_REQUIRED) {
        accepts = rule->kind == RULE_PROPERTIES ? list_accepted(run, branch->schema, values)
                                                : json_schema_accepts(run, branch->schema, document);
    }
    if (gathered.data != NULL) {
        buffer_free(&gathered);
    }
    return accepts;
}

static bool named_fields_accepted(struct match_run *run, const struct schema_rule *rule, struct value document) {
    for (size_t i = 0; i < rule->branch_count && match_run_step(run); i++) {
        struct value field;
        if (!json_schema_branch_accepts(run, rule, &rule->branches[i], document, &field)) {
            return false;
        }
    }
    return true;
}

static bool patterned_fields_accepted(struct match_run *run, const struct schema_rule *rule, struct slice document) {
    FOR_EACH_FIELD (field, document) {
        for (size_t i = 0; i < rule->branch_count && match_run_step(run); i++) {
            if (match_run_regex(run, rule->branches[i].regex, field.name) &&
                !json_schema_accepts(run, rule->branches[i].schema, field.value)) {
                return false;
            }
        }
    }
    return true;
}

const struct schema_rule *json_schema_type_rule(const struct json_schema *schema) {
    const struct schema_rule *last = schema->rule_count > 0 ? &schema->rules[schema->rule_count - 1] : NULL;
    return last != NULL && last->kind == RULE_TYPE ? last : NULL;
}

bool json_schema_is_additional(struct match_run *run, const struct json_schema *schema, struct slice name) {
    for (const struct schema_rule *rule = schema->rules; rule < schema->rules + schema->rule_count; rule++) {
        for (size_t i = 0; i < rule->branch_count && match_run_step(run); i++) {
            const struct schema_branch *branch = &rule->branches[i];
            if ((rule->kind == RULE_PROPERTIES && slice_equal(branch->path.text, name)) ||
                (rule->kind == RULE_PATTERN_PROPERTIES && match_run_regex(run, branch->regex, name))) {
                return false;
            }
        }
    }
    return true;
}

static bool additional_fields_accepted(struct match_run *run, const struct json_schema *schema,
                                       const struct schema_rule *rule, struct slice document) {
    FOR_EACH_FIELD (field, document) {
        if (json_schema_is_additional(run, schema, field.name) &&
            (rule->schema == NULL || !json_schema_accepts(run, rule->schema, field.value))) {
            return false;
        }
    }
    return true;
}

bool json_schema_rule_accepts(struct match_run *run, const struct json_schema *schema, const struct schema_rule *rule,
                              struct value value) {
    if (!is_subject(rule->subject, value)) {
        return true;
    }
    switch (rule->kind) {
    case RULE_NOTE:
        break;
    case RULE_TYPE:
        return (rule->types & match_type_bit(value.type)) != 0;
    case RULE_ENUM:
    case RULE_UNIQUE_ITEMS:
        return set_rule_accepts(rule, value);
    case RULE_ALL_OF:
    case RULE_ANY_OF:
    case RULE_ONE_OF:
    case RULE_NOT:
        return logical_rule_accepts(run, rule, (struct value_list){&value, 1});
    case RULE_MINIMUM:
    case RULE_MAXIMUM:
        return is_within_bound(rule, value);
    case RULE_MULTIPLE_OF:
        return decimal_is_zero(decimal_fmod(number_to_decimal(value), number_to_decimal(rule->argument)));
    case RULE_MIN_COUNT:
        return count_of(value) >= rule->count;
    case RULE_MAX_COUNT:
        return count_of(value) <= rule->count;
    case RULE_PATTERN:
        return match_run_regex(run, rule->regex, value.bytes);
    case RULE_ITEMS:
    case RULE_ADDITIONAL_ITEMS:
        return items_accepted(run, rule, value.bytes);
    case RULE_REQUIRED:
    case RULE_PROPERTIES:
    case RULE_DEPENDENCIES:
        return named_fields_accepted(run, rule, value);
    case RULE_PATTERN_PROPERTIES:
        return patterned_fields_accepted(run, rule, value.bytes);
    case RULE_ADDITIONAL_PROPERTIES:
        return additional_fields_accepted(run, schema, rule, value.bytes);
    }
    return true;
}

bool json_schema_accepts(struct match_run *run, const struct json_schema *schema, struct value value) {
    for (size_t i = 0; i < schema->rule_count; i++) {
        if (!match_run_step(run) || !json_schema_rule_accepts(run, schema, &schema->rules[i], value)) {
            return false;
        }
    }
    return true;
}
