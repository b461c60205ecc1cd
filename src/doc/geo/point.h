/* doc/geo/point.h: points and rectangles. On the sphere, x is the longitude and y the latitude, in degrees. */
#pragma once

#include <stdbool.h>

enum { GEO_LONGITUDE_MAX = 180, GEO_LATITUDE_MAX = 90 };

struct geo_point {
    double x, y;
};

/* It includes its edges. One that crosses the 180th meridian has low.x > high.x. */
struct geo_rect {
    struct geo_point low, high;
};
