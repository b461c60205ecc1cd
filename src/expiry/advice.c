/* An update here never fails on a value: what it cannot read, it leaves as it is. */
#include "expiry/advice.h"

#include "doc/builder.h"

enum { PATH_PARTS_ADVISED_MAX = 8 }; /* Each part nests the update 12 levels deeper. */

/* Expressions on $$value, as JSON with single quotes. The size of a number tells its unit: 1e11 s is in the year 5138,
 * and 1e11 ms in 1973. */
#define OR_AS_IT_IS "'to': 'date', 'onError': '$$value', 'onNull': '$$value'"
#define DIRECTLY "{'$convert': {'input': '$$value', " OR_AS_IT_IS "}}"
#define FROM_NUMBER                                                                                                    \
    "{'$let': {'vars': {'n': {'$convert': {'input': '$$value', 'to': 'double', 'onError': null}}},"                    \
    " 'in': {'$convert': {'input': {'$round': {'$multiply': ['$$n', {'$switch': {'branches': ["                        \
    "  {'case': {'$lt': [{'$abs': '$$n'}, 1e11]}, 'then': 1000},"                                                      \
    "  {'case': {'$lt': [{'$abs': '$$n'}, 1e14]}, 'then': 1},"                                                         \
    "  {'case': {'$lt': [{'$abs': '$$n'}, 1e17]}, 'then': 1e-3}], 'default': 1e-6}}]}}, " OR_AS_IT_IS "}}}}"
#define AS_TEXT "{'$convert': {'input': '$$value', 'to': 'string', 'onError': null}}"
#define SPELLS_NUMBER "{'$regexMatch': {'input': " AS_TEXT ", 'regex': '^[0-9]{9,19}([.][0-9]+)?$'}}"
/* JavaScript's Date(), called without `new`, ends in the name of the zone in brackets. */
#define FROM_TEXT "{'$convert': {'input': {'$first': {'$split': [" AS_TEXT ", ' (']}}, " OR_AS_IT_IS "}}"
#define FROM_STRING "{'$cond': [" SPELLS_NUMBER ", " FROM_NUMBER ", " FROM_TEXT "]}"
#define FROM_ARRAY                                                                                                     \
    "{'$cond': [{'$eq': ['$$value', []]}, ['$$NOW'], {'$map': {'input': '$$value', 'as': 'value', 'in':"               \
    " {'$cond': [{'$or': [{'$isNumber': '$$value'}, " SPELLS_NUMBER "]}, " FROM_NUMBER ","                             \
    "  {'$convert': {'input': '$$value', 'to': 'date', 'onNull': '$$value', 'onError': " FROM_TEXT "}}]}}}]}"

struct conversion {
    const char *expression; /* NULL for $$NOW. */
    const char *note;
};

static struct conversion conversion_for(bson_type_t cause) {
    if (value_is_number((struct value){.type = cause})) {
        return (struct conversion){FROM_NUMBER,
                                   "reads each number as the time since 1970: seconds below 1e11, then milliseconds, "
                                   "microseconds and nanoseconds; do not run it if the numbers are durations"};
    }
    if (value_is_nullish((struct value){.type = cause})) {
        return (struct conversion){NULL, "sets the field to the time of the update"};
    }
    if (cause == BSON_TYPE_UTF8) {
        return (struct conversion){FROM_STRING, "reads each string as a date, in UTC unless it names a zone, or as a "
                                                "number since 1970; a string that is neither stays as it is"};
    }
    if (cause == BSON_TYPE_ARRAY) {
        return (struct conversion){FROM_ARRAY, "converts each element that can be read as a date, and puts the time of "
                                               "the update in an empty array"};
    }
    if (cause == BSON_TYPE_OID || cause == BSON_TYPE_TIMESTAMP) {
        return (struct conversion){DIRECTLY, "replaces each value with the time that it holds"};
    }
    return (struct conversion){NULL, "no date can be read from such a value, so it is overwritten with the time of the "
                                     "update"};
}

static struct value from_json(struct arena *arena, const char *text) {
    char *json = arena_copy_text(arena, slice_from_text(text));
    for (char *quote = strchr(json, '\''); quote != NULL; quote = strchr(quote, '\'')) {
        *quote = '"';
    }
    bson_t *parsed = bson_new_from_json((const uint8_t *)json, -1, NULL);
    ASSERT(parsed != NULL);
    struct slice document = arena_copy(arena, slice_of(bson_get_data(parsed), parsed->len));
    bson_destroy(parsed);
    return value_document(document);
}

static struct value one(struct arena *arena, const char *name, struct value value) {
    return value_document(document_with(arena, document_empty(), name, value));
}

static struct value two(struct arena *arena, const char *name, struct value value, const char *second_name,
                        struct value second) {
    return value_document(document_with(arena, one(arena, name, value).bytes, second_name, second));
}

/* Ends at a missing value. */
static struct value list(struct arena *arena, const struct value *items) {
    struct builder array = builder_array(arena);
    for (; !value_is_missing(*items); items++) {
        builder_push(&array, *items);
    }
    return builder_finish_value(&array);
}

#define LIST(arena, ...) list(arena, (const struct value[]){__VA_ARGS__, value_missing()})
#define CALL(arena, name, ...) one(arena, name, LIST(arena, __VA_ARGS__))

static struct value let(struct arena *arena, const char *name, struct value value, struct value body) {
    return one(arena, "$let", two(arena, "vars", one(arena, name, value), "in", body));
}

static struct value has_type(struct arena *arena, const char *variable, struct value types) {
    return CALL(arena, "$in", one(arena, "$type", value_text(variable)), types);
}

/* Gives `inner` the field of $$value, or of each document in it if it is an array, and puts the result back. */
static struct value within(struct arena *arena, const char *field, struct value inner, bool creates) {
    struct value value = value_text("$$value");
    struct value element = value_text("$$this");
    struct value all = value_text("$$all");
    struct value parents = creates ? LIST(arena, value_text("object"), value_text("missing"), value_text("null"))
                                   : LIST(arena, value_text("object"));
    struct value is_array = one(arena, "$isArray", value);
    struct value edited =
        one(arena, field, let(arena, "value", value_text(arena_format(arena, "$$this.%s", field)), inner));
    struct value each = CALL(arena, "$cond", has_type(arena, "$$this", parents),
                             CALL(arena, "$mergeObjects", element, edited), element);
    struct value elements = CALL(arena, "$cond", is_array, value, LIST(arena, value));
    struct value single = CALL(arena, "$cond", has_type(arena, "$$value", parents), one(arena, "$first", all), value);
    return let(arena, "all", one(arena, "$map", two(arena, "input", elements, "in", each)),
               CALL(arena, "$cond", is_array, all, single));
}

static struct value write_field_value(const struct path *path, bson_type_t cause, const char *conversion,
                                      struct arena *arena) {
    struct value body = conversion != NULL ? from_json(arena, conversion) : value_text("$$NOW");
    if (path->count == 1 && conversion == NULL) {
        return body;
    }
    if (path->count > 1) {
        struct value is_cause = has_type(arena, "$$value", LIST(arena, value_text(value_type_name(cause))));
        body = CALL(arena, "$cond", is_cause, body, value_text("$$value"));
    }
    for (size_t i = path->count - 1; i > 0; i--) {
        body = within(arena, arena_copy_text(arena, path->parts[i].name), body, cause == VALUE_MISSING);
    }
    return let(arena, "value", value_text(arena_format(arena, "$%.*s", SLICE_ARGS(path->parts[0].name))), body);
}

static struct slice write_filter(const struct index *index, bson_type_t cause, struct arena *arena) {
    const struct path *path = &index->fields[0].path;
    struct value others = path->count == 1 && cause != BSON_TYPE_ARRAY
                              ? LIST(arena, value_text("date"), value_text("array"))
                              : value_text("date");
    struct value condition = cause == VALUE_MISSING ? one(arena, "$exists", value_bool(false))
                                                    : two(arena, "$type", value_text(value_type_name(cause)), "$not",
                                                          one(arena, "$type", others));
    struct value filter = one(arena, (const char *)path->text.data, condition);
    struct value partial = document_get(index->spec, "partialFilterExpression");
    return (value_is_missing(partial) ? filter : CALL(arena, "$and", partial, filter)).bytes;
}

static const char *find_obstacle(const struct path *path, bson_type_t cause) {
    if (slice_is(path->parts[0].name, "_id")) {
        return "an _id cannot be changed; insert these documents again, with a date from 1970 on";
    }
    bool is_plain = path->count <= PATH_PARTS_ADVISED_MAX;
    for (size_t i = 1; i < path->count; i++) {
        is_plain &= path->parts[i].position < 0 && path->parts[i].name.data[0] != '$';
    }
    if (cause == BSON_TYPE_DATE_TIME) {
        return "these dates are too late ever to expire; set earlier ones with $set";
    }
    return is_plain ? NULL : "no general update can follow this path; store a date there with $set";
}

struct advice advice_for(const struct index *index, bson_type_t cause, struct arena *arena) {
    const struct path *path = &index->fields[0].path;
    const char *obstacle = find_obstacle(path, cause);
    if (obstacle != NULL) {
        return (struct advice){.note = obstacle};
    }
    struct conversion conversion = conversion_for(cause);
    struct value field_value = write_field_value(path, cause, conversion.expression, arena);
    struct value stage = one(arena, "$set", one(arena, arena_copy_text(arena, path->parts[0].name), field_value));
    return (struct advice){.note = conversion.note,
                           .filter = write_filter(index, cause, arena),
                           .pipeline = LIST(arena, stage).bytes,
                           .field_value = field_value};
}
