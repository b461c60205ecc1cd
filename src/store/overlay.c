/* A skip list for each space. Nothing is ever taken out: a key keeps all its versions, and a delete is one of them. */
#include "store/overlay.h"

#include "base/hash.h"
#include "base/memory.h"
#include "store/internal.h"

enum { HEIGHT_MAX = 12, BRANCHING = 4, HOLES_MAX = 4 };

struct version {
    const struct version *older;
    uint64_t number;
    struct slice value; /* No data for a delete. */
};

struct node {
    struct slice key;
    const struct version *newest;
    struct node *next[];
};

/* From `lower` up to, but without, `upper`. It holds from its version on, until a key is put there. */
struct hole {
    struct buffer lower, upper;
    uint64_t version;
};

struct store_overlay {
    struct arena *arena;
    struct store_view latest;
    struct node *heads[STORE_SPACE_COUNT];
    struct hole holes[STORE_SPACE_COUNT][HOLES_MAX];
    size_t holes_made; /* Picks the next to be replaced. */
};

static struct node *node_new(struct arena *arena, size_t height) {
    return arena_zeroed(arena, sizeof(struct node) + height * sizeof(struct node *));
}

struct store_overlay *store_overlay_new(struct store_view *snapshot, struct arena *arena) {
    struct store_overlay *overlay = ARENA_NEW(arena, struct store_overlay);
    overlay->arena = arena;
    overlay->latest = *snapshot;
    overlay->latest.overlay = overlay;
    for (size_t i = 0; i < STORE_SPACE_COUNT; i++) {
        overlay->heads[i] = node_new(arena, HEIGHT_MAX);
    }
    return overlay;
}

struct store_view *store_overlay_latest(struct store_overlay *overlay) {
    return &overlay->latest;
}

struct store_view *store_overlay_snapshot(struct store_overlay *overlay) {
    struct store_view *view = memory_resize(NULL, sizeof *view);
    *view = overlay->latest;
    return view;
}

/* The last node before the key, or the head. `path` may be NULL, or gets the same for each level. */
static struct node *find_before(struct node *node, struct slice key, struct node **path) {
    for (size_t level = HEIGHT_MAX; level-- > 0;) {
        while (node->next[level] != NULL && slice_compare(node->next[level]->key, key) < 0) {
            node = node->next[level];
        }
        if (path != NULL) {
            path[level] = node;
        }
    }
    return node;
}

static struct node *find_or_add(struct store_overlay *overlay, enum store_space space, struct slice key) {
    struct node *path[HEIGHT_MAX];
    struct node *node = find_before(overlay->heads[space], key, path)->next[0];
    if (node != NULL && slice_equal(node->key, key)) {
        return node;
    }
    size_t height = 1;
    for (uint64_t dice = hash_of(key); height < HEIGHT_MAX && dice % BRANCHING == 0; dice /= BRANCHING) {
        height++;
    }
    node = node_new(overlay->arena, height);
    node->key = arena_copy(overlay->arena, key);
    for (size_t level = 0; level < height; level++) {
        node->next[level] = path[level]->next[level];
        path[level]->next[level] = node;
    }
    return node;
}

/* Whether a walk from the key starts in the hole. A backward one starts just before its key. */
static bool starts_in(const struct hole *hole, struct slice key, bool backward) {
    int to_lower = slice_compare(key, buffer_slice(&hole->lower));
    int to_upper = slice_compare(key, buffer_slice(&hole->upper));
    return backward ? to_lower > 0 && to_upper <= 0 : to_lower >= 0 && to_upper < 0;
}

static void fill_holes(struct store_overlay *overlay, enum store_space space, struct slice key) {
    for (struct hole *hole = overlay->holes[space]; hole < overlay->holes[space] + HOLES_MAX; hole++) {
        if (starts_in(hole, key, false)) {
            hole->lower.size = hole->upper.size = 0;
        }
    }
}

static struct hole *find_hole(const struct store_view *view, enum store_space space, struct slice from, bool backward) {
    struct hole *holes = view->overlay->holes[space];
    for (struct hole *hole = holes; hole < holes + HOLES_MAX; hole++) {
        if (hole->version <= view->version && starts_in(hole, from, backward)) {
            return hole;
        }
    }
    return NULL;
}

void overlay_note_hole(const struct store_view *view, enum store_space space, struct slice from, struct slice to,
                       bool backward) {
    struct store_overlay *overlay = view->overlay;
    if (view->version != overlay->latest.version) {
        return;
    }
    struct hole *hole = find_hole(view, space, from, backward);
    if (hole == NULL) {
        hole = &overlay->holes[space][overlay->holes_made++ % HOLES_MAX];
        hole->lower.arena = hole->upper.arena = overlay->arena;
        buffer_set(backward ? &hole->upper : &hole->lower, from);
    }
    buffer_set(backward ? &hole->lower : &hole->upper, to);
    hole->version = view->version;
}

struct slice overlay_skip_hole(const struct store_view *view, enum store_space space, struct slice from,
                               bool backward) {
    const struct hole *hole = find_hole(view, space, from, backward);
    return hole == NULL ? from : buffer_slice(backward ? &hole->lower : &hole->upper);
}

static bool apply_write(void *context, const struct rocks_write *write) {
    struct store_overlay *overlay = context;
    if (write->space == STORE_DOCUMENTS || write->space == STORE_ENTRIES) {
        struct node *node = find_or_add(overlay, write->space, write->key);
        struct version *version = ARENA_NEW(overlay->arena, struct version);
        *version = (struct version){.older = node->newest, .number = overlay->latest.version};
        if (write->kind == STORE_PUT) {
            version->value = write->value.size > 0 ? arena_copy(overlay->arena, write->value) : slice_from_text("");
            fill_holes(overlay, write->space, write->key);
        }
        node->newest = version;
    }
    return write->kind != STORE_DELETE_RANGE && write->kind != STORE_PATCH;
}

void store_overlay_apply(struct store_overlay *overlay, const struct store_batch *batch) {
    overlay->latest.version++;
    bool is_sound = rocks_batch_visit(batch->writes, apply_write, overlay);
    ASSERT(is_sound);
}

static const struct version *version_in(const struct store_view *view, const struct node *node) {
    const struct version *version = node->newest;
    while (version != NULL && version->number > view->version) {
        version = version->older;
    }
    return version;
}

bool overlay_get(const struct store_view *view, enum store_space space, struct slice key, struct slice *value) {
    const struct node *node = find_before(view->overlay->heads[space], key, NULL)->next[0];
    const struct version *version = node != NULL && slice_equal(node->key, key) ? version_in(view, node) : NULL;
    *value = version != NULL ? version->value : (struct slice){0};
    return version != NULL;
}

struct store_item overlay_find(const struct store_view *view, enum store_space space, struct slice from,
                               struct slice limit, enum overlay_search search) {
    struct node *head = view->overlay->heads[space];
    bool backward = search == OVERLAY_BEFORE;
    const struct node *node = find_before(head, from, NULL);
    node = backward ? node : node->next[0];
    if (search == OVERLAY_AFTER && node != NULL && slice_equal(node->key, from)) {
        node = node->next[0];
    }
    while (node != NULL && node != head && (slice_compare(node->key, limit) < 0) != backward) {
        const struct version *version = version_in(view, node);
        if (version != NULL) {
            return (struct store_item){node->key, version->value};
        }
        node = backward ? find_before(head, node->key, NULL) : node->next[0];
    }
    return (struct store_item){0};
}
