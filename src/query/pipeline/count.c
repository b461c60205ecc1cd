/* query/pipeline/count.c: $count. */
#include "base/text.h"
#include "query/pipeline/stage.h"

enum {
    ERROR_COUNT_TYPE = 40156,
    ERROR_COUNT_EMPTY = 40157,
    ERROR_COUNT_DOLLAR = 40158,
    ERROR_COUNT_NUL = 40159,
    ERROR_COUNT_DOT = 40160,
    ERROR_COUNT_ID = 9039800,
};

static bool count_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct stage *stage = (struct stage *)source;
    int64_t count = 0;
    *out = (struct row){0};
    if (!source_drop(source->input, op, INT64_MAX, &count, err)) {
        return false;
    }
    if (count > 0) {
        struct builder result = builder_document(&stage->scratch);
        builder_add_field(&result, stage->spec.bytes, value_integer(count));
        *out = row_derived(builder_finish(&result));
    }
    return true;
}

static enum needs count_add_needs(UNUSED const struct stage *stage, UNUSED struct buffer *names) {
    return NEEDS_NO_MORE;
}

static int count_name_error(struct value spec) {
    if (spec.type != BSON_TYPE_UTF8) {
        return ERROR_COUNT_TYPE;
    }
    struct slice name = spec.bytes;
    return name.size == 0                              ? ERROR_COUNT_EMPTY
           : name.data[0] == '$'                       ? ERROR_COUNT_DOLLAR
           : text_has_nul(name)                        ? ERROR_COUNT_NUL
           : memchr(name.data, '.', name.size) != NULL ? ERROR_COUNT_DOT
           : slice_is(name, "_id")                     ? ERROR_COUNT_ID
                                                       : 0;
}

bool count_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = count_next, .explain = stage_explain}, .summarizes = true, .add_needs = count_add_needs};
    int code = count_name_error(spec);
    if (code != 0) {
        return error_set(err, code, "$count takes a name for its field: not empty, not _id, with no dot or leading $");
    }
    STAGE_ADD(parser, &type, struct stage);
    return true;
}
