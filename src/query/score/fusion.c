/* Runs a fusion. Two sorts do the work, so it spills as they do: one brings together what the inputs say of each
 * document, and one orders the result. */
#include "query/score/fusion.h"

#include "doc/key.h"

/* Reciprocal rank fusion adds this to each rank, so that the first few do not outweigh all others. */
enum { RANK_OFFSET = 60 };

/* What one input says of a document. Between the sorts it travels as the row's metadata. */
struct finding {
    int64_t rank; /* From 1; 0 if the input did not find it. */
    struct value score;
    struct value details;
};

static struct slice write_finding(struct arena *arena, size_t input, int64_t rank, struct slice metadata) {
    struct builder finding = builder_document(arena);
    builder_add(&finding, "input", value_int64((int64_t)input));
    builder_add(&finding, "rank", value_int64(rank));
    builder_add(&finding, "score", metadata_get(metadata, METADATA_SCORE));
    builder_add(&finding, "details", metadata_get(metadata, METADATA_SCORE_DETAILS));
    return builder_finish(&finding);
}

static void read_finding(struct slice written, struct finding *findings) {
    findings[document_get(written, "input").int64] = (struct finding){
        document_get(written, "rank").int64, document_get(written, "score"), document_get(written, "details")};
}

/* `previous` is the sort key of the row before. */
static bool read_input(struct fusion *fusion, size_t position, struct buffer *previous, struct operation *op,
                       struct error *err) {
    struct fusion_input *input = &fusion->inputs[position];
    struct arena *scratch = &fusion->base.scratch;
    for (int64_t count = 1, rank = 1;; count++) {
        struct buffer key = {.arena = scratch};
        struct buffer id = {.arena = scratch};
        struct row row;
        arena_reset(scratch);
        if (!operation_check(op, err) || !source_next(input->source, op, &row, err)) {
            return false;
        }
        if (row_is_end(row)) {
            return true;
        }
        if (fusion->by_rank && !sort_key_add_with(&input->order, row.document, row.metadata, &key, err)) {
            return false;
        }
        rank = slice_equal(buffer_slice(&key), buffer_slice(previous)) ? rank : count;
        buffer_set(previous, buffer_slice(&key));
        if (!fusion->by_rank) {
            scale_see(&input->scale, metadata_get(row.metadata, METADATA_SCORE).real);
        }
        key_add(&id, value_or_null(document_get(row.document, "_id")), fusion->order.collation);
        row.metadata = write_finding(scratch, position, rank, row.metadata);
        if (!sorter_add(fusion->found, buffer_slice(&id), row, err)) {
            return false;
        }
    }
}

static double share_of(const struct fusion *fusion, const struct fusion_input *input, struct finding finding) {
    if (finding.rank == 0) {
        return 0;
    }
    if (fusion->by_rank) {
        return input->weight * (1 / (double)(RANK_OFFSET + finding.rank));
    }
    double share = input->weight * scale_apply(&input->scale, finding.score.real);
    return share > 0 ? share : 0; /* As in mongod, being found never counts for less than not being found. */
}

static bool combine(const struct fusion *fusion, const struct finding *findings, struct slice document,
                    struct arena *arena, struct operation *op, double *out, struct error *err) {
    struct builder shares = builder_array(arena);
    double sum = 0;
    for (size_t i = 0; i < fusion->input_count; i++) {
        double share = share_of(fusion, &fusion->inputs[i], findings[i]);
        builder_push(&shares, value_double(share));
        sum += share;
    }
    *out = fusion->by_rank ? sum : sum / (double)fusion->input_count;
    op->metadata = metadata_with(arena, (struct slice){0}, METADATA_SCORE_DETAILS, builder_finish_value(&shares));
    return fusion->combination == NULL || score_evaluate(fusion->combination, document, arena, op, out, err);
}

static void describe_finding(const struct fusion *fusion, const struct fusion_input *input, struct finding finding,
                             struct builder *out) {
    bool is_found = finding.rank > 0;
    builder_open_document(out, NULL);
    builder_add(out, "inputPipelineName", value_string(input->name));
    if (fusion->by_rank) {
        builder_add(out, "rank", is_found ? value_integer(finding.rank) : value_text("NA"));
        builder_add(out, "weight", is_found ? value_double(input->weight) : value_missing());
        builder_add(out, "value", finding.score);
    } else {
        builder_add(out, "inputPipelineRawScore", is_found ? finding.score : value_int32(0));
        builder_add(out, "weight", value_double(input->weight));
        builder_add(out, "value", is_found ? value_double(share_of(fusion, input, finding)) : value_int32(0));
    }
    if (is_found) {
        builder_add(out, "details",
                    value_is_missing(finding.details) ? value_array(document_empty()) : finding.details);
    }
    builder_close(out);
}

static struct value describe(const struct fusion *fusion, const struct finding *findings, double score,
                             struct arena *arena) {
    struct builder out = builder_document(arena);
    builder_add(&out, "value", value_double(score));
    builder_add(&out, "description",
                value_text(fusion->by_rank ? "the sum of weight / (60 + rank) over the inputs that found the document"
                                           : "the inputs' normalized and weighted scores, combined"));
    if (!fusion->by_rank) {
        bool is_mean = fusion->combination == NULL;
        builder_add(&out, "normalization", value_text(scale_name(&fusion->inputs[0].scale)));
        builder_open_document(&out, "combination");
        builder_add(&out, "method", value_text(is_mean ? "average" : "custom expression"));
        builder_add(&out, "expression", is_mean ? value_missing() : value_text(fusion->shown_combination));
        builder_close(&out);
    }
    builder_open_array(&out, "details");
    for (size_t i = 0; i < fusion->input_count; i++) {
        describe_finding(fusion, &fusion->inputs[i], findings[i], &out);
    }
    builder_close(&out);
    return builder_finish_value(&out);
}

/* Scores the document that *row and *key are the first finding of, and moves them on to the next document. */
static bool score_document(struct fusion *fusion, struct slice *key, struct row *row, struct operation *op,
                           struct error *err) {
    struct arena *arena = &fusion->base.scratch;
    arena_reset(arena);
    struct finding *findings = ARENA_ARRAY(arena, struct finding, fusion->input_count);
    struct slice id = arena_copy(arena, *key);
    struct row first = row_reshaped(*row, arena_copy(arena, row->document), arena);
    while (!row_is_end(*row) && slice_equal(*key, id)) {
        read_finding(arena_copy(arena, row->metadata), findings);
        if (!sorter_next(fusion->found, op, key, row, err)) {
            return false;
        }
    }
    double score = 0;
    if (!operation_check(op, err) || !combine(fusion, findings, first.document, arena, op, &score, err)) {
        return false;
    }
    first.metadata = metadata_with(arena, (struct slice){0}, METADATA_SCORE, value_double(score));
    if (fusion->gives_details) {
        first.metadata =
            metadata_with(arena, first.metadata, METADATA_SCORE_DETAILS, describe(fusion, findings, score, arena));
    }
    struct buffer place = {.arena = arena};
    return sort_key_add_with(&fusion->order, first.document, first.metadata, &place, err) &&
           sorter_add(fusion->scored, buffer_slice(&place), first, err);
}

static bool run(struct fusion *fusion, struct operation *op, struct error *err) {
    struct buffer previous = {0};
    struct slice key = {0};
    struct row row = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < fusion->input_count; i++) {
        ok = read_input(fusion, i, &previous, op, err);
    }
    buffer_free(&previous);
    ok = ok && sorter_next(fusion->found, op, &key, &row, err);
    while (ok && !row_is_end(row)) {
        ok = score_document(fusion, &key, &row, op, err);
    }
    fusion->has_run = true;
    return ok;
}

static bool fusion_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct fusion *fusion = (struct fusion *)source;
    struct slice key;
    return (fusion->has_run || run(fusion, op, err)) && sorter_next(fusion->scored, op, &key, out, err);
}

static void pause_inputs(struct source *source) {
    struct fusion *fusion = (struct fusion *)source;
    for (size_t i = 0; i < fusion->input_count; i++) {
        source_pause(fusion->inputs[i].source);
    }
}

void fusion_close(void *fusion) {
    struct fusion *self = fusion;
    for (size_t i = 0; i < self->input_count; i++) {
        source_close(self->inputs[i].source);
        self->inputs[i].source = NULL;
    }
}

static void close_inputs(struct source *source) {
    fusion_close(source);
}

const struct stage_type fusion_type = {
    .source = {.next = fusion_next, .pause = pause_inputs, .close = close_inputs, .explain = stage_explain}};
