/* query/sort_source.c: the blocking sort, as a source.
 *
 * With a limit it keeps only that many rows. It is asked for more when a cursor has left some of them out (CURSOR-3).
 * It then *refills*: it reads its input again, and sorts the rows that come after those it has given. */
#include "base/bytes.h"
#include "data/series/keys.h"
#include "doc/trim.h"
#include "query/key_set.h"
#include "query/plan_source.h"
#include "query/series/source.h"
#include "query/sorter.h"

struct sort_source {
    struct source base;
    struct sort_spec spec;
    struct sorter_options options;
    struct sorter *sorter; /* NULL until the first row is asked for. */
    struct buffer key;
    struct buffer trimmed;
    bool has_spilled; /* In an earlier run. */

    struct source *scan;    /* What a refill rewinds, or NULL if there is to be none. */
    int64_t left;           /* Rows that it may still give before a refill, over all runs. */
    struct buffer last_key; /* Of the last row of the sorter before this one. */
    struct key_set given;   /* Record keys of the rows given. Sort keys would not do: they tie and change. */
    struct buffer alias;
};

/* Rows without a serial number tie, and so stay in the order of the scan, which runs in the same direction. */
static bool make_key(struct sort_source *sort, struct row row, struct error *err) {
    sort->key.size = 0;
    if (sort->spec.count > 0 && !sort_key_add_with(&sort->spec, row.document, row.metadata, &sort->key, err)) {
        return false;
    }
    if (sort->options.natural != 0) {
        store_be64(buffer_extend(&sort->key, sizeof row.serial), sort->options.natural > 0 ? row.serial : ~row.serial);
    }
    return true;
}

static bool has_next_run(const struct sort_source *sort) {
    return sort->options.has_next_run != NULL && sort->options.has_next_run(sort->base.input);
}

/* SEGMENT-2: packing may lower the tie in a reading's record key to 0. So `given` also knows each reading by an alias:
 * its sort key, and its record key without the tie. */
static struct slice alias_of(struct sort_source *sort, struct slice key, struct slice record) {
    buffer_set(&sort->alias, key);
    buffer_add(&sort->alias, segment_of_record(record));
    key_add_instant(&sort->alias, (struct instant){key_read_instant(record).ms, 0});
    return buffer_slice(&sort->alias);
}

static bool is_behind(struct sort_source *sort, struct slice key, struct slice record) {
    return slice_compare(key, buffer_slice(&sort->last_key)) < 0 || key_set_has(&sort->given, record) ||
           (series_source_of(sort->scan) != NULL && key_read_instant(record).tie == 0 &&
            key_set_has(&sort->given, alias_of(sort, key, record)));
}

static bool load(struct sort_source *sort, struct operation *op, struct error *err) {
    sort->sorter = sorter_new(sort->options);
    source_expect(sort->base.input, INT64_MAX);
    struct row row;
    while (operation_check(op, err) && source_next(sort->base.input, op, &row, err)) {
        if (row_is_end(row)) {
            if (!has_next_run(sort)) {
                source_pause(sort->base.input);
            }
            return true;
        }
        if (!make_key(sort, row, err)) {
            return false;
        }
        struct slice key = buffer_slice(&sort->key);
        if ((sort->given.count > 0 && is_behind(sort, key, row.record)) || sorter_would_drop(sort->sorter, key)) {
            continue;
        }
        if (sort->options.kept != NULL) {
            row.document = document_trim(row.document, sort->options.kept, &sort->trimmed);
        }
        if (!sorter_add(sort->sorter, key, row, err)) {
            return false;
        }
    }
    return false;
}

static void note_given(struct sort_source *sort, struct slice key, struct row row) {
    key_set_add(&sort->given, row.record);
    if (series_source_of(sort->scan) != NULL && key_read_instant(row.record).tie != 0) {
        struct slice alias = alias_of(sort, key, row.record);
        if (!key_set_has(&sort->given, alias)) {
            key_set_add(&sort->given, alias);
        }
    }
    if (--sort->left == 0) {
        buffer_set(&sort->last_key, key);
    }
    if (sort->given.keys.size > min_size(sort->options.memory_bytes, KEY_SET_BYTES_MAX)) {
        key_set_free(&sort->given);
        sort->scan = NULL;
    }
}

static bool sort_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct sort_source *sort = (struct sort_source *)source;
    if (!source_pass_replay(source, op, out, err)) {
        return false;
    }
    if (!row_is_end(*out)) {
        return true;
    }
    if (sort->scan != NULL && sort->sorter != NULL && sort->left == 0) {
        sorter_free(sort->sorter);
        sort->sorter = NULL;
        sort->left = sort->options.limit;
        plan_source_rewind(sort->scan);
    }
    struct slice key;
    bool ok = (sort->sorter != NULL || load(sort, op, err)) && sorter_next(sort->sorter, op, &key, out, err);
    while (ok && row_is_end(*out) && has_next_run(sort)) {
        sort->has_spilled |= sorter_has_spilled(sort->sorter);
        sorter_free(sort->sorter);
        ok = load(sort, op, err) && sorter_next(sort->sorter, op, &key, out, err);
    }
    if (ok && sort->scan != NULL && !row_is_end(*out)) {
        note_given(sort, key, *out);
    }
    return ok;
}

static void sort_close(struct source *source) {
    struct sort_source *sort = (struct sort_source *)source;
    sorter_free(sort->sorter);
    buffer_free(&sort->key);
    buffer_free(&sort->trimmed);
    buffer_free(&sort->last_key);
    key_set_free(&sort->given);
    buffer_free(&sort->alias);
}

bool source_sort_has_spilled(const struct source *source) {
    const struct sort_source *sort = (const struct sort_source *)source;
    return sort->has_spilled || (sort->sorter != NULL && sorter_has_spilled(sort->sorter));
}

static void sort_explain(const struct source *source, bool stats, struct builder *out) {
    const struct sort_source *sort = (const struct sort_source *)source;
    builder_add(out, "stage", value_text("SORT"));
    builder_open_document(out, "sortPattern");
    builder_add_all(out, value_document(sort->spec.pattern).bytes);
    builder_add(out, "$natural", sort->options.natural != 0 ? value_int32(sort->options.natural) : value_missing());
    builder_close(out);
    builder_add(out, "memLimit", value_integer((int64_t)sort->options.memory_bytes));
    if (sort->options.limit > 0) {
        builder_add(out, "limitAmount", value_integer(sort->options.limit));
    }
    if (stats) {
        builder_add(out, "usedDisk", value_bool(source_sort_has_spilled(source)));
    }
}

static const struct source_type sort_type = {
    .next = sort_next, .close = sort_close, .explain = sort_explain, .holds_rows = true};

struct source *source_sort(struct arena *arena, struct source *input, const struct sort_spec *spec,
                           struct sorter_options options) {
    struct sort_source *sort = ARENA_NEW(arena, struct sort_source);
    *sort = (struct sort_source){.base = {.type = &sort_type, .input = input}, .spec = *spec, .options = options};
    sort->scan = options.limit > 0 && !options.has_spares ? plan_source_to_reread(input) : NULL;
    sort->left = options.limit;
    return &sort->base;
}

bool source_has_sort(const struct source *source, bool *spilled) {
    bool found = false;
    *spilled = false;
    for (; source != NULL; source = source->input) {
        if (source->type == &sort_type) {
            found = true;
            *spilled |= source_sort_has_spilled(source);
        }
    }
    return found;
}
