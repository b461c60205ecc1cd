/* The depth of a stored document bounds the recursions here. */
#include "data/schema/trim.h"

#include "doc/builder.h"

/* Calls `found` for each value to which the path leads. */
struct search {
    const struct path *path;
    void (*found)(struct search *search, struct value value);
};

static void search_from(struct search *search, struct value value, size_t depth) {
    if (depth == search->path->count) {
        search->found(search, value);
    } else if (value_is_container(value)) {
        FOR_EACH_FIELD (field, value.bytes) {
            if (value.type == BSON_TYPE_ARRAY) {
                search_from(search, field.value, depth);
            } else if (slice_equal(field.name, search->path->parts[depth].name)) {
                search_from(search, field.value, depth + 1);
            }
        }
    }
}

struct date_search {
    struct search base;
    int64_t earliest_ms; /* INT64_MAX if there is none. */
    bson_type_t first_type;
};

static void note_date(struct date_search *search, struct value value) {
    if (value.type == BSON_TYPE_DATE_TIME) {
        search->earliest_ms = min_int64(search->earliest_ms, value.int64);
    }
}

static void note_dates(struct search *base, struct value value) {
    struct date_search *search = (struct date_search *)base;
    search->first_type = search->first_type == VALUE_MISSING ? value.type : search->first_type;
    note_date(search, value);
    if (value.type == BSON_TYPE_ARRAY) {
        FOR_EACH_FIELD (element, value.bytes) {
            note_date(search, element.value);
        }
    }
}

/* In the document for an unset rule, and in an element for a pull rule. */
static struct date_search find_date(const struct expiry_rule *rule, struct value value) {
    struct date_search search = {{&rule->at, note_dates}, INT64_MAX, VALUE_MISSING};
    search_from(&search.base, value, 0);
    return search;
}

/* A value that has no bytes of its own counts as the eight of a date or a long. */
static size_t size_of(struct value value) {
    return value_has_bytes(value) ? max_size(value.bytes.size, 1) : sizeof value.int64;
}

/* Either visitor may be NULL. */
struct tour {
    struct search base;
    const struct expiry_rule *rule;
    trim_visitor visit;
    undated_visitor visit_undated;
    void *context;
    size_t size; /* Of the fields so far. */
};

static void visit_part(const struct tour *tour, struct value dated, size_t size) {
    struct date_search date = find_date(tour->rule, dated);
    if (date.earliest_ms != INT64_MAX && tour->visit != NULL) {
        tour->visit(tour->context, date.earliest_ms, size);
    } else if (date.earliest_ms == INT64_MAX && tour->visit_undated != NULL) {
        tour->visit_undated(tour->context, date.first_type);
    }
}

static void add_size(struct search *search, struct value value) {
    ((struct tour *)search)->size += size_of(value);
}

static void visit_elements(struct search *search, struct value array) {
    if (array.type == BSON_TYPE_ARRAY) {
        FOR_EACH_FIELD (element, array.bytes) {
            visit_part((struct tour *)search, element.value, size_of(element.value));
        }
    }
}

static void take_tour(struct tour tour, struct slice document) {
    const struct expiry_rule *rule = tour.rule;
    tour.base = (struct search){rule->paths, rule->kind == RULE_PULL ? visit_elements : add_size};
    for (; tour.base.path < rule->paths + rule->path_count; tour.base.path++) {
        search_from(&tour.base, value_document(document), 0);
    }
    if (tour.size > 0) {
        visit_part(&tour, value_document(document), tour.size);
    }
}

void trim_visit(const struct expiry_rule *rule, struct slice document, trim_visitor visit, void *context) {
    take_tour((struct tour){.rule = rule, .visit = visit, .context = context}, document);
}

void trim_visit_undated(const struct expiry_rule *rule, struct slice document, undated_visitor visit, void *context) {
    take_tour((struct tour){.rule = rule, .visit_undated = visit, .context = context}, document);
}

static void keep_earliest(void *earliest_ms, int64_t date_ms, UNUSED size_t size) {
    *(int64_t *)earliest_ms = min_int64(*(int64_t *)earliest_ms, date_ms);
}

static int64_t deadline_through(const struct index *index, struct slice document) {
    int64_t date_ms = INT64_MAX;
    if (index->trims && index->state == INDEX_READY) {
        trim_visit(index->rule, document, keep_earliest, &date_ms);
    }
    return date_ms != INT64_MAX ? index_deadline_of_date(index, date_ms) : DEADLINE_NEVER;
}

int64_t trim_deadline(const struct schema *schema, struct slice document) {
    int64_t deadline_ms = DEADLINE_NEVER;
    for (size_t i = 0; i < schema->index_count; i++) {
        deadline_ms = min_int64(deadline_ms, deadline_through(&schema->indexes[i], document));
    }
    return deadline_ms;
}

struct cut {
    const struct index *index;
    int64_t horizon_ms;
    struct builder out;
};

static void add_live_elements(struct cut *cut, struct slice name, struct slice array) {
    builder_open_field(&cut->out, name, BSON_TYPE_ARRAY);
    FOR_EACH_FIELD (element, array) {
        int64_t date_ms = find_date(cut->index->rule, element.value).earliest_ms;
        int64_t deadline_ms = index_deadline_of_date(cut->index, date_ms);
        if (deadline_ms == DEADLINE_NEVER || !deadline_has_passed(deadline_ms, cut->horizon_ms)) {
            builder_push(&cut->out, element.value);
        }
    }
    builder_close(&cut->out);
}

/* Those of the paths that go on through this name. *ends is set if one of them ends there. */
static uint32_t paths_through(const struct expiry_rule *rule, uint32_t paths, size_t depth, struct slice name,
                              bool *ends) {
    uint32_t through = 0;
    for (size_t i = 0; i < rule->path_count; i++) {
        if ((paths >> i & 1) != 0 && slice_equal(rule->paths[i].parts[depth].name, name)) {
            through |= 1U << i;
            *ends |= rule->paths[i].count == depth + 1;
        }
    }
    return through;
}

/* `paths` has a bit for each of the rule's whose first `depth` parts lead to the container. */
static void add_what_stays(struct cut *cut, struct value container, uint32_t paths, size_t depth) {
    _Static_assert(RULE_PATHS_MAX <= 32, "each path has a bit");
    const struct expiry_rule *rule = cut->index->rule;
    bool is_array = container.type == BSON_TYPE_ARRAY;
    FOR_EACH_FIELD (field, container.bytes) {
        bool ends = false;
        uint32_t through = is_array ? paths : paths_through(rule, paths, depth, field.name, &ends);
        if (ends && rule->kind == RULE_PULL && field.value.type == BSON_TYPE_ARRAY) {
            add_live_elements(cut, field.name, field.value.bytes);
        } else if (!ends && through != 0 && value_is_container(field.value)) {
            builder_open_field(&cut->out, field.name, field.value.type);
            add_what_stays(cut, field.value, through, is_array ? depth : depth + 1);
            builder_close(&cut->out);
        } else if (!ends || rule->kind == RULE_PULL) {
            builder_add_field(&cut->out, field.name, field.value);
        }
    }
}

struct slice trim_through(const struct index *index, struct slice document, int64_t horizon_ms, struct arena *arena) {
    int64_t deadline_ms = deadline_through(index, document);
    if (deadline_ms == DEADLINE_NEVER || !deadline_has_passed(deadline_ms, horizon_ms)) {
        return document;
    }
    struct cut cut = {index, horizon_ms, builder_document(arena)};
    buffer_reserve(&cut.out.bytes, document.size);
    add_what_stays(&cut, value_document(document), UINT32_MAX, 0);
    return builder_finish(&cut.out);
}

struct slice trim_document(const struct schema *schema, struct slice document, int64_t horizon_ms,
                           struct arena *arena) {
    for (size_t i = 0; horizon_ms != HORIZON_NONE && i < schema->index_count; i++) {
        document = trim_through(&schema->indexes[i], document, horizon_ms, arena);
    }
    return document;
}
