#include "query/series/update.h"

static bool is_in_label(const struct timeseries *series, struct slice path) {
    struct slice meta = series->meta_field;
    return meta.data != NULL && slice_starts_with(path, meta) &&
           (path.size == meta.size || path.data[meta.size] == '.');
}

static bool changes_only_label(const struct timeseries *series, struct slice update) {
    bool does = true;
    FOR_EACH_FIELD (change, update) {
        FOR_EACH_FIELD (field, change.value.bytes) {
            does &= is_in_label(series, field.name) &&
                    (!slice_is(change.name, "$rename") || is_in_label(series, field.value.bytes));
        }
    }
    return does;
}

bool series_update_check(const struct timeseries *series, const struct statement *statement, struct error *err) {
    const struct modify_spec *spec = statement->spec;
    if (value_is_missing(spec->update)) {
        return true;
    }
    const char *fault = series->meta_field.data == NULL                   ? "needs the collection to have a metaField"
                        : !spec->multi || spec->upsert                    ? "needs multi: true, and cannot upsert"
                        : statement->update == NULL                       ? "takes operators, and no pipeline"
                        : !changes_only_label(series, spec->update.bytes) ? "can change only the meta field"
                        : !timeseries_matches_labels(series, statement->filter) ? "can filter only on the meta field"
                                                                                : NULL;
    return fault == NULL || error_set(err, ERROR_INVALID_OPTIONS, "an update in a time-series collection %s", fault);
}

bool series_update_apply(const struct timeseries *series, const struct update *update, struct slice reading,
                         struct update_options options, struct arena *arena, struct update_result *out,
                         struct error *err) {
    const char *name = (const char *)series->meta_field.data;
    struct builder label = builder_document(arena);
    builder_add(&label, "_id", value_null());
    builder_add(&label, name, document_get(reading, name));
    struct slice before = builder_finish(&label);
    if (!update_apply(update, before, options, arena, out, err)) {
        return false;
    }
    out->document = slice_equal(out->document, before)
                        ? reading
                        : document_with(arena, reading, name, document_get(out->document, name));
    return true;
}
