/* A capped collection's order is part of its data, and only its end can be added to. So the target keeps the longest
 * start of the source's documents that it has in the same order, loses all its others, and is given the rest. */
#include "bin/ebb/migrate/migration.h"

enum { APPEND_BYTES = MIB };

struct pass {
    struct migration *migration;
    const struct definition *definition;
    struct scan source, target;
    struct slice next; /* The source's first document that the target has not got. */
    struct id_set surplus;
    struct tally wanted;
    bool has_written;
};

static bool take_next(struct pass *pass, struct error *err) {
    tally_add(&pass->wanted, pass->next, KIND_CAPPED);
    return scan_next(&pass->source, &pass->next, err);
}

/* Nothing is deleted until the target has been read, since its cursor would lose its place. */
static bool remove_surplus(struct pass *pass, struct error *err) {
    struct arena *arena = &pass->migration->scratch;
    struct slice found;
    bool ok = scan_next(&pass->source, &pass->next, err);
    while (ok && (ok = scan_next(&pass->target, &found, err)) && found.size > 0) {
        if (slice_equal(found, pass->next)) {
            ok = take_next(pass, err);
        } else {
            id_set_add(&pass->surplus, id_of(arena, found));
        }
    }
    for (struct key_entry *next = pass->surplus.table.first; ok && next != NULL;) {
        pass->has_written = true;
        ok = side_delete(&pass->migration->target, pass->definition->database, pass->definition->name,
                         id_filter(&next, arena), arena, err);
    }
    return ok;
}

static bool append_some(struct pass *pass, struct arena *arena, struct error *err) {
    struct builder batch = builder_array(arena);
    do {
        builder_push(&batch, value_document(pass->next));
        if (!take_next(pass, err)) {
            return false;
        }
    } while (pass->next.size > 0 && builder_size(&batch) + pass->next.size < APPEND_BYTES);
    pass->has_written = true;
    return side_insert(&pass->migration->target, pass->definition->database, pass->definition->name,
                       builder_finish(&batch), arena, NULL, err);
}

/* This pass's own writes give events on the target, which mark the collection UNCOMPARED. So they are read first, and
 * the checksum then decides. */
static bool read_back(struct pass *pass, struct collection *collection, struct error *err) {
    struct tally found;
    if (!follow_target(pass->migration, err) ||
        !tally_target(pass->migration, collection, value_missing(), &found, err)) {
        return false;
    }
    collection->state = COMPARED;
    return tally_equal(found, pass->wanted) ||
           error_set(err, ERROR_OPERATION_FAILED, "the target does not keep the documents that it is given");
}

bool capped_align(struct migration *migration, struct collection *collection, struct error *err) {
    struct value in_order = value_document(document_empty());
    struct arena arena = {0};
    struct pass pass = {.migration = migration,
                        .definition = &collection->definition,
                        .source = collection_scan(collection, &migration->source, in_order, &migration->scratch),
                        .target = collection_scan(collection, &migration->target, in_order, &migration->scratch)};
    bool ok = remove_surplus(&pass, err);
    while (ok && pass.next.size > 0) {
        arena_reset(&arena);
        ok = append_some(&pass, &arena, err);
    }
    ok = ok && (!pass.has_written || read_back(&pass, collection, err));
    migration->documents_compared += collection->was_compared ? 0 : pass.wanted.count;
    scan_close(&pass.source);
    scan_close(&pass.target);
    id_set_clear(&pass.surplus);
    arena_free(&arena);
    return ok;
}
