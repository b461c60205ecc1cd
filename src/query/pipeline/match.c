/* query/pipeline/match.c: $match. */
#include "doc/match/geo.h"
#include "doc/metadata.h"
#include "query/pipeline/stage.h"

enum { ERROR_MATCH_ARGUMENT = 15959, ERROR_TEXT_NOT_FIRST = 17313 };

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

static enum needs match_add_needs(const struct stage *stage, struct buffer *names) {
    return match_add_fields_read(((const struct match_stage *)stage)->match, names) ? NEEDS_WHAT_FOLLOWS
                                                                                    : NEEDS_EVERYTHING;
}

static bool admit_text(const struct parser *parser, const struct match *match, struct error *err) {
    if (match_find_kind(match, MATCH_TEXT) == NULL) {
        return true;
    }
    scope_offer_metadata(&parser->scope, metadata_bit(METADATA_TEXT_SCORE));
    bool is_first = BUFFER_COUNT(&parser->stages, struct stage *) == 1;
    return (is_first && parser->scope.place != PLACE_FACET) ||
           error_set(err, is_first ? ERROR_METADATA_UNAVAILABLE : ERROR_TEXT_NOT_FIRST,
                     "$match with $text is only allowed as the first pipeline stage, on a collection");
}

bool match_stage_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = match_next, .explain = stage_explain}, .role = ROLE_MATCH, .add_needs = match_add_needs};
    struct match_stage *stage = STAGE_ADD(parser, &type, struct match_stage);
    return stage_require_type(parser, NULL, spec, BSON_TYPE_DOCUMENT, ERROR_MATCH_ARGUMENT, err) &&
           match_parse(spec.bytes, &parser->scope.env, &stage->match, err) && match_refuse_near(stage->match, err) &&
           admit_text(parser, stage->match, err);
}
