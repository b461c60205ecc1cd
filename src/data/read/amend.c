#include "data/read/amend.h"

#include "base/key_table.h"
#include "base/memory.h"
#include "data/read/gains.h"
#include "data/read/survivors.h"

enum { LISTED_PER_FETCH = 8, TABLE_BYTES_MAX = 8 * MIB };

struct amender {
    struct read *read;
    const struct index *index;
    bool backward;
    struct store_iterator *stored;
    struct store_item ahead; /* The next stored entry, not yet judged, if has_ahead. */
    bool has_ahead;
    struct gains *gains; /* NULL if the scan can meet none. */

    struct due_walk listing;
    bool is_listed; /* `due` is whole. */
    struct arena due_arena;
    struct key_table due; /* By record key. */

    struct arena scratch; /* For one document. */
    struct arena fetched_arena;
    struct key_table fetched; /* The survivors of the documents that were fetched last, by record key. */
};

struct amender *amender_open(struct read *read, const struct index *index, struct scan_range range,
                             struct store_iterator *stored) {
    struct amender *amender = memory_resize(NULL, sizeof *amender);
    *amender = (struct amender){.read = read,
                                .index = index,
                                .backward = range.backward,
                                .stored = stored,
                                .gains = gains_open(read, index, range),
                                .listing = due_walk_start(read, index),
                                .due = {.arena = &amender->due_arena},
                                .fetched = {.arena = &amender->fetched_arena}};
    return amender;
}

void amender_close(struct amender *amender) {
    if (amender != NULL) {
        gains_close(amender->gains);
        due_walk_end(&amender->listing);
        arena_free(&amender->due_arena);
        arena_free(&amender->scratch);
        arena_free(&amender->fetched_arena);
        free(amender);
    }
}

/* A list that has outgrown its memory stays as it is, and never becomes whole. */
static bool list_some(struct amender *amender, struct error *err) {
    for (int i = 0; i < LISTED_PER_FETCH && !amender->is_listed && amender->due_arena.size < TABLE_BYTES_MAX; i++) {
        struct slice record;
        if (!due_walk_next(&amender->listing, &record, err)) {
            return false;
        }
        amender->is_listed = record.size == 0;
        if (!amender->is_listed && key_table_find(&amender->due, record) == NULL) {
            key_table_add(&amender->due, record, NULL);
        }
    }
    return true;
}

/* *out is NULL if the document is not due. */
static bool find_survivors(struct amender *amender, struct slice record, const struct survivors **out,
                           struct error *err) {
    const struct key_entry *known = key_table_find(&amender->fetched, record);
    *out = known != NULL ? known->value : NULL;
    if (known != NULL) {
        return true;
    }
    if (!list_some(amender, err)) {
        return false;
    }
    if (amender->is_listed && key_table_find(&amender->due, record) == NULL) {
        return true;
    }
    struct arena *arena = &amender->fetched_arena;
    if (arena->size > TABLE_BYTES_MAX) {
        arena_reset(arena);
        amender->fetched = (struct key_table){.arena = arena};
    }
    struct due_document document;
    arena_reset(&amender->scratch);
    if (!due_fetch(amender->read, record, &amender->scratch, &document, err) ||
        !survivors_find(amender->index, record, document, &amender->scratch, arena, out, err)) {
        return false;
    }
    key_table_add(&amender->fetched, record, (void *)*out);
    return true;
}

/* The gained entry that comes before the next stored one, or NULL. */
static bool peek_gained(struct amender *amender, const struct entry **out, struct error *err) {
    struct slice stored = amender->ahead.key;
    *out = NULL;
    if (amender->gains != NULL && !gains_peek(amender->gains, stored, out, err)) {
        return false;
    }
    if (*out != NULL && stored.data != NULL && (slice_compare((*out)->key, stored) < 0) == amender->backward) {
        *out = NULL;
    }
    return true;
}

/* A stored entry is judged only when its turn has come, so a gained one does not wait for the dead ones behind it. */
bool amender_next(struct amender *amender, struct store_item *out, struct error *err) {
    const struct survivors *survivors = NULL;
    do {
        const struct entry *gained = NULL;
        if (!operation_check(amender->read->op, err) ||
            (!amender->has_ahead && !store_next(amender->stored, &amender->ahead, err)) ||
            !peek_gained(amender, &gained, err)) {
            return false;
        }
        *out = amender->ahead;
        amender->has_ahead = gained != NULL || out->key.data == NULL;
        if (gained != NULL) {
            *out = (struct store_item){gained->key, gained->value};
            gains_pass(amender->gains);
        }
        if (amender->has_ahead) {
            return true;
        }
        if (!find_survivors(amender, slice_after(out->key, entry_fields_size(amender->index, out->key)), &survivors,
                            err)) {
            return false;
        }
    } while (!survivors_admit(survivors, out));
    return true;
}

void amender_seek(struct amender *amender, struct slice position) {
    store_seek(amender->stored, position);
    amender->has_ahead = false;
    if (amender->gains != NULL) {
        gains_seek(amender->gains, position);
    }
}
