/* query/pipeline/sample.c: $sample.
 *
 * At the head of a pipeline, a small sample is *drawn* from the collection (store/draw.h). Any other is the first rows
 * in an order of random keys. A key is known before its row is read, so the rows that will lose are dropped unseen. */
#include <stdlib.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "doc/number.h"
#include "query/find.h"
#include "query/key_set.h"
#include "query/pipeline/stage.h"

enum {
    ERROR_SAMPLE_ARGUMENT = 28745,
    ERROR_SAMPLE_SIZE_TYPE = 28746,
    ERROR_SAMPLE_SIZE_RANGE = 28747,
    ERROR_SAMPLE_OPTION = 28748,
    ERROR_SAMPLE_SIZE_MISSING = 28749,
};

enum {
    /* Drawing is given up after this many tries for each row and some more, as when most documents have expired. */
    DRAWS_PER_ROW_MAX = 16,
    SPARE_DRAWS = 64,
    LOSERS_MAX = 4096, /* Dropped at once. */
};

struct sample_stage {
    struct stage base;
    struct sorter_options options;
    uint64_t seed;
    uint64_t randoms;      /* How many have been made. */
    struct sorter *sorter; /* NULL until the first row is asked for. */
};

static uint64_t next_random(struct sample_stage *sample) {
    sample->randoms++;
    return XXH3_64bits_withSeed(&sample->randoms, sizeof sample->randoms, sample->seed);
}

/* Leaves sample->sorter NULL if the rows cannot be drawn. */
static bool draw_rows(struct sample_stage *sample, struct operation *op, struct error *err) {
    struct source *input = sample->base.source.input;
    int64_t wanted = sample->base.count;
    bool can = false;
    bool ok = find_begin_draws(input, op, wanted, &can, err);
    if (!ok || !can) {
        return ok;
    }
    struct key_set drawn = {0};
    sample->sorter = sorter_new(sample->options);
    for (int64_t tries = DRAWS_PER_ROW_MAX * wanted + SPARE_DRAWS;
         ok && tries > 0 && (int64_t)drawn.count < wanted && drawn.keys.size <= KEY_SET_BYTES_MAX; tries--) {
        struct row row;
        ok = find_draw(input, op, next_random(sample), &row, err);
        if (ok && !row_is_end(row) && !key_set_has(&drawn, row.record)) {
            uint8_t place[sizeof(uint64_t)];
            store_be64(place, drawn.count);
            key_set_add(&drawn, row.record);
            ok = sorter_add(sample->sorter, slice_of(place, sizeof place), row, err);
        }
    }
    if ((int64_t)drawn.count < wanted) {
        sorter_free(sample->sorter);
        sample->sorter = NULL;
    }
    find_end_draws(input);
    key_set_free(&drawn);
    return ok;
}

static bool pass_over_rows(struct sample_stage *sample, struct operation *op, struct error *err) {
    sample->sorter = sorter_new(sample->options);
    for (;;) {
        uint64_t key = next_random(sample);
        int64_t losers = 0;
        for (; losers < LOSERS_MAX && sorter_would_drop(sample->sorter, slice_of(&key, sizeof key)); losers++) {
            key = next_random(sample);
        }
        int64_t dropped = 0;
        struct row row = {0};
        if (!source_drop(sample->base.source.input, op, losers, &dropped, err) ||
            (dropped == losers && !stage_pull(&sample->base, op, &row, err))) {
            return false;
        }
        if (row_is_end(row)) {
            return true;
        }
        if (!sorter_add(sample->sorter, slice_of(&key, sizeof key), row, err)) {
            return false;
        }
    }
}

static bool sample_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct sample_stage *sample = (struct sample_stage *)source;
    struct slice key;
    if (!source_pass_replay(source, op, out, err)) {
        return false;
    }
    if (!row_is_end(*out)) {
        return true;
    }
    return (sample->sorter != NULL || draw_rows(sample, op, err)) &&
           (sample->sorter != NULL || pass_over_rows(sample, op, err)) &&
           sorter_next(sample->sorter, op, &key, out, err);
}

static void sample_close(struct source *source) {
    sorter_free(((struct sample_stage *)source)->sorter);
}

bool sample_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = sample_next, .close = sample_close, .explain = stage_explain, .holds_rows = true},
        .role = ROLE_SAMPLE,
        .add_needs = stage_reads_nothing,
    };
    struct value size = {0};
    const struct stage_option options[] = {{"size", &size}, {0}};
    if (!stage_read_options(parser, spec, options, ERROR_SAMPLE_ARGUMENT, ERROR_SAMPLE_OPTION, err)) {
        return false;
    }
    if (!value_is_number(size) || number_to_option(size) < 1) {
        int code = value_is_missing(size)  ? ERROR_SAMPLE_SIZE_MISSING
                   : value_is_number(size) ? ERROR_SAMPLE_SIZE_RANGE
                                           : ERROR_SAMPLE_SIZE_TYPE;
        return error_set(err, code, "$sample needs a size, a number of at least 1");
    }
    struct sample_stage *sample = STAGE_ADD(parser, &type, struct sample_stage);
    sample->options = scope_sorter_options(&parser->scope);
    sample->options.limit = sample->base.count = number_to_option(size);
    sample->seed = parser->scope.spec->sample_seed;
    if (sample->seed == 0) {
        arc4random_buf(&sample->seed, sizeof sample->seed);
    }
    return true;
}
