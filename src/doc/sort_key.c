#include "doc/sort_key.h"

#include <stdlib.h>

#include "doc/expr/expr.h"
#include "doc/key.h"
#include "doc/number.h"

enum {
    ERROR_SORT_TOO_MANY_FIELDS = 13103,
    ERROR_SORT_DIRECTION_TYPE = 15974,
    ERROR_SORT_DIRECTION_VALUE = 15975,
    ERROR_AMBIGUOUS_POSITION = 16746,
    ERROR_SORT_BY_EXPRESSION = 17312,
};

static bool parse_meta(struct slice name, struct slice direction, struct arena *arena, struct sort_field *out,
                       struct error *err) {
    struct value meta = document_get(direction, "$meta");
    if (value_is_missing(meta)) {
        return error_set(err, ERROR_SORT_BY_EXPRESSION, "sort field \"%.*s\" takes 1 or -1, not an expression",
                         SLICE_ARGS(name));
    }
    if (document_count(direction) > 1) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "$meta must stand alone in sort field \"%.*s\"", SLICE_ARGS(name));
    }
    out->descending = true;
    return metadata_parse(meta, true, &out->metadata, err) &&
           path_parse(slice_from_text("$meta"), arena, &out->path, err);
}

static bool parse_field(struct slice name, struct value direction, struct arena *arena, struct sort_field *out,
                        struct error *err) {
    if (direction.type == BSON_TYPE_DOCUMENT) {
        return parse_meta(name, direction.bytes, arena, out, err);
    }
    int64_t sign = value_is_number(direction) ? number_to_option(direction) : 0;
    if (sign != 1 && sign != -1) {
        return error_set(err, value_is_number(direction) ? ERROR_SORT_DIRECTION_VALUE : ERROR_SORT_DIRECTION_TYPE,
                         "sort field \"%.*s\" takes 1 or -1, not %s", SLICE_ARGS(name),
                         value_describe(arena, direction));
    }
    out->descending = sign < 0;
    return expr_parse_path(name, arena, &out->path, err);
}

bool sort_spec_parse(struct slice pattern, const struct collation *collation, struct arena *arena,
                     struct sort_spec *out, struct error *err) {
    size_t count = document_count(pattern);
    if (count > SORT_FIELDS_MAX) {
        return error_set(err, ERROR_SORT_TOO_MANY_FIELDS, "a sort may have at most %d fields", SORT_FIELDS_MAX);
    }
    struct sort_field *fields = ARENA_ARRAY(arena, struct sort_field, count);
    *out = (struct sort_spec){.pattern = pattern, .fields = fields, .collation = collation};
    FOR_EACH_FIELD (field, pattern) {
        struct sort_field *next = &fields[out->count++];
        if (!parse_field(field.name, field.value, arena, next, err)) {
            return false;
        }
        out->metadata |= next->metadata != METADATA_NONE ? metadata_bit(next->metadata) : 0;
    }
    return true;
}

/* How far one sort field has been followed. */
struct walk {
    struct value value;
    size_t part; /* The next part of the path. */
    bool done;   /* The value is the one to sort by, even if it is an array. */
};

struct key_search {
    const struct sort_spec *spec;
    struct buffer *out;
    size_t start; /* The least key so far runs from here to the end of `out`. */
};

static struct walk walk_ended(struct value value) {
    return (struct walk){.value = value_or_null(value), .done = true};
}

static bool check_position(const struct path_part *part, struct slice array, struct error *err) {
    FOR_EACH_FIELD (element, array) {
        if (element.value.type == BSON_TYPE_DOCUMENT &&
            !value_is_missing(document_find(element.value.bytes, part->name))) {
            return error_set(err, ERROR_AMBIGUOUS_POSITION,
                             "cannot sort: \"%.*s\" is both a position in an array and a field of its elements",
                             SLICE_ARGS(part->name));
        }
    }
    return true;
}

/* Goes on until the walk is done, or stands on an array whose elements must each be tried. */
static bool walk_on(const struct path *path, struct walk *walk, struct error *err) {
    while (!walk->done) {
        bool at_end = walk->part == path->count;
        if (walk->value.type != BSON_TYPE_ARRAY) {
            if (at_end || walk->value.type != BSON_TYPE_DOCUMENT) {
                *walk = walk_ended(at_end ? walk->value : value_null());
            } else {
                walk->value = document_find(walk->value.bytes, path->parts[walk->part++].name);
            }
            continue;
        }
        if (at_end || path->parts[walk->part].position < 0) {
            return true;
        }
        const struct path_part *part = &path->parts[walk->part];
        struct value element = document_at(walk->value.bytes, (size_t)part->position);
        if (value_is_missing(element)) {
            return true;
        }
        if (!check_position(part, walk->value.bytes, err)) {
            return false;
        }
        walk->value = element;
        walk->part++;
        walk->done = walk->part == path->count && element.type == BSON_TYPE_ARRAY && !document_is_empty(element.bytes);
    }
    return true;
}

static void offer_key(struct key_search *search, const struct walk *walks) {
    struct buffer *out = search->out;
    size_t offered_at = out->size;
    for (size_t i = 0; i < search->spec->count; i++) {
        key_add_directed(out, walks[i].value, search->spec->collation, search->spec->fields[i].descending);
    }
    if (offered_at == search->start) {
        return;
    }
    struct slice least = slice_of(out->data + search->start, offered_at - search->start);
    struct slice offered = slice_after(buffer_slice(out), offered_at);
    if (slice_compare(offered, least) < 0) {
        memmove(out->data + search->start, offered.data, offered.size);
        least.size = offered.size;
    }
    out->size = search->start + least.size;
}

static bool search_keys(struct key_search *search, struct walk *walks, struct error *err);

/* Tries one element for all the walks that stand on its array, so that their values come from the same one. A missing
 * element stands for an empty array. */
static bool search_element(struct key_search *search, const struct walk *walks, struct value element,
                           struct error *err) {
    struct walk inner[SORT_FIELDS_MAX];
    for (size_t i = 0; i < search->spec->count; i++) {
        if (walks[i].done) {
            inner[i] = walks[i];
        } else if (walks[i].part == search->spec->fields[i].path.count) {
            inner[i] = walk_ended(value_is_missing(element) ? (struct value){.type = BSON_TYPE_UNDEFINED} : element);
        } else if (element.type == BSON_TYPE_DOCUMENT) {
            inner[i] = (struct walk){.value = element, .part = walks[i].part};
        } else {
            inner[i] = walk_ended(value_null());
        }
    }
    return search_keys(search, inner, err);
}

static bool search_keys(struct key_search *search, struct walk *walks, struct error *err) {
    struct slice array = {0};
    for (size_t i = 0; i < search->spec->count; i++) {
        const struct path *path = &search->spec->fields[i].path;
        if (!walk_on(path, &walks[i], err)) {
            return false;
        }
        if (walks[i].done) {
            continue;
        }
        if (array.data != NULL && array.data != walks[i].value.bytes.data) {
            return error_set(err, ERROR_BAD_VALUE, "cannot sort by \"%.*s\" and a field in another array at once",
                             SLICE_ARGS(path->text));
        }
        array = walks[i].value.bytes;
    }
    if (array.data == NULL) {
        offer_key(search, walks);
        return true;
    }
    FOR_EACH_FIELD (element, array) {
        if (!search_element(search, walks, element.value, err)) {
            return false;
        }
    }
    return !document_is_empty(array) || search_element(search, walks, value_missing(), err);
}

/* False, with nothing added, if a path meets an array. */
static bool add_plain_key(const struct sort_spec *spec, struct slice document, struct buffer *out) {
    size_t start = out->size;
    for (const struct sort_field *field = spec->fields; field < spec->fields + spec->count; field++) {
        struct value value = document_find(document, field->path.parts[0].name);
        for (size_t part = 1; part < field->path.count && value.type != BSON_TYPE_ARRAY; part++) {
            value = value.type == BSON_TYPE_DOCUMENT ? document_find(value.bytes, field->path.parts[part].name)
                                                     : value_missing();
        }
        if (value.type == BSON_TYPE_ARRAY) {
            out->size = start;
            return false;
        }
        value.type = value_is_missing(value) ? BSON_TYPE_NULL : value.type;
        key_add_directed(out, value, spec->collation, field->descending);
    }
    return true;
}

static struct value metadata_value(struct slice metadata, enum metadata_kind kind) {
    return kind == METADATA_RANDOM ? value_int64(arc4random()) : metadata_get(metadata, kind);
}

bool sort_key_add(const struct sort_spec *spec, struct slice document, struct buffer *out, struct error *err) {
    return (spec->metadata == 0 || metadata_check_given(spec->metadata, 0, err)) &&
           sort_key_add_with(spec, document, (struct slice){0}, out, err);
}

bool sort_key_add_with(const struct sort_spec *spec, struct slice document, struct slice metadata, struct buffer *out,
                       struct error *err) {
    if (spec->metadata == 0 && add_plain_key(spec, document, out)) {
        return true;
    }
    struct walk walks[SORT_FIELDS_MAX];
    for (size_t i = 0; i < spec->count; i++) {
        enum metadata_kind kind = spec->fields[i].metadata;
        walks[i] = kind == METADATA_NONE ? (struct walk){.value = value_document(document)}
                                         : walk_ended(metadata_value(metadata, kind));
    }
    struct key_search search = {.spec = spec, .out = out, .start = out->size};
    return search_keys(&search, walks, err);
}
