#include "query/geo/outward.h"

#include <math.h>

#include "data/schema/geo.h"
#include "doc/geo/keys.h"
#include "doc/geo/near.h"
#include "query/geo/cell_bounds.h"
#include "query/key_set.h"

enum {
    CELL_ENTRIES_MAX = 32, /* A cell with more is divided. */
    /* The same where earlier fields of the index have a range of values, so that each cell takes many seeks. */
    SCATTERED_ENTRIES_MAX = 65536,
    /* There, a cell is divided unseen if it reaches this many times the maximum distance, down to some 10 m. */
    SCATTERED_SPAN_MAX = 4,
    SCATTERED_LEVEL_MAX = 20,
    DESCENT_MAX = 6, /* Levels to go down from a crowded cell before looking again. */
};

/* At one distance they leave the queue in this order, so all entries at a distance are known before any is taken. */
enum item_kind {
    ITEM_CELL,     /* All the entries in a cell. */
    ITEM_SHAPES,   /* Those of a divided cell itself: lines and polygons that it helps to cover. */
    ITEM_REST,     /* The entries after `position` that have the same point. */
    ITEM_ENTRY,    /* The one at `position`. */
    ITEM_MEASURED, /* A multikey document, whose record key is `position`, at its true distance. */
};

struct item {
    double distance;
    enum item_kind kind;
    uint64_t cell;
    int descent; /* Of a cell: this many levels of it are to be divided unseen. */
    struct buffer position;
    /* The rest are of an entry. */
    size_t point_end; /* Where the key of the geo field ends in the position. */
    size_t record_start;
    bool is_point; /* Then the distance is exact; for a cell of a shape it is a bound. */
    bool multikey;
    bool is_ruled_out; /* By a field after the geo one. */
    bool has_rest;     /* Others at this point may follow it. */
};

struct outward {
    struct outward_spec spec;
    const struct plane_grid *grid;
    struct intervals allowed; /* In the geo field. */
    struct walk *walk;
    struct access access; /* The planned one, with the geo field narrowed to the cell that is being read. */
    struct interval interval;
    struct arena interval_arena;
    size_t checked_count; /* The most that the access needs. */
    bool is_scattered;

    /* OUTWARD-1. */
    double reached;
    struct buffer passed; /* The position of the last point's entry that was taken at that distance, if any. */
    struct key_set given; /* The multikey documents at that distance. */

    bool has_begun;
    double inner;           /* Nothing nearer than this is wanted. */
    struct buffer heap;     /* Of struct item. */
    struct key_set fetched; /* Multikey documents. */
    bool is_reading;
    struct item reading; /* Whose entries the walk is reading... */
    struct buffer found; /* ...into these items. */
};

static bool precedes(const struct item *a, const struct item *b) {
    if (a->distance != b->distance || a->kind != b->kind) {
        return a->distance != b->distance ? a->distance < b->distance : a->kind < b->kind;
    }
    return slice_compare(buffer_slice(&a->position), buffer_slice(&b->position)) < 0;
}

static void push(struct outward *search, struct item item) {
    size_t at = BUFFER_COUNT(&search->heap, struct item);
    BUFFER_PUSH(&search->heap, struct item);
    struct item *items = BUFFER_ITEMS(&search->heap, struct item);
    for (; at > 0 && precedes(&item, &items[(at - 1) / 2]); at = (at - 1) / 2) {
        items[at] = items[(at - 1) / 2];
    }
    items[at] = item;
}

static struct item pop(struct outward *search) {
    search->heap.size -= sizeof(struct item);
    struct item *items = BUFFER_ITEMS(&search->heap, struct item);
    size_t count = BUFFER_COUNT(&search->heap, struct item);
    struct item first = items[0];
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && precedes(&items[child + 1], &items[child]);
        if (!precedes(&items[child], &items[count])) {
            break;
        }
        items[at] = items[child];
    }
    items[at] = items[count];
    return first;
}

static void drop_items(struct buffer *items) {
    for (size_t i = 0; i < BUFFER_COUNT(items, struct item); i++) {
        buffer_free(&BUFFER_ITEMS(items, struct item)[i].position);
    }
    items->size = 0;
}

static void *outward_start(const struct query *query, struct walk *walk) {
    struct arena *arena = query->arena;
    struct outward *search = ARENA_NEW(arena, struct outward);
    const struct access *planned = walk->access;
    const struct outward_spec *spec = planned->detail;
    *search = (struct outward){.spec = *spec,
                               .grid = index_grid(planned->index),
                               .allowed = planned->fields[spec->field].keys,
                               .walk = walk,
                               .access = *planned,
                               .checked_count = max_size(planned->checked_count, spec->field + 1)};
    size_t size = planned->index->field_count * sizeof *planned->fields;
    search->access.fields = memcpy(arena_alloc(arena, size), planned->fields, size);
    search->access.fields[spec->field].stored = (struct intervals){&search->interval, 1};
    for (size_t i = 0; i < spec->field; i++) {
        search->is_scattered |= !intervals_are_points(planned->fields[i].keys);
    }
    walk->access = &search->access;
    return search;
}

static void outward_pause(void *state) {
    struct outward *search = state;
    arena_free(&search->interval_arena);
    drop_items(&search->heap);
    drop_items(&search->found);
    buffer_free(&search->heap);
    buffer_free(&search->found);
    buffer_free(&search->reading.position);
    key_set_free(&search->fetched);
    search->has_begun = search->is_reading = false;
}

static void outward_close(void *state) {
    struct outward *search = state;
    outward_pause(search);
    buffer_free(&search->passed);
    key_set_free(&search->given);
}

/* Whether the cell reaches between the inner and the outer limit, and into the filter's regions. */
static bool is_wanted(struct outward *search, uint64_t cell, double distance) {
    const struct geo_near *near = search->spec.near;
    if (distance > near->max ||
        (distance < search->inner && geo_near_cell_bound(near, search->grid, cell, true) < search->inner)) {
        return false;
    }
    arena_reset(&search->interval_arena);
    struct interval keys = cell_interval(cell_range_of(cell), &search->interval_arena);
    size_t before = intervals_before(search->allowed, keys.lower.prefix);
    return before < search->allowed.count && cut_precedes(search->allowed.items[before].lower, keys.upper.prefix);
}

/* Only the nearest cell descends unseen: where a crowd stands alone, dividing all its surroundings would take
 * exponential time. */
static void push_cells(struct outward *search, const uint64_t *cells, size_t count, int descent) {
    double distances[CELL_FACES];
    size_t nearest = 0;
    for (size_t i = 0; i < count; i++) {
        distances[i] = geo_near_cell_bound(search->spec.near, search->grid, cells[i], false);
        nearest = distances[i] < distances[nearest] ? i : nearest;
    }
    for (size_t i = 0; i < count; i++) {
        if (is_wanted(search, cells[i], distances[i])) {
            push(search, (struct item){distances[i], ITEM_CELL, cells[i], i == nearest ? descent : 0});
        }
    }
}

static void begin(struct outward *search) {
    uint64_t faces[CELL_FACES];
    for (size_t i = 0; i < CELL_FACES; i++) {
        faces[i] = cell_of_face(i);
    }
    search->has_begun = true;
    search->inner = fmax(search->reached, search->spec.near->min);
    push_cells(search, faces, search->grid != NULL ? 1 : CELL_FACES, 0);
}

static void divide(struct outward *search, const struct item *cell, int levels) {
    uint64_t children[CELL_CHILDREN];
    for (size_t i = 0; i < CELL_CHILDREN; i++) {
        children[i] = cell_child(cell->cell, i);
    }
    push_cells(search, children, CELL_CHILDREN, levels - 1);
    if (index_may_hold_shapes(search->access.index, search->spec.field)) {
        push(search, (struct item){cell->distance, ITEM_SHAPES, cell->cell});
    }
}

static bool is_divisible(const struct item *item) {
    return item->kind == ITEM_CELL && cell_level(item->cell) < CELL_LEVEL_MAX;
}

static bool descends_unseen(const struct outward *search, const struct item *cell) {
    const struct geo_near *near = search->spec.near;
    return cell->descent > 0 ||
           (search->is_scattered && cell_level(cell->cell) < SCATTERED_LEVEL_MAX &&
            geo_near_cell_bound(near, search->grid, cell->cell, true) > SCATTERED_SPAN_MAX * near->max);
}

/* Takes over the item's position. Entries that a later field rules out must count towards dividing a cell, or a rare
 * value there would have the walk search a whole face. */
static bool start_reading(struct outward *search, struct item item, struct read *read, struct error *err) {
    struct cell_range range =
        item.kind == ITEM_CELL ? cell_range_of(item.cell) : (struct cell_range){item.cell, item.cell};
    arena_reset(&search->interval_arena);
    search->interval = cell_interval(range, &search->interval_arena);
    buffer_free(&search->reading.position);
    search->reading = item;
    search->is_reading = true;
    search->access.checked_count = is_divisible(&item) ? search->spec.field + 1 : search->checked_count;
    if (item.kind == ITEM_REST) {
        buffer_add_byte(&search->reading.position, 0);
    } else {
        access_add_edge(&search->access, 0, 0, false, &search->reading.position);
    }
    return walk_jump(search->walk, read, buffer_slice(&search->reading.position), err);
}

static struct item item_of_entry(const struct outward *search) {
    const struct scan_entry *entry = &search->walk->entry;
    struct slice keys[INDEX_FIELDS_MAX + 1];
    walk_split_entry(search->walk, search->checked_count, keys);
    struct item item = {.kind = ITEM_ENTRY,
                        .cell = geo_key_cell(keys[search->spec.field]),
                        .point_end = (size_t)(keys[search->spec.field + 1].data - entry->position.data),
                        .record_start = entry->position.size - entry->record.size,
                        .multikey = entry->multikey};
    for (size_t i = search->access.checked_count; i < search->checked_count; i++) {
        struct intervals stored = search->access.fields[i].stored;
        size_t before = intervals_before(stored, keys[i]);
        item.is_ruled_out |= before == stored.count || !cut_precedes(stored.items[before].lower, keys[i]);
    }
    buffer_set(&item.position, entry->position);
    return item;
}

/* The keys of an entry up to and with its point. */
static struct slice point_of(const struct item *entry) {
    ASSERT(entry->position.data != NULL);
    return slice_of(entry->position.data, entry->point_end);
}

/* Sets its distance. False if it is out of range, or has been passed. */
static bool measure_entry(const struct outward *search, struct item *entry) {
    struct geo_point point;
    entry->is_point = geo_key_point(point_of(entry), &point);
    if (!entry->is_point) {
        entry->distance = geo_near_cell_bound(search->spec.near, search->grid, entry->cell, false);
        return entry->distance <= search->spec.near->max;
    }
    return geo_near_measure_point(search->spec.near, point, &entry->distance) &&
           geo_near_reaches(search->spec.near, entry->distance) &&
           (entry->distance == search->reached
                ? slice_compare(buffer_slice(&entry->position), buffer_slice(&search->passed)) > 0
                : entry->distance > search->reached);
}

static void finish_reading(struct outward *search) {
    for (size_t i = 0; i < BUFFER_COUNT(&search->found, struct item); i++) {
        struct item *entry = &BUFFER_ITEMS(&search->found, struct item)[i];
        if (!entry->is_ruled_out && measure_entry(search, entry)) {
            push(search, *entry);
        } else {
            buffer_free(&entry->position);
        }
    }
    search->found.size = 0;
    search->is_reading = false;
}

/* How much of the cell the entries so far have spanned tells how far down there will be few. */
static void divide_crowded(struct outward *search) {
    const struct item *found = BUFFER_ITEMS(&search->found, struct item);
    uint64_t first = found->cell;
    uint64_t last = found[BUFFER_COUNT(&search->found, struct item) - 1].cell;
    int levels = 1;
    for (uint64_t half = cell_last_bit(search->reading.cell) / CELL_CHILDREN;
         levels < DESCENT_MAX && last >= first && half > last - first; half /= CELL_CHILDREN) {
        levels++;
    }
    drop_items(&search->found);
    search->is_reading = false;
    divide(search, &search->reading, levels);
}

static void push_rest(struct outward *search, const struct item *entry, struct slice after) {
    struct item rest = {entry->distance, ITEM_REST, entry->cell};
    buffer_set(&rest.position, after);
    push(search, rest);
}

/* A leaf cannot be divided, and any number of documents may share a point. So only the first entry of each point is
 * queued, and the others follow it one by one. */
static bool read_in_leaf(struct outward *search, struct item entry, struct read *read, struct error *err) {
    bool is_ahead = measure_entry(search, &entry);
    struct slice point = point_of(&entry);
    bool ok = true;
    if (search->reading.kind == ITEM_REST) {
        search->is_reading = false;
        is_ahead &= slice_starts_with(buffer_slice(&search->reading.position), point);
    } else if (entry.is_point) {
        struct buffer *next = &search->reading.position;
        if (!is_ahead && slice_starts_with(buffer_slice(&search->passed), point)) {
            push_rest(search, &entry, buffer_slice(&search->passed));
        }
        buffer_set(next, point);
        position_advance(next);
        ok = walk_jump(search->walk, read, buffer_slice(next), err);
    }
    entry.has_rest = entry.is_point;
    if (is_ahead) {
        push(search, entry);
    } else {
        buffer_free(&entry.position);
    }
    return ok;
}

static bool read_next(struct outward *search, struct read *read, struct error *err) {
    struct walk *walk = search->walk;
    if (!walk->ended && !walk_step(walk, read, err)) {
        return false;
    }
    if (walk->ended) {
        finish_reading(search);
    }
    if (walk->ended || !walk->at_entry) {
        return true;
    }
    walk->at_entry = false;
    if (cell_level(search->reading.cell) == CELL_LEVEL_MAX) {
        return read_in_leaf(search, item_of_entry(search), read, err);
    }
    *BUFFER_PUSH(&search->found, struct item) = item_of_entry(search);
    size_t most = search->is_scattered ? SCATTERED_ENTRIES_MAX : CELL_ENTRIES_MAX;
    if (is_divisible(&search->reading) && BUFFER_COUNT(&search->found, struct item) > most) {
        divide_crowded(search);
    }
    return true;
}

static void reach(struct outward *search, double distance) {
    if (distance > search->reached) {
        search->reached = distance;
        search->passed.size = 0;
        if (search->given.count > 0) {
            key_set_free(&search->given);
        }
    }
}

/* Leaves out->document empty if the document has expired, or fails the filter when that is `tested`. */
static bool fetch(const struct outward *search, struct slice record, bool tested, struct read *read,
                  struct arena *arena, struct row *out, struct error *err) {
    struct record stored;
    if (!read_stored(read, record, arena, &stored, err)) {
        return false;
    }
    bool matches = stored.document.size > 0;
    if (matches && tested && !match_test(search->spec.others, stored.document, arena, read->op, &matches, err)) {
        return false;
    }
    if (matches) {
        *out = (struct row){.document = stored.document,
                            .deadline_ms = read_deadline(read, stored.document),
                            .record = arena_copy(arena, record),
                            .serial = stored.serial};
    }
    return true;
}

static void give_multikey(struct outward *search, struct slice record, double distance) {
    reach(search, distance);
    key_set_add(&search->given, record);
}

/* Such a document is as far away as its nearest location, which only the document can tell. */
static bool take_multikey(struct outward *search, struct slice record, double least, struct read *read,
                          struct arena *arena, struct row *out, struct error *err) {
    if (key_set_has(&search->fetched, record) || key_set_has(&search->given, record)) {
        return true;
    }
    if (search->fetched.keys.size > KEY_SET_BYTES_MAX) {
        return error_set(err, ERROR_EXCEEDED_MEMORY_LIMIT,
                         "keeping repeats out of this search takes over %d MiB; give it a maximum distance",
                         KEY_SET_BYTES_MAX / MIB);
    }
    key_set_add(&search->fetched, record);
    struct row row = {0};
    if (!fetch(search, record, true, read, arena, &row, err)) {
        return false;
    }
    const struct geo_near *near = search->spec.near;
    const struct path *path = &search->access.index->fields[search->spec.field].path;
    double distance = 0;
    struct value location;
    if (row_is_end(row) || !geo_near_measure_document(near, path, row.document, &distance, &location) ||
        !geo_near_reaches(near, distance) || distance < search->reached) {
        return true;
    }
    if (distance <= least) {
        give_multikey(search, record, distance);
        *out = row;
        return true;
    }
    struct item measured = {distance, ITEM_MEASURED};
    buffer_set(&measured.position, record);
    push(search, measured);
    return true;
}

static bool take(struct outward *search, const struct item *item, struct read *read, struct arena *arena,
                 struct row *out, struct error *err) {
    struct slice position = buffer_slice(&item->position);
    struct slice record = slice_after(position, item->record_start);
    if (item->kind == ITEM_MEASURED) {
        give_multikey(search, record, item->distance);
        return fetch(search, record, false, read, arena, out, err);
    }
    if (item->is_point) {
        reach(search, item->distance);
        buffer_set(&search->passed, position);
    }
    if (item->has_rest) {
        push_rest(search, item, position);
    }
    return item->multikey ? take_multikey(search, record, item->distance, read, arena, out, err)
                          : fetch(search, record, true, read, arena, out, err);
}

static bool outward_step(void *state, struct read *read, struct arena *arena, struct row *out, bool *ended,
                         struct error *err) {
    struct outward *search = state;
    if (!search->has_begun && !search->access.empty) {
        begin(search);
    }
    if (search->is_reading) {
        return read_next(search, read, err);
    }
    *ended = search->heap.size == 0;
    if (*ended) {
        return true;
    }
    struct item item = pop(search);
    if (is_divisible(&item) && descends_unseen(search, &item)) {
        divide(search, &item, item.descent);
        return true;
    }
    if (item.kind < ITEM_ENTRY) {
        return start_reading(search, item, read, err);
    }
    bool ok = operation_check(read->op, err) && take(search, &item, read, arena, out, err);
    buffer_free(&item.position);
    return ok;
}

const struct search_type outward_search = {outward_start, outward_step, outward_pause, outward_close};
