#include "query/plan/describe.h"

#include "doc/number.h"
#include "query/plan/kinds.h"

/* An explanation must fit in a reply. What is left out is counted. */
enum { DESCRIBED_INTERVALS_MAX = 1000, DESCRIBED_BYTES_MAX = 4 * MIB, SUMMARY_SIZE_MAX = KIB };

bool plan_is_covered(const struct plan *plan) {
    for (size_t i = 0; i < plan->access_count; i++) {
        /* An entry of a document with an array cannot stand for it. */
        if (!plan->accesses[i].covered || plan->accesses[i].index->multikey != 0) {
            return false;
        }
    }
    return true;
}

int64_t run_keys_examined(const struct run *run) {
    int64_t keys = 0;
    for (size_t i = 0; i < run->plan->access_count; i++) {
        keys += run->walks[i].access->index != NULL ? run->walks[i].keys_examined : 0;
    }
    return keys;
}

static bool is_one_lookup(const struct plan *plan) {
    return plan->access_count == 1 && plan->accesses->lookups && plan->accesses->fields->keys.count == 1;
}

static const char *scan_stage(const struct access *access) {
    return access->distinct_count > 0 ? "DISTINCT_SCAN" : "IXSCAN";
}

static void describe_bounds(const struct access *access, struct builder *out) {
    struct arena *arena = out->bytes.arena;
    builder_open_document(out, "indexBounds");
    for (size_t i = 0; i < access->index->field_count; i++) {
        struct intervals keys = access->fields[i].keys;
        builder_open_field(out, access->index->fields[i].path.text, BSON_TYPE_ARRAY);
        bool descending = access->index->fields[i].descending != access->range.backward;
        size_t shown = 0;
        for (; shown < min_size(keys.count, DESCRIBED_INTERVALS_MAX) && builder_size(out) < DESCRIBED_BYTES_MAX;
             shown++) {
            const struct interval *interval = &keys.items[descending ? keys.count - 1 - shown : shown];
            builder_push(out, value_text(interval_describe(arena, interval, descending)));
        }
        if (shown < keys.count) {
            builder_push(out, value_text(arena_format(arena, "and %zu more", keys.count - shown)));
        }
        builder_close(out);
    }
    builder_close(out);
}

static void describe_index_scan(const struct access *access, const struct walk *walk, struct builder *out) {
    const struct index *index = access->index;
    builder_add(out, "stage", value_text(scan_stage(access)));
    builder_add(out, "keyPattern", value_document(index->pattern));
    builder_add(out, "indexName", value_text(index->name));
    builder_add(out, "isMultiKey", value_bool(index->multikey != 0));
    builder_add(out, "isUnique", value_bool(index->unique));
    builder_add(out, "isSparse", value_bool(index->sparse));
    builder_add(out, "isPartial", value_bool(index->filter != NULL));
    builder_add(out, "direction", value_text(access->range.backward != index->reversed ? "backward" : "forward"));
    describe_bounds(access, out);
    if (walk != NULL) {
        builder_add(out, "keysExamined", value_integer(walk->keys_examined));
        builder_add(out, "seeks", value_integer(walk->seeks));
    }
}

static void describe_index_scans(const struct plan *plan, const struct run *run, struct builder *out) {
    if (plan->access_count == 1) {
        describe_index_scan(plan->accesses, run != NULL ? run->walks : NULL, out);
    } else {
        builder_add(out, "stage", value_text(plan->merged ? "SORT_MERGE" : "OR"));
        builder_open_array(out, "inputStages");
        size_t shown = 0;
        for (; shown < plan->access_count && builder_size(out) < DESCRIBED_BYTES_MAX; shown++) {
            builder_open_document(out, NULL);
            describe_index_scan(&plan->accesses[shown], run != NULL ? &run->walks[shown] : NULL, out);
            builder_close(out);
        }
        builder_close(out);
        if (shown < plan->access_count) {
            builder_add(out, "inputStagesLeftOut", value_integer((int64_t)(plan->access_count - shown)));
        }
    }
    if (run != NULL) {
        builder_add(out, "dupsDropped", value_integer(run->repeats));
    }
}

/* Shows the filter where the bounds do not prove it, so that documents are tested against it. */
static void describe_filter(const struct access *access, struct builder *out) {
    struct slice filter = access->filter->source;
    bool tested = !access->exact || access->sieve != NULL ||
                  (access->index != NULL && access->index->multikey != 0 && !access->exact_for_arrays);
    if (tested && !document_is_empty(filter) && builder_size(out) + filter.size < DESCRIBED_BYTES_MAX) {
        builder_add(out, "filter", value_document(filter));
    }
}

void plan_describe(const struct plan *plan, const struct run *run, int64_t docs_examined, struct builder *out) {
    const struct access *first = plan->accesses;
    if (first->counted) {
        builder_add(out, "stage", value_text("RECORD_STORE_FAST_COUNT"));
    } else if (first->index == NULL) {
        builder_add(out, "stage", value_text("COLLSCAN"));
        builder_add(out, "direction", value_text(first->range.backward ? "backward" : "forward"));
    } else if (is_one_lookup(plan)) {
        builder_add(out, "stage", value_text("IDHACK"));
        builder_add(out, "keysExamined", run != NULL ? value_integer(run_keys_examined(run)) : value_missing());
    } else if (plan_is_covered(plan) && first->label == NULL) {
        describe_index_scans(plan, run, out);
    } else {
        builder_add(out, "stage", value_text(first->label != NULL ? first->label->stage : "FETCH"));
        builder_add_all(out, first->label != NULL ? first->label->fields : document_empty());
        builder_open_document(out, "inputStage");
        describe_index_scans(plan, run, out);
        builder_close(out);
    }
    describe_filter(first, out);
    if (run != NULL) {
        builder_add(out, "docsExamined", value_integer(docs_examined));
    }
}

static const char *direction_text(struct value direction, struct arena *arena) {
    if (direction.type == BSON_TYPE_UTF8) {
        return arena_format(arena, "\"%.*s\"", SLICE_ARGS(direction.bytes));
    }
    return number_sign(direction) < 0 ? "-1" : "1";
}

const char *plan_summary(const struct plan *plan, struct arena *arena) {
    if (plan->accesses->index == NULL) {
        return plan->accesses->counted ? "RECORD_STORE_FAST_COUNT" : "COLLSCAN";
    }
    if (is_one_lookup(plan)) {
        return "IDHACK";
    }
    struct buffer text = {.arena = arena};
    for (size_t i = 0; i < plan->access_count && text.size < SUMMARY_SIZE_MAX; i++) {
        const struct index *index = plan->accesses[i].index;
        if (i > 0 && index == plan->accesses[i - 1].index) {
            continue;
        }
        buffer_add(&text, slice_from_text(i > 0 ? ", " : ""));
        buffer_add(&text, slice_from_text(scan_stage(&plan->accesses[i])));
        const char *separator = " {";
        FOR_EACH_FIELD (field, index->pattern) {
            buffer_format(&text, "%s %.*s: %s", separator, SLICE_ARGS(field.name), direction_text(field.value, arena));
            separator = ",";
        }
        buffer_add(&text, slice_from_text(" }"));
    }
    buffer_add_byte(&text, 0);
    return (const char *)text.data;
}
