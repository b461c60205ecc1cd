#include "query/pipeline/summary.h"

#include "doc/projection/projection.h"

/* In a contribution, this name with a null stands for a missing value. All others have an empty name. */
static const char missing_name[] = "m";

static struct slice default_spec(struct arena *arena) {
    struct builder spec = builder_document(arena);
    builder_open_document(&spec, "count");
    builder_add(&spec, "$sum", value_int32(1));
    builder_close(&spec);
    return builder_finish(&spec);
}

static const struct path_set *collect_paths(struct summary_field *fields, size_t count, struct arena *arena) {
    enum { PATHS_MIN = 6 };
    size_t path_count = 0;
    for (struct summary_field *field = fields; field < fields + count; field++) {
        const struct expr *input = accumulator_input(field->accumulator);
        field->path = input != NULL ? expr_as_path(input) : NULL;
        path_count += field->path != NULL;
    }
    if (path_count < PATHS_MIN) {
        return NULL;
    }
    struct path_set *paths = ARENA_NEW(arena, struct path_set);
    paths->names.arena = arena;
    for (struct summary_field *field = fields; field < fields + count; field++) {
        if (field->path != NULL) {
            field->slot = path_set_add(paths, field->path);
        }
    }
    return paths;
}

bool summary_parse(struct slice spec, const struct expr_env *env, struct summary *out, struct error *err) {
    enum { ERROR_SECOND_ID = 15948, ERROR_DUPLICATE_OUTPUT = 16406 };
    spec = spec.size > 0 ? spec : default_spec(env->arena);
    size_t count = document_count(spec);
    if (count > PROJECTION_FIELDS_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "a group may have at most %d fields", PROJECTION_FIELDS_MAX);
    }
    struct summary_field *fields = ARENA_ARRAY(env->arena, struct summary_field, count);
    *out = (struct summary){.fields = fields};
    FOR_EACH_FIELD (field, spec) {
        if (slice_is(field.name, "_id")) {
            return error_set(err, ERROR_SECOND_ID, "a group has an _id already, so no accumulator can have that name");
        }
        for (size_t i = 0; i < out->count; i++) {
            if (slice_equal(fields[i].name, field.name)) {
                return error_set(err, ERROR_DUPLICATE_OUTPUT, "a group's field \"%.*s\" is given twice",
                                 SLICE_ARGS(field.name));
            }
        }
        fields[out->count].name = field.name;
        if (!accumulator_parse(field.name, field.value, env, &fields[out->count++].accumulator, err)) {
            return false;
        }
    }
    out->paths = collect_paths(fields, count, env->arena);
    return true;
}

bool summary_parse_group_by(struct parser *parser, struct value spec, int code, const struct expr **out,
                            struct error *err) {
    if (!spec_is_computed(spec)) {
        return error_set(err, code, "%s.groupBy takes a \"$path\" or an operator", parser->name);
    }
    return expr_parse(spec, &parser->scope.env, out, err);
}

enum needs summary_add_needs(const struct summary *summary, const struct expr *id, struct buffer *names) {
    bool known = expr_add_fields_read(id, names);
    for (size_t i = 0; known && i < summary->count; i++) {
        known = accumulator_add_fields_read(summary->fields[i].accumulator, names);
    }
    return known ? NEEDS_NO_MORE : NEEDS_EVERYTHING;
}

static bool add_sized(struct builder *out, struct slice name, struct value value, struct error *err) {
    if (builder_size(out) + value_payload_size(value) > EXPR_VALUE_SIZE_MAX) {
        return error_set(err, ERROR_BSON_OBJECT_TOO_LARGE, "a group's fields take more than %d MiB",
                         EXPR_VALUE_SIZE_MAX / MIB);
    }
    builder_add_field(out, name, value);
    return true;
}

/* One input document, as the accumulators read it. */
struct input {
    struct slice document;
    const struct value *slots; /* What the summary's paths hold there. May be NULL. */
    struct arena *arena;
    struct operation *op;
};

static struct input input_of(const struct summary *summary, struct slice document, struct arena *arena,
                             struct operation *op) {
    return (struct input){document, summary->paths != NULL ? path_set_read(summary->paths, document, arena) : NULL,
                          arena, op};
}

static inline bool read_argument(const struct input *input, const struct summary_field *field, struct value *out,
                                 struct error *err) {
    if (input->slots != NULL && field->path != NULL) {
        *out = input->slots[field->slot];
        return true;
    }
    return accumulator_argument(field->accumulator, input->document, input->arena, input->op, out, err);
}

bool summary_contribution(const struct summary *summary, struct value id, struct slice document, struct arena *arena,
                          struct operation *op, struct slice *out, struct error *err) {
    struct input input = input_of(summary, document, arena, op);
    struct builder contribution = builder_document(arena);
    builder_add(&contribution, "", id);
    for (size_t i = 0; i < summary->count; i++) {
        struct value argument;
        if (!read_argument(&input, &summary->fields[i], &argument, err)) {
            return false;
        }
        if (value_is_missing(argument)) {
            builder_add(&contribution, missing_name, value_null());
        } else if (!add_sized(&contribution, slice_from_text(""), argument, err)) {
            return false;
        }
    }
    *out = builder_finish(&contribution);
    return true;
}

struct value contribution_id(struct slice contribution) {
    return document_at(contribution, 0);
}

bool totals_start(const struct summary *summary, struct value id, struct arena *arena, struct operation *op,
                  struct totals **out, struct error *err) {
    struct totals *totals = *out =
        arena_alloc(arena, sizeof *totals + summary->count * sizeof(struct accumulator_state *));
    totals->id = value_copy(arena, id);
    for (size_t i = 0; i < summary->count; i++) {
        if (!accumulator_start(summary->fields[i].accumulator, totals->id, arena, op, &totals->states[i], err)) {
            return false;
        }
    }
    return true;
}

bool totals_add_document(const struct summary *summary, struct totals *totals, struct slice document,
                         struct arena *scratch, struct operation *op, struct error *err) {
    struct input input = input_of(summary, document, scratch, op);
    for (size_t i = 0; i < summary->count; i++) {
        struct value argument;
        if (!read_argument(&input, &summary->fields[i], &argument, err) ||
            !accumulator_add(totals->states[i], argument, err)) {
            return false;
        }
    }
    return true;
}

bool totals_add_contribution(struct totals *totals, struct slice contribution, struct error *err) {
    struct fields fields = fields_of(contribution);
    struct field field;
    fields_next(&fields, &field); /* The id. */
    for (size_t i = 0; fields_next(&fields, &field); i++) {
        if (!accumulator_add(totals->states[i], field.name.size > 0 ? value_missing() : field.value, err)) {
            return false;
        }
    }
    return true;
}

bool totals_finish(const struct summary *summary, struct totals *totals, struct arena *arena, struct row *out,
                   struct error *err) {
    struct builder document = builder_document(arena);
    builder_add(&document, "_id", totals->id);
    for (size_t i = 0; i < summary->count; i++) {
        struct value result;
        if (!accumulator_finish(totals->states[i], arena, &result, err) ||
            !add_sized(&document, summary->fields[i].name, result, err)) {
            return false;
        }
    }
    *out = row_derived(builder_finish(&document));
    return document_check_computed(out->document, err);
}
