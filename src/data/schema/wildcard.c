/* Wildcard indexes: see data/schema/kinds.h. */
#include "base/key_table.h"
#include "data/schema/kinds.h"
#include "doc/key.h"
#include "doc/match/match.h"
#include "doc/projection/projection.h"

enum {
    ERROR_WILDCARD_POSITIONAL = 31324,
    ERROR_WILDCARD_COMPUTED = 51271,
    ERROR_WILDCARD_TWICE = 7246201,
    ERROR_WILDCARD_OVERLAPS = 7246204,
    ERROR_WILDCARD_INCLUDES_FIELD = 7246208,
    ERROR_WILDCARD_KEEPS_FIELD = 7246209,
    ERROR_WILDCARD_EXCLUDES_ONLY_ID = 7246210,
    ERROR_WILDCARD_ARRAY = 7246301,
};

static const char wildcard_part[] = "$**";
static const char projection_option[] = "wildcardProjection";
static const struct value least = {.type = BSON_TYPE_MINKEY};
static const struct value marker = {.type = BSON_TYPE_INT32, .int32 = 1};

/* The paths that an index holds. */
struct selection {
    bool includes;          /* Those that are listed; otherwise all the others. */
    struct key_table paths; /* A listed one has a value. Those that only lead to one have NULL. */
};

static bool is_wildcard(struct slice name) {
    size_t size = strlen(wildcard_part);
    return name.size >= size && slice_is(slice_after(name, name.size - size), wildcard_part);
}

static struct slice wildcard_name(struct slice pattern) {
    FOR_EACH_FIELD (field, pattern) {
        if (is_wildcard(field.name)) {
            return field.name;
        }
    }
    return (struct slice){0};
}

/* Goes from `parent`, the size of the path so far, to the field of that name in it. */
static struct slice enter(struct buffer *path, size_t parent, bool at_top, struct slice name) {
    path->size = parent;
    buffer_add(path, slice_from_text(at_top ? "" : "."));
    buffer_add(path, name);
    return buffer_slice(path);
}

static void list_path(struct selection *selection, struct slice path) {
    ASSERT(path.data != NULL || path.size == 0);
    for (size_t end = 0; end <= path.size; end++) {
        if (end == path.size || path.data[end] == '.') {
            struct slice prefix = slice_of(path.data, end);
            if (key_table_find(&selection->paths, prefix) == NULL) {
                key_table_add(&selection->paths, prefix, end == path.size ? selection : NULL);
            }
        }
    }
}

/* All but _id, which goes its own way. */
static void list_projection(struct selection *selection, struct slice projection, struct buffer *path) {
    size_t parent = path->size;
    FOR_EACH_FIELD (field, projection) {
        struct slice name = enter(path, parent, parent == 0, field.name);
        if (field.value.type == BSON_TYPE_DOCUMENT) {
            list_projection(selection, field.value.bytes, path);
        } else if (!slice_is(name, "_id")) {
            selection->includes = value_is_true(field.value);
            list_path(selection, name);
        }
    }
}

/* `options` has been checked. */
static const struct selection *selection_of(struct slice pattern, struct slice options, struct arena *arena) {
    struct selection *selection = ARENA_NEW(arena, struct selection);
    selection->paths.arena = arena;
    struct slice name = wildcard_name(pattern);
    if (!slice_is(name, wildcard_part)) {
        selection->includes = true;
        list_path(selection, slice_of(name.data, name.size - strlen(wildcard_part) - 1));
        return selection;
    }
    struct slice projection = document_get(options, projection_option).bytes;
    list_projection(selection, projection, &(struct buffer){.arena = arena});
    struct value id = document_get(projection, "_id");
    bool has_id = value_is_true(id);
    selection->includes |= has_id && selection->paths.count == 0;
    if (has_id == selection->includes) {
        list_path(selection, slice_from_text("_id"));
    }
    return selection;
}

static enum wildcard_reach reach_of(const struct selection *selection, struct slice path) {
    for (size_t end = 0; end <= path.size; end++) {
        if (end == path.size || path.data[end] == '.') {
            const struct key_entry *entry = key_table_find(&selection->paths, slice_of(path.data, end));
            if (entry == NULL || entry->value != NULL) {
                return (entry != NULL) == selection->includes ? WILDCARD_EVERYTHING : WILDCARD_NOTHING;
            }
        }
    }
    return selection->includes ? WILDCARD_SOME_FIELDS : WILDCARD_VALUES;
}

enum wildcard_reach wildcard_reach_of(const struct index *index, struct slice path) {
    return reach_of(index->detail, path);
}

static bool check_only_flags(struct slice projection, struct error *err) {
    FOR_EACH_FIELD (field, projection) {
        if (field.name.size >= 2 && slice_is(slice_after(field.name, field.name.size - 2), ".$")) {
            return error_set(err, ERROR_WILDCARD_POSITIONAL, "a wildcardProjection cannot be positional");
        }
        if (field.value.type == BSON_TYPE_DOCUMENT && !value_is_operator(field.value)) {
            if (!check_only_flags(field.value.bytes, err)) {
                return false;
            }
        } else if (field.value.type != BSON_TYPE_BOOL && !value_is_number(field.value)) {
            return error_set(err, ERROR_WILDCARD_COMPUTED, "\"%.*s\" in a wildcardProjection must have 1 or 0",
                             SLICE_ARGS(field.name));
        }
    }
    return true;
}

static bool check_projection(struct kind_request *request, struct error *err) {
    struct value projection = document_get(request->given, projection_option);
    bool has_all_paths = slice_is(wildcard_name(request->key), wildcard_part);
    if (value_is_missing(projection)) {
        return !has_all_paths || document_count(request->key) == 1 ||
               error_set(err, ERROR_CANNOT_CREATE_INDEX,
                         "a compound index on $** needs a wildcardProjection that leaves out its other fields");
    }
    if (projection.type != BSON_TYPE_DOCUMENT) {
        return error_set(err, ERROR_TYPE_MISMATCH, "a wildcardProjection must be a document");
    }
    if (!has_all_paths || document_is_empty(projection.bytes)) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "a wildcardProjection needs the key $**, and at least one field");
    }
    builder_add(&request->options, projection_option, projection);
    const struct projection *unused = NULL;
    return check_only_flags(projection.bytes, err) &&
           projection_parse_find(projection.bytes, &(struct match){.kind = MATCH_TRUE},
                                 &(struct expr_env){.arena = request->arena}, &unused, err);
}

static bool check_no_overlap(const struct kind_request *request, struct error *err) {
    const struct selection *selection = selection_of(request->key, request->given, request->arena);
    struct slice projection = document_get(request->given, projection_option).bytes;
    bool only_id = document_count(projection) == 1 && !value_is_missing(document_get(projection, "_id"));
    int code = projection.size == 0  ? ERROR_WILDCARD_OVERLAPS
               : selection->includes ? ERROR_WILDCARD_INCLUDES_FIELD
               : only_id             ? ERROR_WILDCARD_EXCLUDES_ONLY_ID
                                     : ERROR_WILDCARD_KEEPS_FIELD;
    FOR_EACH_FIELD (field, request->key) {
        if (!is_wildcard(field.name) && reach_of(selection, field.name) >= WILDCARD_VALUES) {
            return error_set(err, code, "\"%.*s\" is both a field of the index and among the paths of its wildcard",
                             SLICE_ARGS(field.name));
        }
    }
    return true;
}

static bool check(struct kind_request *request, struct error *err) {
    size_t wildcards = 0;
    FOR_EACH_FIELD (field, request->key) {
        wildcards += is_wildcard(field.name);
    }
    if (wildcards > 1) {
        return error_set(err, ERROR_WILDCARD_TWICE, "an index may have only one wildcard");
    }
    if (document_count(request->key) == INDEX_FIELDS_MAX) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX, "a wildcard index may have %d fields", INDEX_FIELDS_MAX - 1);
    }
    if (value_is_true(document_get(request->given, "unique")) ||
        value_is_true(document_get(request->given, "sparse")) ||
        value_equal(document_get(request->given, "v"), value_int32(1), NULL)) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX, "a wildcard index cannot be unique, sparse or of version 1");
    }
    return kind_refuse_lifetime(request, &index_wildcard, err) && check_projection(request, err) &&
           check_no_overlap(request, err);
}

static bool has_same_entries(struct slice spec, struct slice other, struct arena *arena) {
    const struct selection *a = selection_of(document_get(spec, "key").bytes, spec, arena);
    const struct selection *b = selection_of(document_get(other, "key").bytes, other, arena);
    bool same = a->includes == b->includes && a->paths.count == b->paths.count;
    for (const struct key_entry *path = a->paths.first; same && path != NULL; path = path->next) {
        same = key_table_find(&b->paths, slice_of(path->key, path->key_size)) != NULL;
    }
    return same;
}

/* Puts the field for the path before the pattern's wildcard, which is that for the value. */
static bool parse(struct index *index, struct arena *arena, struct error *err) {
    struct index_field *fields = ARENA_ARRAY(arena, struct index_field, index->field_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < index->field_count; i++) {
        if (is_wildcard(index->fields[i].path.text)) {
            fields[count].derived = true;
            if (!path_parse(slice_from_text("$_path"), arena, &fields[count++].path, err)) {
                return false;
            }
        }
        fields[count] = index->fields[i];
        fields[count++].descending |= index->reversed;
    }
    index->fields = fields;
    index->field_count = count;
    index->reversed = false;
    index->detail = selection_of(index->pattern, index->spec, arena);
    return true;
}

static void fill_marker(const struct index *index, struct slice path, struct value *values) {
    size_t own = index_first_derived(index);
    for (size_t i = 0; i < index->field_count; i++) {
        values[i] = i == own ? marker : i == own + 1 ? value_string(path) : least;
    }
}

void wildcard_add_marker_key(const struct index *index, struct slice path, struct buffer *out) {
    struct value values[INDEX_FIELDS_MAX];
    fill_marker(index, path, values);
    for (size_t i = 0; i < index->field_count; i++) {
        key_add_directed(out, values[i], index->collation, index->fields[i].descending);
    }
}

struct descent {
    struct index_walk *walk;
    struct error *err;
    size_t own;
    struct value values[INDEX_FIELDS_MAX];
    struct buffer path;
    bool has_entries, has_arrays;
};

static bool visit(struct descent *descent, const struct value *values, bool in_array) {
    descent->has_arrays |= in_array;
    descent->walk->multikey = (uint32_t)in_array << (descent->own + 1);
    return descent->walk->visit(descent->walk, values, descent->err);
}

static bool visit_value(struct descent *descent, struct value value, enum wildcard_reach reach, bool in_array) {
    if (reach < WILDCARD_VALUES) {
        return true;
    }
    descent->has_entries = true;
    descent->values[descent->own] = value_string(buffer_slice(&descent->path));
    descent->values[descent->own + 1] = value;
    return visit(descent, descent->values, in_array);
}

static bool visit_marker(struct descent *descent) {
    struct value values[INDEX_FIELDS_MAX];
    fill_marker(descent->walk->index, buffer_slice(&descent->path), values);
    return visit(descent, values, true);
}

static bool descend_fields(struct descent *descent, struct slice document, enum wildcard_reach reach, bool in_array,
                           bool at_top);

/* An array directly inside an array is a value of its own. */
static bool descend_element(struct descent *descent, struct value value, enum wildcard_reach reach, bool in_array) {
    return value.type == BSON_TYPE_DOCUMENT && !document_is_empty(value.bytes)
               ? descend_fields(descent, value.bytes, reach, in_array, false)
               : visit_value(descent, value, reach, in_array);
}

static bool descend_array(struct descent *descent, struct slice array, enum wildcard_reach reach) {
    bool ok = visit_marker(descent);
    if (document_is_empty(array)) {
        return ok && visit_value(descent, (struct value){.type = BSON_TYPE_UNDEFINED}, reach, true);
    }
    FOR_EACH_FIELD (element, array) {
        ok = ok && descend_element(descent, element.value, reach, true);
    }
    return ok;
}

/* The document's depth bounds the recursion. */
static bool descend_fields(struct descent *descent, struct slice document, enum wildcard_reach reach, bool in_array,
                           bool at_top) {
    size_t parent = descent->path.size;
    FOR_EACH_FIELD (field, document) {
        /* No filter can name a field with a dot in it, nor a NUL. The entry only shows that its parent exists. */
        bool is_nameless = memchr(field.name.data, '.', field.name.size) != NULL;
        struct slice path = enter(&descent->path, parent, at_top, is_nameless ? slice_of("", 1) : field.name);
        enum wildcard_reach inner = reach == WILDCARD_EVERYTHING ? reach : reach_of(descent->walk->index->detail, path);
        if (inner == WILDCARD_NOTHING) {
            continue;
        }
        struct value value = is_nameless ? value_null() : field.value;
        if (value.type == BSON_TYPE_ARRAY ? !descend_array(descent, value.bytes, inner)
                                          : !descend_element(descent, value, inner, in_array)) {
            return false;
        }
    }
    descent->path.size = parent;
    return true;
}

static bool walk_wildcard(struct index_walk *walk, struct slice document, struct error *err) {
    const struct index *index = walk->index;
    struct descent descent = {.walk = walk, .err = err, .own = index_first_derived(index)};
    if (!index_plain_values(index, descent.own, document, ERROR_WILDCARD_ARRAY, descent.values, err)) {
        return false;
    }
    bool ok = descend_fields(&descent, document, WILDCARD_SOME_FIELDS, false, true);
    buffer_free(&descent.path);
    if (ok && !descent.has_entries && descent.own > 0) {
        descent.values[descent.own] = descent.values[descent.own + 1] = least;
        ok = visit(&descent, descent.values, false);
    }
    walk->multikey = (uint32_t)descent.has_arrays << (descent.own + 1);
    return ok;
}

const struct index_kind index_wildcard = {
    .name = "wildcard",
    .options = (const char *const[]){projection_option, NULL},
    .check = check,
    .has_same_entries = has_same_entries,
    .parse = parse,
    .walk = walk_wildcard,
};
