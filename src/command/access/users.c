#include "command/access/users.h"

#include <openssl/sha.h>

#include "base/uuid.h"
#include "command/core/namespace.h"

enum { CUSTOM_DATA_SIZE_MAX = 16 * KIB, CUSTOM_DATA_DEPTH_MAX = 100 };

const char *user_shown_name(struct arena *arena, const char *id) {
    return arena_format(arena, "%s@%.*s", namespace_collection(id), SLICE_ARGS(namespace_database(id)));
}

struct slice user_digest(struct arena *arena, const char *id) {
    const char *name = id[0] != '\0' ? user_shown_name(arena, id) : "";
    return slice_of(SHA256((const uint8_t *)name, strlen(name), arena_alloc(arena, SHA256_DIGEST_LENGTH)),
                    SHA256_DIGEST_LENGTH);
}

struct value user_describe_id(struct arena *arena, const char *id) {
    struct builder pair = builder_document(arena);
    builder_add(&pair, "user", value_text(namespace_collection(id)));
    builder_add(&pair, "db", value_string(namespace_database(id)));
    return builder_finish_value(&pair);
}

struct value user_mechanisms(struct arena *arena, struct slice user) {
    struct builder names = builder_array(arena);
    FOR_EACH_FIELD (credential, document_get(user, "credentials").bytes) {
        builder_push(&names, value_string(credential.name));
    }
    return builder_finish_value(&names);
}

struct value user_new_uuid(struct arena *arena) {
    uint8_t uuid[UUID_SIZE];
    uuid_draw(uuid);
    return value_binary(arena, BSON_SUBTYPE_UUID, slice_of(uuid, sizeof uuid));
}

struct value user_external_credentials(struct arena *arena) {
    return value_document(document_with(arena, document_empty(), "external", value_bool(true)));
}

bool user_check_custom_data(struct slice custom_data, struct error *err) {
    return (custom_data.size <= CUSTOM_DATA_SIZE_MAX && !document_is_deeper_than(custom_data, CUSTOM_DATA_DEPTH_MAX)) ||
           error_set(err, ERROR_BAD_VALUE, "customData may have %d bytes and %d levels", CUSTOM_DATA_SIZE_MAX,
                     CUSTOM_DATA_DEPTH_MAX);
}
