/* What a planner may ask about a tree. */
#include "doc/expr/node.h"

bool expr_as_constant(const struct expr *expr, struct value *out) {
    *out = expr->constant;
    return expr->kind == EXPR_CONSTANT;
}

static bool reads_document(const struct expr *expr) {
    return expr->kind == EXPR_ROOT || expr->kind == EXPR_CURRENT;
}

const struct path *expr_as_path(const struct expr *expr) {
    return reads_document(expr) && expr->path.count > 0 ? &expr->path : NULL;
}

const char *expr_operator_name(const struct expr *expr) {
    return expr->kind == EXPR_OPERATOR && expr_name(expr)[0] == '$' ? expr_name(expr) : NULL;
}

size_t expr_operand_count(const struct expr *expr) {
    return expr->count;
}

const struct expr *expr_operand(const struct expr *expr, size_t position) {
    static const struct expr left_out = {.kind = EXPR_CONSTANT};
    ASSERT(position < expr->count);
    return expr->operands[position] != NULL ? expr->operands[position] : &left_out;
}

bool expr_is_volatile(const struct expr *expr) {
    if (expr->kind == EXPR_NOW || (expr->kind == EXPR_OPERATOR && (expr->row->flags & OPERATOR_VOLATILE))) {
        return true;
    }
    for (size_t i = 0; i < expr->count; i++) {
        if (expr->operands[i] != NULL && expr_is_volatile(expr->operands[i])) {
            return true;
        }
    }
    return false;
}

/* Past this many names, reading the whole document is no worse, and searching the list would be. */
enum { FIELDS_READ_MAX = 256 };

void field_names_add(struct buffer *names, struct slice name) {
    for (size_t i = 0; i < BUFFER_COUNT(names, struct slice); i++) {
        if (slice_equal(BUFFER_ITEMS(names, struct slice)[i], name)) {
            return;
        }
    }
    *BUFFER_PUSH(names, struct slice) = name;
}

bool expr_add_fields_read(const struct expr *expr, struct buffer *names) {
    if (reads_document(expr)) {
        if (expr->path.count > 0) {
            field_names_add(names, expr->path.parts[0].name);
        }
        return expr->path.count > 0 && BUFFER_COUNT(names, struct slice) <= FIELDS_READ_MAX;
    }
    for (size_t i = 0; i < expr->count; i++) {
        if (expr->operands[i] != NULL && !expr_add_fields_read(expr->operands[i], names)) {
            return false;
        }
    }
    return true;
}
