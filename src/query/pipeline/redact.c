/* query/pipeline/redact.c: $redact, which drops documents or parts of them as an expression decides. */
#include "query/pipeline/stage.h"

enum { ERROR_REDACT_RESULT = 17053 };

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
