#include "expiry/preview.h"

#include "data/read/read.h"
#include "data/schema/definition.h"
#include "data/schema/rule_index.h"
#include "data/schema/trim.h"
#include "doc/builder.h"
#include "doc/expr/expr.h"
#include "doc/match/match.h"

enum { DOCUMENTS_A_SNAPSHOT = 16384, BYTES_A_SNAPSHOT = 32 * MIB, TYPE_COUNT = 256 };

struct finding {
    struct preview_cause cause;
    const struct expr *conversion; /* NULL if the advice has none. */
    int64_t last_seen;             /* Which document the latest sample is from. */
};

struct run {
    struct operation *op;
    struct collection *collection;
    const struct index *rule;
    bool is_not_after;
    struct preview *out;
    preview_visitor visit;
    void *context;
    struct finding *findings[TYPE_COUNT];
    struct arena scratch; /* For one document. */
    struct buffer resume; /* The first record key not yet read. */
    bool done;
    int64_t seen;
};

/* The first value that an index would find on the path from `depth` on, with an array at its end taken whole. */
static struct value first_value(const struct path *path, size_t depth, struct value value) {
    if (depth == path->count) {
        return value;
    }
    const struct path_part *part = &path->parts[depth];
    if (value.type == BSON_TYPE_DOCUMENT) {
        return first_value(path, depth + 1, document_find(value.bytes, part->name));
    }
    if (value.type != BSON_TYPE_ARRAY) {
        return value_missing();
    }
    struct value found = part->position >= 0 ? document_at(value.bytes, (size_t)part->position) : value_missing();
    if (!value_is_missing(found)) {
        return first_value(path, depth + 1, found);
    }
    FOR_EACH_FIELD (element, value.bytes) {
        found = element.value.type == BSON_TYPE_DOCUMENT ? first_value(path, depth, element.value) : found;
        if (!value_is_missing(found)) {
            break;
        }
    }
    return found;
}

static bool open_finding(struct run *run, bson_type_t type, struct error *err) {
    struct arena *arena = &run->op->arena;
    struct finding *finding = run->findings[type] = ARENA_NEW(arena, struct finding);
    static const struct advice for_elements = {.note = "These elements have no date, so the rule never removes them."};
    bool pulls = run->rule->trims && run->rule->rule->kind == RULE_PULL;
    finding->cause =
        (struct preview_cause){.type = type, .advice = pulls ? for_elements : advice_for(run->rule, type, arena)};
    finding->last_seen = -1;
    struct expr_env env = {.arena = arena, .now_ms = run->out->now_ms, .has_now = true};
    return finding->cause.advice.pipeline.size == 0 ||
           expr_parse(finding->cause.advice.field_value, &env, &finding->conversion, err);
}

/* Tries the advice on the document. */
static void try_conversion(struct run *run, struct finding *finding, struct slice document) {
    struct value converted;
    struct error too_large;
    if (finding->conversion == NULL ||
        !expr_evaluate(finding->conversion, document, &run->scratch, NULL, &converted, &too_large)) {
        return;
    }
    const char *field = arena_copy_text(&run->scratch, run->rule->fields[0].path.parts[0].name);
    int64_t deadline_ms = index_deadline(run->rule, document_with(&run->scratch, document, field, converted));
    finding->cause.converts += deadline_ms != DEADLINE_NEVER;
    finding->cause.converts_to_due += deadline_has_passed(deadline_ms, run->out->now_ms);
}

static bool count_cause(struct run *run, bson_type_t type, struct slice document, struct error *err) {
    if (run->findings[type] == NULL && !open_finding(run, type, err)) {
        return false;
    }
    struct finding *finding = run->findings[type];
    struct preview_cause *cause = &finding->cause;
    cause->documents++;
    if (cause->sample_count < PREVIEW_SAMPLES_MAX && finding->last_seen != run->seen) {
        struct value id = document_get(document, "_id");
        finding->last_seen = run->seen;
        if (!value_has_bytes(id) || id.bytes.size <= PREVIEW_SAMPLE_SIZE_MAX) {
            cause->sample_ids[cause->sample_count++] = value_copy(&run->op->arena, id);
        }
    }
    arena_reset(&run->scratch);
    try_conversion(run, finding, document);
    return true;
}

static bool count_undated(struct run *run, struct slice document, struct error *err) {
    bool covered = true;
    arena_reset(&run->scratch);
    if (run->rule->filter != NULL && !match_test(run->rule->filter, document, &run->scratch, run->op, &covered, err)) {
        return false;
    }
    if (!covered) {
        run->out->uncovered++;
        return true;
    }
    struct value found = first_value(&run->rule->fields[0].path, 0, value_document(document));
    if (run->is_not_after && value_is_nullish(found)) {
        run->out->uncovered++; /* A notAfter is optional, and the present time there would end the document. */
        return true;
    }
    return count_cause(run, found.type, document, err);
}

static void count_dated(struct preview *out, int64_t deadline_ms, size_t size) {
    if (deadline_has_passed(deadline_ms, out->now_ms)) {
        out->due++;
        out->due_bytes += (int64_t)size;
    } else {
        out->later++;
    }
}

/* One document, under a rule that takes out fields or elements. */
struct parts {
    struct run *run;
    struct slice document;
    bool has_any;
    bool ok;
    struct error *err;
};

static void count_dated_part(void *context, int64_t date_ms, size_t size) {
    struct parts *parts = context;
    parts->has_any = true;
    count_dated(parts->run->out, index_deadline_of_date(parts->run->rule, date_ms), size);
}

static void count_undated_part(void *context, bson_type_t type) {
    struct parts *parts = context;
    parts->has_any = true;
    parts->ok = parts->ok && count_cause(parts->run, type, parts->document, parts->err);
}

static bool count_parts(struct run *run, struct slice document, struct error *err) {
    struct parts parts = {run, document, .ok = true, .err = err};
    trim_visit(run->rule->rule, document, count_dated_part, &parts);
    trim_visit_undated(run->rule->rule, document, count_undated_part, &parts);
    run->out->uncovered += !parts.has_any;
    return parts.ok;
}

static bool count_document(struct run *run, struct slice document, struct error *err) {
    if (document.size == 0) {
        run->out->hidden++;
        return true;
    }
    if (run->rule->trims) {
        return count_parts(run, document, err);
    }
    int64_t deadline_ms = index_deadline(run->rule, document);
    struct preview_sight sight = {
        document, deadline_ms != DEADLINE_NEVER ? index_date_of_deadline(run->rule, deadline_ms) : INT64_MAX,
        deadline_has_passed(deadline_ms, run->out->now_ms)};
    if (run->visit != NULL && !run->visit(run->context, sight, err)) {
        return false;
    }
    if (deadline_ms == DEADLINE_NEVER) {
        return count_undated(run, document, err);
    }
    count_dated(run->out, deadline_ms, document.size);
    return true;
}

static bool read_some(struct run *run, struct error *err) {
    struct read read;
    if (!read_open(run->op, run->collection, READ_SNAPSHOT, &read, err)) {
        return false;
    }
    struct scan *scan = scan_open(&read, NULL, (struct scan_range){.lower = buffer_slice(&run->resume)});
    struct scan_entry entry = {0};
    struct slice document = {0};
    bool ok = true;
    for (size_t count = 0, bytes = 0; ok && (ok = scan_next(scan, &entry, err)) && entry.position.size > 0 &&
                                      count < DOCUMENTS_A_SNAPSHOT && bytes < BYTES_A_SNAPSHOT;
         count++, bytes += document.size) {
        ok = scan_document(scan, &document, err) && count_document(run, document, err);
        run->seen++;
    }
    buffer_set(&run->resume, entry.position);
    run->done = entry.position.size == 0;
    scan_close(scan);
    read_close(&read);
    return ok;
}

/* A schema of which the rule is the last index. The first is always taken for that on _id. */
static bool make_rule(struct slice spec, struct arena *arena, const struct schema **out, struct error *err) {
    struct definition definition = {.ns = "dry.run"};
    if (value_is_true(document_get(spec, "clustered"))) {
        definition.options = document_with(arena, document_empty(), "clusteredIndex", value_bool(true));
    } else {
        definition.indexes[definition.index_count++].spec = definition_id_index_spec(document_empty(), arena);
    }
    definition.indexes[definition.index_count++] = (struct index_definition){.state = INDEX_READY, .spec = spec};
    return schema_new(&definition, NULL, out, err);
}

bool preview_rule(struct operation *op, struct collection *collection, struct slice spec, preview_visitor visit,
                  void *context, struct preview *out, struct error *err) {
    const struct schema *schema = NULL;
    /* The index of a notAfter is tried as a plain one, since by itself it would wait for the index that slides. */
    bool is_not_after = rule_index_slides(spec) != NULL;
    if (!make_rule(is_not_after ? rule_index_without_rule(spec, &op->arena) : spec, &op->arena, &schema, err)) {
        return false;
    }
    *out = (struct preview){.now_ms = horizon_clock_ms(engine_horizon(collection_engine(collection)))};
    struct run run = {.op = op,
                      .collection = collection,
                      .rule = &schema->indexes[schema->index_count - 1],
                      .is_not_after = is_not_after,
                      .out = out,
                      .visit = visit,
                      .context = context};
    bool ok = true;
    while (ok && !run.done) {
        operation_set_progress(op, "Dry run: scanning collection", run.seen,
                               max_int64(run.seen, collection_size(collection).documents));
        ok = operation_check_now(op, err) && read_some(&run, err);
    }
    operation_set_progress(op, NULL, 0, 0);
    struct buffer causes = {.arena = &op->arena};
    for (size_t type = 0; type < TYPE_COUNT; type++) {
        if (run.findings[type] != NULL) {
            *BUFFER_PUSH(&causes, struct preview_cause) = run.findings[type]->cause;
        }
    }
    out->causes = BUFFER_ITEMS(&causes, struct preview_cause);
    out->cause_count = BUFFER_COUNT(&causes, struct preview_cause);
    buffer_free(&run.resume);
    arena_free(&run.scratch);
    schema_release(schema);
    return ok;
}
