/* Builds the inner nodes of a filter in their simplest form. */
#include "doc/builder.h"
#include "doc/match/parser.h"
#include "doc/match/value_set.h"

void match_note_clause(const struct match_parser *parser, const struct match_clause *clause, struct match *node) {
    if (!parser->verbatim) {
        return;
    }
    struct builder source = builder_document(parser->env->arena);
    if (clause->path.count > 0) {
        builder_open_field(&source, clause->path.text, BSON_TYPE_DOCUMENT);
    }
    builder_add(&source, clause->op->name, clause->argument);
    if (clause->op->kind == MATCH_REGEX) {
        builder_add(&source, "$options", document_get(clause->siblings, "$options"));
    }
    if (clause->path.count > 0) {
        builder_close(&source);
    }
    node->name = clause->op->name;
    node->source = builder_finish(&source);
}

void match_note_literal(const struct match_parser *parser, struct match *node) {
    if (parser->verbatim) {
        struct builder source = builder_document(parser->env->arena);
        builder_add_field(&source, node->path.text, node->operand);
        node->name = node->kind == MATCH_REGEX ? "$regex" : "$eq";
        node->source = builder_finish(&source);
    }
}

void match_adopt(const struct match_parser *parser, struct match *parent, struct match child) {
    struct match *copy = arena_alloc(parser->env->arena, sizeof *copy);
    *copy = child;
    parent->children = copy;
    parent->child_count = 1;
}

struct match match_negate(const struct match_parser *parser, struct match node) {
    if (!parser->verbatim && (node.kind == MATCH_TRUE || node.kind == MATCH_FALSE)) {
        return (struct match){.kind = node.kind == MATCH_TRUE ? MATCH_FALSE : MATCH_TRUE};
    }
    struct match negation = {.kind = MATCH_NOT};
    match_adopt(parser, &negation, node);
    return negation;
}

void match_fill_in(const struct match_parser *parser, struct match *node, struct buffer values, struct buffer regexes) {
    node->values = BUFFER_ITEMS(&values, struct value);
    node->value_count =
        value_set_sort(BUFFER_ITEMS(&values, struct value), BUFFER_COUNT(&values, struct value), node->collation);
    node->children = BUFFER_ITEMS(&regexes, struct match);
    node->child_count = BUFFER_COUNT(&regexes, struct match);
    if (parser->verbatim || node->value_count + node->child_count > 1) {
        return;
    }
    if (node->value_count == 1) {
        *node = (struct match){MATCH_EQ, node->path, node->values[0], node->collation};
    } else {
        *node = node->child_count == 1 ? node->children[0] : (struct match){.kind = MATCH_FALSE};
    }
}

static bool are_equalities_on_one_path(const struct match *nodes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (nodes[i].kind != MATCH_EQ || nodes[i].operand.type == BSON_TYPE_REGEX ||
            !slice_equal(nodes[i].path.text, nodes[0].path.text)) {
            return false;
        }
    }
    return true;
}

/* An $in is searched by bisection, gives the positional `$` a position, and needs one index scan. */
static struct match equalities_as_in(const struct match_parser *parser, const struct match *nodes, size_t count) {
    struct buffer values = {.arena = parser->env->arena};
    for (size_t i = 0; i < count; i++) {
        *BUFFER_PUSH(&values, struct value) = nodes[i].operand;
    }
    struct match in = {.kind = MATCH_IN, .path = nodes[0].path, .collation = nodes[0].collation};
    match_fill_in(parser, &in, values, (struct buffer){0});
    return in;
}

static struct match parent_of(enum match_kind kind, struct buffer nodes) {
    return (struct match){.kind = kind,
                          .children = BUFFER_ITEMS(&nodes, struct match),
                          .child_count = BUFFER_COUNT(&nodes, struct match)};
}

/* The AND or OR of the nodes. */
static struct match simplify(const struct match_parser *parser, enum match_kind kind, struct buffer nodes) {
    enum match_kind neutral = kind == MATCH_AND ? MATCH_TRUE : MATCH_FALSE;
    enum match_kind decisive = kind == MATCH_AND ? MATCH_FALSE : MATCH_TRUE;
    struct buffer kept = {.arena = parser->env->arena};
    buffer_reserve(&kept, nodes.size);
    for (size_t i = 0; i < BUFFER_COUNT(&nodes, struct match); i++) {
        const struct match *node = &BUFFER_ITEMS(&nodes, struct match)[i];
        if (node->kind == decisive) {
            return *node;
        }
        if (node->kind == kind) {
            buffer_add(&kept, slice_of(node->children, node->child_count * sizeof *node));
        } else if (node->kind != neutral) {
            *BUFFER_PUSH(&kept, struct match) = *node;
        }
    }
    struct match parent = parent_of(kind, kept);
    if (parent.child_count < 2) {
        return parent.child_count == 1 ? parent.children[0] : (struct match){.kind = neutral};
    }
    if (kind == MATCH_OR && are_equalities_on_one_path(parent.children, parent.child_count)) {
        return equalities_as_in(parser, parent.children, parent.child_count);
    }
    return parent;
}

struct match match_combine(const struct match_parser *parser, enum match_kind kind, struct buffer nodes) {
    return parser->verbatim || kind == MATCH_NOR ? parent_of(kind, nodes) : simplify(parser, kind, nodes);
}

struct match match_conjoin(const struct match_parser *parser, struct buffer nodes) {
    return BUFFER_COUNT(&nodes, struct match) == 1 ? *BUFFER_ITEMS(&nodes, struct match)
                                                   : match_combine(parser, MATCH_AND, nodes);
}

const struct match *match_find_kind(const struct match *match, enum match_kind kind) {
    const struct match *found = match->kind == kind ? match : NULL;
    for (size_t i = 0; found == NULL && i < match->child_count; i++) {
        found = match_find_kind(&match->children[i], kind);
    }
    return found;
}

bool match_add_fields_read(const struct match *match, struct buffer *names) {
    if (match->path.count > 0) {
        field_names_add(names, match->path.parts[0].name);
        return BUFFER_COUNT(names, struct slice) <= MATCH_FIELDS_READ_MAX;
    }
    if (match->kind == MATCH_EXPR) {
        return !expr_is_volatile(match->expr) && expr_add_fields_read(match->expr, names);
    }
    for (size_t i = 0; i < match->child_count; i++) {
        if (!match_add_fields_read(&match->children[i], names)) {
            return false;
        }
    }
    return match->kind != MATCH_SCHEMA && match->kind != MATCH_SAMPLE && match->kind != MATCH_TEXT;
}
