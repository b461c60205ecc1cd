/* Reads the options of $changeStream, and starts the stream once the whole pipeline is known to be sound. */
#include "data/core/watched.h"
#include "query/stream/internal.h"

enum {
    ERROR_SEVERAL_STARTS = 40674,
    ERROR_RESUME_AND_START = 50865,
    ERROR_STREAM_ARGUMENT = 6188500,
    ERROR_SPLIT_ARGUMENT = 7182800,
    ERROR_SPLIT_NOT_LAST = 7182802,
};

struct options {
    struct value resume_after, start_after, start_time;
    struct value after, before;
    struct value whole_server, expands;
};

static bool read_options(const struct parser *parser, struct value spec, struct options *out, struct error *err) {
    const struct stage_option table[] = {
        {"resumeAfter", &out->resume_after, BSON_TYPE_DOCUMENT},
        {"startAfter", &out->start_after, BSON_TYPE_DOCUMENT},
        {"startAtOperationTime", &out->start_time, BSON_TYPE_TIMESTAMP},
        {"fullDocument", &out->after, BSON_TYPE_UTF8},
        {"fullDocumentBeforeChange", &out->before, BSON_TYPE_UTF8},
        {"allChangesForCluster", &out->whole_server, BSON_TYPE_BOOL},
        {"showExpandedEvents", &out->expands, BSON_TYPE_BOOL},
        {0},
    };
    return stage_read_options(parser, spec, table, ERROR_STREAM_ARGUMENT, ERROR_IDL_UNKNOWN_FIELD, err);
}

static bool read_image_modes(const struct options *options, struct change_stream *stream, struct error *err) {
    /* In the order of enum image_mode. */
    static const char *const after_modes[] = {"default", "whenAvailable", "required", "updateLookup", NULL};
    static const char *const before_modes[] = {"off", "whenAvailable", "required", NULL};
    int after = IMAGE_OFF;
    int before = IMAGE_OFF;
    bool ok = stage_read_mode("fullDocument", options->after, after_modes, &after, err) &&
              stage_read_mode("fullDocumentBeforeChange", options->before, before_modes, &before, err);
    stream->after_mode = (enum image_mode)after;
    stream->before_mode = (enum image_mode)before;
    return ok;
}

static bool read_start(const struct options *options, struct change_stream *stream, struct error *err) {
    bool resumes = !value_is_missing(options->resume_after);
    bool has_token = resumes || !value_is_missing(options->start_after);
    bool has_time = !value_is_missing(options->start_time);
    if ((resumes && !value_is_missing(options->start_after)) || (has_token && has_time)) {
        return error_set(err, has_time ? ERROR_SEVERAL_STARTS : ERROR_RESUME_AND_START,
                         "$changeStream takes only one of resumeAfter, startAfter and startAtOperationTime");
    }
    stream->has_start = has_token || has_time;
    struct token *start = &stream->position;
    if (!has_token) {
        uint64_t time = has_time ? options->start_time.timestamp : 0;
        *start = (struct token){history_place_after(time > 0 ? time - 1 : 0), TOKEN_BEYOND};
        return true;
    }
    if (!token_parse(resumes ? options->resume_after.bytes : options->start_after.bytes, start, err)) {
        return false;
    }
    if (start->part == TOKEN_INVALIDATE && resumes) {
        return error_set(err, ERROR_INVALID_RESUME_TOKEN, "after an invalidate event use startAfter, not resumeAfter");
    }
    stream->expects_event = start->part <= TOKEN_EVENT;
    start->part = stream->expects_event ? start->part : TOKEN_BEYOND;
    return true;
}

static bool has_no_events(struct engine *engine, const char *ns) {
    struct collection *collection = catalog_find(engine, ns);
    const struct schema *schema = collection != NULL ? collection_schema(collection) : NULL;
    bool found = schema != NULL && (schema->view_on != NULL || schema->series != NULL);
    schema_release(schema);
    collection_release(collection);
    return found;
}

static bool read_scope(const struct scope *scope, bool whole_server, const char **out, struct error *err) {
    const char *database = scope->spec->database;
    if (whole_server) {
        *out = "";
        return (scope->collection == NULL && strcmp(database, "admin") == 0) ||
               error_set(err, ERROR_INVALID_OPTIONS, "allChangesForCluster needs {aggregate: 1} on \"admin\"");
    }
    *out = scope->collection == NULL ? database : arena_format(scope->env.arena, "%s.%s", database, scope->collection);
    if (history_hides(*out)) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "\"%s\" is the server's own, and cannot be watched", *out);
    }
    return !has_no_events(scope->spec->engine, *out) ||
           error_set(err, ERROR_COMMAND_NOT_SUPPORTED_ON_VIEW,
                     "\"%s\" is a view or a time-series collection, and cannot be watched", *out);
}

bool change_stream_parse(struct parser *parser, struct value spec, struct error *err) {
    struct options options = {0};
    struct change_stream *stream = STAGE_ADD(parser, &events_type, struct change_stream);
    if (!read_options(parser, spec, &options, err) || !read_image_modes(&options, stream, err) ||
        !read_start(&options, stream, err) ||
        !read_scope(&parser->scope, value_is_true(options.whole_server), &stream->scope, err)) {
        return false;
    }
    stream->engine = parser->scope.spec->engine;
    stream->expands = value_is_true(options.expands);
    if (stream->before_mode != IMAGE_OFF || stream->after_mode != IMAGE_OFF) {
        images_add(parser, stream);
    }
    return true;
}

/* NULL if the stages so far do not start with $changeStream. */
static struct change_stream *parsed_stream(const struct parser *parser) {
    struct stage **stages = BUFFER_ITEMS(&parser->stages, struct stage *);
    return parser->stages.size > 0 && stages[0]->type == &events_type ? (struct change_stream *)stages[0] : NULL;
}

bool split_large_event_parse(struct parser *parser, struct value spec, struct error *err) {
    struct change_stream *stream = parsed_stream(parser);
    if (spec.type != BSON_TYPE_DOCUMENT || !document_is_empty(spec.bytes)) {
        return error_set(err, ERROR_SPLIT_ARGUMENT, "%s takes {}", parser->name);
    }
    if (stream == NULL) {
        return error_set(err, ERROR_ILLEGAL_OPERATION, "%s needs a pipeline that starts with $changeStream",
                         parser->name);
    }
    stream->splits = true;
    return true;
}

bool change_stream_admit(const struct parser *parser, bool is_permitted, struct error *err) {
    const struct change_stream *stream = parsed_stream(parser);
    if (stream != NULL && stream->splits) {
        return error_set(err, ERROR_SPLIT_NOT_LAST, "$changeStreamSplitLargeEvent must be the last stage");
    }
    return stream == NULL || is_permitted ||
           error_set(err, ERROR_ILLEGAL_OPERATION, "%s cannot be used in a change stream", parser->name);
}

bool change_stream_finish(struct parser *parser, struct error *err) {
    struct change_stream *stream = parsed_stream(parser);
    if (stream == NULL) {
        return true;
    }
    delivery_add(parser, stream);
    stream->is_over = parser->scope.spec->explaining;
    if (stream->is_over) {
        return true;
    }
    if (!history_watch(parser->scope.env.op, stream->engine, stream->scope, err)) {
        return false;
    }
    if (!stream->has_start) {
        stream->position.place = history_place_after(history_time(stream->engine));
    }
    /* A first batch may be empty, and a start that is lost should fail here all the same. */
    struct history_scan *scan = NULL;
    bool ok = history_scan_open(stream->engine, stream->scope, stream->position.place, &scan, err);
    history_scan_close(scan);
    return ok;
}
