#include "command/access/privileges.h"

#include "command/core/namespace.h"
#include "command/core/options.h"

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

struct resource resource_of(struct arena *arena, const char *ns) {
    return (struct resource){arena_copy_text(arena, namespace_database(ns)), namespace_collection(ns)};
}

struct resource_fields {
    const char *database;
    const char *collection;
    const char *buckets;
    struct value cluster;
    struct value anything;
};

static bool parse_pattern(struct slice resource, struct arena *arena, struct pattern *out, struct error *err) {
    static const struct option_spec options[] = {
        {"db", OPTION_STRING, offsetof(struct resource_fields, database)},
        {"collection", OPTION_STRING, offsetof(struct resource_fields, collection)},
        {"system_buckets", OPTION_STRING, offsetof(struct resource_fields, buckets)},
        {"cluster", OPTION_VALUE, offsetof(struct resource_fields, cluster)},
        {"anyResource", OPTION_VALUE, offsetof(struct resource_fields, anything)},
        {0},
    };
    struct resource_fields given;
    if (!options_parse(options, "privileges.resource", resource, arena, &given, err)) {
        return false;
    }
    size_t count = document_count(resource);
    const char *database = given.database != NULL ? given.database : "";
    if (count == 1 && (value_is_true(given.cluster) || value_is_true(given.anything))) {
        *out = (struct pattern){value_is_true(given.cluster) ? PATTERN_CLUSTER : PATTERN_ANYTHING, "", ""};
    } else if (given.buckets != NULL && count == (given.database != NULL ? 2U : 1U)) {
        *out = (struct pattern){PATTERN_BUCKETS, database, given.buckets};
    } else if (given.database != NULL && given.collection != NULL && count == 2) {
        *out = (struct pattern){PATTERN_NAMES, database, given.collection};
    } else {
        return error_set(
            err, ERROR_BAD_VALUE,
            "a resource is {db, collection}, {db, system_buckets}, {cluster: true} or {anyResource: true}");
    }
    return database[0] == '\0' || namespace_check_database(slice_from_text(database), err);
}

static bool patterns_equal(struct pattern a, struct pattern b) {
    return a.kind == b.kind && strcmp(a.collection, b.collection) == 0 && strcmp(a.database, b.database) == 0;
}

static bool holds_name(struct slice names, struct slice name) {
    FOR_EACH_FIELD (held, names) {
        if (slice_equal(held.value.bytes, name)) {
            return true;
        }
    }
    return false;
}

static int compare_names(const void *a, const void *b) {
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

/* Each is a BSON array of names. */
static struct privilege combine(struct pattern pattern, struct slice held, struct slice added, struct slice removed,
                                struct arena *arena) {
    struct slice *names = ARENA_ARRAY(arena, struct slice, document_count(held) + document_count(added));
    size_t count = 0;
    FOR_EACH_FIELD (name, held) {
        names[count++] = name.value.bytes;
    }
    FOR_EACH_FIELD (name, added) {
        names[count++] = name.value.bytes;
    }
    qsort(names, count, sizeof *names, compare_names);
    struct builder kept = builder_array(arena);
    enum action actions = 0;
    for (size_t i = 0; i < count; i++) {
        if ((i == 0 || !slice_equal(names[i], names[i - 1])) && !holds_name(removed, names[i])) {
            builder_push(&kept, value_string(names[i]));
            actions |= action_find(names[i]);
        }
    }
    return (struct privilege){pattern, builder_finish(&kept), actions};
}

/* `items` has room for one more. Returns the new count. */
static size_t merge(struct privilege *items, size_t count, struct pattern pattern, struct slice names,
                    struct arena *arena) {
    size_t at = 0;
    while (at < count && !patterns_equal(items[at].pattern, pattern)) {
        at++;
    }
    items[at] = combine(pattern, at < count ? items[at].names : document_empty(), names, document_empty(), arena);
    return at < count ? count : count + 1;
}

static bool check_actions(struct slice actions, struct error *err) {
    FOR_EACH_FIELD (name, actions) {
        if (name.value.type != BSON_TYPE_UTF8) {
            return options_refuse_type("privileges", "actions", "an array of strings", name.value, err);
        }
    }
    size_t count = document_count(actions);
    return (count > 0 && count <= PRIVILEGE_ACTIONS_MAX) ||
           error_set(err, ERROR_BAD_VALUE, "a privilege has from 1 to %d actions", PRIVILEGE_ACTIONS_MAX);
}

bool privileges_parse(struct slice array, struct arena *arena, struct privileges *out, struct error *err) {
    struct privilege_fields {
        struct slice resource;
        struct slice actions;
    } given;
    static const struct option_spec options[] = {
        {"resource", OPTION_DOCUMENT, offsetof(struct privilege_fields, resource), .required = true},
        {"actions", OPTION_ARRAY, offsetof(struct privilege_fields, actions), .required = true},
        {0},
    };
    size_t count = document_count(array);
    if (count > PRIVILEGES_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "a role may have %d privileges, not %zu", PRIVILEGES_MAX, count);
    }
    struct privilege *items = ARENA_ARRAY(arena, struct privilege, count);
    *out = (struct privileges){items, 0};
    FOR_EACH_FIELD (element, array) {
        struct pattern pattern;
        if (element.value.type != BSON_TYPE_DOCUMENT) {
            return options_refuse_type("a role", "privileges", "an array of documents", element.value, err);
        }
        if (!options_parse(options, "privileges", element.value.bytes, arena, &given, err) ||
            !parse_pattern(given.resource, arena, &pattern, err) || !check_actions(given.actions, err)) {
            return false;
        }
        out->count = merge(items, out->count, pattern, given.actions, arena);
    }
    return true;
}

bool privileges_check_names(struct privileges privileges, struct error *err) {
    for (size_t i = 0; i < privileges.count; i++) {
        FOR_EACH_FIELD (name, privileges.items[i].names) {
            if (!action_exists(name.value.bytes)) {
                return error_set(err, ERROR_BAD_VALUE, "there is no action \"%.*s\"", SLICE_ARGS(name.value.bytes));
            }
        }
    }
    return true;
}

static void add_pattern(struct builder *builder, struct pattern pattern) {
    builder_open_document(builder, "resource");
    if (pattern.kind == PATTERN_CLUSTER || pattern.kind == PATTERN_ANYTHING) {
        builder_add(builder, pattern.kind == PATTERN_CLUSTER ? "cluster" : "anyResource", value_bool(true));
    } else {
        bool names_database = pattern.kind == PATTERN_NAMES || pattern.database[0] != '\0';
        builder_add(builder, "db", names_database ? value_text(pattern.database) : value_missing());
        builder_add(builder, pattern.kind == PATTERN_NAMES ? "collection" : "system_buckets",
                    value_text(pattern.collection));
    }
    builder_close(builder);
}

void privileges_push(struct builder *array, struct privileges privileges) {
    for (size_t i = 0; i < privileges.count; i++) {
        builder_open_document(array, NULL);
        add_pattern(array, privileges.items[i].pattern);
        builder_add(array, "actions", value_array(privileges.items[i].names));
        builder_close(array);
    }
}

struct value privileges_describe(struct privileges privileges, struct arena *arena) {
    struct builder array = builder_array(arena);
    privileges_push(&array, privileges);
    return builder_finish_value(&array);
}

struct privileges privileges_add(struct privileges held, struct privileges added, struct arena *arena) {
    struct privilege *items = ARENA_ARRAY(arena, struct privilege, held.count + added.count);
    size_t count = 0;
    for (; count < held.count; count++) {
        items[count] = held.items[count];
    }
    for (size_t i = 0; i < added.count; i++) {
        count = merge(items, count, added.items[i].pattern, added.items[i].names, arena);
    }
    return (struct privileges){items, count};
}

struct privileges privileges_remove(struct privileges held, struct privileges removed, struct arena *arena) {
    struct privilege *items = ARENA_ARRAY(arena, struct privilege, held.count);
    size_t count = 0;
    for (size_t i = 0; i < held.count; i++) {
        struct privilege kept = held.items[i];
        for (size_t j = 0; j < removed.count; j++) {
            if (patterns_equal(kept.pattern, removed.items[j].pattern)) {
                kept = combine(kept.pattern, kept.names, document_empty(), removed.items[j].names, arena);
            }
        }
        if (!document_is_empty(kept.names)) {
            items[count++] = kept;
        }
    }
    return (struct privileges){items, count};
}

static bool covers_database(struct pattern pattern, const char *database) {
    if (pattern.database[0] != '\0') {
        return strcmp(pattern.database, database) == 0;
    }
    return pattern.collection[0] != '\0' || !namespace_is_internal(database);
}

static bool covers_collection(struct pattern pattern, const char *collection) {
    bool is_buckets = starts_with(collection, BUCKETS_PREFIX);
    if (pattern.kind == PATTERN_BUCKETS) {
        return is_buckets &&
               (pattern.collection[0] == '\0' || strcmp(pattern.collection, collection + strlen(BUCKETS_PREFIX)) == 0);
    }
    return pattern.collection[0] == '\0' ? !starts_with(collection, "system.")
                                         : strcmp(pattern.collection, collection) == 0;
}

/* The actions that a privilege with this pattern can allow there. */
static enum action pattern_scope(struct pattern pattern, struct resource resource) {
    if (pattern.kind == PATTERN_ANYTHING) {
        return ACTIONS_ON_DATA | ACTIONS_ON_SERVER;
    }
    if (pattern.kind == PATTERN_CLUSTER) {
        return ACTIONS_ON_SERVER;
    }
    return covers_database(pattern, resource.database) && covers_collection(pattern, resource.collection)
               ? ACTIONS_ON_DATA
               : 0;
}

enum action privileges_actions(struct privileges privileges, struct resource resource) {
    enum action actions = 0;
    for (size_t i = 0; i < privileges.count; i++) {
        actions |= privileges.items[i].actions & pattern_scope(privileges.items[i].pattern, resource);
    }
    return actions;
}

bool privileges_reach(struct privileges privileges, const char *database) {
    for (size_t i = 0; i < privileges.count; i++) {
        struct privilege privilege = privileges.items[i];
        if (privilege.pattern.kind != PATTERN_CLUSTER && (privilege.actions & ACTIONS_ON_DATA) != 0 &&
            covers_database(privilege.pattern, database)) {
            return true;
        }
    }
    return false;
}
