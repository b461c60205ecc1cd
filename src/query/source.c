#include "query/source.h"

#include "data/read/moment.h"

bool source_drop(struct source *source, struct operation *op, int64_t count, int64_t *dropped, struct error *err) {
    *dropped = 0;
    if (count == INT64_MAX) {
        source_expect(source, count);
    }
    if (source->type->drop != NULL) {
        bool ok = count == 0 || source->type->drop(source, op, count, dropped, err);
        source->returned += *dropped;
        return ok;
    }
    for (struct row row; *dropped < count; ++*dropped) {
        if (!operation_check(op, err) || !source_next(source, op, &row, err)) {
            return false;
        }
        if (row_is_end(row)) {
            break;
        }
    }
    return true;
}

void source_pause(struct source *source) {
    struct moment *moment = NULL;
    for (; source != NULL; source = source->input) {
        moment = moment != NULL ? moment : source->moment;
        if (source->type->pause != NULL) {
            source->type->pause(source);
        }
    }
    moment_end(moment);
}

void source_close(struct source *source) {
    struct moment *moment = NULL;
    for (; source != NULL; source = source->input) {
        moment = moment != NULL ? moment : source->moment;
        if (source->type->close != NULL) {
            source->type->close(source);
        }
    }
    moment_end(moment);
}

void source_explain(const struct source *source, bool stats, struct builder *out) {
    if (source->type->explain != NULL) {
        source->type->explain(source, stats, out);
    }
    if (stats) {
        builder_add(out, "nReturned", value_integer(source->returned));
    }
    if (source->input != NULL) {
        builder_open_document(out, "inputStage");
        source_explain(source->input, stats, out);
        builder_close(out);
    }
}

struct array_source {
    struct source base;
    struct fields rest;
};

static bool array_next(struct source *source, UNUSED struct operation *op, struct row *out, UNUSED struct error *err) {
    struct array_source *array = (struct array_source *)source;
    struct field element;
    *out = row_derived(fields_next(&array->rest, &element) ? element.value.bytes : (struct slice){0});
    return true;
}

static void array_explain(UNUSED const struct source *source, UNUSED bool stats, struct builder *out) {
    builder_add(out, "stage", value_text("QUEUED_DATA"));
}

struct source *source_of_array(struct arena *arena, struct slice documents) {
    static const struct source_type type = {.next = array_next, .explain = array_explain};
    struct array_source *array = ARENA_NEW(arena, struct array_source);
    *array = (struct array_source){.base.type = &type, .rest = fields_of(documents)};
    return &array->base;
}

struct counting_source {
    struct source base;
    int64_t count;
    int64_t skipped;
};

static struct source *counting_new(struct arena *arena, const struct source_type *type, struct source *input,
                                   int64_t count) {
    struct counting_source *counting = ARENA_NEW(arena, struct counting_source);
    *counting = (struct counting_source){.base = {.type = type, .input = input}, .count = count};
    return &counting->base;
}

static bool finish_skipping(struct counting_source *skip, struct operation *op, struct error *err) {
    int64_t dropped = 0;
    bool ok = source_drop(skip->base.input, op, skip->count - skip->skipped, &dropped, err);
    skip->skipped += dropped;
    return ok;
}

static bool skip_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct counting_source *skip = (struct counting_source *)source;
    *out = (struct row){0};
    return finish_skipping(skip, op, err) && (skip->skipped < skip->count || source_next(source->input, op, out, err));
}

static bool skip_drop(struct source *source, struct operation *op, int64_t count, int64_t *dropped, struct error *err) {
    struct counting_source *skip = (struct counting_source *)source;
    return finish_skipping(skip, op, err) &&
           (skip->skipped < skip->count || source_drop(source->input, op, count, dropped, err));
}

static void skip_explain(const struct source *source, UNUSED bool stats, struct builder *out) {
    builder_add(out, "stage", value_text("SKIP"));
    builder_add(out, "skipAmount", value_integer(((const struct counting_source *)source)->count));
}

struct source *source_skip(struct arena *arena, struct source *input, int64_t count) {
    static const struct source_type type = {.next = skip_next, .drop = skip_drop, .explain = skip_explain};
    return counting_new(arena, &type, input, count);
}

static bool limit_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    if (source->returned >= ((struct counting_source *)source)->count) {
        *out = (struct row){0};
        return true;
    }
    return source_next(source->input, op, out, err);
}

static bool limit_drop(struct source *source, struct operation *op, int64_t count, int64_t *dropped,
                       struct error *err) {
    int64_t left = ((struct counting_source *)source)->count - source->returned;
    return source_drop(source->input, op, min_int64(count, left), dropped, err);
}

static void limit_explain(const struct source *source, UNUSED bool stats, struct builder *out) {
    builder_add(out, "stage", value_text("LIMIT"));
    builder_add(out, "limitAmount", value_integer(((const struct counting_source *)source)->count));
}

struct source *source_limit(struct arena *arena, struct source *input, int64_t count) {
    static const struct source_type type = {.next = limit_next, .drop = limit_drop, .explain = limit_explain};
    return counting_new(arena, &type, input, count);
}

void source_expect(struct source *source, int64_t count) {
    for (; source != NULL; source = source->input) {
        if (source->type->expect != NULL) {
            source->type->expect(source, count);
        } else if (source->type->next == limit_next) {
            count = min_int64(count, ((struct counting_source *)source)->count - source->returned);
        } else if (count < INT64_MAX && !source->is_stateless && source->type->next != skip_next) {
            return;
        }
    }
}

void source_take_back(struct source *source) {
    for (; source != NULL; source = source->input) {
        if (source->type->next == limit_next) {
            struct counting_source *limit = (struct counting_source *)source;
            limit->count = add_saturating(limit->count, 1);
        } else if (!source->is_stateless && source->type->next != skip_next) {
            return;
        }
    }
}

struct source *source_begin_replay(struct source *source, const struct source_type *leaf_type, bool *is_held) {
    struct source *leaf = source;
    *is_held = false;
    for (; leaf->input != NULL; leaf = leaf->input) {
        bool counts = leaf->type->next == limit_next || leaf->type->next == skip_next;
        if (leaf->type->holds_rows ? *is_held : !leaf->is_stateless && !counts) {
            return NULL;
        }
        *is_held |= leaf->type->holds_rows;
    }
    for (; leaf->type == leaf_type && source != leaf; source = source->input) {
        source->replays = source->type->holds_rows;
        if (source->type->next == limit_next) {
            source->returned--;
        }
    }
    return leaf->type == leaf_type ? leaf : NULL;
}

bool source_pass_replay(struct source *source, struct operation *op, struct row *out, struct error *err) {
    bool replays = source->replays;
    source->replays = false;
    *out = (struct row){0};
    return !replays || source_next(source->input, op, out, err);
}
