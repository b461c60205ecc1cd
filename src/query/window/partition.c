#include "query/window/partition.h"

#include "doc/key.h"
#include "query/window/window.h"

static bool check_key(struct value key, struct error *err) {
    return key.type != BSON_TYPE_ARRAY ||
           error_set(err, ERROR_TYPE_MISMATCH, "partitionBy must not give an array; unwind it first");
}

static struct slice pattern_led_by(struct arena *arena, const struct path *path, struct slice pattern) {
    struct builder out = builder_document(arena);
    builder_add_field(&out, path->text, value_int32(1));
    FOR_EACH_FIELD (field, pattern) {
        if (!slice_equal(field.name, path->text)) {
            builder_add_field(&out, field.name, field.value);
        }
    }
    return builder_finish(&out);
}

bool partitions_parse(struct parser *parser, struct value by, struct value sort_by, struct partitions *out,
                      struct error *err) {
    const struct expr_env *env = &parser->scope.env;
    struct slice pattern = value_is_missing(sort_by) ? document_empty() : sort_by.bytes;
    *out = (struct partitions){.rows = tape_make(scope_sorter_options(&parser->scope)), .end = INT64_MAX};
    if ((!value_is_missing(by) && !expr_parse(by, env, &out->by, err)) ||
        !sort_spec_parse(pattern, env->collation, env->arena, &out->order, err)) {
        return false;
    }
    *env->metadata_wanted |= out->order.metadata;
    struct value constant;
    if (out->by != NULL && expr_as_constant(out->by, &constant)) {
        out->by = NULL;
        if (!check_key(constant, err)) {
            return false;
        }
    }
    const struct path *path = out->by != NULL ? expr_as_path(out->by) : NULL;
    if (path != NULL && out->order.count < SORT_FIELDS_MAX) {
        pattern = pattern_led_by(env->arena, path, pattern);
    } else if (out->by != NULL) {
        out->sorter = sorter_in_arena(env->arena, scope_sorter_options(&parser->scope));
        return true;
    }
    return document_is_empty(pattern) || stage_add_implied(parser, "$sort", sort_parse, pattern, err);
}

void partitions_free(struct partitions *partitions) {
    tape_free(&partitions->rows);
    buffer_free(&partitions->key);
    buffer_free(&partitions->new_key);
}

/* Leaves the key of the row's partition in new_key. */
static bool pull(struct partitions *partitions, struct operation *op, struct row *out, struct error *err) {
    struct value key;
    partitions->new_key.size = 0;
    if (!stage_pull(partitions->stage, op, out, err)) {
        return false;
    }
    if (row_is_end(*out) || partitions->by == NULL) {
        return true;
    }
    if (!expr_evaluate(partitions->by, out->document, &partitions->stage->scratch, op, &key, err) ||
        !check_key(key, err)) {
        return false;
    }
    key_add(&partitions->new_key, value_is_nullish(key) ? value_null() : key, partitions->order.collation);
    return true;
}

static bool sort_input(struct partitions *partitions, struct operation *op, struct error *err) {
    struct buffer *key = &partitions->new_key;
    partitions->is_sorted = true;
    for (struct row row; pull(partitions, op, &row, err);) {
        if (row_is_end(row)) {
            source_pause(partitions->stage->source.input);
            return true;
        }
        if (!sort_key_add_with(&partitions->order, row.document, row.metadata, key, err) ||
            !sorter_add(partitions->sorter, buffer_slice(key), row, err)) {
            return false;
        }
    }
    return false;
}

static bool next_in_order(struct partitions *partitions, struct operation *op, struct slice *key, struct row *out,
                          struct error *err) {
    if (partitions->sorter == NULL) {
        bool ok = pull(partitions, op, out, err);
        *key = buffer_slice(&partitions->new_key);
        return ok;
    }
    if ((!partitions->is_sorted && !sort_input(partitions, op, err)) ||
        !sorter_next(partitions->sorter, op, key, out, err)) {
        return false;
    }
    key->size = row_is_end(*out) ? 0 : key_size(*key, false);
    return true;
}

static bool load_row(struct partitions *partitions, struct operation *op, struct error *err) {
    struct slice key;
    struct row row;
    if (!operation_check(op, err) || !next_in_order(partitions, op, &key, &row, err)) {
        return false;
    }
    if (row_is_end(row)) {
        partitions->is_drained = true;
        partitions->end = partitions->rows.count;
        return true;
    }
    if (!slice_equal(key, buffer_slice(&partitions->key))) {
        buffer_set(&partitions->key, key);
        partitions->end = partitions->rows.count > 0 ? partitions->rows.count : INT64_MAX;
    }
    return tape_add(&partitions->rows, (struct slice){0}, row, err);
}

bool partition_read(struct partitions *partitions, struct tape_head *head, int64_t index, struct operation *op,
                    struct row *out, struct error *err) {
    while (partitions->end == INT64_MAX && index >= partitions->rows.count) {
        if (!load_row(partitions, op, err)) {
            return false;
        }
    }
    struct slice key;
    *out = (struct row){0};
    bool ok = index >= partitions->end || tape_read(&partitions->rows, head, index, &key, out, err);
    op->metadata = out->metadata;
    return ok;
}

bool partition_next(struct partitions *partitions) {
    if (!partitions->is_drained) {
        partitions->end = INT64_MAX;
    }
    return !partitions->is_drained;
}

bool partition_spec_of_fields(const struct parser *parser, struct slice names, struct value *out, struct error *err) {
    struct arena *arena = parser->scope.env.arena;
    struct slice spec = document_empty();
    if (document_count(names) > SORT_FIELDS_MAX - 1) {
        return error_set(err, ERROR_BAD_VALUE, "%s.partitionByFields may name at most %d fields", parser->name,
                         SORT_FIELDS_MAX - 1);
    }
    FOR_EACH_FIELD (name, names) {
        struct path path;
        if (!stage_require_type(parser, "partitionByFields", name.value, BSON_TYPE_UTF8, ERROR_TYPE_MISMATCH, err) ||
            !expr_parse_path(name.value.bytes, arena, &path, err)) {
            return false;
        }
        spec = document_with_path(arena, spec, &path, value_text(arena_format(arena, "$%.*s", SLICE_ARGS(path.text))));
    }
    *out = value_document(spec);
    return true;
}
