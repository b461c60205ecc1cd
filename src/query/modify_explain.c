/* query/modify_explain.c: counts what an update or delete would do, for explain. */
#include "query/statement.h"

struct explained_write {
    struct source base;
    struct statement statement;
    int64_t matched;
    int64_t modified;
};

static bool explained_write_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct explained_write *self = (struct explained_write *)source;
    struct arena scratch = {0};
    struct write_decision decision = {0};
    bool ok = true;
    while ((ok = source_next(source->input, op, out, err)) && !row_is_end(*out) &&
           (ok = statement_decide(&self->statement, out->document, &scratch, &decision, err))) {
        self->matched++;
        self->modified +=
            decision.action == WRITE_REPLACE && (decision.touched || !slice_equal(decision.document, out->document));
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    return ok;
}

static void explained_write_explain(const struct source *source, bool stats, struct builder *out) {
    const struct explained_write *self = (const struct explained_write *)source;
    bool deletes = value_is_missing(self->statement.spec->update);
    builder_add(out, "stage", value_text(deletes ? "DELETE" : "UPDATE"));
    if (stats) {
        builder_add(out, deletes ? "nWouldDelete" : "nMatched", value_integer(self->matched));
    }
    if (stats && !deletes) {
        builder_add(out, "nWouldModify", value_integer(self->modified));
        builder_add(out, "nWouldUpsert", value_integer(self->statement.spec->upsert && self->matched == 0));
    }
}

bool modify_explain(struct operation *op, struct target *target, const struct modify_spec *spec, struct arena *arena,
                    struct source **out, struct error *err) {
    static const struct source_type type = {.next = explained_write_next, .explain = explained_write_explain};
    struct explained_write *self = ARENA_NEW(arena, struct explained_write);
    self->base.type = &type;
    if (!statement_parse(op, target, spec, arena, &self->statement, err) ||
        !statement_find(&self->statement, target, true, arena, &self->base.input, err)) {
        return false;
    }
    *out = &self->base;
    return true;
}
