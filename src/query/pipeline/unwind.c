/* query/pipeline/unwind.c: $unwind, which gives a document for each element of an array. */
#include "doc/projection/projection.h"
#include "doc/trim.h"
#include "query/pipeline/stage.h"

enum {
    ERROR_UNWIND_ARGUMENT = 15981,
    ERROR_UNWIND_PATH_TYPE = 28808,
    ERROR_UNWIND_PRESERVE_TYPE = 28809,
    ERROR_UNWIND_INDEX_TYPE = 28810,
    ERROR_UNWIND_OPTION = 28811,
    ERROR_UNWIND_PATH_MISSING = 28812,
    ERROR_UNWIND_PATH_PREFIX = 28818,
    ERROR_UNWIND_INDEX_PREFIX = 28822,
};

struct unwind_stage {
    struct stage base;
    struct unwinding unwinding;

    /* The document being unwound and its array, apart, so that an element costs its own size and not the array's.
     * Both are copies, as a pause ends the input's row. */
    struct arena held;
    struct buffer trimmed; /* The document, if later stages read only some fields. */
    struct row row;
    struct fields elements;
    int64_t position;
    /* If the array is a field of the document itself, each row differs from the last only in that field. */
    struct builder head; /* The fields before it. */
    size_t head_size;
    struct slice tail; /* Those after it. */
};

bool unwinding_apply(const struct unwinding *unwinding, struct slice document, struct value element, int64_t position,
                     struct arena *arena, struct slice *out, struct error *err) {
    *out = document_with_path(arena, document, &unwinding->path, element);
    if (unwinding->index_path.count > 0) {
        *out = document_with_path(arena, *out, &unwinding->index_path,
                                  position >= 0 ? value_int64(position) : value_null());
    }
    return document_check_computed(*out, err);
}

static bool is_flat(const struct unwinding *unwinding) {
    return unwinding->path.count == 1 && unwinding->index_path.count == 0;
}

/* The row's document becomes a copy, if trimming has not made it one. */
static void hold_flat(struct unwind_stage *stage, struct row *row) {
    struct slice document = stage->base.kept != NULL ? row->document : arena_copy(&stage->held, row->document);
    struct value array;
    struct slice field = document_locate(document, stage->unwinding.path.parts[0].name, &array);
    const uint8_t *first = fields_of(document).next;
    stage->head = builder_document(&stage->held);
    buffer_add(&stage->head.bytes, slice_of(first, (size_t)(field.data - first)));
    stage->head_size = builder_size(&stage->head);
    stage->tail =
        slice_of(field.data + field.size, (size_t)(document.data + document.size - 1 - field.data) - field.size);
    stage->elements = fields_of(array.bytes);
    row->document = document;
}

static void hold(struct unwind_stage *stage, struct row row, struct slice array) {
    arena_reset(&stage->held);
    if (is_flat(&stage->unwinding)) {
        hold_flat(stage, &row);
    } else {
        row.document = document_with_path(&stage->held, row.document, &stage->unwinding.path, value_null());
        stage->elements = fields_of(arena_copy(&stage->held, array));
    }
    stage->row = row_reshaped(row, row.document, &stage->held);
    stage->position = 0;
}

/* It is neither larger nor deeper than the document that it comes from. */
static struct slice flat_row(struct unwind_stage *stage, struct value element) {
    stage->head.bytes.size = stage->head_size;
    builder_add_field(&stage->head, stage->unwinding.path.parts[0].name, element);
    buffer_add(&stage->head.bytes, stage->tail);
    return builder_finish(&stage->head);
}

static bool unwind_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct unwind_stage *stage = (struct unwind_stage *)source;
    const struct unwinding *unwinding = &stage->unwinding;
    struct arena *scratch = &stage->base.scratch;
    struct field element;
    while (row_is_end(stage->row) || !fields_next(&stage->elements, &element)) {
        stage->row = (struct row){0};
        if (!stage_pull(&stage->base, op, out, err)) {
            return false;
        }
        if (row_is_end(*out)) {
            return true;
        }
        if (stage->base.kept != NULL) {
            out->document = document_trim(out->document, stage->base.kept, &stage->trimmed);
        }
        struct value value = path_get(&unwinding->path, out->document);
        bool is_array = value.type == BSON_TYPE_ARRAY;
        if (is_array && !document_is_empty(value.bytes)) {
            hold(stage, *out, value.bytes);
        } else if (unwinding->preserve || (!is_array && !value_is_nullish(value))) {
            return unwinding_apply(unwinding, out->document, is_array ? value_missing() : value, -1, scratch,
                                   &out->document, err);
        }
    }
    *out = stage->row;
    if (is_flat(unwinding)) {
        out->document = flat_row(stage, element.value);
        return operation_check(op, err);
    }
    arena_reset(scratch);
    return operation_check(op, err) &&
           unwinding_apply(unwinding, out->document, element.value, stage->position++, scratch, &out->document, err);
}

static void unwind_close(struct source *source) {
    arena_free(&((struct unwind_stage *)source)->held);
    buffer_free(&((struct unwind_stage *)source)->trimmed);
}

static enum needs unwind_add_needs(const struct stage *stage, struct buffer *names) {
    field_names_add(names, unwinding_of(stage)->path.parts[0].name);
    return NEEDS_WHAT_FOLLOWS;
}

static bool unwind_keeps(const struct stage *stage, struct slice name) {
    const struct unwinding *unwinding = unwinding_of(stage);
    return !slice_equal(name, unwinding->path.parts[0].name) &&
           (unwinding->index_path.count == 0 || !slice_equal(name, unwinding->index_path.parts[0].name));
}

/* The unwound path crosses only documents, so a path that branches off from it leads to the same values as before. */
static bool unwind_admits(const struct stage *stage, struct field_condition *condition) {
    const struct unwinding *unwinding = unwinding_of(stage);
    if (unwinding->index_path.count > 0) {
        return false;
    }
    for (size_t i = 0; i < min_size(unwinding->path.count - 1, condition->rest_count); i++) {
        if (unwinding->path.parts[i + 1].position >= 0) {
            return false;
        }
        if (!slice_equal(condition->rest[i].name, unwinding->path.parts[i + 1].name)) {
            return true;
        }
    }
    return false;
}

static const struct stage_type unwind_type = {
    .source = {.next = unwind_next, .close = unwind_close, .explain = stage_explain},
    .trims = true,
    .add_needs = unwind_add_needs,
    .keeps = unwind_keeps,
    .admits = unwind_admits,
};

const struct unwinding *unwinding_of(const struct stage *stage) {
    return stage->type == &unwind_type ? &((const struct unwind_stage *)stage)->unwinding : NULL;
}

static bool parse_index_path(struct value name, struct arena *arena, struct path *out, struct error *err) {
    if (value_is_missing(name)) {
        return true;
    }
    if (name.bytes.size == 0 || name.bytes.data[0] == '$') {
        return error_set(err, name.bytes.size == 0 ? ERROR_UNWIND_INDEX_TYPE : ERROR_UNWIND_INDEX_PREFIX,
                         "$unwind.includeArrayIndex takes the name of a field, without a $");
    }
    return expr_parse_path(name.bytes, arena, out, err);
}

bool unwind_parse(struct parser *parser, struct value spec, struct error *err) {
    struct value path = {0};
    struct value preserve = {0};
    struct value index = {0};
    const struct stage_option options[] = {
        {"path", &path, BSON_TYPE_UTF8, ERROR_UNWIND_PATH_TYPE},
        {"preserveNullAndEmptyArrays", &preserve, BSON_TYPE_BOOL, ERROR_UNWIND_PRESERVE_TYPE},
        {"includeArrayIndex", &index, BSON_TYPE_UTF8, ERROR_UNWIND_INDEX_TYPE},
        {0},
    };
    if (spec.type == BSON_TYPE_UTF8) {
        path = spec;
    } else if (!stage_read_options(parser, spec, options, ERROR_UNWIND_ARGUMENT, ERROR_UNWIND_OPTION, err)) {
        return false;
    }
    if (path.bytes.size == 0 || path.bytes.data[0] != '$') {
        return error_set(err, path.bytes.size == 0 ? ERROR_UNWIND_PATH_MISSING : ERROR_UNWIND_PATH_PREFIX,
                         "$unwind needs a path that starts with $, such as \"$tags\"");
    }
    struct unwind_stage *stage = STAGE_ADD(parser, &unwind_type, struct unwind_stage);
    stage->unwinding.preserve = value_is_true(preserve);
    return expr_parse_path(slice_after(path.bytes, 1), stage->base.arena, &stage->unwinding.path, err) &&
           parse_index_path(index, stage->base.arena, &stage->unwinding.index_path, err);
}
