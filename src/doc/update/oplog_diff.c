#include "doc/update/oplog_diff.h"

#include "base/key_table.h"
#include "doc/builder.h"
#include "doc/update/edit.h"

struct change {
    char kind; /* 'd', 'u', 'i' or 's' */
    struct value value;
    bool is_done;
};

struct walk {
    struct arena *arena;
    struct builder out;
    struct error *err;
};

static bool refuse(const struct walk *walk, struct slice name) {
    return error_set(walk->err, ERROR_FAILED_TO_PARSE, "the field \"%.*s\" of an oplog entry's diff is malformed",
                     SLICE_ARGS(name));
}

static bool check_size(const struct walk *walk) {
    return builder_size(&walk->out) <= DOCUMENT_SIZE_MAX ||
           error_set(walk->err, ERROR_BSON_OBJECT_TOO_LARGE, "an oplog entry's diff makes a document of over %d bytes",
                     DOCUMENT_SIZE_MAX);
}

static bool note_change(const struct walk *walk, struct key_table *changes, struct slice name, char kind,
                        struct value value) {
    if (key_table_find(changes, name) != NULL || (kind == 's' && value.type != BSON_TYPE_DOCUMENT)) {
        return refuse(walk, name);
    }
    struct change *change = ARENA_NEW(walk->arena, struct change);
    *change = (struct change){kind, value};
    key_table_add(changes, name, change);
    return true;
}

static struct change *find_change(const struct key_table *changes, struct slice name) {
    const struct key_entry *entry = key_table_find(changes, name);
    return entry != NULL ? entry->value : NULL;
}

static bool apply_inside(struct walk *walk, struct slice name, struct slice diff, struct value old);

/* Writes a field or an element. `change` may be NULL, and `old` missing. */
static bool write_value(struct walk *walk, struct slice name, const struct change *change, struct value old) {
    if (change != NULL && change->kind == 's') {
        return apply_inside(walk, name, change->value.bytes, old);
    }
    builder_add_field(&walk->out, name, change != NULL ? change->value : value_or_null(old));
    return check_size(walk);
}

static bool read_section(const struct walk *walk, struct field section, struct key_table *changes) {
    char kind = (char)section.name.data[0];
    if (kind == 's') {
        return note_change(walk, changes, slice_after(section.name, 1), kind, section.value);
    }
    if (section.name.size != 1 || strchr("dui", kind) == NULL || section.value.type != BSON_TYPE_DOCUMENT) {
        return refuse(walk, section.name);
    }
    FOR_EACH_FIELD (field, section.value.bytes) {
        if (!note_change(walk, changes, field.name, kind, field.value)) {
            return false;
        }
    }
    return true;
}

static bool apply_to_document(struct walk *walk, struct slice diff, struct slice document) {
    struct key_table changes = {.arena = walk->arena};
    bool ok = true;
    FOR_EACH_FIELD (section, diff) {
        ok = ok && read_section(walk, (struct field){section.name, section.value}, &changes);
    }
    FOR_EACH_FIELD (field, document) {
        struct change *change = find_change(&changes, field.name);
        bool stays = change == NULL || change->kind == 'u' || change->kind == 's';
        ok = ok && (!stays || write_value(walk, field.name, change, field.value));
        if (change != NULL) {
            change->is_done = stays;
        }
    }
    for (const struct key_entry *entry = changes.first; ok && entry != NULL; entry = entry->next) {
        const struct change *change = entry->value;
        if (!change->is_done && (change->kind == 'u' || change->kind == 'i')) {
            ok = write_value(walk, slice_of(entry->key, entry->key_size), change, value_missing());
        }
    }
    return ok;
}

/* *length is that of the array on the way in, and that of the result on the way out. */
static bool read_array_diff(const struct walk *walk, struct slice diff, struct key_table *changes, int64_t *length) {
    int64_t length_max = *length + ARRAY_PADDING_MAX;
    struct value given = document_get(diff, "l");
    FOR_EACH_FIELD (field, diff) {
        const char *name = (const char *)field.name.data;
        if (slice_is(field.name, "a") || (slice_is(field.name, "l") && value_is_integer(field.value))) {
            continue;
        }
        if (field.name.size < 2 || strchr("us", name[0]) == NULL ||
            strspn(name + 1, "0123456789") != field.name.size - 1) {
            return refuse(walk, field.name);
        }
        int64_t position = min_int64(strtoll(name + 1, NULL, 10), length_max);
        *length = max_int64(*length, position + 1);
        if (!note_change(walk, changes, slice_of(&position, sizeof position), name[0], field.value)) {
            return false;
        }
    }
    *length = value_is_integer(given) ? value_as_int64(given) : *length;
    return (*length >= 0 && *length <= length_max) || refuse(walk, slice_from_text("l"));
}

static bool apply_to_array(struct walk *walk, struct slice diff, struct slice array) {
    struct key_table changes = {.arena = walk->arena};
    struct fields rest = fields_of(array);
    int64_t length = (int64_t)document_count(array);
    bool ok = read_array_diff(walk, diff, &changes, &length);
    for (int64_t position = 0; ok && position < length; position++) {
        struct field old;
        ok = write_value(walk, (struct slice){0}, find_change(&changes, slice_of(&position, sizeof position)),
                         fields_next(&rest, &old) ? old.value : value_missing());
    }
    return ok;
}

/* The diff's depth bounds the recursion. */
static bool apply_inside(struct walk *walk, struct slice name, struct slice diff, struct value old) {
    bool is_array = value_is_true(document_get(diff, "a"));
    if (old.type != (is_array ? BSON_TYPE_ARRAY : BSON_TYPE_DOCUMENT)) {
        return write_value(walk, name, NULL, value_missing());
    }
    builder_open_field(&walk->out, name, old.type);
    bool ok = is_array ? apply_to_array(walk, diff, old.bytes) : apply_to_document(walk, diff, old.bytes);
    builder_close(&walk->out);
    return ok;
}

bool oplog_diff_apply(struct slice diff, struct slice document, struct arena *arena, struct slice *out,
                      struct error *err) {
    struct walk walk = {arena, builder_document(arena), err};
    bool ok = apply_to_document(&walk, diff, document);
    *out = builder_finish(&walk.out);
    return ok;
}
