/* doc/match/schema.h: $jsonSchema, which is draft 4 of JSON Schema with BSON's types. Private to doc/match.
 *
 * A schema is a list of rules, one for each keyword. A rule about one kind of value passes every other kind. */
#pragma once

#include "doc/match/parser.h"
#include "doc/match/run.h"

enum rule_kind {
    RULE_NOTE, /* A keyword that asks nothing, or only changes another. */
    RULE_TYPE,
    RULE_ENUM,
    RULE_ALL_OF,
    RULE_ANY_OF,
    RULE_ONE_OF,
    RULE_NOT,
    RULE_MINIMUM,
    RULE_MAXIMUM,
    RULE_MULTIPLE_OF,
    RULE_MIN_COUNT,
    RULE_MAX_COUNT,
    RULE_PATTERN,
    RULE_ITEMS,
    RULE_ADDITIONAL_ITEMS,
    RULE_UNIQUE_ITEMS,
    RULE_REQUIRED,
    RULE_PROPERTIES,
    RULE_PATTERN_PROPERTIES,
    RULE_ADDITIONAL_PROPERTIES,
    RULE_DEPENDENCIES,
};

/* The kind of value that a rule is about. */
enum rule_subject { SUBJECT_ANY, SUBJECT_NUMBER, SUBJECT_STRING, SUBJECT_ARRAY, SUBJECT_DOCUMENT };

struct schema_branch {
    struct path path; /* Of properties, required and dependencies. Of patternProperties, the pattern as its text. */
    const struct regex *regex; /* Of patternProperties. */
    const struct json_schema *schema;
};

struct schema_rule {
    const char *keyword;
    enum rule_kind kind;
    enum rule_subject subject;
    struct value argument;
    const struct schema_branch *branches;
    size_t branch_count;
    const struct json_schema *schema; /* If the argument is one schema. NULL for `false`. */
    union {
        uint32_t types;
        int64_t count; /* A limit, or for additionalItems the number of items that are not additional. */
        bool exclusive;
        const struct regex *regex;
        struct { /* Of enum: a value set, each with its fields sorted. */
            const struct value *values;
            size_t value_count;
        };
    };
};

struct json_schema {
    struct slice spec;
    const struct schema_rule *rules;
    size_t rule_count;
};

MUST_USE bool json_schema_parse(struct match_parser *parser, struct value spec, const struct json_schema **out);

bool json_schema_accepts(struct match_run *run, const struct json_schema *schema, struct value value);
bool json_schema_rule_accepts(struct match_run *run, const struct json_schema *schema, const struct schema_rule *rule,
                              struct value value);
/* For one name of `required`, `properties` or `dependencies`. *field is the first value that it leads to, or missing.
 */
bool json_schema_branch_accepts(struct match_run *run, const struct schema_rule *rule,
                                const struct schema_branch *branch, struct value document, struct value *field);
/* The schema's `type` or `bsonType`, or NULL. */
const struct schema_rule *json_schema_type_rule(const struct json_schema *schema);
/* Whether neither `properties` nor `patternProperties` speaks of a field of this name. */
bool json_schema_is_additional(struct match_run *run, const struct json_schema *schema, struct slice name);

/* An element of the array that equals an earlier one, in whatever order their fields are; or a missing value. */
struct value json_schema_duplicate(struct slice array, struct arena *arena);
/* The array's elements as a value set in which the order of fields does not count. False if two of them are equal. */
bool json_schema_distinct(struct slice array, struct arena *arena, const struct value **values, size_t *count);
