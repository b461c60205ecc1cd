#include "query/fill.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/logger.h"
#include "data/ddl/names.h"
#include "data/write/write.h"
#include "doc/update/update.h"

enum { BATCH_DOCUMENTS_MAX = 1000, BATCH_BYTES_MAX = 4 * MIB };

bool temporary_create(struct engine *engine, const char *database, const char *purpose, struct slice options,
                      struct collection **out, struct error *err) {
    struct arena arena = {0};
    uint64_t number = 0;
    arc4random_buf(&number, sizeof number);
    bool ok = catalog_ensure(engine, arena_format(&arena, "%s.tmp.%s.%016" PRIx64, database, purpose, number),
                             document_with(&arena, options, "temp", value_bool(true)), out, NULL, err);
    arena_free(&arena);
    return ok;
}

void temporary_release(struct operation *op, struct collection *temporary, bool is_renamed) {
    struct error err;
    if (!is_renamed && !catalog_drop(op, temporary, &err)) {
        logger_write(LOGGER_WARNING, "QUERY", "a temporary collection stays until the next start: %s", err.message);
    }
    collection_release(temporary);
}

/* Reads up to one batch into the arena; *count is 0 at the end. */
static bool read_batch(struct source *source, struct operation *op, bool are_readings, struct arena *arena,
                       struct slice *documents, size_t *count, struct error *err) {
    for (*count = 0; *count < BATCH_DOCUMENTS_MAX && arena->size < BATCH_BYTES_MAX; ++*count) {
        struct row row;
        if (!operation_check(op, err) || !source_next(source, op, &row, err)) {
            return false;
        }
        if (row_is_end(row)) {
            break;
        }
        documents[*count] = arena_copy(arena, row.document);
        if (!are_readings && !document_prepare_for_insert(documents[*count], false, arena, &documents[*count], err)) {
            return false;
        }
    }
    return true;
}

bool fill_collection(struct operation *op, struct collection *collection, struct source *documents,
                     bool bypasses_validation, struct error *err) {
    struct write_options options = {.bypass_validation = bypasses_validation};
    struct slice *prepared = ARENA_ARRAY(&op->arena, struct slice, BATCH_DOCUMENTS_MAX);
    struct arena batch = {0};
    size_t count = 0;
    size_t inserted = 0;
    bool ok = true;
    do {
        ok = read_batch(documents, op, collection_is_series(collection), &batch, prepared, &count, err) &&
             (count == 0 || write_insert(op, collection, options, prepared, count, &inserted, err));
        if (!ok && err->details.size > 0) {
            err->details = arena_copy(&op->arena, err->details);
        }
        arena_free(&batch);
    } while (ok && count > 0);
    return ok;
}
