#include "bin/ebb/migrate/catalog.h"

#include "base/sort.h"
#include "base/text.h"
#include "doc/compare.h"
#include "doc/number.h"

enum { GEO_VERSION_USUAL = 3 };

struct slice document_sorted(struct arena *arena, struct slice document) {
    struct buffer fields = {.arena = arena};
    FOR_EACH_FIELD (field, document) {
        *BUFFER_PUSH(&fields, struct field) = (struct field){field.name, field.value};
    }
    struct field *items = BUFFER_ITEMS(&fields, struct field);
    size_t count = BUFFER_COUNT(&fields, struct field);
    struct builder sorted = builder_document(arena);
    sort_by_key(items, count, sizeof *items);
    for (size_t i = 0; i < count; i++) {
        builder_add_field(&sorted, items[i].name, items[i].value);
    }
    return builder_finish(&sorted);
}

struct slice document_without(struct arena *arena, struct slice document, const char *names) {
    struct builder rest = builder_document(arena);
    FOR_EACH_FIELD (field, document) {
        if (!text_lists_word(names, field.name)) {
            builder_add_field(&rest, field.name, field.value);
        }
    }
    return builder_finish(&rest);
}

bool document_equal(struct slice a, struct slice b) {
    return value_equal(value_document(a), value_document(b), NULL);
}

static bool is_text(struct value value, const char *text) {
    return value_identical(value, value_text(text));
}

static bool is_default_or_tuning(struct slice name, struct value value) {
    static const char *const of_the_storage = " v ns background dropDups bucketSize storageEngine indexOptionDefaults "
                                              "autoIndexId flags recordIdsReplicated originalSpec ";
    if (text_lists_word(" validator expiryRules ", name)) {
        return value_is_container(value) && document_is_empty(value.bytes);
    }
    if (slice_is(name, "2dsphereIndexVersion")) {
        return value_is_number(value) && number_to_saturated_int64(value) >= GEO_VERSION_USUAL;
    }
    if (value.type == BSON_TYPE_DOCUMENT) {
        return (slice_is(name, "collation") && is_text(document_get(value.bytes, "locale"), "simple")) ||
               (slice_is(name, "changeStreamPreAndPostImages") &&
                !value_is_true(document_get(value.bytes, "enabled"))) ||
               text_lists_word(of_the_storage, name);
    }
    return text_lists_word(of_the_storage, name) || (slice_is(name, "validationLevel") && is_text(value, "strict")) ||
           (slice_is(name, "validationAction") && is_text(value, "error"));
}

static struct value plain_value(struct arena *arena, struct slice name, struct value value) {
    if (text_lists_word(" capped unique sparse hidden prepareUnique ", name)) {
        return value_is_true(value) ? value_bool(true) : value_missing();
    }
    if (slice_is(name, "expireAfterSeconds") && value_is_number(value)) {
        return value_integer(number_to_saturated_int64(value));
    }
    if (value.type != BSON_TYPE_DOCUMENT || !text_lists_word(" collation clusteredIndex timeseries ", name)) {
        return value;
    }
    bool has_granularity = !value_is_missing(document_get(value.bytes, "granularity"));
    const char *implied = has_granularity ? " bucketMaxSpanSeconds bucketRoundingSeconds " : " v version ";
    return value_document(document_sorted(arena, document_without(arena, value.bytes, implied)));
}

/* Of a collection's options, or of an index. */
static struct slice plain_form(struct arena *arena, struct slice document) {
    struct builder plain = builder_document(arena);
    FOR_EACH_FIELD (field, document_sorted(arena, document)) {
        if (!is_default_or_tuning(field.name, field.value)) {
            builder_add_field(&plain, field.name, plain_value(arena, field.name, field.value));
        }
    }
    return builder_finish(&plain);
}

static bool list_indexes(const struct side *side, struct definition *definition, struct arena *arena,
                         struct error *err) {
    struct value command = DOCUMENT(arena, {"listIndexes", value_text(definition->name)});
    struct builder indexes = builder_array(arena);
    struct slice specs;
    if (!scan_all(scan_command(side, definition->database, definition->name, command), arena, &specs, err)) {
        return false;
    }
    FOR_EACH_FIELD (spec, specs) {
        if (!is_text(reply_get(spec.value.bytes, "name"), "_id_") &&
            !value_is_true(reply_get(spec.value.bytes, "clustered"))) {
            builder_push(&indexes, value_document(plain_form(arena, spec.value.bytes)));
        }
    }
    definition->indexes = builder_finish(&indexes);
    return true;
}

static struct definition *read_definition(struct arena *arena, const char *database, struct slice info) {
    struct definition *definition = ARENA_NEW(arena, struct definition);
    struct value uuid = reply_get(info, "info.uuid");
    definition->database = database;
    definition->name = reply_text(arena, info, "name");
    definition->ns = arena_format(arena, "%s.%s", database, definition->name);
    definition->uuid = uuid.type == BSON_TYPE_BINARY ? uuid.bytes : (struct slice){0};
    definition->options = plain_form(arena, reply_part(info, "options"));
    if (!value_is_missing(document_get(definition->options, "timeseries"))) {
        definition->kind = KIND_SERIES;
        definition->options = document_without(arena, definition->options, " clusteredIndex ");
    } else if (is_text(reply_get(info, "type"), "view")) {
        definition->kind = KIND_VIEW;
    } else if (value_is_true(document_get(definition->options, "capped"))) {
        definition->kind = KIND_CAPPED;
    }
    return definition;
}

static bool is_migrated(const struct definition *definition) {
    struct slice name = slice_from_text(definition->name);
    bool is_tools = strcmp(definition->database, "admin") == 0 &&
                    text_lists_word(" " MARKER_COLLECTION " " STAGED_USERS " " STAGED_ROLES " ", name);
    bool is_servers = slice_starts_with(name, slice_from_text("system.")) && !slice_is(name, "system.js");
    return !is_tools && !is_servers && !value_is_true(document_get(definition->options, "temp"));
}

static bool list_database(const struct side *side, const char *database, struct value filter, struct key_table *out,
                          struct error *err) {
    struct arena *arena = out->arena;
    struct value command = DOCUMENT(arena, {"listCollections", value_int32(1)}, {"filter", filter});
    struct slice infos;
    if (!scan_all(scan_command(side, database, "$cmd.listCollections", command), arena, &infos, err)) {
        return false;
    }
    FOR_EACH_FIELD (info, infos) {
        struct definition *definition = read_definition(arena, database, info.value.bytes);
        if (!is_migrated(definition)) {
            continue;
        }
        if (definition->kind == KIND_VIEW || list_indexes(side, definition, arena, err)) {
            key_table_add(out, slice_from_text(definition->ns), definition);
        } else if (err->code != ERROR_NAMESPACE_NOT_FOUND) {
            return false;
        }
    }
    return true;
}

bool catalog_list(const struct side *side, struct arena *arena, struct key_table *out, struct error *err) {
    /* Without authorizedDatabases, a user who may not list them all would get a short list and no error. */
    struct value command = DOCUMENT(arena, {"listDatabases", value_int32(1)}, {"nameOnly", value_bool(true)},
                                    {"authorizedDatabases", value_bool(false)});
    struct slice reply;
    *out = (struct key_table){.arena = arena};
    if (!side_run(side, "admin", command, arena, &reply, err)) {
        return false;
    }
    FOR_EACH_FIELD (database, reply_part(reply, "databases")) {
        const char *name = reply_text(arena, database.value.bytes, "name");
        if (!text_lists_word(" config local ", slice_from_text(name)) &&
            !list_database(side, name, value_missing(), out, err)) {
            return false;
        }
    }
    return true;
}

bool catalog_find(const struct side *side, const char *database, const char *name, struct arena *arena,
                  const struct definition **out, struct error *err) {
    struct key_table found = {.arena = arena};
    bool ok = list_database(side, database, DOCUMENT(arena, {"name", value_text(name)}), &found, err);
    *out = found.first != NULL ? found.first->value : NULL;
    return ok;
}

struct definition definition_copy(struct arena *arena, const struct definition *definition) {
    return (struct definition){.ns = arena_format(arena, "%s", definition->ns),
                               .database = arena_format(arena, "%s", definition->database),
                               .name = arena_format(arena, "%s", definition->name),
                               .kind = definition->kind,
                               .uuid = arena_copy(arena, definition->uuid),
                               .options = arena_copy(arena, definition->options),
                               .indexes = arena_copy(arena, definition->indexes)};
}

struct slice definition_index(const struct definition *definition, struct value name) {
    FOR_EACH_FIELD (index, definition->indexes) {
        if (value_identical(document_get(index.value.bytes, "name"), name)) {
            return index.value.bytes;
        }
    }
    return (struct slice){0};
}

bool definition_expires(const struct definition *definition) {
    FOR_EACH_FIELD (index, definition->indexes) {
        if (!value_is_missing(document_get(index.value.bytes, "expireAfterSeconds"))) {
            return true;
        }
    }
    return !value_is_missing(document_get(definition->options, "expireAfterSeconds"));
}
