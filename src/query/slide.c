#include "query/slide.h"

#include "data/write/slide.h"

/* Whether the condition is an equality or a list of values. Null is no key of a sparse index, in which any number of
 * documents may lack the field. */
static bool names_keys(const struct index *index, const struct match *condition) {
    if (condition->kind == MATCH_EQ) {
        return !index->sparse || !value_is_nullish(condition->operand);
    }
    bool names = condition->kind == MATCH_IN && condition->child_count == 0;
    for (size_t i = 0; names && index->sparse && i < condition->value_count; i++) {
        names = !value_is_nullish(condition->values[i]);
    }
    return names;
}

/* Whether some condition of the filter names the path's keys. Inside $elemMatch, the first `depth` parts of the path
 * lead to the element. */
static bool pins(const struct index *index, const struct path *path, size_t depth, const struct match *filter) {
    struct slice rest = slice_after(path->text, (size_t)(path->parts[depth].name.data - path->text.data));
    struct match_list conditions = match_conditions(filter);
    for (const struct match *each = conditions.items; each < conditions.items + conditions.count; each++) {
        struct slice text = each->path.text;
        if (each->path.count == 0 || !slice_starts_with(rest, text)) {
            continue;
        }
        if (text.size == rest.size ? names_keys(index, each)
                                   : each->kind == MATCH_ELEMENT_DOCUMENT && rest.data[text.size] == '.' &&
                                         pins(index, path, depth + each->path.count, each->children)) {
            return true;
        }
    }
    return false;
}

const struct index *slide_key_of(const struct schema *schema, const struct match *filter) {
    const struct index *found = NULL;
    for (const struct index *index = schema->indexes; index < schema->indexes + schema->index_count; index++) {
        bool is_key = index->unique && index->state == INDEX_READY;
        for (size_t i = 0; is_key && i < index->field_count; i++) {
            is_key = pins(index, &index->fields[i].path, 0, filter);
        }
        found = is_key && (found == NULL || found->filter != NULL) ? index : found;
    }
    return found;
}

struct slide_source {
    struct source base;
    struct slide slide;
    const struct match *within; /* The filter of a partial index, outside which its keys are not unique; or NULL. */
    struct arena scratch;
};

static bool slide_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct slide_source *self = (struct slide_source *)source;
    while (source_next(source->input, op, out, err)) {
        bool slides = !row_is_end(*out);
        arena_reset(&self->scratch);
        if (slides && self->within != NULL &&
            !match_test(self->within, out->document, &self->scratch, op, &slides, err)) {
            return false;
        }
        self->slide.record = out->record;
        if (slides && !slide_document(op, self->slide, &self->scratch, &out->document, err)) {
            return false;
        }
        if (!slides || !row_is_end(*out)) {
            return true;
        }
        source_take_back(source->input);
    }
    return false;
}

static void slide_release(struct source *source) {
    arena_free(&((struct slide_source *)source)->scratch);
}

struct source *source_slide(struct arena *arena, struct source *input, struct collection *collection,
                            const struct query *query, const struct index *key) {
    static const struct source_type type = {.next = slide_next, .pause = slide_release, .close = slide_release};
    struct slide_source *self = ARENA_NEW(arena, struct slide_source);
    *self = (struct slide_source){.base = {.type = &type, .input = input, .is_stateless = true},
                                  .slide = {collection, query->schema, query->filter},
                                  .within = key->filter};
    return &self->base;
}
