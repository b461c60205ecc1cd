#include "data/read/origin.h"

#include "data/core/state.h"
#include "data/schema/trim.h"

struct origin origin_of(struct read *read, struct moment *moment) {
    return (struct origin){.collection = read->collection,
                           .moment = moment,
                           .read = read,
                           .operation_id = read->op->status.id,
                           .schema = read->schema,
                           .moves = read->moves,
                           .term = read->op->term};
}

bool origin_complete(const struct origin *origin, struct sighting *seen, struct error *err) {
    if (seen->deadline_ms != DEADLINE_UNREAD || seen->serial != SERIAL_UNREAD || origin->read->view == NULL) {
        return true;
    }
    struct arena arena = {0};
    struct record stored;
    bool ok = read_stored(origin->read, seen->record, &arena, &stored, err);
    if (ok && stored.document.size > 0) {
        *seen = (struct sighting){seen->record, stored.serial, read_deadline(origin->read, stored.document)};
    }
    arena_free(&arena);
    return ok;
}

/* A secondary applies the primary's bytes, and does not learn which deadlines they move. */
static bool has_seen_every_write(const struct origin *origin) {
    const struct engine *engine = origin->collection->engine;
    return engine->replica == NULL || (origin->term != 0 && origin->term == operations_term(engine->operations));
}

static bool judge(const struct origin *origin, struct read *read, struct sighting seen, enum fate *out,
                  struct error *err) {
    int64_t removed_until_ms = origin->collection->moves.removed_until_ms;
    if (!origin->schema->expires && !read->schema->expires && removed_until_ms == HORIZON_NONE &&
        !origin->collection->moves.is_cascade_target) {
        return true;
    }
    bool trims = schema_trims(origin->schema) || schema_trims(read->schema);
    if (seen.deadline_ms != DEADLINE_UNREAD && read->schema == origin->schema && has_seen_every_write(origin) &&
        !deadline_may_have_moved(origin->collection, origin->moves, seen.record)) {
        bool has_passed = deadline_has_passed(seen.deadline_ms, read->horizon_ms);
        /* A document that the horizon has not reached may have been removed all the same: in periodic mode, before the
         * brake was pulled, or before the clock stepped back. Then it must be looked up. */
        if (has_passed ? !trims : !deadline_has_passed(seen.deadline_ms, removed_until_ms)) {
            *out = has_passed ? FATE_EXPIRED : FATE_STANDS;
            return true;
        }
    }
    struct arena arena = {0};
    struct record stored;
    bool ok = read_stored(read, seen.record, &arena, &stored, err);
    bool is_gone = stored.document.size == 0 || (seen.serial != SERIAL_UNREAD && seen.serial != stored.serial);
    *out = is_gone ? FATE_EXPIRED : trims ? FATE_TRIMMED : FATE_STANDS;
    arena_free(&arena);
    return ok;
}

bool origin_judge(const struct origin *origin, struct operation *op, struct read *read, struct sighting seen,
                  enum fate *out, struct error *err) {
    *out = FATE_STANDS;
    if (origin->operation_id == op->status.id || origin->collection->part != NULL) {
        return true;
    }
    if (read->collection != origin->collection) {
        read_close(read);
        if (!moment_read(origin->moment, op, origin->collection, read, err)) {
            *read = (struct read){0};
            /* Nothing can move a deadline in a collection that has been dropped. */
            *out = deadline_has_passed(seen.deadline_ms, collection_horizon(origin->collection)) ? FATE_EXPIRED
                                                                                                 : FATE_STANDS;
            return err->code == ERROR_NAMESPACE_NOT_FOUND;
        }
    }
    return judge(origin, read, seen, out, err);
}
