#include "command/core/namespace.h"

#include "base/text.h"

/* mongod takes such a name, after which drivers cannot read the listing that holds it. */
static bool check_encoding(struct slice name, struct error *err) {
    return text_is_valid(name) ||
           error_set(err, ERROR_INVALID_NAMESPACE, "the name \"%.*s\" must be UTF-8", SLICE_ARGS(name));
}

bool namespace_check_database(struct slice database, struct error *err) {
    if (database.size == 0 || database.size > DATABASE_NAME_MAX) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "a database's name must have from 1 to %d bytes, but has %zu",
                         DATABASE_NAME_MAX, database.size);
    }
    for (size_t i = 0; i < database.size; i++) {
        uint8_t c = database.data[i];
        if (c == '\0' || c == '/' || c == '\\' || c == '.' || c == ' ' || c == '"') {
            return error_set(err, ERROR_INVALID_NAMESPACE,
                             "database name \"%.*s\" must not hold a slash, backslash, dot, space, quote or NUL",
                             SLICE_ARGS(database));
        }
    }
    return check_encoding(database, err);
}

bool namespace_join(struct arena *arena, const char *database, struct slice collection, const char **ns,
                    struct error *err) {
    if (collection.size == 0 || collection.data[0] == '.' || text_has_nul(collection)) {
        return error_set(err, ERROR_INVALID_NAMESPACE,
                         "collection name \"%.*s\" must not be empty, start with a dot or hold a NUL",
                         SLICE_ARGS(collection));
    }
    size_t database_size = strlen(database);
    size_t size = database_size + 1 + collection.size;
    if (size > NAMESPACE_MAX) {
        return error_set(err, ERROR_INVALID_NAMESPACE,
                         "a collection's name, with its database's, may have %d bytes, but has %zu", NAMESPACE_MAX,
                         size);
    }
    char *text = arena_alloc(arena, size + 1);
    char *dot = stpcpy(text, database);
    *dot = '.';
    memcpy(dot + 1, collection.data, collection.size);
    text[size] = '\0';
    *ns = text;
    return check_encoding(collection, err);
}

bool namespace_check(struct arena *arena, struct slice ns, struct error *err) {
    const uint8_t *dot = memchr(ns.data, '.', ns.size);
    if (dot == NULL) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "\"%.*s\" must have the form database.collection",
                         SLICE_ARGS(ns));
    }
    struct slice database = slice_of(ns.data, (size_t)(dot - ns.data));
    const char *joined = NULL;
    return namespace_check_database(database, err) &&
           namespace_join(arena, arena_copy_text(arena, database), slice_after(ns, database.size + 1), &joined, err);
}

bool namespace_is_internal(const char *database) {
    return strcmp(database, "local") == 0 || strcmp(database, "config") == 0;
}

/* system.js is an ordinary collection to Ebb, and a dump from mongod may hold one. */
bool namespace_is_reserved(const char *collection) {
    return strncmp(collection, "system.", strlen("system.")) == 0 && strcmp(collection, "system.js") != 0;
}

bool namespace_check_writable(const char *ns, struct error *err) {
    if (strchr(ns, '$') != NULL) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "cannot write to \"%s\": a name must not hold a $", ns);
    }
    if (namespace_is_reserved(namespace_collection(ns))) {
        return error_set(err, ERROR_INVALID_NAMESPACE,
                         "cannot write to \"%s\": names that start with \"system.\" are reserved", ns);
    }
    return true;
}

const char *namespace_collection(const char *ns) {
    const char *dot = strchr(ns, '.');
    return dot != NULL ? dot + 1 : "";
}

struct slice namespace_database(const char *ns) {
    return slice_of(ns, strcspn(ns, "."));
}
