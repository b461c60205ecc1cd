#include "query/by_id.h"

#include "base/text.h"
#include "data/read/read.h"
#include "data/write/slide.h"
#include "doc/key.h"
#include "doc/projection/projection.h"

/* Whether {_id: value} means plain equality, and not an operator, a pattern or a mistake. */
static bool is_plain(struct value value) {
    switch (value.type) {
    case BSON_TYPE_DOCUMENT:
        return !value_is_operator(value);
    case BSON_TYPE_ARRAY:
    case BSON_TYPE_REGEX:
    case BSON_TYPE_UNDEFINED:
    case VALUE_MISSING:
        return false;
    default:
        return true;
    }
}

/* Whether the filter may hold an operator that needs an index. Its depth bounds the recursion. */
static bool may_need_index(struct slice filter) {
    FOR_EACH_FIELD (field, filter) {
        if ((field.name.data[0] == '$' && text_lists_word(" $text $near $nearSphere $geoNear ", field.name)) ||
            (value_is_container(field.value) && may_need_index(field.value.bytes))) {
            return true;
        }
    }
    return false;
}

struct by_id by_id_of(const struct schema *schema, struct slice filter, const struct collation *collation,
                      struct arena *arena) {
    struct value id = document_get(filter, "_id");
    if (schema->capped || schema->ids_collide || schema->series != NULL || !is_plain(id) ||
        !collation_equal(collation, schema->collation)) {
        return (struct by_id){0};
    }
    bool is_whole = document_count(filter) == 1;
    if (!is_whole && may_need_index(filter)) {
        return (struct by_id){0};
    }
    struct buffer record = {.arena = arena};
    key_add(&record, id, schema->collation);
    atomic_fetch_add_explicit(&schema->indexes->activity->uses, 1, memory_order_relaxed);
    return (struct by_id){.record = buffer_slice(&record), .is_whole = is_whole};
}

static bool read_one(struct operation *op, struct collection *collection, struct slice record, struct slice *out,
                     struct error *err) {
    struct read read;
    *out = (struct slice){0};
    if (!read_open(op, collection, READ_POINT, &read, err)) {
        return err->code == ERROR_NAMESPACE_NOT_FOUND;
    }
    bool ok = read_record(&read, record, &op->arena, out, err);
    read_close(&read);
    return ok;
}

static bool slide_found(struct operation *op, struct slide slide, struct slice *document, struct error *err) {
    return slide.schema == NULL || document->size == 0 || slide_document(op, slide, &op->arena, document, err);
}

bool by_id_find(struct operation *op, struct collection *collection, struct by_id id, const struct find_spec *spec,
                struct slice *out, struct error *err) {
    struct slide slide = {collection, spec->sliding, .record = id.record};
    if (id.is_whole && spec->projection.size == 0) {
        return read_one(op, collection, id.record, out, err) && slide_found(op, slide, out, err);
    }
    struct expr_env env = spec->env;
    env.arena = &op->arena;
    env.op = op;
    const struct match *filter = NULL;
    const struct projection *projection = NULL;
    if (!match_parse(spec->filter, &env, &filter, err) ||
        !projection_parse_find(spec->projection, filter, &env, &projection, err) ||
        !read_one(op, collection, id.record, out, err)) {
        return false;
    }
    bool matches = out->size > 0;
    if (matches && !id.is_whole && !match_test(filter, *out, &op->arena, op, &matches, err)) {
        return false;
    }
    if (!matches) {
        *out = (struct slice){0};
        return true;
    }
    slide.filter = filter;
    return slide_found(op, slide, out, err) &&
           (projection == NULL || out->size == 0 || projection_apply(projection, *out, &op->arena, op, out, err));
}
