/* The distinct command. */
#include "base/sort.h"
#include "base/text.h"
#include "command/crud/reading.h"
#include "doc/key.h"
#include "query/key_set.h"

enum { ERROR_DISTINCT_TOO_LARGE = 17217, ERROR_DISTINCT_KEY_HAS_NUL = 9527900 };

struct distinct_args {
    struct reading reading;
    struct value key;
};

struct found_value {
    struct slice key;
    struct value value;
};

struct collector {
    struct arena *arena;
    const struct path *path;
    const struct collation *collation;
    struct key_set seen;
    struct buffer key;
    struct buffer found;  /* Of struct found_value. */
    struct builder sizer; /* The values so far, to know their size in the reply. */
};

static bool collect_value(struct collector *collector, struct value value, struct error *err) {
    collector->key.size = 0;
    key_add(&collector->key, value, collector->collation);
    struct slice key = buffer_slice(&collector->key);
    if (key_set_has(&collector->seen, key)) {
        return true;
    }
    builder_push(&collector->sizer, value);
    if (builder_size(&collector->sizer) > DOCUMENT_SIZE_MAX - KIB || collector->seen.keys.size > KEY_SET_BYTES_MAX) {
        return error_set(err, ERROR_DISTINCT_TOO_LARGE,
                         "the distinct values do not fit in one reply of 16 MiB; use $group in a pipeline");
    }
    key_set_add(&collector->seen, key);
    *BUFFER_PUSH(&collector->found, struct found_value) =
        (struct found_value){arena_copy(collector->arena, key), value_copy(collector->arena, value)};
    return true;
}

/* An array at the end of the path gives its elements. On the way, it is entered by position if the next part is one,
 * and else through each element. */
static bool collect_along(struct collector *collector, struct slice document, size_t depth, struct error *err) {
    const struct path *path = collector->path;
    struct value value = document_find(document, path->parts[depth].name);
    bool at_end = depth + 1 == path->count;
    if (value.type == BSON_TYPE_ARRAY && (at_end || path->parts[depth + 1].position < 0)) {
        FOR_EACH_FIELD (element, value.bytes) {
            if (at_end ? !collect_value(collector, element.value, err)
                       : value_is_container(element.value) &&
                             !collect_along(collector, element.value.bytes, depth + 1, err)) {
                return false;
            }
        }
        return true;
    }
    if (at_end) {
        return value_is_missing(value) || collect_value(collector, value, err);
    }
    return !value_is_container(value) || collect_along(collector, value.bytes, depth + 1, err);
}

static void add_values(struct builder *reply, const struct buffer *found) {
    struct found_value *items = BUFFER_ITEMS(found, struct found_value);
    size_t count = BUFFER_COUNT(found, struct found_value);
    sort_by_key(items, count, sizeof *items);
    builder_open_array(reply, "values");
    for (size_t i = 0; i < count; i++) {
        builder_push(reply, items[i].value);
    }
    builder_close(reply);
}

static bool reply_values(struct request *request, const struct target *target, struct reading *reading,
                         struct error *err) {
    struct collector collector = {
        .arena = request->arena, .path = reading->find.needs, .sizer = builder_array(request->arena)};
    struct source *source = NULL;
    if (!find_collation(target->collection, reading->collation, request->arena, &collector.collation, err) ||
        !reading_open(request, target, reading, request->arena, &source, err)) {
        return false;
    }
    struct row row;
    bool ok = true;
    source_expect(source, INT64_MAX);
    do {
        ok = source_next(source, request->op, &row, err) &&
             (row_is_end(row) || collect_along(&collector, row.document, 0, err));
    } while (ok && !row_is_end(row));
    if (ok) {
        add_values(&request->reply, &collector.found);
    }
    request->report.plan_summary = find_summary(source, request->arena);
    source_close(source);
    key_set_free(&collector.seen);
    buffer_free(&collector.key);
    buffer_free(&collector.found);
    return ok;
}

static bool reading_of(struct request *request, const struct distinct_args *args, struct reading *out,
                       struct error *err) {
    if (value_is_nullish(args->key)) {
        return error_set(err, ERROR_IDL_FAILED_TO_PARSE, "distinct needs the field \"key\"");
    }
    if (args->key.type != BSON_TYPE_UTF8) {
        return options_refuse_type("distinct", "key", "string", args->key, err);
    }
    if (text_has_nul(args->key.bytes)) {
        return error_set(err, ERROR_DISTINCT_KEY_HAS_NUL, "the key of distinct holds a NUL character");
    }
    struct path *path = ARENA_NEW(request->arena, struct path);
    *out = args->reading;
    out->find.needs_known = true;
    out->find.needs = path;
    out->find.need_count = 1;
    out->find.distinct = true;
    out->find.use = ROWS_SUMMARIZED;
    return path_parse(args->key.bytes, request->arena, path, err);
}

static bool distinct_run(struct request *request, const void *args, struct error *err) {
    struct reading reading = {0};
    struct target target = target_open(request->op, request->service->engine, request->ns);
    bool ok = reading_of(request, args, &reading, err) && reply_values(request, &target, &reading, err);
    target_close(&target);
    return ok;
}

static bool distinct_explain(struct request *request, const void *args, enum explain_verbosity verbosity,
                             struct error *err) {
    struct reading reading = {0};
    struct target target = target_open(request->op, request->service->engine, request->ns);
    bool ok = reading_of(request, args, &reading, err) && reading_explain(request, &target, &reading, verbosity, err);
    target_close(&target);
    return ok;
}

static const struct option_spec distinct_options[] = {
    {"key", OPTION_VALUE, offsetof(struct distinct_args, key), .required = true},
    {"query", OPTION_DOCUMENT, offsetof(struct distinct_args, reading.find.filter)},
    {"hint", OPTION_VALUE, offsetof(struct distinct_args, reading.find.hint)},
    {"collation", OPTION_DOCUMENT, offsetof(struct distinct_args, reading.collation)},
    {0},
};

const struct command command_distinct = {.name = "distinct",
                                         .run = distinct_run,
                                         .explain = distinct_explain,
                                         .options = distinct_options,
                                         .args_size = sizeof(struct distinct_args),
                                         .flags = COMMAND_ON_COLLECTION | COMMAND_KNOWS_BUCKETS | COMMAND_READS};
