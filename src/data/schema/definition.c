#include "data/schema/definition.h"

#include "doc/builder.h"
#include "doc/number.h"

void definition_from_schema(const struct schema *schema, struct definition *out) {
    out->ns = schema->ns;
    out->options = schema->options;
    memcpy(out->uuid, schema->uuid, sizeof out->uuid);
    out->ids_collide = schema->ids_collide;
    out->index_count = schema->index_count;
    for (size_t i = 0; i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        out->indexes[i] = (struct index_definition){
            .id = index->id,
            .state = index->state,
            .multikey = index->multikey,
            .spec = index->spec,
            .libraries = index->libraries,
            .removal = index->steering.settings,
            .shortening = index->steering.shortening,
        };
    }
}

struct index_definition *definition_find_index(struct definition *definition, uint32_t id) {
    for (size_t i = 0; i < definition->index_count; i++) {
        if (definition->indexes[i].id == id) {
            return &definition->indexes[i];
        }
    }
    return NULL;
}

void definition_remove_index(struct definition *definition, struct index_definition *index) {
    size_t after = (size_t)(&definition->indexes[--definition->index_count] - index);
    memmove(index, index + 1, after * sizeof *index);
}

struct slice definition_id_index_spec(struct slice options, struct arena *arena) {
    struct value clustered = document_get(options, "clusteredIndex");
    struct builder spec = builder_document(arena);
    if (clustered.type == BSON_TYPE_DOCUMENT) {
        builder_add_all(&spec, clustered.bytes);
    } else {
        builder_add(&spec, "v", value_int32(2));
        builder_add(&spec, "key", value_document(document_with(arena, document_empty(), "_id", value_int32(1))));
        builder_add(&spec, "name", value_text(INDEX_ID_NAME));
    }
    builder_add(&spec, "collation", document_get(options, "collation"));
    if (clustered.type == BSON_TYPE_DOCUMENT) {
        struct value lifetime = document_get(options, "expireAfterSeconds");
        if (value_is_number(lifetime)) {
            builder_add(&spec, "expireAfterSeconds", value_integer(number_to_saturated_int64(lifetime)));
        }
        builder_add(&spec, "clustered", value_bool(true));
    }
    return builder_finish(&spec);
}

struct slice definition_encode(const struct schema *schema, struct arena *arena) {
    struct builder stored = builder_document(arena);
    builder_add(&stored, "ns", value_text(schema->ns));
    builder_add(&stored, "options", value_document(schema->options));
    builder_add(&stored, "uuid", value_binary(arena, BSON_SUBTYPE_UUID, slice_of(schema->uuid, SCHEMA_UUID_SIZE)));
    builder_add(&stored, "idsCollide", schema->ids_collide ? value_bool(true) : value_missing());
    builder_open_array(&stored, "indexes");
    for (size_t i = 0; i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        builder_open_document(&stored, NULL);
        builder_add(&stored, "id", value_int64(index->id));
        builder_add(&stored, "spec", value_document(index->spec));
        builder_add(&stored, "ready", value_bool(index->state == INDEX_READY));
        builder_add(&stored, "multikey", value_int64(index->multikey));
        builder_add(&stored, "collator", index->libraries != NULL ? value_text(index->libraries) : value_missing());
        if (!document_is_empty(index->steering.settings)) {
            builder_add(&stored, "removal", value_document(index->steering.settings));
        }
        if (index->steering.shortening.happened) {
            builder_open_document(&stored, "shortened");
            builder_add(&stored, "from", value_date(index->steering.shortening.from_ms));
            builder_add(&stored, "at", value_date(index->steering.shortening.at_ms));
            builder_close(&stored);
        }
        builder_close(&stored);
    }
    builder_close(&stored);
    return builder_finish(&stored);
}

static struct shortening decode_shortening(struct slice stored) {
    return (struct shortening){.happened = stored.size > 0,
                               .from_ms = document_get(stored, "from").int64,
                               .at_ms = document_get(stored, "at").int64};
}

/* The store's checksums vouch for the bytes, so only the outline is checked. */
bool definition_decode(struct slice stored, struct definition *out, struct error *err) {
    struct value ns = document_get(stored, "ns");
    struct value options = document_get(stored, "options");
    struct value uuid = document_get(stored, "uuid");
    struct value indexes = document_get(stored, "indexes");
    if (ns.type != BSON_TYPE_UTF8 || options.type != BSON_TYPE_DOCUMENT || uuid.type != BSON_TYPE_BINARY ||
        value_binary_bytes(uuid).size != SCHEMA_UUID_SIZE || indexes.type != BSON_TYPE_ARRAY ||
        document_count(indexes.bytes) > INDEXES_MAX) {
        return error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "the catalog holds a damaged record; restore a backup");
    }
    out->ns = (const char *)ns.bytes.data;
    out->options = options.bytes;
    memcpy(out->uuid, value_binary_bytes(uuid).data, SCHEMA_UUID_SIZE);
    out->ids_collide = value_is_true(document_get(stored, "idsCollide"));
    out->index_count = 0;
    FOR_EACH_FIELD (index, indexes.bytes) {
        struct value collator = document_get(index.value.bytes, "collator");
        out->indexes[out->index_count++] = (struct index_definition){
            .id = (uint32_t)document_get(index.value.bytes, "id").int64,
            .state = value_is_true(document_get(index.value.bytes, "ready")) ? INDEX_READY : INDEX_FILLING,
            .multikey = (uint32_t)document_get(index.value.bytes, "multikey").int64,
            .spec = document_get(index.value.bytes, "spec").bytes,
            .libraries = collator.type == BSON_TYPE_UTF8 ? (const char *)collator.bytes.data : "",
            .removal = document_get(index.value.bytes, "removal").bytes,
            .shortening = decode_shortening(document_get(index.value.bytes, "shortened").bytes),
        };
    }
    return true;
}
