/* doc/projection/paths.c: which paths inside a field a projection leaves as they were. */
#include "doc/projection/tree.h"

/* A computed field would make documents of the other values on its way. A position may name another element once an
 * inclusion has dropped some, or lead to a part of one that is projected. */
bool projection_keeps_path(const struct projection *projection, struct slice name, const struct path_part *rest,
                           size_t rest_count) {
    const struct node *node = projection->plain ? node_child(&projection->root, name) : NULL;
    for (size_t i = 0; node != NULL && node->kind == NODE_NESTED && i < rest_count && rest[i].position < 0; i++) {
        node = node_child(node, rest[i].name);
        if (node == NULL) {
            return projection->mode == MODE_EXCLUSION;
        }
    }
    return node != NULL && node->kind == NODE_INCLUDED;
}
