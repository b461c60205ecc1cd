#include "query/plan/kinds.h"

#include "data/schema/entry.h"
#include "data/schema/kinds.h"
#include "doc/metadata.h"
#include "query/geo/planner.h"

static const struct kind_planner ordinary_planner = {.kind = &index_ordinary};

static const struct kind_planner *const planners[] = {
    &ordinary_planner, &planner_2dsphere, &planner_2d, &planner_hashed, &planner_text, &planner_wildcard,
};

const struct kind_planner *kind_planner_of(const struct index *index) {
    size_t at = 0;
    while (planners[at]->kind != index->kind) {
        at++;
        ASSERT(at < COUNT_OF(planners));
    }
    return planners[at];
}

bool kinds_admit(struct query *query, struct error *err) {
    uint32_t given = query->metadata_given;
    for (size_t i = 0; i < COUNT_OF(planners); i++) {
        if (planners[i]->admit != NULL && !planners[i]->admit(query, &given, err)) {
            return false;
        }
    }
    return query->metadata_wanted == 0 || metadata_check_given(query->metadata_wanted, given, err);
}

bool kinds_choose(const struct query *query, struct read *read, struct plan *out, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(planners) && out->access_count == 0; i++) {
        if (planners[i]->choose != NULL && !planners[i]->choose(query, read, out, err)) {
            return false;
        }
    }
    return true;
}

static struct value index_key_of(const struct walk *walk, struct slice document, struct arena *arena) {
    const struct index *index = walk->access->index;
    if (index == NULL || walk->access->search != NULL || index->kind == &index_text) {
        return value_missing();
    }
    if (index->primary) {
        return value_document(document_with(arena, document_empty(), "_id", document_get(document, "_id")));
    }
    struct slice fields = slice_of(walk->entry.position.data, walk->entry.position.size - walk->entry.record.size);
    return value_document(entries_key_value(index, document, fields, arena));
}

void kinds_annotate(const struct query *query, const struct walk *walk, struct arena *arena, struct row *row) {
    if ((query->metadata_wanted & metadata_bit(METADATA_INDEX_KEY)) != 0) {
        row->metadata =
            metadata_with(arena, row->metadata, METADATA_INDEX_KEY, index_key_of(walk, row->document, arena));
    }
    if ((query->metadata_wanted & metadata_bit(METADATA_RECORD_ID)) != 0) {
        row->metadata = metadata_with(arena, row->metadata, METADATA_RECORD_ID, value_int64((int64_t)row->serial));
    }
    for (size_t i = 0; i < COUNT_OF(planners); i++) {
        if (planners[i]->annotate != NULL) {
            planners[i]->annotate(query, arena, row);
        }
    }
}
