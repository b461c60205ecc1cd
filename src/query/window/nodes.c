#include "query/window/nodes.h"

#include "doc/compare.h"

enum { LEFT, RIGHT };
enum { ROOM_MIN = 16 };
/* The one pair of whole numbers that keeps a weight-balanced tree in balance, as Hirai and Yamamoto showed. */
enum { WEIGHT_RATIO_MAX = 3, SINGLE_ROTATION_RATIO = 2 };

static struct value copy_into(struct value value, uint8_t *room) {
    if (value_payload_size(value) > 0) {
        value.bytes.data = memcpy(room, value.bytes.data, value.bytes.size);
    }
    return value;
}

static size_t room_of(uint8_t size_class) {
    return size_class == 0 ? 0 : (size_t)ROOM_MIN << (size_class - 1);
}

struct node *node_new(struct nodes *nodes, struct value rank, struct value output, struct arena *arena) {
    uint8_t size_class = 0;
    while (room_of(size_class) < value_payload_size(rank) + value_payload_size(output)) {
        size_class++;
    }
    ASSERT(size_class < NODE_SIZE_CLASSES);
    struct node *node = nodes->unused[size_class];
    if (node != NULL) {
        nodes->unused[size_class] = node->sides[LEFT];
    } else {
        node = arena_alloc(arena, sizeof *node + room_of(size_class));
    }
    *node = (struct node){.count = 1, .size_class = size_class};
    node->rank = copy_into(rank, node->bytes);
    node->output = copy_into(output, node->bytes + value_payload_size(rank));
    nodes->count++;
    return node;
}

static void retire(struct nodes *nodes, struct node *node) {
    node->sides[LEFT] = nodes->unused[node->size_class];
    nodes->unused[node->size_class] = node;
    nodes->count--;
}

void queue_push(struct nodes *queue, struct node *node, int64_t index) {
    struct node *last = queue->ends[NEWEST];
    node->index = index;
    node->sides[OLDEST] = last;
    *(last != NULL ? &last->sides[NEWEST] : &queue->ends[OLDEST]) = node;
    queue->ends[NEWEST] = node;
}

void queue_pop(struct nodes *queue, int end) {
    struct node *node = queue->ends[end];
    struct node *neighbour = node->sides[!end];
    queue->ends[end] = neighbour;
    *(neighbour != NULL ? &neighbour->sides[end] : &queue->ends[!end]) = NULL;
    retire(queue, node);
}

static size_t count_of(const struct node *node) {
    return node != NULL ? node->count : 0;
}

static size_t weight_of(const struct node *node) {
    return count_of(node) + 1;
}

static struct node *recounted(struct node *node) {
    node->count = count_of(node->sides[LEFT]) + 1 + count_of(node->sides[RIGHT]);
    return node;
}

/* Lifts the child on that side into the node's place. */
static struct node *rotated(struct node *node, int side) {
    struct node *child = node->sides[side];
    node->sides[side] = child->sides[!side];
    child->sides[!side] = recounted(node);
    return recounted(child);
}

static struct node *balanced(struct node *node) {
    int heavy = count_of(node->sides[RIGHT]) > count_of(node->sides[LEFT]);
    struct node *child = node->sides[heavy];
    if (child == NULL || weight_of(child) <= WEIGHT_RATIO_MAX * weight_of(node->sides[!heavy])) {
        return recounted(node);
    }
    if (child->sides[!heavy] != NULL &&
        weight_of(child->sides[!heavy]) >= SINGLE_ROTATION_RATIO * weight_of(child->sides[heavy])) {
        node->sides[heavy] = rotated(child, !heavy);
    }
    return rotated(node, heavy);
}

size_t tree_count_below(const struct nodes *tree, struct value rank, bool or_equal, const struct collation *collation) {
    size_t count = 0;
    for (const struct node *node = tree->root; node != NULL;) {
        bool is_below = value_compare(node->rank, rank, collation) < (or_equal ? 1 : 0);
        count += is_below ? weight_of(node->sides[LEFT]) : 0;
        node = node->sides[is_below ? RIGHT : LEFT];
    }
    return count;
}

/* Gives the side on which a position lies, and makes it relative to that side. */
static int descend(const struct node *node, size_t *position) {
    size_t before = weight_of(node->sides[LEFT]);
    if (*position < before) {
        return LEFT;
    }
    *position -= before;
    return RIGHT;
}

const struct node *tree_at(const struct nodes *tree, size_t position) {
    const struct node *node = tree->root;
    ASSERT(position < count_of(node));
    while (position != count_of(node->sides[LEFT])) {
        node = node->sides[descend(node, &position)];
    }
    return node;
}

static struct node *with_node(struct node *top, size_t position, struct node *node) {
    if (top == NULL) {
        return node;
    }
    int side = descend(top, &position);
    top->sides[side] = with_node(top->sides[side], position, node);
    return balanced(top);
}

void tree_insert(struct nodes *tree, size_t position, struct node *node) {
    tree->root = with_node(tree->root, position, node);
}

static struct node *without_node(struct node *top, size_t position, struct node **removed) {
    ASSERT(top != NULL);
    if (position != count_of(top->sides[LEFT])) {
        int side = descend(top, &position);
        top->sides[side] = without_node(top->sides[side], position, removed);
        return balanced(top);
    }
    *removed = top;
    if (top->sides[RIGHT] == NULL) {
        return top->sides[LEFT];
    }
    struct node *successor = NULL;
    struct node *rest = without_node(top->sides[RIGHT], 0, &successor);
    successor->sides[LEFT] = top->sides[LEFT];
    successor->sides[RIGHT] = rest;
    return balanced(successor);
}

void tree_remove(struct nodes *tree, size_t position) {
    struct node *removed = NULL;
    tree->root = without_node(tree->root, position, &removed);
    retire(tree, removed);
}
