/* query/pipeline/filter.c: $match and $redact, the stages that drop documents or parts of them. */
#include "doc/projection/projection.h"
#include "query/pipeline/stage.h"

enum { ERROR_MATCH_ARGUMENT = 15959, ERROR_REDACT_RESULT = 17053 };

struct match_stage {
    struct stage base;
    const struct match *match;
};

static bool match_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct match_stage *stage = (struct match_stage *)source;
    for (bool matched = false; !matched;) {
        if (!stage_pull(&stage->base, op, out, err)) {
            return false;
        }
        matched = row_is_end(*out);
        if (!matched && !match_test(stage->match, out->document, &stage->base.scratch, op, &matched, err)) {
            return false;
        }
    }
    return true;
}

/* False if it reads the whole document, or decides by chance and so must run where it stands. */
static bool add_fields_matched(const struct match *match, struct buffer *names) {
    if (match->path.count > 0) {
        field_names_add(names, match->path.parts[0].name);
        return BUFFER_COUNT(names, struct slice) <= PROJECTION_FIELDS_MAX;
    }
    if (match->kind == MATCH_EXPR) {
        return !expr_is_volatile(match->expr) && expr_add_fields_read(match->expr, names);
    }
    for (size_t i = 0; i < match->child_count; i++) {
        if (!add_fields_matched(&match->children[i], names)) {
            return false;
        }
    }
    return match->kind != MATCH_SCHEMA && match->kind != MATCH_SAMPLE;
}

static enum needs match_add_needs(const struct stage *stage, struct buffer *names) {
    return add_fields_matched(((const struct match_stage *)stage)->match, names) ? NEEDS_WHAT_FOLLOWS
                                                                                 : NEEDS_EVERYTHING;
}

bool match_stage_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = match_next, .explain = stage_explain}, .role = ROLE_MATCH, .add_needs = match_add_needs};
    return stage_require_type(parser, NULL, spec, BSON_TYPE_DOCUMENT, ERROR_MATCH_ARGUMENT, err) &&
           match_parse(spec.bytes, &parser->scope.env, &STAGE_ADD(parser, &type, struct match_stage)->match, err);
}

enum verdict { VERDICT_KEEP, VERDICT_PRUNE, VERDICT_DESCEND };

/* The variable that stands for each verdict, and its value. */
static const struct {
    const char *variable;
    const char *text;
} verdicts[] = {{"KEEP", "keep"}, {"PRUNE", "prune"}, {"DESCEND", "descend"}};

struct redact_stage {
    struct stage base;
    const struct expr *expr;
};

struct redaction {
    struct redact_stage *stage;
    struct slice root;
    struct operation *op;
    struct builder out;
    struct error *err;
};

static bool judge(struct redaction *redaction, struct slice document, enum verdict *out) {
    struct arena *scratch = &redaction->stage->base.scratch;
    struct value result;
    if (!expr_evaluate_at(redaction->stage->expr, redaction->root, document, scratch, redaction->op, &result,
                          redaction->err)) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
        if (value_identical(result, value_text(verdicts[i].text))) {
            *out = (enum verdict)i;
            return true;
        }
    }
    return error_set(redaction->err, ERROR_REDACT_RESULT, "$redact must give $$KEEP, $$PRUNE or $$DESCEND, not %s",
                     value_describe(scratch, result));
}

static bool add_redacted_fields(struct redaction *redaction, struct slice container) {
    FOR_EACH_FIELD (field, container) {
        enum verdict verdict = field.value.type == BSON_TYPE_ARRAY ? VERDICT_DESCEND : VERDICT_KEEP;
        if (field.value.type == BSON_TYPE_DOCUMENT && !judge(redaction, field.value.bytes, &verdict)) {
            return false;
        }
        if (verdict == VERDICT_KEEP) {
            builder_add_field(&redaction->out, field.name, field.value);
        } else if (verdict == VERDICT_DESCEND) {
            builder_open_field(&redaction->out, field.name, field.value.type);
            if (!add_redacted_fields(redaction, field.value.bytes)) {
                return false;
            }
            builder_close(&redaction->out);
        }
    }
    return true;
}

static bool redact_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct redaction redaction = {.stage = (struct redact_stage *)source, .op = op, .err = err};
    enum verdict verdict = VERDICT_PRUNE;
    while (verdict == VERDICT_PRUNE) {
        if (!stage_pull(&redaction.stage->base, op, out, err)) {
            return false;
        }
        if (row_is_end(*out)) {
            return true;
        }
        redaction.root = out->document;
        if (!judge(&redaction, out->document, &verdict)) {
            return false;
        }
    }
    if (verdict == VERDICT_DESCEND) {
        redaction.out = builder_document(&redaction.stage->base.scratch);
        if (!add_redacted_fields(&redaction, out->document)) {
            return false;
        }
        out->document = builder_finish(&redaction.out);
    }
    return true;
}

bool redact_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {.source = {.next = redact_next, .explain = stage_explain}};
    struct expr_env env = parser->scope.env;
    for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
        expr_env_define(&env, slice_from_text(verdicts[i].variable), value_text(verdicts[i].text));
    }
    return expr_parse(spec, &env, &STAGE_ADD(parser, &type, struct redact_stage)->expr, err);
}
