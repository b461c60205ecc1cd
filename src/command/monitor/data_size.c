/* dataSize. For a whole collection it reads the counters, which trail expiry by the reaper's lag. */
#include "base/clock.h"
#include "command/core/namespace.h"
#include "command/core/subject.h"
#include "doc/compare.h"
#include "query/find.h"
#include "query/target.h"

struct data_size_args {
    bool estimates;
    struct slice pattern, min, max;
    int64_t bytes_max, documents_max; /* It stops once it has passed either, unless that is 0. */
};

#define AT(field) offsetof(struct data_size_args, field)
static const struct option_spec data_size_options[] = {
    {"estimate", OPTION_FLAG, AT(estimates)},
    {"keyPattern", OPTION_DOCUMENT, AT(pattern)},
    {"min", OPTION_DOCUMENT, AT(min)},
    {"max", OPTION_DOCUMENT, AT(max)},
    {"maxSize", OPTION_INTEGER, AT(bytes_max)},
    {"maxObjects", OPTION_INTEGER, AT(documents_max)},
    {0},
};
#undef AT

/* The bound under the index's names, and with MinKey for the fields that it lacks. */
static struct slice complete_bound(struct arena *arena, const struct index *index, struct slice bound) {
    struct builder complete = builder_document(arena);
    size_t position = 0;
    FOR_EACH_FIELD (field, index->pattern) {
        struct value given = document_at(bound, position++);
        builder_add_field(&complete, field.name, value_is_missing(given) ? (struct value){BSON_TYPE_MINKEY} : given);
    }
    return builder_finish(&complete);
}

/* Without a pattern, the names in the lower bound are taken for an ascending one. */
static bool begins_with(const struct index *index, const struct data_size_args *args) {
    bool has_pattern = !document_is_empty(args->pattern);
    struct fields fields = fields_of(index->pattern);
    bool agrees = !index->hidden && index->state == INDEX_READY && index->multikey == 0 && index->filter == NULL &&
                  !index->sparse;
    FOR_EACH_FIELD (wanted, has_pattern ? args->pattern : args->min) {
        struct field field;
        agrees = agrees && fields_next(&fields, &field) && slice_equal(field.name, wanted.name) &&
                 value_equal(field.value, has_pattern ? wanted.value : value_int32(1), NULL);
    }
    return agrees;
}

static bool choose_range(struct request *request, const struct schema *schema, const struct data_size_args *args,
                         struct find_spec *spec, struct error *err) {
    for (const struct index *index = schema->indexes; index < schema->indexes + schema->index_count; index++) {
        if (begins_with(index, args)) {
            spec->hint = value_text(index->name);
            spec->min = complete_bound(request->arena, index, args->min);
            spec->max = complete_bound(request->arena, index, args->max);
            spec->env.collation = index->collation;
            return true;
        }
    }
    return error_set(err, ERROR_OPERATION_FAILED, "\"%s\" has no plain index that begins with that key pattern",
                     schema->ns);
}

static bool measure(struct request *request, struct subject subject, const struct data_size_args *args,
                    struct collection_size *out, struct error *err) {
    struct find_spec spec = {.use = ROWS_SUMMARIZED};
    struct source *source = NULL;
    *out = (struct collection_size){0};
    if (!document_is_empty(args->min) && !choose_range(request, subject.schema, args, &spec, err)) {
        return false;
    }
    if (spec.min.size > 0 &&
        value_compare(value_document(spec.min), value_document(spec.max), spec.env.collation) >= 0) {
        return true;
    }
    bool ok = find_open(request->op, subject.collection, &spec, request->arena, &source, err);
    for (struct row row; ok && (ok = source_next(source, request->op, &row, err)) && !row_is_end(row);) {
        out->documents++;
        out->bytes += (int64_t)row.document.size;
        if ((args->bytes_max > 0 && out->bytes > args->bytes_max) ||
            (args->documents_max > 0 && out->documents > args->documents_max)) {
            builder_add(&request->reply, "maxReached", value_bool(true));
            break;
        }
    }
    source_close(source);
    return ok;
}

static bool data_size_run(struct request *request, const void *arguments, struct error *err) {
    const struct data_size_args *args = arguments;
    if (request->argument.type != BSON_TYPE_UTF8) {
        return options_refuse_type("dataSize", "dataSize", "a string", request->argument, err);
    }
    if (document_is_empty(args->min) != document_is_empty(args->max)) {
        return error_set(err, ERROR_BAD_VALUE, "dataSize takes both min and max, or neither");
    }
    const char *ns = arena_copy_text(request->arena, request->argument.bytes);
    struct subject subject = subject_find(request, ns);
    struct collection_size size = {0};
    if (!namespace_check(request->arena, request->argument.bytes, err) ||
        !target_refuse_oplog(request->service->engine, ns, err) || !subject_refuse_view(request, subject, err)) {
        return false;
    }
    if (subject.collection != NULL) {
        size = collection_size(subject.collection);
        bool reads = !document_is_empty(args->min) || args->bytes_max > 0 || args->documents_max > 0;
        if (reads && !measure(request, subject, args, &size, err)) {
            return false;
        }
        builder_add(&request->reply, "estimate", value_bool(args->estimates));
    }
    builder_add(&request->reply, "size", value_int64(size.bytes));
    builder_add(&request->reply, "numObjects", value_int64(size.documents));
    builder_add(&request->reply, "millis", value_int64((clock_steady_us() - request->op->status.started_us) / 1000));
    return true;
}

const struct command command_data_size = {.name = "dataSize",
                                          .alias = "datasize",
                                          .run = data_size_run,
                                          .options = data_size_options,
                                          .args_size = sizeof(struct data_size_args)};
