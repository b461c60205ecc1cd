#include "doc/path_set.h"

struct branch {
    size_t slot;
    struct key_table names; /* Of struct branch: the parts that follow this one. */
};

static struct branch *branch_named(struct path_set *set, struct key_table *names, struct slice name) {
    const struct key_entry *entry = key_table_find(names, name);
    if (entry != NULL) {
        return entry->value;
    }
    struct branch *branch = ARENA_NEW(names->arena, struct branch);
    *branch = (struct branch){.slot = set->slot_count++, .names.arena = names->arena};
    key_table_add(names, name, branch);
    return branch;
}

size_t path_set_add(struct path_set *set, const struct path *path) {
    struct branch *branch = branch_named(set, &set->names, path->parts[0].name);
    for (size_t i = 1; i < path->count; i++) {
        branch = branch_named(set, &branch->names, path->parts[i].name);
    }
    return branch->slot;
}

static bool fill_slots(const struct key_table *names, struct slice document, struct value *slots) {
    struct fields fields = fields_of(document);
    struct field field;
    for (size_t left = names->count; left > 0 && fields_next(&fields, &field);) {
        const struct key_entry *entry = key_table_find(names, field.name);
        const struct branch *branch = entry != NULL ? entry->value : NULL;
        /* Of two fields with one name, the first counts. */
        if (branch == NULL || !value_is_missing(slots[branch->slot])) {
            continue;
        }
        slots[branch->slot] = field.value;
        left--;
        if (branch->names.count > 0 && value_is_container(field.value) &&
            (field.value.type == BSON_TYPE_ARRAY || !fill_slots(&branch->names, field.value.bytes, slots))) {
            return false;
        }
    }
    return true;
}

const struct value *path_set_read(const struct path_set *set, struct slice document, struct arena *arena) {
    struct value *slots = ARENA_ARRAY(arena, struct value, set->slot_count);
    return fill_slots(&set->names, document, slots) ? slots : NULL;
}
