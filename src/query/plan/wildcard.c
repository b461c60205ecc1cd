/* A wildcard index is planned once for each path in the filter, as if it were an ordinary index on that path. */
#include "data/schema/kinds.h"
#include "query/plan/kinds.h"

enum {
    PATHS_MAX = 32, /* Of one filter, that are tried. */
    RANK_OF_PATH =
        9, /* What the bounds on the path add to a rank, and one more, so that an ordinary index wins a tie. */
};

/* The wildcard index, made to look like an ordinary one on a single path. */
struct path_index {
    struct index index;
    struct intervals paths;
};

struct planning {
    const struct query *query;
    const struct match *filter;
    const struct index *index;
    struct read *read;
    size_t own; /* The field for the path. The next is for the value. */
    struct path paths[PATHS_MAX];
    size_t path_count;
    struct offer *offers; /* Best rank first. */
    size_t offer_count;
};

static void add_path(struct planning *planning, struct slice text) {
    for (size_t i = 0; i < planning->path_count; i++) {
        if (slice_equal(planning->paths[i].text, text)) {
            return;
        }
    }
    struct error too_deep;
    if (wildcard_reach_of(planning->index, text) >= WILDCARD_VALUES) {
        planning->path_count +=
            path_parse(text, planning->query->arena, &planning->paths[planning->path_count], &too_deep);
    }
}

/* `parent` is the path of the $elemMatch that the condition is in, or empty. */
static void find_paths(struct planning *planning, const struct match *match, struct slice parent) {
    struct slice text = match->path.count > 0 ? match->path.text : parent;
    if (match->path.count > 0 && parent.size > 0) {
        text = slice_from_text(arena_format(planning->query->arena, "%.*s.%.*s", SLICE_ARGS(parent), SLICE_ARGS(text)));
    }
    if (match->path.count > 0 && match->kind != MATCH_ELEMENT_DOCUMENT) {
        add_path(planning, text);
        return;
    }
    for (size_t side = 0; match->kind == MATCH_EXPR && side < expr_operand_count(match->expr); side++) {
        const struct path *path = expr_as_path(expr_operand(match->expr, side));
        if (path != NULL && planning->path_count < PATHS_MAX) {
            add_path(planning, path->text);
        }
    }
    /* An $or bounds only a path that all its branches have. */
    size_t count = match->kind == MATCH_AND ? match->child_count : min_size(match->child_count, 1);
    for (size_t i = 0; i < count && planning->path_count < PATHS_MAX; i++) {
        find_paths(planning, &match->children[i], text);
    }
}

/* Whether some document has an array at the path. A failed read counts as yes, which only widens the plan. */
static bool has_marker(const struct planning *planning, struct slice path) {
    struct buffer lower = {.arena = planning->query->arena};
    struct buffer upper = {.arena = planning->query->arena};
    wildcard_add_marker_key(planning->index, path, &lower);
    buffer_add(&upper, buffer_slice(&lower));
    position_advance(&upper);
    struct scan *scan =
        scan_open(planning->read, planning->index, (struct scan_range){buffer_slice(&lower), buffer_slice(&upper)});
    struct scan_entry entry;
    struct error unused;
    bool found = !scan_next(scan, &entry, &unused) || entry.position.size > 0;
    scan_close(scan);
    return found;
}

/* The number of parts up to the first at which some document has an array, or 0. *prefix is those parts. */
static size_t find_array(const struct planning *planning, const struct path *path, struct slice *prefix) {
    *prefix = slice_of(path->text.data, 0);
    for (size_t i = 0; planning->index->multikey != 0 && i < path->count; i++) {
        prefix->size += path->parts[i].name.size + (i > 0);
        if (has_marker(planning, *prefix)) {
            return i + 1;
        }
    }
    return 0;
}

static struct cut cut_at_text(struct arena *arena, struct slice path, const char *suffix, bool after) {
    struct value *text = ARENA_NEW(arena, struct value);
    *text = value_text(arena_format(arena, "%.*s%s", SLICE_ARGS(path), suffix));
    return cut_at_value(arena, text, NULL, after);
}

/* '/' is the character after '.'. */
static struct intervals keys_of_path(struct arena *arena, struct slice path, bool with_inner) {
    struct interval *items = ARENA_ARRAY(arena, struct interval, 2);
    items[0] = (struct interval){cut_at_text(arena, path, "", false), cut_at_text(arena, path, "", true)};
    if (with_inner) {
        items[1] = (struct interval){cut_at_text(arena, path, ".", false), cut_at_text(arena, path, "/", false)};
    }
    return (struct intervals){items, 1 + with_inner};
}

static struct slice pattern_of(const struct index *path_index, struct arena *arena) {
    struct builder pattern = builder_document(arena);
    for (size_t i = 0; i < path_index->field_count; i++) {
        builder_add_field(&pattern, path_index->fields[i].path.text,
                          value_int32(path_index->fields[i].descending ? -1 : 1));
    }
    return builder_finish(&pattern);
}

/* Unless `paths` is the one path, the values cannot be bounded, and a document may have many entries among them. */
static struct offer offer_path_index(const struct planning *planning, const struct query *query,
                                     const struct path *path, struct intervals paths, bool multikey) {
    const struct index *index = planning->index;
    struct path_index *path_index = ARENA_NEW(query->arena, struct path_index);
    struct index_field *fields = ARENA_ARRAY(query->arena, struct index_field, index->field_count);
    memcpy(fields, index->fields, index->field_count * sizeof *fields);
    bool is_one_path = intervals_are_points(paths);
    fields[planning->own + 1].path = *path;
    fields[planning->own + 1].derived = !is_one_path;
    *path_index = (struct path_index){*index, paths};
    path_index->index.fields = fields;
    path_index->index.multikey = (uint32_t)multikey << (planning->own + 1);
    path_index->index.pattern = pattern_of(&path_index->index, query->arena);
    struct offer offer = access_offer(query, planning->filter, &path_index->index);
    offer.plan.overlapping = !is_one_path;
    offer.ideal &= is_one_path;
    offer.rank -= RANK_OF_PATH;
    return offer;
}

static void keep(struct planning *planning, struct offer offer) {
    size_t at = planning->offer_count;
    planning->offer_count = min_size(at + 1, KIND_OFFERS_MAX);
    for (; at > 0 && planning->offers[at - 1].rank < offer.rank; at--) {
        if (at < KIND_OFFERS_MAX) {
            planning->offers[at] = planning->offers[at - 1];
        }
    }
    if (at < KIND_OFFERS_MAX) {
        planning->offers[at] = offer;
    }
}

enum need {
    NEED_VALUES,  /* The entries of the path hold every match. */
    NEED_SUBTREE, /* With those of the paths inside it, they do. */
    NEED_SCAN,    /* A match may lack the path, or the index would not narrow the search. */
};

static enum need need_of(const struct planning *planning, const struct offer *offer) {
    struct arena *arena = planning->query->arena;
    const struct access *access = offer->plan.accesses;
    struct buffer list = {.arena = arena};
    for (size_t i = 0; i < offer->plan.access_count; i++) {
        struct intervals part = access[i].fields[planning->own + 1].keys;
        buffer_add(&list, slice_of(part.items, part.count * sizeof *part.items));
    }
    struct intervals keys = intervals_union(&list);
    if (intervals_reach(keys, CLASS_NULL, CLASS_NULL)) {
        return NEED_SCAN;
    }
    struct value empty = value_document(document_empty());
    struct intervals documents =
        intervals_between(arena, cut_at_value(arena, &empty, NULL, true), cut_at_class(arena, CLASS_DOCUMENT, true));
    if (intervals_intersect(arena, keys, documents).count == 0) {
        return NEED_VALUES;
    }
    return intervals_intersect(arena, intervals_complement(arena, keys), documents).count == 0 ? NEED_SUBTREE
                                                                                               : NEED_SCAN;
}

static bool must_exist(const struct match *filter, const struct path *path) {
    struct match_list conditions = match_conditions(filter);
    for (size_t i = 0; i < conditions.count; i++) {
        enum match_kind kind = conditions.items[i].kind;
        if ((kind == MATCH_EXISTS || kind == MATCH_TYPE) && slice_equal(conditions.items[i].path.text, path->text)) {
            return true;
        }
    }
    return false;
}

/* Over arrays only one end of a range can bound a scan, and only a race tells which is the narrower. */
static void offer_other_end(struct planning *planning, const struct path *path, struct intervals paths,
                            struct scan_range tried) {
    struct query turned = *planning->query;
    turned.ties_passed = SIZE_MAX;
    struct offer other = offer_path_index(planning, &turned, path, paths, true);
    struct scan_range range = other.plan.accesses->range;
    if (need_of(planning, &other) == NEED_VALUES &&
        !(slice_equal(range.lower, tried.lower) && slice_equal(range.upper, tried.upper))) {
        keep(planning, other);
    }
}

static void offer_path(struct planning *planning, const struct path *path) {
    const struct query *query = planning->query;
    struct slice array;
    size_t depth = find_array(planning, path, &array);
    bool has_position = false; /* Entries leave positions out, so then all of the array is searched. */
    for (size_t i = depth; depth > 0 && i < path->count; i++) {
        has_position |= path->parts[i].position >= 0;
    }
    struct intervals paths = keys_of_path(query->arena, path->text, false);
    struct offer offer = offer_path_index(planning, query, path, paths, depth > 0 && !has_position);
    enum need need = need_of(planning, &offer);
    if (need == NEED_VALUES && !has_position) {
        keep(planning, offer);
        if (depth > 0 && !offer.ideal && planning->filter->kind == MATCH_AND) {
            offer_other_end(planning, path, paths, offer.plan.accesses->range);
        }
        return;
    }
    struct slice root = has_position ? array : path->text;
    if ((need != NEED_SCAN || must_exist(planning->filter, path)) &&
        wildcard_reach_of(planning->index, root) == WILDCARD_EVERYTHING) {
        keep(planning, offer_path_index(planning, query, path, keys_of_path(query->arena, root, true), depth > 0));
    }
}

/* A marker has a number for its path, and MinKey for the ordinary fields whatever its document holds. */
static struct intervals all_but_markers(struct arena *arena) {
    struct cut below = cut_at_class(arena, CLASS_NUMBER, false);
    return intervals_complement(arena, intervals_between(arena, below, cut_at_class(arena, CLASS_NUMBER, true)));
}

static size_t offer_paths(const struct query *query, const struct match *filter, const struct index *index,
                          struct read *read, struct offer *out) {
    struct planning planning = {query, filter, index, read, index_first_derived(index), .offers = out};
    find_paths(&planning, filter, (struct slice){0});
    for (size_t i = 0; i < planning.path_count; i++) {
        offer_path(&planning, &planning.paths[i]);
    }
    if (planning.offer_count == 0 && planning.own > 0) {
        keep(&planning, offer_path_index(&planning, query, &index->fields[planning.own + 1].path,
                                         all_but_markers(query->arena), false));
    }
    return planning.offer_count > 0 && out->narrows ? planning.offer_count : 0;
}

static struct bounds bounds_of_paths(UNUSED const struct query *query, UNUSED const struct match *filter,
                                     const struct index *index, size_t field) {
    return (struct bounds){.keys = field == index_first_derived(index) ? ((const struct path_index *)index)->paths
                                                                       : intervals_all()};
}

const struct kind_planner planner_wildcard = {.kind = &index_wildcard, .bounds = bounds_of_paths, .offer = offer_paths};
