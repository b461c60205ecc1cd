#include "doc/geo/s2.h"

#include <s2/s2cap.h>
#include <s2/s2crossing_edge_query.h>
#include <s2/s2polygon.h>
#include <s2/s2polyline.h>
#include <s2/s2region_coverer.h>
#include <s2/s2shape_index_region.h>
#include <s2/s2shapeutil_visit_crossing_edge_pairs.h>

/* At most one of `line` and `polygon` is set. With neither, it is the cap. */
struct s2_shape {
    S2Cap cap;
    std::unique_ptr<S2Polyline> line;
    std::unique_ptr<S2Polygon> polygon;
    std::unique_ptr<MutableS2ShapeIndex> line_index; /* Once a line is prepared. */
};

namespace {

constexpr double LEAF_DIAGONAL_MAX = 3e-9;
constexpr double LINE_TOLERANCE = 1e-10; /* A line may leave a polygon by this much, and still be within it. */

/* Squares of differences this small would underflow inside S2. */
double without_dust(double degrees) {
    return std::abs(degrees) < 1e-30 ? 0 : degrees;
}

S2LatLng to_angles(geo_point point) {
    return S2LatLng::FromDegrees(without_dust(point.y), without_dust(point.x)).Normalized();
}

S2Point to_vector(geo_point point) {
    return to_angles(point).ToPoint();
}

S2Point opposite(const S2Point &point) {
    return {-point.x(), -point.y(), -point.z()};
}

/* False if an edge joins opposite points, and so has no direction. */
bool to_vectors(const geo_point *vertices, size_t count, std::vector<S2Point> *out) {
    out->reserve(count);
    for (size_t i = 0; i < count; i++) {
        S2Point vertex = to_vector(vertices[i]);
        if (!out->empty() && vertex == opposite(out->back())) {
            return false;
        }
        if (out->empty() || vertex != out->back()) {
            out->push_back(vertex);
        }
    }
    return true;
}

std::nullptr_t refuse(const char **why, const char *reason) {
    *why = reason;
    return nullptr;
}

constexpr const char *OPPOSITE_ENDS = "an edge joins two points on opposite sides of the earth";

static_assert(GEO_EDGE_PAIRS_MAX == 100000000, "the message names it");
constexpr const char *TOO_INTRICATE = "more than 100000000 pairs of its edges run close together";

/* Adds the pairs of edges that share a cell. False if the sum is over the limit. */
bool count_edge_pairs(const MutableS2ShapeIndex &index, size_t *edge_pairs) {
    for (MutableS2ShapeIndex::Iterator cell(&index, S2ShapeIndex::BEGIN); !cell.done(); cell.Next()) {
        auto edges = static_cast<size_t>(cell.cell().num_edges());
        *edge_pairs += edges * (edges - 1) / 2;
    }
    return *edge_pairs <= GEO_EDGE_PAIRS_MAX;
}

std::unique_ptr<S2Loop> make_loop(const geo_point *vertices, size_t count, size_t *edge_pairs, const char **why) {
    std::vector<S2Point> vectors;
    if (!to_vectors(vertices, count, &vectors)) {
        return refuse(why, OPPOSITE_ENDS);
    }
    if (vectors.size() < 4) {
        return refuse(why, "a ring needs at least 3 different vertices");
    }
    vectors.pop_back();
    auto loop = std::make_unique<S2Loop>(vectors, S2Debug::DISABLE);
    MutableS2ShapeIndex index;
    index.Add(std::make_unique<S2Loop::Shape>(loop.get()));
    if (!count_edge_pairs(index, edge_pairs)) {
        return refuse(why, TOO_INTRICATE);
    }
    S2Error error;
    if (s2shapeutil::FindSelfIntersection(index, &error)) {
        return refuse(why, error.code() == S2Error::DUPLICATE_VERTICES ? "a ring passes through a vertex twice"
                                                                       : "a ring's edges cross each other");
    }
    return loop;
}

/* NULL if the later rings are proper holes of the first. */
const char *fault_of_holes(const S2Polygon &polygon, const S2Loop *outer, size_t *edge_pairs) {
    if (!count_edge_pairs(polygon.index(), edge_pairs)) {
        return TOO_INTRICATE;
    }
    S2Error error;
    if (polygon.FindValidationError(&error)) {
        return "two rings cross or share an edge";
    }
    for (int i = 0; i < polygon.num_loops(); i++) {
        if (polygon.loop(i)->depth() != (polygon.loop(i) == outer ? 0 : 1)) {
            return "each ring after the first must be a hole in the first, and in no other";
        }
    }
    return polygon.IsNormalized() ? nullptr : "a hole shares more than one vertex with the outer ring";
}

template <typename Use> auto with_region(const s2_shape *shape, Use use) {
    if (shape->line_index != nullptr) {
        return use(MakeS2ShapeIndexRegion(shape->line_index.get()));
    }
    return shape->line != nullptr      ? use(*shape->line)
           : shape->polygon != nullptr ? use(*shape->polygon)
                                       : use(shape->cap);
}

/* Whether `test` holds for the ends of some edge of a line or polygon. */
template <typename Test> bool any_edge(const s2_shape *shape, Test test) {
    for (int i = 1; shape->line != nullptr && i < shape->line->num_vertices(); i++) {
        if (test(shape->line->vertex(i - 1), shape->line->vertex(i))) {
            return true;
        }
    }
    for (int ring = 0; shape->polygon != nullptr && ring < shape->polygon->num_loops(); ring++) {
        const S2Loop *loop = shape->polygon->loop(ring);
        for (int i = 0; i < loop->num_vertices(); i++) {
            if (test(loop->vertex(i), loop->vertex(i + 1))) {
                return true;
            }
        }
    }
    return false;
}

bool edges_meet(const s2_shape *query, const s2_shape *other, s2_stopper *stopper) {
    S2CrossingEdgeQuery crossings(query->line != nullptr ? query->line_index.get() : &query->polygon->index());
    std::vector<s2shapeutil::ShapeEdge> found;
    return any_edge(other, [&](const S2Point &a, const S2Point &b) {
        crossings.GetCrossingEdges(a, b, s2shapeutil::CrossingType::ALL, &found);
        return !found.empty() || stopper->must_stop(stopper);
    });
}

double angle_to(const S2Point &point, const s2_shape *shape) {
    int next_vertex = 0;
    return point.Angle(shape->line != nullptr ? shape->line->Project(point, &next_vertex)
                                              : shape->polygon->Project(point));
}

/* Up to a hemisphere a cap is convex, so the vertices decide. */
bool cap_contains(const S2Cap &cap, const s2_shape *other) {
    double radius = cap.GetRadius().radians();
    if (radius >= M_PI_2) {
        return cap.is_full() || angle_to(opposite(cap.center()), other) >= M_PI - radius;
    }
    return !any_edge(other, [&](const S2Point &a, const S2Point &b) { return !cap.Contains(a) || !cap.Contains(b); });
}

bool region_touches(const s2_shape *shape, const S2Point &point) {
    return with_region(
        shape, [&](const auto &region) { return region.Contains(point) || region.MayIntersect(S2Cell(point)); });
}

/* Only a line that meets the boundary needs the last test, which is slow. */
bool polygon_contains_line(const s2_shape *query, const s2_shape *other, s2_stopper *stopper) {
    const S2Polyline &line = *other->line;
    bool starts_inside = query->polygon->Contains(line.vertex(0));
    if (starts_inside && !edges_meet(query, other, stopper)) {
        return true;
    }
    for (int i = 0; i < line.num_vertices(); i++) {
        if (stopper->must_stop(stopper) || !region_touches(query, line.vertex(i))) {
            return false;
        }
    }
    return query->polygon->ApproxContains(line, S1Angle::Radians(LINE_TOLERANCE));
}

} // namespace

const char *s2_version() {
    return "S2 " S2_VERSION;
}

s2_shape *s2_cap(geo_point center, double radius) {
    return new s2_shape{S2Cap(to_vector(center), S1Angle::Radians(std::min(radius, M_PI)))};
}

s2_shape *s2_line(const geo_point *vertices, size_t count, const char **why) {
    std::vector<S2Point> vectors;
    if (!to_vectors(vertices, count, &vectors)) {
        return refuse(why, OPPOSITE_ENDS);
    }
    if (vectors.size() < 2) {
        return refuse(why, "a line needs at least 2 different vertices");
    }
    return new s2_shape{{}, std::make_unique<S2Polyline>(vectors, S2Debug::DISABLE)};
}

s2_shape *s2_polygon(const geo_point *vertices, const size_t *ring_sizes, size_t ring_count, bool is_oriented,
                     size_t *edge_pairs, const char **why) {
    std::vector<std::unique_ptr<S2Loop>> loops;
    for (size_t i = 0; i < ring_count; vertices += ring_sizes[i++]) {
        loops.push_back(make_loop(vertices, ring_sizes[i], edge_pairs, why));
        if (loops.back() == nullptr) {
            return nullptr;
        }
        if (!is_oriented) {
            loops.back()->Normalize();
        }
    }
    const S2Loop *outer = loops.front().get();
    auto polygon = std::make_unique<S2Polygon>(std::move(loops), S2Debug::DISABLE);
    const char *fault = ring_count > 1 ? fault_of_holes(*polygon, outer, edge_pairs) : nullptr;
    return fault != nullptr ? refuse(why, fault) : new s2_shape{{}, nullptr, std::move(polygon)};
}

void s2_prepare(s2_shape *shape) {
    if (shape->line != nullptr) {
        shape->line_index = std::make_unique<MutableS2ShapeIndex>();
        shape->line_index->Add(std::make_unique<S2Polyline::Shape>(shape->line.get()));
    }
}

void s2_free(s2_shape *shape) {
    delete shape;
}

bool s2_touches(const s2_shape *shape, geo_point point) {
    S2Point vector = to_vector(point);
    bool is_cap = shape->line == nullptr && shape->polygon == nullptr;
    if (is_cap && !shape->cap.Contains(vector) &&
        (vector - shape->cap.center()).Norm() > std::sqrt(shape->cap.radius().length2()) + LEAF_DIAGONAL_MAX) {
        return false;
    }
    return region_touches(shape, vector);
}

bool s2_contains(const s2_shape *query, const s2_shape *other, s2_stopper *stopper) {
    if (query->polygon == nullptr) {
        return cap_contains(query->cap, other);
    }
    return other->line != nullptr ? polygon_contains_line(query, other, stopper)
                                  : query->polygon->Contains(*other->polygon);
}

bool s2_intersects(const s2_shape *query, const s2_shape *other, s2_stopper *stopper) {
    if (query->polygon != nullptr && other->polygon != nullptr) {
        return query->polygon->Intersects(*other->polygon);
    }
    return (query->polygon != nullptr && query->polygon->Contains(other->line->vertex(0))) ||
           (other->polygon != nullptr && other->polygon->Contains(query->line->vertex(0))) ||
           edges_meet(query, other, stopper);
}

double s2_angle_to_point(const s2_shape *cap, geo_point point) {
    return cap->cap.center().Angle(to_vector(point));
}

double s2_angle_to_shape(const s2_shape *cap, const s2_shape *other) {
    return angle_to(cap->cap.center(), other);
}

double s2_angle_to_cell(const s2_shape *cap, uint64_t cell, bool farthest) {
    S2Cell whole{S2CellId(cell)};
    return (farthest ? whole.GetMaxDistance(cap->cap.center()) : whole.GetDistance(cap->cap.center())).radians();
}

double s2_angle_to_rect(const s2_shape *cap, geo_rect rect, bool farthest) {
    S2LatLngRect whole(to_angles(rect.low), to_angles(rect.high));
    S2Point from = farthest ? opposite(cap->cap.center()) : cap->cap.center();
    double angle = whole.GetDistance(S2LatLng(from)).radians();
    return farthest ? M_PI - angle : angle;
}

geo_rect s2_bounds(const s2_shape *shape) {
    S2LatLngRect rect = shape->line != nullptr      ? shape->line->GetRectBound()
                        : shape->polygon != nullptr ? shape->polygon->GetRectBound()
                                                    : shape->cap.GetRectBound();
    double margin = 2 * LEAF_DIAGONAL_MAX;
    double latitude = std::max(-rect.lat().lo(), rect.lat().hi()) + margin;
    /* A degree of longitude shrinks towards the poles. */
    double longitude_margin = latitude < M_PI_2 - margin ? margin / std::cos(latitude) : M_PI;
    rect = rect.Expanded(S2LatLng::FromRadians(margin, longitude_margin));
    return {{rect.lng_lo().degrees(), rect.lat_lo().degrees()}, {rect.lng_hi().degrees(), rect.lat_hi().degrees()}};
}

uint64_t s2_leaf(geo_point point) {
    return S2CellId(to_vector(point)).id();
}

size_t s2_cover(const s2_shape *shape, size_t cells_max, uint64_t *cells) {
    S2RegionCoverer coverer;
    coverer.mutable_options()->set_max_cells(static_cast<int>(cells_max));
    std::vector<S2CellId> covering;
    with_region(shape, [&](const auto &region) { coverer.GetCovering(region, &covering); });
    coverer.CanonicalizeCovering(&covering); /* Only this promises to keep to the maximum. */
    std::transform(covering.begin(), covering.end(), cells, [](S2CellId cell) { return cell.id(); });
    return covering.size();
}
