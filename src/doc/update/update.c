#include "doc/update/edit.h"

bool update_is_replacement(const struct update *update) {
    return update->replacement.size > 0;
}

bool update_is_positional(const struct update *update) {
    return update->is_positional;
}

static bool run_operators(struct update_run *run, struct slice *out) {
    run->arena_start = run->arena->size;
    if (!edits_run(run, out)) {
        return false;
    }
    struct value id = run->update->touches_id ? document_get(run->document, "_id") : value_missing();
    return value_is_missing(id) || value_identical(id, document_get(*out, "_id")) || refuse_new_id(run->err);
}

bool update_apply(const struct update *update, struct slice document, struct update_options options,
                  struct arena *arena, struct update_result *out, struct error *err) {
    out->delta = NULL;
    if (update_is_replacement(update)) {
        out->touched = !document_is_empty(update->replacement) && !slice_equal(document, update->replacement);
        return check_dollar_names(update->replacement, err) &&
               document_replace(document, update->replacement, options.keep_empty_timestamps, arena, &out->document,
                                err);
    }
    struct update_run run = {.update = update, .document = document, .options = options, .arena = arena, .err = err};
    out->delta = run.delta = options.wants_delta ? delta_new(arena) : NULL;
    bool ok = run_operators(&run, &out->document);
    out->touched = run.touched;
    return ok;
}

bool update_upsert(const struct update *update, const struct match *filter, struct update_options options,
                   struct arena *arena, struct slice *out, struct error *err) {
    struct update_run run = {.update = update, .options = options, .is_insert = true, .arena = arena, .err = err};
    run.options.position = MATCH_NO_POSITION;
    if (update_is_replacement(update)) {
        return seed_id(filter, arena, &run.document, err) &&
               document_replace_seed(run.document, update->replacement, options.keep_empty_timestamps, arena, out, err);
    }
    struct slice changed;
    return update_seed(filter, arena, &run.document, err) && run_operators(&run, &changed) &&
           document_prepare_for_insert(changed, true, arena, out, err);
}
