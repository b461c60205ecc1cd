#include "query/geo/planner.h"

#include "data/schema/geo.h"
#include "doc/geo/keys.h"
#include "doc/geo/near.h"
#include "doc/geo/region.h"
#include "doc/match/geo.h"
#include "query/geo/cell_bounds.h"
#include "query/geo/outward.h"

enum { ERROR_CENTER_OUTSIDE_GRID = 16433 };

/* The number of the geo field with this path, or field_count. */
static size_t geo_field_for(const struct index *index, const struct path *path) {
    size_t field = 0;
    while (field < index->field_count &&
           !(index->fields[field].derived && slice_equal(index->fields[field].path.text, path->text))) {
        field++;
    }
    return field;
}

/* A search must meet each document at its nearest location, so a region narrows it only if each has just one. */
static struct bounds geo_bounds(const struct query *query, const struct match *filter, const struct index *index,
                                size_t field) {
    const struct match *near = match_near(filter);
    bool is_searched = near != NULL && geo_field_for(index, &near->path) == field;
    struct intervals keys =
        is_searched && (index->multikey >> field & 1) != 0 ? intervals_all() : cell_bounds(query, filter, index, field);
    if (is_searched && intervals_are_all(keys)) {
        struct interval every_cell = cell_interval((struct cell_range){0, UINT64_MAX}, query->arena);
        keys = intervals_between(query->arena, every_cell.lower, every_cell.upper);
    }
    return (struct bounds){.keys = keys, .present = !intervals_are_all(keys)};
}

/* A condition that an entry's point can answer. A list of them ends with a NULL region. */
struct point_test {
    const struct geo_region *region;
    size_t field;
};

static bool points_pass(const struct walk *walk) {
    struct slice keys[INDEX_FIELDS_MAX + 1];
    for (const struct point_test *test = walk->access->detail; test->region != NULL; test++) {
        struct geo_point point;
        walk_split_entry(walk, test->field + 1, keys);
        if (!geo_key_point(keys[test->field], &point) || !geo_region_has_point(test->region, point)) {
            return false;
        }
    }
    return true;
}

static void sieve_points(const struct query *query, struct access *access, bool *answered) {
    struct match_list conditions = match_conditions(access->filter);
    struct buffer tests = {.arena = query->arena};
    for (size_t i = 0; i < conditions.count; i++) {
        const struct match *condition = &conditions.items[i];
        size_t field = geo_field_for(access->index, &condition->path);
        if ((condition->kind == MATCH_GEO_WITHIN || condition->kind == MATCH_GEO_INTERSECTS) &&
            field < access->index->field_count) {
            *BUFFER_PUSH(&tests, struct point_test) = (struct point_test){condition->region, field};
            answered[i] = true;
            access->sieve = points_pass;
        }
    }
    *BUFFER_PUSH(&tests, struct point_test) = (struct point_test){0};
    access->detail = tests.data;
    access->steps_first = access->index->field_count > 1;
}

/* The index lacks the documents without a location, so it serves only a filter that asks for one. */
static size_t geo_offer(const struct query *query, const struct match *filter, const struct index *index,
                        UNUSED struct read *read, struct offer *out) {
    *out = access_offer(query, filter, index);
    const struct access_field *fields = out->plan.accesses->fields;
    bool asks_for_location = false;
    for (size_t i = 0; i < index->field_count; i++) {
        asks_for_location |= index->fields[i].derived && !intervals_are_all(fields[i].keys);
    }
    out->complete &= asks_for_location;
    out->narrows = !intervals_are_all(fields[0].keys);
    return 1;
}

bool geo_admit_near(struct query *query, uint32_t *given, struct error *err) {
    if (match_near(query->filter) == NULL) {
        return true;
    }
    *given |= metadata_bit(METADATA_NEAR_DISTANCE) | metadata_bit(METADATA_NEAR_POINT);
    return query->natural == 0 ||
           error_set(err, ERROR_BAD_VALUE, "$near gives an order of its own, so it cannot be $natural or tailable");
}

static bool can_search(const struct query *query, const struct index *index, const struct match *near) {
    bool is_usable = query->hinted != NULL ? index == query->hinted : index->state == INDEX_READY && !index->hidden;
    return is_usable && index_is_geo(index) && geo_field_for(index, &near->path) < index->field_count &&
           near->near->metric != (index->kind == &index_2d ? GEO_METERS : GEO_FLAT);
}

/* As in mongod, any condition will do, even one that every key meets. */
static bool names_first_field(const struct match *filter, const struct index *index) {
    struct match_list conditions = match_conditions(filter);
    size_t at = 0;
    while (at < conditions.count && !slice_equal(conditions.items[at].path.text, index->fields[0].path.text)) {
        at++;
    }
    return at < conditions.count;
}

/* The filter without its $near. */
static const struct match *other_conditions(const struct match *filter, const struct match *near, struct arena *arena) {
    struct match_list conditions = match_conditions(filter);
    struct match *others = ARENA_ARRAY(arena, struct match, conditions.count + 1);
    others[0] = (struct match){MATCH_AND, .children = others + 1, .child_count = conditions.count};
    memcpy(others + 1, conditions.items, conditions.count * sizeof *others);
    others[1 + (near - conditions.items)] = (struct match){MATCH_TRUE};
    return others;
}

static struct plan plan_of_search(const struct query *query, const struct match *near, const struct access *offered) {
    const struct index *index = offered->index;
    struct outward_spec *spec = ARENA_NEW(query->arena, struct outward_spec);
    *spec = (struct outward_spec){near->near, geo_field_for(index, &near->path),
                                  other_conditions(query->filter, near, query->arena)};
    struct builder fields = builder_document(query->arena);
    builder_add(&fields, "keyPattern", value_document(index->pattern));
    builder_add(&fields, "indexName", value_text(index->name));
    struct access_label *label = ARENA_NEW(query->arena, struct access_label);
    *label =
        (struct access_label){index->kind == &index_2d ? "GEO_NEAR_2D" : "GEO_NEAR_2DSPHERE", builder_finish(&fields)};
    struct access *access = ARENA_NEW(query->arena, struct access);
    *access = *offered;
    access->search = &outward_search;
    access->label = label;
    access->detail = spec;
    access->sieve = NULL;
    return (struct plan){access, 1, .ordered = query->sort_count == 0};
}

/* Of several indexes, it takes the one whose bounds look best. */
static bool choose_near(const struct query *query, struct read *read, struct plan *out, struct error *err) {
    const struct match *near = match_near(query->filter);
    if (near == NULL) {
        return true;
    }
    struct query plain = {.arena = query->arena,
                          .arena_size_max = query->arena_size_max,
                          .schema = query->schema,
                          .filter = query->filter,
                          .collation = query->collation};
    struct offer best = {0};
    for (size_t i = 0; i < query->schema->index_count; i++) {
        const struct index *index = &query->schema->indexes[i];
        struct offer offer = {0};
        if (can_search(query, index, near)) {
            geo_offer(&plain, query->filter, index, read, &offer);
        }
        bool serves = offer.complete && (offer.narrows || names_first_field(query->filter, index));
        if (serves && (!best.complete || offer.rank > best.rank)) {
            best = offer;
        }
    }
    if (!best.complete) {
        static const char *const kinds[] = {
            [GEO_FLAT] = "2d", [GEO_RADIANS] = "2dsphere or 2d", [GEO_METERS] = "2dsphere"};
        return error_set(err, ERROR_NO_QUERY_EXECUTION_PLANS,
                         "unable to find index for $geoNear query: field=%s needs a %s index, and a condition on "
                         "that index's first field",
                         near->path.text.data, kinds[near->near->metric]);
    }
    const struct plane_grid *grid = index_grid(best.plan.accesses->index);
    *out = plan_of_search(query, near, best.plan.accesses);
    return grid == NULL || plane_grid_holds(*grid, near->near->center) ||
           error_set(err, ERROR_CENTER_OUTSIDE_GRID, "the point to search near is outside the 2d index's min and max");
}

void geo_annotate_near(const struct query *query, struct arena *arena, struct row *row) {
    const struct match *near = match_near(query->filter);
    double distance = 0;
    struct value location;
    if (near != NULL && geo_near_measure_document(near->near, &near->path, row->document, &distance, &location)) {
        row->metadata = metadata_with(arena, row->metadata, METADATA_NEAR_DISTANCE, value_double(distance));
    }
    if (near != NULL && (query->metadata_wanted & metadata_bit(METADATA_NEAR_POINT)) != 0) {
        row->metadata = metadata_with(arena, row->metadata, METADATA_NEAR_POINT, location);
    }
}

/* The functions that see every query serve both kinds, so only one of them has those. */
const struct kind_planner planner_2dsphere = {.kind = &index_2dsphere,
                                              .admit = geo_admit_near,
                                              .choose = choose_near,
                                              .bounds = geo_bounds,
                                              .sieve = sieve_points,
                                              .offer = geo_offer,
                                              .annotate = geo_annotate_near};
const struct kind_planner planner_2d = {
    .kind = &index_2d, .bounds = geo_bounds, .sieve = sieve_points, .offer = geo_offer};

/* Gives the last, and counts them. */
static size_t find_usable(const struct schema *schema, const struct index_kind *kind, const struct index **out) {
    size_t count = 0;
    for (const struct index *index = schema->indexes; index < schema->indexes + schema->index_count; index++) {
        if (index->kind == kind && index->state == INDEX_READY && !index->hidden) {
            *out = index;
            count++;
        }
    }
    return count;
}

bool geo_default_path(const struct schema *schema, const struct path **out, struct error *err) {
    const struct index *index = NULL;
    size_t count = find_usable(schema, &index_2d, &index);
    count = count > 0 ? count : find_usable(schema, &index_2dsphere, &index);
    if (count != 1) {
        return error_set(err, ERROR_INDEX_NOT_FOUND, "$geoNear requires a 2d or 2dsphere index, %s",
                         count == 0 ? "but none were found" : "and there are several; name the field with \"key\"");
    }
    const struct index_field *field = index->fields;
    while (!field->derived) {
        field++;
    }
    *out = &field->path;
    return true;
}
