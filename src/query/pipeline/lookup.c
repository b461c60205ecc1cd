/* query/pipeline/lookup.c: $lookup. For each document it plans a query on the other collection, with the document's
 * values as constants, so it uses whatever index a find would. If there is none, it holds that collection in memory. */
#include "doc/projection/projection.h"
#include "query/pipeline/bindings.h"
#include "query/pipeline/join.h"
#include "query/pipeline/join_prefix.h"
#include "query/pipeline/join_table.h"
#include "query/pipeline/stage.h"

enum { ERROR_LOOKUP_TOO_LARGE = 4568 };
enum { NARROWING_BYTES_MAX = 1024 }; /* Of a filter that is parsed again for each document. */

struct lookup_stage {
    struct stage base;
    struct scope scope;
    const char *from; /* NULL if the stages start with $documents. */
    struct path as;
    struct path local; /* Its count is 0 if there is none, like the next. */
    struct path foreign;
    struct bindings bindings;

    struct arena query; /* Holds `matches`, and a copy of the document they are for. */
    struct source *matches;

    bool repeatable; /* Nothing but the filter decides a result, so it may be remembered. */
    struct join_memory memory;
    struct join_prefix prefix;

    struct join_table table;
    bool table_is_stale; /* From an earlier batch, and kept only for `matches`. */

    const struct unwinding *unwinding; /* Of an absorbed $unwind, or NULL. */
    struct row row;
    /* With that, only a result of at most one match is remembered, since a pause may come between two. */
    bool may_remember;
    struct slice filter;
    struct builder only_match; /* An array. */
};

/* What one document asks of the other collection. It lives in the `query` arena. */
struct question {
    struct slice document;
    struct join_question asked; /* The values of the local field, if there is one. */
};

static struct question question_of(struct lookup_stage *lookup, struct slice document) {
    struct question question = {.document = document};
    if (lookup->local.count == 0) {
        return question;
    }
    struct buffer values = {.arena = &lookup->query};
    join_add_values(&lookup->local, document, &values);
    if (values.size == 0) {
        *BUFFER_PUSH(&values, struct value) = value_null();
    }
    question.asked.values = BUFFER_ITEMS(&values, struct value);
    question.asked.count = BUFFER_COUNT(&values, struct value);
    question.asked.filter = join_filter(&lookup->foreign, question.asked.values, question.asked.count, &lookup->query);
    return question;
}

static bool open_matches(struct lookup_stage *lookup, struct question question, struct operation *op,
                         struct error *err) {
    size_t stage_count = 0;
    struct scope scope = scope_reenter(&lookup->scope, &lookup->query, op, &stage_count);
    return bindings_define(lookup->bindings, question.document, &scope.env, err) &&
           join_prefix_ask(&lookup->prefix, &scope, lookup->from, &lookup->matches, err) &&
           (lookup->matches != NULL || join_table_ask(&lookup->table, &scope, question.asked, &lookup->matches, err));
}

static void close_matches(struct lookup_stage *lookup) {
    source_close(lookup->matches);
    lookup->matches = NULL;
    arena_reset(&lookup->query);
    if (lookup->table_is_stale) {
        join_table_unload(&lookup->table);
        lookup->table_is_stale = false;
    }
}

static void forget_results(struct lookup_stage *lookup) {
    join_forget(&lookup->memory);
    join_prefix_forget(&lookup->prefix);
}

/* *out is a BSON array. */
static bool collect(struct lookup_stage *lookup, struct slice document, struct operation *op, struct slice *out,
                    struct error *err) {
    struct question question = question_of(lookup, document);
    *out = join_recall(&lookup->memory, question.asked.filter);
    if (out->size > 0) {
        return true;
    }
    struct builder array = builder_array(&lookup->base.scratch);
    if (!open_matches(lookup, question, op, err) ||
        !stage_collect(&lookup->base, lookup->matches, op, ERROR_LOOKUP_TOO_LARGE, &array, err)) {
        return false;
    }
    *out = builder_finish(&array);
    if (lookup->repeatable) {
        join_remember(&lookup->memory, question.asked.filter, *out);
    }
    return true;
}

static bool next_joined(struct lookup_stage *lookup, struct operation *op, struct row *out, struct error *err) {
    struct slice array;
    if (!stage_pull(&lookup->base, op, out, err)) {
        return false;
    }
    if (row_is_end(*out)) {
        return true;
    }
    if (!collect(lookup, out->document, op, &array, err)) {
        return false;
    }
    close_matches(lookup);
    out->document = document_with_path(&lookup->base.scratch, out->document, &lookup->as, value_array(array));
    return document_check_computed(out->document, err);
}

/* At the end of the input, lookup->matches stays NULL. */
static bool open_next_matches(struct lookup_stage *lookup, struct operation *op, struct error *err) {
    struct row row;
    if (!stage_pull(&lookup->base, op, &row, err)) {
        return false;
    }
    if (row_is_end(row)) {
        return true;
    }
    struct slice document = arena_copy(&lookup->query, row.document);
    lookup->row =
        row_reshaped(row, document_with_path(&lookup->query, document, &lookup->as, value_null()), &lookup->query);
    struct question question = question_of(lookup, document);
    struct slice known = join_recall(&lookup->memory, question.asked.filter);
    lookup->may_remember = known.size == 0 && lookup->repeatable;
    if (known.size > 0) {
        lookup->matches = source_of_array(&lookup->query, arena_copy(&lookup->query, known));
        return true;
    }
    lookup->filter = question.asked.filter;
    lookup->only_match = builder_array(&lookup->query);
    return open_matches(lookup, question, op, err);
}

static void note_match(struct lookup_stage *lookup, struct row match) {
    lookup->may_remember &= lookup->matches->returned <= 1;
    if (lookup->may_remember && row_is_end(match)) {
        join_remember(&lookup->memory, lookup->filter, builder_finish(&lookup->only_match));
    } else if (lookup->may_remember) {
        builder_push(&lookup->only_match, value_document(match.document));
    }
}

/* Gives the matches one by one, so there is no limit on how many one document has. */
static bool next_unwound(struct lookup_stage *lookup, struct operation *op, struct row *out, struct error *err) {
    struct arena *scratch = &lookup->base.scratch;
    for (;; close_matches(lookup)) {
        struct row match;
        *out = (struct row){0};
        if (lookup->matches == NULL && !open_next_matches(lookup, op, err)) {
            return false;
        }
        if (lookup->matches == NULL) {
            return true;
        }
        if (!source_next(lookup->matches, op, &match, err)) {
            return false;
        }
        note_match(lookup, match);
        arena_reset(scratch);
        *out = lookup->row;
        if (!row_is_end(match)) {
            return unwinding_apply(lookup->unwinding, out->document, value_document(match.document),
                                   lookup->matches->returned - 1, scratch, &out->document, err);
        }
        if (lookup->matches->returned == 0 && lookup->unwinding->preserve) {
            *out = row_reshaped(*out, out->document, scratch); /* close_matches() frees lookup->row. */
            bool ok =
                unwinding_apply(lookup->unwinding, out->document, value_missing(), -1, scratch, &out->document, err);
            close_matches(lookup);
            return ok;
        }
    }
}

static bool lookup_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct lookup_stage *lookup = (struct lookup_stage *)source;
    return lookup->unwinding != NULL ? next_unwound(lookup, op, out, err) : next_joined(lookup, op, out, err);
}

static void lookup_pause(struct source *source) {
    struct lookup_stage *lookup = (struct lookup_stage *)source;
    source_pause(lookup->matches);
    lookup->table_is_stale = true;
    lookup->may_remember = false;
    if (lookup->matches == NULL) {
        close_matches(lookup);
    }
    forget_results(lookup);
}

static void lookup_close(struct source *source) {
    struct lookup_stage *lookup = (struct lookup_stage *)source;
    close_matches(lookup);
    join_table_unload(&lookup->table);
    arena_free(&lookup->query);
    forget_results(lookup);
}

static enum needs lookup_add_needs(const struct stage *stage, struct buffer *names) {
    const struct lookup_stage *lookup = (const struct lookup_stage *)stage;
    if (lookup->local.count > 0) {
        field_names_add(names, lookup->local.parts[0].name);
    }
    return bindings_add_fields_read(lookup->bindings, names) ? NEEDS_WHAT_FOLLOWS : NEEDS_EVERYTHING;
}

static bool lookup_keeps(const struct stage *stage, struct slice name) {
    return !slice_equal(name, ((const struct lookup_stage *)stage)->as.parts[0].name);
}

/* Pushes a filter for each condition on a path that starts with `prefix`, without that. */
static void push_conditions_under(struct slice prefix, struct slice filter, struct builder *array) {
    FOR_EACH_FIELD (field, filter) {
        if (slice_is(field.name, "$and")) {
            FOR_EACH_FIELD (branch, field.value.bytes) {
                push_conditions_under(prefix, branch.value.bytes, array);
            }
        } else if (slice_starts_with(field.name, prefix) && field.name.size > prefix.size &&
                   field.name.data[prefix.size] != '$') {
            builder_open_document(array, NULL);
            builder_add_field(array, slice_after(field.name, prefix.size), field.value);
            builder_close(array);
        }
    }
}

/* Hands the other collection's planner what a $match after the $unwind asks of each match. */
static void narrow(struct lookup_stage *lookup, struct slice filter) {
    struct arena *arena = lookup->base.arena;
    struct builder conditions = builder_array(arena);
    push_conditions_under(slice_from_text(arena_format(arena, "%.*s.", SLICE_ARGS(lookup->as.text))), filter,
                          &conditions);
    struct value all = builder_finish_value(&conditions);
    if (document_is_empty(all.bytes)) {
        return;
    }
    struct builder stages = builder_array(arena);
    builder_add_all(&stages, lookup->table.stages);
    builder_open_document(&stages, NULL);
    builder_add(&stages, "$match", value_document(document_with(arena, document_empty(), "$and", all)));
    builder_close(&stages);
    lookup->table.narrowed = builder_finish(&stages);
}

static bool lookup_absorb(struct stage *stage, const struct stage *following) {
    struct lookup_stage *lookup = (struct lookup_stage *)stage;
    if (lookup->unwinding != NULL && !lookup->unwinding->preserve && lookup->unwinding->index_path.count == 0 &&
        following->type->role == ROLE_MATCH && following->spec.bytes.size <= NARROWING_BYTES_MAX) {
        narrow(lookup, following->spec.bytes);
    }
    const struct unwinding *unwinding = unwinding_of(following);
    if (lookup->unwinding != NULL || unwinding == NULL || !slice_equal(unwinding->path.text, lookup->as.text)) {
        return false;
    }
    lookup->unwinding = unwinding;
    stage->source.is_stateless = false;
    stage->spec = value_document(document_with(stage->arena, stage->spec.bytes, "unwinding", following->spec));
    return true;
}

struct lookup_options {
    struct value from, as, local, foreign, let, stages;
};

static bool read_options(struct parser *parser, struct value spec, struct lookup_options *out, struct error *err) {
    const struct stage_option options[] = {
        {"from", &out->from},
        {"as", &out->as, BSON_TYPE_UTF8},
        {"localField", &out->local, BSON_TYPE_UTF8},
        {"foreignField", &out->foreign, BSON_TYPE_UTF8},
        {"let", &out->let, BSON_TYPE_DOCUMENT},
        {"pipeline", &out->stages, BSON_TYPE_ARRAY},
        {0},
    };
    if (!stage_read_options(parser, spec, options, ERROR_FAILED_TO_PARSE, ERROR_IDL_UNKNOWN_FIELD, err)) {
        return false;
    }
    if (value_is_missing(out->as)) {
        return error_set(err, ERROR_IDL_FAILED_TO_PARSE, "$lookup needs \"as\", the field for its result");
    }
    bool has_fields = out->local.bytes.size > 0;
    if (has_fields != (out->foreign.bytes.size > 0) ||
        (value_is_missing(out->stages) && (!has_fields || !value_is_missing(out->let)))) {
        return error_set(err, ERROR_FAILED_TO_PARSE,
                         "$lookup needs localField with foreignField, a pipeline, or all three; let needs a pipeline");
    }
    return true;
}

bool lookup_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = lookup_next, .pause = lookup_pause, .close = lookup_close, .explain = stage_explain},
        .joins = true,
        .add_needs = lookup_add_needs,
        .keeps = lookup_keeps,
        .absorb = lookup_absorb,
    };
    struct lookup_options options = {0};
    if (!read_options(parser, spec, &options, err)) {
        return false;
    }
    struct lookup_stage *lookup = STAGE_ADD(parser, &type, struct lookup_stage);
    struct arena *arena = lookup->base.arena;
    lookup->base.source.is_stateless = true;
    lookup->scope = parser->scope;
    struct slice stages = options.stages.bytes;
    if ((!value_is_missing(options.from) &&
         !stage_read_collection(parser, options.from, ERROR_FAILED_TO_PARSE, &lookup->from, err)) ||
        !expr_parse_path(options.as.bytes, arena, &lookup->as, err) ||
        (options.local.bytes.size > 0 && (!expr_parse_path(options.local.bytes, arena, &lookup->local, err) ||
                                          !expr_parse_path(options.foreign.bytes, arena, &lookup->foreign, err))) ||
        !bindings_parse(options.let.bytes, &parser->scope.env, &lookup->bindings, err)) {
        return false;
    }
    struct scope checking = parser->scope;
    bool is_random = false;
    bindings_declare(lookup->bindings, &checking.env);
    if (!scope_check_nested(&checking, lookup->from, stages, &is_random, err)) {
        return false;
    }
    lookup->repeatable = lookup->bindings.count == 0 && !is_random;
    bool may_use_table = document_is_empty(stages) && lookup->local.count > 0 && !is_random;
    lookup->table = (struct join_table){lookup->from, stages, &lookup->foreign, parser->scope.env.collation,
                                        may_use_table ? TABLE_UNDECIDED : TABLE_UNUSED};
    if (lookup->local.count == 0 && !is_random) {
        lookup->prefix = join_prefix_of(stages, lookup->bindings, arena);
    }
    return true;
}
