/* doc/geo/shape.h: reads locations, which are GeoJSON objects or legacy pairs, and finds them in a document.
 *
 * A legacy pair is an array or document whose first two values are numbers. Where a function fails it sets *why to a
 * constant phrase, since a filter meets many values that are no shapes and must not pay for a message. */
#pragma once

#include "doc/geo/point.h"
#include "doc/path.h"

enum {
    GEO_VERTICES_MAX = 500000, /* Of one shape, with all its parts. */
    GEO_RINGS_MAX = 10000,     /* Of one polygon. */
    GEO_FORKS_MAX = 8, /* Parts of a path that a document lets name both a position and a field, one inside another. */
};

enum geo_part_kind { GEO_POINT, GEO_LINE, GEO_POLYGON, GEO_CAP };

struct geo_part {
    enum geo_part_kind kind;
    struct geo_point point; /* If it is one. */
    struct s2_shape *s2;    /* If not. */
};

/* A shape on the sphere. It has at least one part. */
struct geo_shape {
    const struct geo_part *parts;
    size_t count;
    bool is_oriented; /* Its CRS asks for strict winding, which only a query may. */
};

bool geo_is_on_sphere(struct geo_point point);

/* With `may_have_more`, further values may follow the two numbers. */
bool geo_read_pair(struct value value, bool may_have_more, struct geo_point *out, const char **why);
/* Whether a stored value is a legacy pair, which may lie anywhere, or a GeoJSON Point. It allocates nothing. */
bool geo_read_point(struct value value, struct geo_point *out);

/* The shape lives as long as the arena. */
bool geo_read_geojson(struct value value, struct arena *arena, struct geo_shape *out, const char **why);
/* The same for a stored value, which may also be a legacy pair. */
bool geo_read_stored(struct value value, struct arena *arena, struct geo_shape *out, const char **why);
/* A cap, whose center is on the sphere and whose radius is in radians. */
struct geo_part geo_cap(struct geo_point center, double radius, struct arena *arena);

struct geo_search {
    /* False ends the search. `is_element` tells the elements of an array at the end of the path from the array itself,
     * which comes first. */
    bool (*visit)(struct geo_search *search, struct value value, bool is_element);
    bool crossed_array; /* On the way to a value that was visited, other than the value itself. */
    bool is_ambiguous;  /* The search has failed on GEO_FORKS_MAX. */
};

/* Visits each value that a filter on the path could take for a location, and whatever else the path ends at. */
bool geo_search_path(struct geo_search *search, const struct path *path, struct slice document);
