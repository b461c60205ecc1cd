/* data/schema/definition.h: what the catalog stores of a collection, and how a schema is made from that.
 *
 * The stored form is BSON: {ns, options, uuid, idsCollide, indexes: [{id, spec, ready, multikey, collator, removal,
 * shortened}, ...]}, where idsCollide and the last three may be absent. `collator` names all the libraries that made
 * the keys. */
#pragma once

#include "data/schema/schema.h"

struct index_definition {
    uint32_t id;
    enum index_state state;
    uint32_t multikey;
    struct slice spec;
    const char *libraries; /* As in struct index, or NULL for this process's own. */
    /* The settings of data/schema/steering.h. They are not in the spec, which tools take to mongod. */
    struct slice removal;
    struct shortening shortening;
};

/* It borrows its bytes. To change a collection, take its definition, edit that, and publish it
 * (data/core/schema_lock.h). */
struct definition {
    const char *ns;
    struct slice options;
    uint8_t uuid[SCHEMA_UUID_SIZE];
    struct index_definition indexes[INDEXES_MAX];
    size_t index_count;
    bool ids_collide;
};

void definition_from_schema(const struct schema *schema, struct definition *out);
/* NULL if there is no such index. */
struct index_definition *definition_find_index(struct definition *definition, uint32_t id);
void definition_remove_index(struct definition *definition, struct index_definition *index);
/* The spec of the _id index that goes with these options. */
struct slice definition_id_index_spec(struct slice options, struct arena *arena);

struct slice definition_encode(const struct schema *schema, struct arena *arena);
MUST_USE bool definition_decode(struct slice stored, struct definition *out, struct error *err);

/* Indexes that `previous` (which may be NULL) also has keep their activity. The caller releases *out. */
MUST_USE bool schema_new(const struct definition *definition, const struct schema *previous, const struct schema **out,
                         struct error *err);
