#include "data/read/survivors.h"

struct survivors {
    struct entries listed;
    bool lists_lost;
};

/* Of a multikey entry's value, a scan reads only that it is one. */
static bool reads_the_same(struct slice a, struct slice b) {
    return slice_equal(a, b) || (entry_is_multikey(a) && entry_is_multikey(b));
}

/* Lists the entries that go. False if that does not tell all, since one that stays has changed. */
static bool list_lost(struct entries before, struct entries after, struct arena *arena, struct entries *out) {
    struct buffer lost = {.arena = arena};
    for (const struct entry *entry = before.items; entry < before.items + before.count; entry++) {
        const struct entry *kept = entries_find(after, entry->key);
        if (kept == NULL) {
            *BUFFER_PUSH(&lost, struct entry) = *entry;
        } else if (!reads_the_same(entry->value, kept->value)) {
            return false;
        }
    }
    *out = (struct entries){BUFFER_ITEMS(&lost, struct entry), BUFFER_COUNT(&lost, struct entry)};
    return true;
}

static const struct survivors *keep(struct entries listed, bool lists_lost, struct arena *arena) {
    struct entry *items = ARENA_ARRAY(arena, struct entry, listed.count);
    for (size_t i = 0; i < listed.count; i++) {
        items[i].key = arena_copy(arena, listed.items[i].key);
        items[i].value = arena_copy(arena, listed.items[i].value);
    }
    struct survivors *survivors = ARENA_NEW(arena, struct survivors);
    *survivors = (struct survivors){{items, listed.count}, lists_lost};
    return survivors;
}

bool survivors_find(const struct index *index, struct slice record, struct due_document document, struct arena *scratch,
                    struct arena *arena, const struct survivors **out, struct error *err) {
    *out = NULL;
    if (document.trimmed.size == 0) {
        return true;
    }
    struct entries before = {0};
    struct entries after;
    if (!entries_of(index, record, document.trimmed, scratch, &after, err) ||
        (after.count > 1 && !entries_of(index, record, document.stored, scratch, &before, err))) {
        return false;
    }
    struct entries lost;
    bool lists_lost = after.count > 1 && list_lost(before, after, scratch, &lost) && lost.count < after.count;
    *out = keep(lists_lost ? lost : after, lists_lost, arena);
    return true;
}

bool survivors_admit(const struct survivors *survivors, struct store_item *stored) {
    if (survivors == NULL) {
        return true;
    }
    const struct entry *listed = entries_find(survivors->listed, stored->key);
    if (survivors->lists_lost) {
        return listed == NULL;
    }
    stored->value = listed != NULL ? listed->value : stored->value;
    return listed != NULL;
}
