/* $text scans the entries of its terms. If their scores are wanted, query/plan/ranking.h carries that scan out. */
#include "data/schema/kinds.h"
#include "doc/text/query.h"
#include "query/plan/kinds.h"
#include "query/plan/ranking.h"

static const struct index *text_index_of(const struct schema *schema) {
    for (size_t i = 0; schema != NULL && i < schema->index_count; i++) {
        if (schema->indexes[i].kind == &index_text && schema->indexes[i].state == INDEX_READY) {
            return &schema->indexes[i];
        }
    }
    return NULL;
}

static bool wants_scores(const struct query *query) {
    return (query->metadata_wanted & metadata_bit(METADATA_TEXT_SCORE)) != 0;
}

static bool admit(struct query *query, uint32_t *given, struct error *err) {
    const struct match *condition = match_find_kind(query->filter, MATCH_TEXT);
    if (condition == NULL) {
        return true;
    }
    *given |= metadata_bit(METADATA_TEXT_SCORE);
    if (match_find_kind(query->filter, MATCH_NEAR) != NULL) {
        return error_set(err, ERROR_BAD_VALUE, "a query cannot have both $text and $near");
    }
    if (query->has_hint || query->natural != 0) {
        return error_set(err, ERROR_BAD_VALUE,
                         "$text reads its index, so it takes no hint, $natural or tailable cursor");
    }
    const struct index *index = text_index_of(query->schema);
    if (index == NULL) {
        return query->only_checks || text_fail_no_index(err);
    }
    query->text = condition->text;
    query->needs_known &= !wants_scores(query);
    return text_query_bind(condition->text, index->spec, err) &&
           (!index->hidden ||
            error_set(err, ERROR_NO_QUERY_EXECUTION_PLANS, "$text needs index \"%s\", which is hidden", index->name));
}

static struct bounds bounds_of_terms(const struct query *query, UNUSED const struct match *filter,
                                     const struct index *index, size_t field) {
    if (query->text == NULL || field != index_first_derived(index)) {
        return (struct bounds){.keys = intervals_all()};
    }
    size_t count = BUFFER_COUNT(&query->text->terms, struct slice);
    struct value *terms = ARENA_ARRAY(query->arena, struct value, count);
    struct interval *points = ARENA_ARRAY(query->arena, struct interval, count);
    for (size_t i = 0; i < count; i++) {
        terms[i] = value_string(BUFFER_ITEMS(&query->text->terms, struct slice)[i]);
        points[i] = interval_of_value(query->arena, &terms[i], NULL);
    }
    return (struct bounds){.keys = {points, count}};
}

/* The filter's other conditions, or NULL if it has no $text among them. */
static const struct match *without_text(const struct match *filter, struct arena *arena) {
    struct match_list conditions = match_conditions(filter);
    size_t at = 0;
    while (at < conditions.count && conditions.items[at].kind != MATCH_TEXT) {
        at++;
    }
    if (at == conditions.count) {
        return NULL;
    }
    size_t count = conditions.count - 1;
    struct match *nodes = ARENA_ARRAY(arena, struct match, count + 1);
    for (size_t i = 0; i < count; i++) {
        nodes[i] = conditions.items[i + (i >= at)];
    }
    nodes[count] = (struct match){.kind = count > 0 ? MATCH_AND : MATCH_TRUE, .children = nodes, .child_count = count};
    return count == 1 ? nodes : &nodes[count];
}

static size_t offer_terms(const struct query *query, const struct match *filter, const struct index *index,
                          UNUSED struct read *read, struct offer *out) {
    const struct match *rest = query->text != NULL ? without_text(filter, query->arena) : NULL;
    if (rest == NULL && query->hinted != index) {
        return 0;
    }
    struct query plain = *query;
    plain.grouping = NULL;
    plain.distinct = false;
    *out = access_offer(&plain, rest != NULL && text_query_is_plain(query->text) ? rest : filter, index);
    size_t own = index_first_derived(index);
    const struct access *access = out->plan.accesses;
    out->plan.overlapping = !intervals_are_points(access->fields[own].keys) || access->fields[own].keys.count > 1;
    for (size_t i = 0; rest != NULL && i < own; i++) {
        out->complete &= access->fields[i].keys.count <= 1 && intervals_are_points(access->fields[i].keys);
    }
    return 1;
}

static void add_texts(struct builder *out, const char *name, const struct buffer *texts) {
    builder_open_array(out, name);
    for (size_t i = 0; i < BUFFER_COUNT(texts, struct slice); i++) {
        builder_push(out, value_string(BUFFER_ITEMS(texts, struct slice)[i]));
    }
    builder_close(out);
}

static const struct access_label *label_of(const struct query *query, const struct access *access) {
    const struct text_query *text = query->text;
    struct builder fields = builder_document(query->arena);
    builder_open_document(&fields, "indexPrefix");
    for (size_t i = 0; i < index_first_derived(access->index) && access->fields[i].keys.count > 0; i++) {
        builder_add_field(&fields, access->index->fields[i].path.text, *access->fields[i].keys.items->lower.value);
    }
    builder_close(&fields);
    builder_add(&fields, "indexName", value_text(access->index->name));
    struct buffer negated = {.arena = query->arena};
    for (const struct key_entry *term = text->negated.first; term != NULL; term = term->next) {
        *BUFFER_PUSH(&negated, struct slice) = slice_of(term->key, term->key_size);
    }
    builder_open_document(&fields, "parsedTextQuery");
    add_texts(&fields, "terms", &text->terms);
    add_texts(&fields, "negatedTerms", &negated);
    add_texts(&fields, "phrases", &text->phrases);
    add_texts(&fields, "negatedPhrases", &text->negated_phrases);
    builder_close(&fields);
    builder_add(&fields, "textIndexVersion", value_int32(text->fields->version));
    struct access_label *label = ARENA_NEW(query->arena, struct access_label);
    *label = (struct access_label){"TEXT_MATCH", builder_finish(&fields)};
    return label;
}

/* A $text inside an $or is left to the planning of branches. */
static bool choose(const struct query *query, struct read *read, struct plan *out, struct error *err) {
    const struct index *index = query->text != NULL ? text_index_of(query->schema) : NULL;
    struct offer offer;
    if (index == NULL || offer_terms(query, query->filter, index, read, &offer) == 0) {
        return true;
    }
    if (!offer.complete || offer.plan.access_count > 1) {
        return error_set(err, ERROR_NO_QUERY_EXECUTION_PLANS,
                         "$text needs a filter that gives one value to each field before the text in index \"%s\", "
                         "and that lies within its partial filter",
                         index->name);
    }
    struct access *access = ARENA_NEW(query->arena, struct access);
    *access = *offer.plan.accesses;
    access->label = label_of(query, access);
    *out = offer.plan;
    out->accesses = access;
    if (wants_scores(query)) {
        access->search = &ranking_search;
        access->range.backward = false;
        out->ordered |= ranking_gives_sort(query);
    }
    return true;
}

static void annotate(const struct query *query, struct arena *arena, struct row *row) {
    if (query->text != NULL && wants_scores(query) &&
        value_is_missing(metadata_get(row->metadata, METADATA_TEXT_SCORE))) {
        double score = text_query_score(query->text, row->document);
        row->metadata =
            metadata_with(arena, row->metadata, METADATA_TEXT_SCORE, score > 0 ? value_double(score) : value_missing());
    }
}

const struct kind_planner planner_text = {
    .kind = &index_text,
    .admit = admit,
    .choose = choose,
    .bounds = bounds_of_terms,
    .offer = offer_terms,
    .annotate = annotate,
};
