/* doc/projection/tree.h: a parsed projection, shared by the parser and by what applies it. */
#pragma once

#include "base/key_table.h"
#include "doc/projection/projection.h"

enum projection_mode {
    MODE_UNDECIDED, /* Only while parsing. */
    MODE_INCLUSION,
    MODE_EXCLUSION,
    MODE_ADDITION,
};

enum node_kind {
    NODE_NESTED,
    NODE_INCLUDED,
    NODE_EXCLUDED,
    NODE_COMPUTED,
    NODE_SLICE,
    NODE_ELEMENT_MATCH,
};

struct node {
    enum node_kind kind;
    struct slice name;
    bool computes; /* It, or a node inside it, gives a value where the document has none. */
    union {
        struct {                      /* NODE_NESTED */
            struct buffer children;   /* Of struct node, in the spec's order. */
            struct key_table by_name; /* Their positions; empty if they are few. */
        };
        struct {          /* NODE_SLICE */
            int64_t skip; /* From the end, if negative. */
            int64_t count;
        };
        const struct expr *expr;
        const struct match *match;
    };
};

struct projection {
    enum projection_mode mode;
    struct node root;
    struct buffer included;     /* The struct path of each NODE_INCLUDED. */
    bool plain;                 /* Every leaf is included or excluded. */
    struct path positional;     /* What stands before ".$"; its count is 0 if nothing does. */
    const struct match *filter; /* For the positional path. May be NULL. */
};

static inline size_t node_child_count(const struct node *node) {
    return BUFFER_COUNT(&node->children, struct node);
}

static inline struct node *node_children(const struct node *node) {
    return BUFFER_ITEMS(&node->children, struct node);
}

/* NULL if there is none. */
struct node *node_child(const struct node *node, struct slice name);
/* Its name must be new. The result holds until the node gets another child. */
struct node *node_add_child(struct node *node, struct node child);
/* Sets `computes` throughout a complete tree. */
void node_finish(struct node *node);
