/* query/window/nodes.h: copies of the values in a window, in a queue or in order of rank.
 *
 * Ownership: nodes live in the arena that is given, which must be the same each time. One that is removed is used
 * again, so the arena grows with the window and not with the partition. A zeroed struct nodes is empty, and serves
 * either as a queue or as a tree. */
#pragma once

#include "doc/collation.h"
#include "doc/value.h"

struct node {
    struct node *sides[2]; /* In a queue, the older and the newer neighbour; in a tree, the children. */
    union {
        int64_t index; /* In a queue: that of its row. */
        size_t count;  /* In a tree: of the nodes from here down. */
    };
    struct value rank;
    struct value output;
    uint8_t size_class;
    uint8_t bytes[];
};

enum { OLDEST, NEWEST };
enum { NODE_SIZE_CLASSES = 28 };

struct nodes {
    struct node *ends[2];
    struct node *root;
    size_t count;
    struct node *unused[NODE_SIZE_CLASSES];
};

/* Copies both values. */
struct node *node_new(struct nodes *nodes, struct value rank, struct value output, struct arena *arena);

void queue_push(struct nodes *queue, struct node *node, int64_t index);
/* `end` is OLDEST or NEWEST. The queue is not empty. */
void queue_pop(struct nodes *queue, int end);

/* Each takes time in proportion to the logarithm of the tree's size. */

/* The number of nodes that rank lower or, with `or_equal`, no higher. */
size_t tree_count_below(const struct nodes *tree, struct value rank, bool or_equal, const struct collation *collation);
const struct node *tree_at(const struct nodes *tree, size_t position);
void tree_insert(struct nodes *tree, size_t position, struct node *node);
void tree_remove(struct nodes *tree, size_t position);
