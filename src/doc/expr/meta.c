/* $meta, which reads the metadata of the current row (doc/metadata.h). */
#include "doc/expr/node.h"
#include "doc/metadata.h"

/* The one operand is the kind, or METADATA_NONE where rows have no metadata. */
static bool parse_meta(struct parser *parser, struct value spec, struct expr *node) {
    enum metadata_kind kind = METADATA_NONE;
    uint32_t *wanted = parser->env->metadata_wanted;
    if (!metadata_parse(spec, false, &kind, parser->err)) {
        return false;
    }
    parser_set_operand_count(parser, node, 1);
    node->operands[0] = parser_constant(parser, value_int32((int32_t)(wanted != NULL ? kind : METADATA_NONE)));
    if (wanted == NULL) {
        return metadata_check_given(metadata_bit(kind), 0, parser->err);
    }
    *wanted |= metadata_bit(kind);
    return true;
}

static bool apply_meta(const struct call *call) {
    enum metadata_kind kind = (enum metadata_kind)call->args[0].int32;
    const struct operation *op = call->evaluation->op;
    return call_return(call, op == NULL || kind == METADATA_NONE
                                 ? value_missing()
                                 : value_copy(call->arena, metadata_get(op->metadata, kind)));
}

const struct expr_operator expr_meta_operators[] = {
    {"$meta", apply_meta, .flags = OPERATOR_VOLATILE, .parse = parse_meta},
    {0},
};
