#include "query/pipeline/join_prefix.h"

#include "base/text.h"
#include "query/pipeline/join.h"

/* It searches the bytes, so a string that spells the text counts too. */
static bool mentions(struct slice bson, const char *text) {
    return memmem(bson.data, bson.size, text, strlen(text)) != NULL;
}

static bool uses_variables(struct slice stage, struct bindings bindings) {
    const uint8_t *end = stage.data + stage.size;
    for (const uint8_t *at = stage.data; (at = memmem(at, (size_t)(end - at), "$$", 2)) != NULL; at++) {
        for (size_t i = 0; i < bindings.count; i++) {
            if (slice_starts_with(slice_of(at + 2, (size_t)(end - at) - 2), bindings.items[i].name)) {
                return true;
            }
        }
    }
    return false;
}

/* A later filter or limit may spare most of the scan, unless the prefix has to read all anyway. Kept rows have no
 * metadata. */
struct join_prefix join_prefix_of(struct slice stages, struct bindings bindings, struct arena *arena) {
    struct builder first = builder_array(arena);
    struct builder rest = builder_array(arena);
    bool has_first = false;
    bool has_rest = false;
    bool reads_all = false;
    bool may_spare = false;
    FOR_EACH_FIELD (stage, stages) {
        struct slice name = value_first_field(stage.value).name;
        has_rest = has_rest || uses_variables(stage.value.bytes, bindings);
        has_first |= !has_rest;
        reads_all |= !has_rest && text_lists_word(" $group $count $sortByCount $bucket $bucketAuto $facet ", name);
        may_spare |= has_rest && text_lists_word(" $match $limit $sample ", name);
        builder_push(has_rest ? &rest : &first, stage.value);
    }
    struct join_prefix prefix = {builder_finish(&first), builder_finish(&rest)};
    bool is_worthwhile =
        has_first && (reads_all || !may_spare) && !mentions(prefix.rest, "$meta") && !mentions(prefix.rest, "$score");
    return is_worthwhile ? prefix : (struct join_prefix){0};
}

/* If the rows are too many, it gives the prefix up. */
static bool load(struct join_prefix *prefix, const struct scope *scope, const char *from, struct error *err) {
    struct builder rows = builder_array(&prefix->arena);
    struct source *source = NULL;
    struct row row;
    bool ok = scope_open_nested(scope, PLACE_LOOKUP, from, (struct slice){0}, prefix->stages, &source, err);
    while (ok && builder_size(&rows) <= JOIN_MEMORY_MAX && (ok = source_next(source, scope->env.op, &row, err)) &&
           !row_is_end(row)) {
        builder_push(&rows, value_document(row.document));
    }
    source_close(source);
    if (ok && builder_size(&rows) <= JOIN_MEMORY_MAX) {
        prefix->rows = builder_finish(&rows);
    } else {
        join_prefix_forget(prefix);
        prefix->stages = (struct slice){0};
    }
    return ok;
}

bool join_prefix_ask(struct join_prefix *prefix, const struct scope *scope, const char *from, struct source **out,
                     struct error *err) {
    *out = NULL;
    if (prefix->stages.size > 0 && prefix->was_asked && prefix->rows.size == 0 && !load(prefix, scope, from, err)) {
        return false;
    }
    prefix->was_asked = true;
    /* The rows are copied because a pause may come while they are being read. */
    return prefix->rows.size == 0 ||
           scope_open_on_array(scope, arena_copy(scope->env.arena, prefix->rows), prefix->rest, out, err);
}

void join_prefix_forget(struct join_prefix *prefix) {
    arena_free(&prefix->arena);
    prefix->rows = (struct slice){0};
    prefix->was_asked = false;
}
