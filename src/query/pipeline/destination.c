#include "query/pipeline/destination.h"

bool destination_parse(const struct parser *parser, struct value database, struct value collection,
                       struct destination_errors codes, struct destination *out, struct error *err) {
    const struct pipeline_hooks *hooks = parser->scope.hooks;
    const char *own = parser->scope.spec->database;
    struct slice name = database.bytes.size == 0 ? slice_from_text(own) : database.bytes;
    if (hooks == NULL) {
        return error_set(err, ERROR_NOT_IMPLEMENTED, "%s runs only in the aggregate command", parser->name);
    }
    if (slice_starts_with(collection.bytes, slice_from_text("system."))) {
        return error_set(err, codes.system_collection, "%s cannot write to the system collection \"%.*s\"",
                         parser->name, SLICE_ARGS(collection.bytes));
    }
    if (!slice_is(name, own) && (slice_is(name, "admin") || slice_is(name, "config") || slice_is(name, "local"))) {
        return error_set(err, codes.internal_database, "%s cannot write to the internal database \"%.*s\"",
                         parser->name, SLICE_ARGS(name));
    }
    struct arena *arena = parser->scope.env.arena;
    out->database = arena_copy_text(arena, name);
    out->ns = arena_format(arena, "%s.%.*s", out->database, SLICE_ARGS(collection.bytes));
    return hooks->check_target(hooks->context, name, collection.bytes, err);
}

bool destination_drain(struct stage *stage, struct operation *op, struct error *err) {
    struct row row;
    while (stage_pull(stage, op, &row, err)) {
        if (row_is_end(row)) {
            return true;
        }
    }
    return false;
}
