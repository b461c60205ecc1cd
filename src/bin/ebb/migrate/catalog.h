/* bin/ebb/migrate/catalog.h: a server's collections and views, in a form in which those of Ebb and of any version of
 * mongod can be compared: fields are sorted, and defaults and what only tunes the storage are left out. */
#pragma once

#include "base/key_table.h"
#include "bin/ebb/migrate/side.h"

/* The collections of `admin` that the tool itself fills on the target. */
#define MARKER_COLLECTION "ebb.migration"
#define STAGED_USERS "tempusers"
#define STAGED_ROLES "temproles"

enum collection_kind { KIND_PLAIN, KIND_CAPPED, KIND_SERIES, KIND_VIEW };

struct definition {
    const char *ns;
    const char *database;
    const char *name;
    enum collection_kind kind;
    struct slice uuid;    /* May be empty. */
    struct slice options; /* For `create`. */
    struct slice indexes; /* An array of specs, without that of _id. One with no collation has the simple one. */
};

/* Gives a struct definition for each namespace, in the arena. */
MUST_USE bool catalog_list(const struct side *side, struct arena *arena, struct key_table *out, struct error *err);
/* *out is NULL if there is none. */
MUST_USE bool catalog_find(const struct side *side, const char *database, const char *name, struct arena *arena,
                           const struct definition **out, struct error *err);

struct definition definition_copy(struct arena *arena, const struct definition *definition);
/* The spec, or an empty slice. */
struct slice definition_index(const struct definition *definition, struct value name);
bool definition_expires(const struct definition *definition);

struct slice document_sorted(struct arena *arena, struct slice document);
/* Without the fields that are listed, each between spaces. */
struct slice document_without(struct arena *arena, struct slice document, const char *names);
/* Numbers of different types may be equal. */
bool document_equal(struct slice a, struct slice b);
