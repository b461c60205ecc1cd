#include "query/geo/cell_bounds.h"

#include "data/schema/geo.h"
#include "doc/geo/keys.h"
#include "doc/geo/region.h"

/* Each takes some 400 bytes as an interval, and a single point can bring 30. With more, the index gives no bounds. */
enum { CELL_RANGES_MAX = 500 * 1000 };

static struct cut cut_at_cell(uint64_t cell, bool after, struct arena *arena) {
    struct value *edge = ARENA_NEW(arena, struct value);
    *edge = geo_key_edge(cell, after, arena);
    return cut_at_value(arena, edge, NULL, after);
}

struct interval cell_interval(struct cell_range cells, struct arena *arena) {
    return (struct interval){cut_at_cell(cells.first, false, arena), cut_at_cell(cells.last, true, arena)};
}

struct covering {
    const struct query *query;
    const struct path *path;
    const struct plane_grid *grid;
    struct buffer cells;
};

/* Whether the path goes on along the field's from its part `depth`. Inside $elemMatch a number may name a position in
 * a nested array, which the index does not reach. */
static bool leads_along(const struct path *path, const struct path *field, size_t depth) {
    bool leads = depth + path->count <= field->count && (depth == 0 || path->count == 0 || path->parts->position < 0);
    for (size_t i = 0; leads && i < path->count; i++) {
        leads = slice_equal(path->parts[i].name, field->parts[depth + i].name);
    }
    return leads;
}

/* Adds cells of which each match has a location in one. False, and adds none, if the filter says nothing of that. */
static bool cover(struct covering *covering, const struct match *node, size_t depth) {
    if (!leads_along(&node->path, covering->path, depth) ||
        covering->query->arena->size > covering->query->arena_size_max) {
        return false;
    }
    depth += node->path.count;
    bool is_at_end = depth == covering->path->count;
    size_t size_before = covering->cells.size;
    size_t child = 0;
    switch (node->kind) {
    case MATCH_GEO_WITHIN:
    case MATCH_GEO_INTERSECTS:
        if (!is_at_end || (covering->grid == NULL && geo_region_is_flat(node->region))) {
            return false;
        }
        geo_cover_region(node->region, covering->grid, &covering->cells);
        return true;
    case MATCH_ELEMENT_DOCUMENT:
        return !is_at_end && cover(covering, node->children, depth);
    case MATCH_ELEMENT_VALUE:
        return is_at_end && node->path.count > 0 && cover(covering, node->children, depth);
    case MATCH_AND:
        while (child < node->child_count && !cover(covering, &node->children[child], depth)) {
            child++;
        }
        return child < node->child_count;
    case MATCH_OR:
        while (child < node->child_count && cover(covering, &node->children[child], depth)) {
            child++;
        }
        covering->cells.size = child == node->child_count ? covering->cells.size : size_before;
        return child == node->child_count;
    default:
        return false;
    }
}

static int compare_ranges(const void *a, const void *b) {
    uint64_t first = ((const struct cell_range *)a)->first;
    uint64_t other = ((const struct cell_range *)b)->first;
    return (first > other) - (first < other);
}

/* A line or polygon may be indexed under a cell that is larger than the query's. Ancestors that a cell shares with the
 * one before it have been added. */
static void add_ancestors(struct buffer *ranges, uint64_t cell, uint64_t previous) {
    while (cell_level(cell) > 0) {
        cell = cell_parent(cell);
        struct cell_range whole = cell_range_of(cell);
        if (previous != cell && previous >= whole.first && previous <= whole.last) {
            return;
        }
        *BUFFER_PUSH(ranges, struct cell_range) = (struct cell_range){cell, cell};
    }
}

/* Neighbours are joined. The one number that lies between two of them is that of a larger cell. */
static struct intervals join_ranges(struct buffer *ranges, struct arena *arena) {
    struct cell_range *items = BUFFER_ITEMS(ranges, struct cell_range);
    size_t count = BUFFER_COUNT(ranges, struct cell_range);
    if (count > 1) {
        qsort(items, count, sizeof *items, compare_ranges);
    }
    struct buffer intervals = {.arena = arena};
    for (size_t i = 0; i < count;) {
        struct cell_range joined = items[i++];
        for (; i < count && items[i].first <= joined.last + 2; i++) {
            joined.last = items[i].last > joined.last ? items[i].last : joined.last;
        }
        struct interval interval = cell_interval(joined, arena);
        *BUFFER_PUSH(&intervals, struct interval) = interval;
    }
    return (struct intervals){BUFFER_ITEMS(&intervals, struct interval), BUFFER_COUNT(&intervals, struct interval)};
}

struct intervals cell_bounds(const struct query *query, const struct match *filter, const struct index *index,
                             size_t field) {
    struct covering covering = {query, &index->fields[field].path, index_grid(index), {.arena = query->arena}};
    if (!cover(&covering, filter, 0)) {
        return intervals_all();
    }
    const uint64_t *cells = BUFFER_ITEMS(&covering.cells, uint64_t);
    struct buffer ranges = {.arena = query->arena};
    for (size_t i = 0; i < BUFFER_COUNT(&covering.cells, uint64_t); i++) {
        *BUFFER_PUSH(&ranges, struct cell_range) = cell_range_of(cells[i]);
        if (index_may_hold_shapes(index, field)) {
            add_ancestors(&ranges, cells[i], i > 0 ? cells[i - 1] : 0);
        }
        if (BUFFER_COUNT(&ranges, struct cell_range) > CELL_RANGES_MAX) {
            return intervals_all();
        }
    }
    return join_ranges(&ranges, query->arena);
}
