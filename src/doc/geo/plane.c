#include "doc/geo/plane.h"

#include <math.h>

struct geo_rect plane_bounds(const struct geo_point *points, size_t count) {
    struct geo_rect rect = {points[0], points[0]};
    for (size_t i = 1; i < count; i++) {
        rect.low = (struct geo_point){fmin(rect.low.x, points[i].x), fmin(rect.low.y, points[i].y)};
        rect.high = (struct geo_point){fmax(rect.high.x, points[i].x), fmax(rect.high.y, points[i].y)};
    }
    return rect;
}

bool plane_rects_meet(struct geo_rect outer, struct geo_rect rect) {
    bool past_low = rect.high.x >= outer.low.x;
    bool before_high = rect.low.x <= outer.high.x;
    return rect.high.y >= outer.low.y && rect.low.y <= outer.high.y &&
           (outer.low.x <= outer.high.x ? past_low && before_high : past_low || before_high);
}

/* Not hypot(), which rounds otherwise than mongod does. */
double plane_distance(struct geo_point a, struct geo_point b) {
    double across = fabs(a.x - b.x);
    double up = fabs(a.y - b.y);
    return across == 0 || up == 0 ? across + up : sqrt(across * across + up * up);
}

static double end_of_range(double from, double low, double high, bool farthest) {
    return farthest ? (from - low > high - from ? low : high) : fmin(fmax(from, low), high);
}

double plane_distance_to_rect(struct geo_point point, struct geo_rect rect, bool farthest) {
    return plane_distance(point, (struct geo_point){end_of_range(point.x, rect.low.x, rect.high.x, farthest),
                                                    end_of_range(point.y, rect.low.y, rect.high.y, farthest)});
}

/* Along an axis mongod adds the radius instead of measuring the distance, which rounds differently: a circle round 0.1
 * of radius 0.3 reaches 0.4. */
static bool circle_contains(const struct plane_shape *circle, struct geo_point point) {
    struct geo_point center = circle->center;
    if (point.x == center.x) {
        return fmax(point.y, center.y) <= fmin(point.y, center.y) + circle->radius;
    }
    if (point.y == center.y) {
        return fmax(point.x, center.x) <= fmin(point.x, center.x) + circle->radius;
    }
    return plane_distance(center, point) <= circle->radius;
}

static bool lies_between(double value, double a, double b) {
    return a < b ? a <= value && value <= b : b <= value && value <= a;
}

/* Counts the edges that a ray to the right crosses. As in mongod, the vertices and the edges along an axis are inside,
 * and of the other edges those that have the polygon on their left. */
static bool polygon_contains(const struct plane_shape *polygon, struct geo_point point) {
    bool inside = false;
    struct geo_point from = polygon->vertices[polygon->vertex_count - 1];
    for (size_t i = 0; i < polygon->vertex_count; from = polygon->vertices[i++]) {
        struct geo_point to = polygon->vertices[i];
        bool is_level = point.y == to.y && from.y == to.y && lies_between(point.x, from.x, to.x);
        bool is_upright = point.x == to.x && from.x == to.x && lies_between(point.y, from.y, to.y);
        if (is_level || is_upright || (point.x == to.x && point.y == to.y)) {
            return true;
        }
        if ((from.y < point.y) != (to.y < point.y) && (point.x <= from.x || point.x <= to.x)) {
            inside ^= from.x == to.x || point.x <= (point.y - from.y) * (to.x - from.x) / (to.y - from.y) + from.x;
        }
    }
    return inside;
}

bool plane_contains(const struct plane_shape *shape, struct geo_point point) {
    if (shape->kind == PLANE_CIRCLE) {
        return circle_contains(shape, point);
    }
    return plane_rects_meet(shape->bounds, (struct geo_rect){point, point}) &&
           (shape->kind == PLANE_BOX || polygon_contains(shape, point));
}

/* False if the rectangle lies beside the edge's own, or clearly on one side of its line. */
static bool edge_may_meet(struct geo_point from, struct geo_point to, struct geo_rect rect) {
    const double rounding = 1e-12;
    if (!plane_rects_meet(plane_bounds((struct geo_point[]){from, to}, 2), rect)) {
        return false;
    }
    int sides = 0;
    for (int corner = 0; corner < 4; corner++) {
        double left = (to.x - from.x) * (((corner & 1) != 0 ? rect.low.y : rect.high.y) - from.y);
        double right = (to.y - from.y) * (((corner & 2) != 0 ? rect.low.x : rect.high.x) - from.x);
        double error = rounding * (fabs(left) + fabs(right));
        sides += (left - right > error) - (right - left > error);
    }
    return sides != 4 && sides != -4;
}

bool plane_may_meet(const struct plane_shape *shape, struct geo_rect rect) {
    if (shape->kind == PLANE_CIRCLE) {
        double rounding = 1e-15 * (fabs(shape->center.x) + fabs(shape->center.y) + shape->radius);
        return plane_distance_to_rect(shape->center, rect, false) <= shape->radius + rounding;
    }
    if (!plane_rects_meet(shape->bounds, rect)) {
        return false;
    }
    for (size_t i = 0; i < shape->vertex_count; i++) {
        if (edge_may_meet(shape->vertices[i > 0 ? i - 1 : shape->vertex_count - 1], shape->vertices[i], rect)) {
            return true;
        }
    }
    return shape->kind == PLANE_BOX || polygon_contains(shape, rect.low);
}

enum { GRID_SIDE = 1 << CELL_LEVEL_MAX }; /* In leaves. */

bool plane_grid_holds(struct plane_grid grid, struct geo_point point) {
    return lies_between(point.x, grid.min, grid.max) && lies_between(point.y, grid.min, grid.max);
}

static uint64_t leaf_column(struct plane_grid grid, double coordinate) {
    return (uint64_t)fmin((coordinate - grid.min) / (grid.max - grid.min) * GRID_SIDE, GRID_SIDE - 1);
}

/* The bits of the column and the row take turns: the Z-order curve. */
uint64_t plane_leaf(struct plane_grid grid, struct geo_point point) {
    uint64_t column = leaf_column(grid, point.x);
    uint64_t row = leaf_column(grid, point.y);
    uint64_t cell = 1;
    for (int bit = 0; bit < CELL_LEVEL_MAX; bit++) {
        cell |= (column >> bit & 1) << (2 * bit + 2) | (row >> bit & 1) << (2 * bit + 1);
    }
    return cell;
}

struct geo_rect plane_cell_rect(struct plane_grid grid, uint64_t cell) {
    int first_bit = CELL_LEVEL_MAX - cell_level(cell);
    uint64_t column = 0;
    uint64_t row = 0;
    for (int bit = first_bit; bit < CELL_LEVEL_MAX; bit++) {
        column |= (cell >> (2 * bit + 2) & 1) << bit;
        row |= (cell >> (2 * bit + 1) & 1) << bit;
    }
    double leaf = (grid.max - grid.min) / GRID_SIDE;
    double beyond = (double)(UINT64_C(1) << first_bit) + 1;
    return (struct geo_rect){{grid.min + ((double)column - 1) * leaf, grid.min + ((double)row - 1) * leaf},
                             {grid.min + ((double)column + beyond) * leaf, grid.min + ((double)row + beyond) * leaf}};
}
