#include "bin/ebb/migrate/side.h"

enum { WIRE_VERSION_RAW_DATA = 27 };

struct value document_of_pairs(struct arena *arena, const struct pair *pairs) {
    struct builder document = builder_document(arena);
    for (; pairs->name != NULL; pairs++) {
        builder_add(&document, pairs->name, pairs->value);
    }
    return builder_finish_value(&document);
}

struct value array_of_values(struct arena *arena, const struct value *values) {
    struct builder array = builder_array(arena);
    for (; !value_is_missing(*values); values++) {
        builder_push(&array, *values);
    }
    return builder_finish_value(&array);
}

bool side_run(const struct side *side, const char *database, struct value command, struct arena *arena,
              struct slice *reply, struct error *err) {
    struct slice ignored;
    return remote_run(side->remote, database, command.bytes, arena, reply != NULL ? reply : &ignored, err) ||
           error_set(err, err->code, "the %s: %s", side->role, err->message);
}

bool side_greet(struct side *side, struct arena *arena, struct error *err) {
    struct slice hello;
    struct slice build;
    if (!remote_prefers_primary(side->remote)) {
        return error_set(err, ERROR_USAGE, "the %s's connection string must have no readPreference", side->role);
    }
    if (!side_run(side, "admin", DOCUMENT(arena, {"hello", value_int32(1)}), arena, &hello, err) ||
        !side_run(side, "admin", DOCUMENT(arena, {"buildInfo", value_int32(1)}), arena, &build, err)) {
        return false;
    }
    side->is_ebb = !value_is_missing(reply_get(build, "ebbVersion"));
    side->has_raw_data = reply_number(hello, "maxWireVersion") >= WIRE_VERSION_RAW_DATA;
    side->is_set = !value_is_missing(reply_get(hello, "setName"));
    side->hosts = side->is_set ? reply_part(hello, "hosts") : ARRAY(arena, value_text(remote_name(side->remote))).bytes;
    if (side->is_set) {
        remote_leave_former_primaries(side->remote);
    }
    if (strcmp(reply_text(arena, hello, "msg"), "isdbgrid") == 0) {
        return error_set(err, ERROR_NOT_IMPLEMENTED, "the %s is a sharded cluster, which is not supported", side->role);
    }
    return value_is_true(reply_get(hello, "isWritablePrimary")) ||
           error_set(err, ERROR_NOT_WRITABLE_PRIMARY,
                     "the %s is not a primary; give the set's name in the connection string, as ?replicaSet=NAME",
                     side->role);
}

bool side_has_streams(const struct side *side) {
    return side->is_ebb || side->is_set;
}

bool side_has_host_of(const struct side *side, struct slice hosts) {
    FOR_EACH_FIELD (own, side->hosts) {
        FOR_EACH_FIELD (other, hosts) {
            if (value_identical(own.value, other.value)) {
                return true;
            }
        }
    }
    return false;
}

bool side_may_recover(const struct error *err) {
    enum { NETWORK_TIMEOUT = 89, SHUTDOWN_IN_PROGRESS = 91, NO_MAJORITY_YET = 134, PRIMARY_STEPPED_DOWN = 189 };
    switch (err->code) {
    case ERROR_SOCKET_EXCEPTION:
    case ERROR_HOST_UNREACHABLE:
    case NETWORK_TIMEOUT:
    case SHUTDOWN_IN_PROGRESS:
    case ERROR_INTERRUPTED_AT_SHUTDOWN:
    case ERROR_INTERRUPTED_DUE_TO_REPL_STATE_CHANGE:
    case PRIMARY_STEPPED_DOWN:
    case ERROR_NOT_WRITABLE_PRIMARY:
    case ERROR_NOT_PRIMARY_NO_SECONDARY_OK:
    case ERROR_NOT_PRIMARY_OR_SECONDARY:
    case NO_MAJORITY_YET:
    case ERROR_WRITE_CONCERN_TIMEOUT:
    case ERROR_CURSOR_NOT_FOUND:
    case ERROR_CAPPED_POSITION_LOST:
    case ERROR_QUERY_PLAN_KILLED:
        return true;
    default:
        return false;
    }
}

bool side_fail_with(const struct side *side, struct slice refusal, struct arena *arena, struct error *err) {
    return error_set(err, (int)reply_number(refusal, "code"), "the %s: %s", side->role,
                     reply_text(arena, refusal, "errmsg"));
}

bool side_write(const struct side *side, const char *database, struct value command, struct arena *arena,
                struct slice *refusals, struct error *err) {
    struct value concern = DOCUMENT(arena, {"w", value_text("majority")});
    struct slice reply;
    command.bytes = document_with(arena, command.bytes, "writeConcern", concern);
    if (!side_run(side, database, command, arena, &reply, err)) {
        return false;
    }
    if (!document_is_empty(reply_part(reply, "writeConcernError"))) {
        return side_fail_with(side, reply_part(reply, "writeConcernError"), arena, err);
    }
    FOR_EACH_FIELD (refusal, reply_part(reply, "writeErrors")) {
        struct error cause = {.code = (int)reply_number(refusal.value.bytes, "code")};
        if (refusals == NULL || side_may_recover(&cause)) {
            return side_fail_with(side, refusal.value.bytes, arena, err);
        }
    }
    if (refusals != NULL) {
        *refusals = reply_part(reply, "writeErrors");
    }
    return true;
}

bool side_insert(const struct side *side, const char *database, const char *collection, struct slice documents,
                 struct arena *arena, struct slice *refusals, struct error *err) {
    if (document_is_empty(documents)) {
        return true;
    }
    struct value command =
        DOCUMENT(arena, {"insert", value_text(collection)}, {"ordered", value_bool(refusals == NULL)},
                 {"bypassDocumentValidation", value_bool(true)}, {"bypassEmptyTsReplacement", value_bool(true)},
                 {"documents", value_array(documents)});
    return side_write(side, database, command, arena, refusals, err);
}

bool side_delete(const struct side *side, const char *database, const char *collection, struct value filter,
                 struct arena *arena, struct error *err) {
    struct value deletes = ARRAY(arena, DOCUMENT(arena, {"q", filter}, {"limit", value_int32(0)}));
    return side_write(side, database, DOCUMENT(arena, {"delete", value_text(collection)}, {"deletes", deletes}), arena,
                      NULL, err);
}

bool side_drop(const struct side *side, const char *database, const char *collection, struct arena *arena,
               struct error *err) {
    return side_write(side, database, DOCUMENT(arena, {"drop", value_text(collection)}), arena, NULL, err) ||
           err->code == ERROR_NAMESPACE_NOT_FOUND;
}

/* A read concern of "local" gives the time of the latest write, which a majority may not have yet. */
bool side_await_majority(struct side *side, struct arena *arena, struct error *err) {
    if (!side->is_set) {
        return true;
    }
    struct value local = DOCUMENT(arena, {"level", value_text("local")});
    struct value nothing = DOCUMENT(arena, {"filter", DOCUMENT(arena, {"_id", value_null()})});
    struct value look =
        DOCUMENT(arena, {"find", value_text("none")}, {"limit", value_int32(1)}, {"readConcern", local});
    struct slice reply;
    if (!side_run(side, "admin", look, arena, &reply, err)) {
        return false;
    }
    side->known_time = reply_get(reply, "operationTime").timestamp;
    return scan_all(scan_find(side, "admin", "none", nothing, arena), arena, &reply, err);
}

struct scan scan_command(const struct side *side, const char *database, const char *collection, struct value command) {
    return (struct scan){.side = side,
                         .database = database,
                         .collection = collection,
                         .command = command,
                         .rest = fields_of(document_empty())};
}

static struct value read_concern(const struct side *side, struct arena *arena) {
    struct value after = side->known_time != 0 ? value_timestamp(side->known_time) : value_missing();
    return DOCUMENT(arena, {"level", value_text("majority")}, {"afterClusterTime", after});
}

struct scan scan_aggregate(const struct side *side, const char *database, const char *collection, struct value pipeline,
                           struct arena *arena) {
    struct value cursor = DOCUMENT(arena, {"batchSize", value_int32(BATCH_DOCUMENTS)});
    return scan_command(side, database, collection,
                        DOCUMENT(arena, {"aggregate", value_text(collection)}, {"pipeline", pipeline},
                                 {"cursor", cursor}, {"readConcern", read_concern(side, arena)}));
}

struct scan scan_find(const struct side *side, const char *database, const char *collection, struct value options,
                      struct arena *arena) {
    struct builder find = builder_document(arena);
    builder_add(&find, "find", value_text(collection));
    builder_add_all(&find, options.bytes);
    builder_add(&find, "batchSize", value_int32(BATCH_DOCUMENTS));
    builder_add(&find, "readConcern", read_concern(side, arena));
    return scan_command(side, database, collection, builder_finish_value(&find));
}

bool scan_has_more(const struct scan *scan) {
    return !value_is_missing(scan->command) || scan->cursor != 0;
}

bool scan_batch(struct scan *scan, struct arena *arena, struct slice *batch, struct error *err) {
    struct value command = scan->command;
    bool is_first = !value_is_missing(command);
    if (!is_first) {
        command = DOCUMENT(arena, {"getMore", value_int64(scan->cursor)}, {"collection", value_text(scan->collection)},
                           {"batchSize", value_int32(BATCH_DOCUMENTS)},
                           {"maxTimeMS", scan->is_stream ? value_int32(1) : value_missing()});
    }
    scan->command = value_missing();
    scan->cursor = 0;
    if (!side_run(scan->side, scan->database, command, arena, &scan->reply, err)) {
        return false;
    }
    struct value cursor = reply_get(scan->reply, "cursor.id");
    scan->cursor = value_is_integer(cursor) ? value_as_int64(cursor) : 0;
    *batch = reply_part(scan->reply, is_first ? "cursor.firstBatch" : "cursor.nextBatch");
    return true;
}

bool scan_next(struct scan *scan, struct slice *document, struct error *err) {
    struct field next;
    while (!fields_next(&scan->rest, &next)) {
        struct slice batch;
        scan->rest = fields_of(document_empty());
        if (!scan_has_more(scan)) {
            *document = (struct slice){0};
            return true;
        }
        arena_reset(&scan->arena);
        if (!scan_batch(scan, &scan->arena, &batch, err)) {
            return false;
        }
        scan->rest = fields_of(batch);
    }
    *document = next.value.bytes;
    return true;
}

bool scan_all(struct scan scan, struct arena *arena, struct slice *documents, struct error *err) {
    struct builder all = builder_array(arena);
    while (scan_has_more(&scan)) {
        struct slice batch;
        if (!scan_batch(&scan, arena, &batch, err)) {
            return false;
        }
        builder_add_all(&all, batch);
    }
    *documents = builder_finish(&all);
    return true;
}

void scan_close(struct scan *scan) {
    struct arena *arena = &scan->arena;
    if (scan->cursor != 0) {
        struct value kill = DOCUMENT(arena, {"killCursors", value_text(scan->collection)},
                                     {"cursors", ARRAY(arena, value_int64(scan->cursor))});
        struct error ignored; /* The server times it out. */
        UNUSED bool ok = side_run(scan->side, scan->database, kill, arena, NULL, &ignored);
    }
    arena_free(arena);
    *scan = (struct scan){0};
}
