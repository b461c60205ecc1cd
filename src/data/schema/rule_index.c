#include "data/schema/rule_index.h"

#include "data/schema/rules.h"
#include "doc/builder.h"

#define SPEC_RULE "rule"

bool rule_index_parse(struct index *index, struct arena *arena, struct error *err) {
    struct value spec = document_get(index->spec, SPEC_RULE);
    if (value_is_missing(spec)) {
        return true;
    }
    struct builder list = builder_array(arena);
    builder_push(&list, spec);
    struct expiry_rules *rules = NULL;
    if (!rules_parse(builder_finish(&list), NULL, arena, &rules, err)) {
        return false;
    }
    index->rule = rules->items;
    index->trims = rule_is(index->rule, RULES_THAT_TRIM);
    return true;
}

void rule_index_await(struct index *index, const struct schema *schema) {
    if (index->rule != NULL && index->rule->kind == RULE_SLIDE && rule_find_index(index->rule, schema) == NULL) {
        index->lifetime_s = -1;
    }
}

const char *rule_index_slides(struct slice spec) {
    struct value rule = document_get(spec, SPEC_RULE);
    struct value name = value_is_missing(rule) ? rule : document_get(rule.bytes, rule_kind_name(RULE_SLIDE));
    return value_is_missing(name) ? NULL : (const char *)name.bytes.data;
}

struct slice rule_index_without_rule(struct slice spec, struct arena *arena) {
    return document_with(arena, spec, SPEC_RULE, value_missing());
}

static const char *date_path(const struct expiry_rule *rule, struct arena *arena) {
    if (rule->kind != RULE_PULL) {
        return arena_copy_text(arena, rule->kind == RULE_SLIDE ? rule->not_after.text : rule->at.text);
    }
    return rule->at.count == 0 ? arena_copy_text(arena, rule->paths->text)
                               : arena_format(arena, "%s.%s", rule->paths->text.data, rule->at.text.data);
}

/* The rule as its index holds it: in a fixed order, and without the seconds. An index serves while this stays. */
static struct value essence_of(const struct expiry_rule *rule, struct arena *arena) {
    const char *fields[] = {"name", rule_kind_name(rule->kind), "at", "notAfter"};
    struct builder out = builder_document(arena);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        builder_add(&out, fields[i], document_get(rule->spec, fields[i]));
    }
    builder_add(&out, "afterSeconds", rule->kind != RULE_SLIDE ? value_int32(0) : value_missing());
    return builder_finish_value(&out);
}

static struct slice spec_of(const struct expiry_rule *rule, struct arena *arena) {
    struct builder spec = builder_document(arena);
    builder_open_document(&spec, "key");
    builder_add(&spec, date_path(rule, arena), value_int32(1));
    builder_close(&spec);
    builder_add(&spec, "name", value_text(arena_format(arena, RULE_INDEX_PREFIX "%s", rule->name)));
    builder_add(&spec, "expireAfterSeconds", value_integer(rule->after_ms / SECOND_MS));
    builder_add(&spec, "sparse", value_bool(true));
    builder_add(&spec, "hidden", value_bool(true));
    builder_add(&spec, SPEC_RULE, essence_of(rule, arena));
    return builder_finish(&spec);
}

static bool agree_in(struct slice a, struct slice b, const char *field) {
    return value_identical(document_get(a, field), document_get(b, field));
}

/* An index that takes the place of another, because the rule of that name has changed, takes over its steering. */
static bool provide(struct definition *definition, struct slice spec, bool *wanted, struct error *err) {
    struct slice removal = {0};
    size_t found = definition->index_count;
    for (size_t i = 0; i < definition->index_count; i++) {
        const struct index_definition *index = &definition->indexes[i];
        if (!agree_in(index->spec, spec, "name")) {
            continue;
        }
        if (value_is_missing(document_get(index->spec, SPEC_RULE))) {
            return error_set(err, ERROR_INVALID_OPTIONS, "an expiry rule needs the name of the index \"%.*s\"",
                             SLICE_ARGS(document_get(spec, "name").bytes));
        }
        removal = document_is_empty(index->removal) ? removal : index->removal;
        found = agree_in(index->spec, spec, SPEC_RULE) ? i : found;
    }
    if (found == INDEXES_MAX) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX,
                         "a collection may have at most %d indexes, with those of its expiry rules", INDEXES_MAX);
    }
    struct index_definition *index = &definition->indexes[found];
    if (found == definition->index_count) {
        definition->index_count++;
        *index = (struct index_definition){0};
    }
    index->state = INDEX_READY;
    index->spec = spec;
    index->removal = removal;
    wanted[found] = true;
    return true;
}

bool rule_indexes_follow(struct definition *definition, struct arena *arena, struct error *err) {
    struct value list = document_get(definition->options, RULES_OPTION);
    struct expiry_rules *rules = NULL;
    if (list.type == BSON_TYPE_ARRAY && !rules_parse(list.bytes, NULL, arena, &rules, err)) {
        return false;
    }
    bool wanted[INDEXES_MAX] = {0};
    FOR_EACH_RULE (rule, rules) {
        if ((rule_is(rule, RULES_THAT_TRIM) || rule->not_after.count > 0) &&
            !provide(definition, spec_of(rule, arena), wanted, err)) {
            return false;
        }
    }
    for (size_t i = definition->index_count; i-- > 0;) {
        if (!wanted[i] && !value_is_missing(document_get(definition->indexes[i].spec, SPEC_RULE))) {
            definition_remove_index(definition, &definition->indexes[i]);
        }
    }
    return true;
}
