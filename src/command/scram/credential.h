/* command/scram/credential.h: what is kept of a password: the salted keys of SCRAM (RFC 5802 and 7677). They can
 * check a proof, but cannot make one. */
#pragma once

#include "base/error.h"
#include "doc/value.h"

enum mechanism { MECHANISM_SHA_1, MECHANISM_SHA_256, MECHANISM_COUNT };

enum {
    PASSWORD_SIZE_MAX = 1024,
    SCRAM_KEY_SIZE_MAX = 32,
    SCRAM_SALT_SIZE_MAX = 64,
    SCRAM_ITERATIONS_MAX = 1000 * 1000
};

/* Bytes of a key beyond its mechanism's size are zero. */
struct scram_key {
    uint8_t bytes[SCRAM_KEY_SIZE_MAX];
};

struct credential {
    enum mechanism mechanism;
    int32_t iterations;
    uint8_t salt[SCRAM_SALT_SIZE_MAX];
    size_t salt_size;
    struct scram_key stored_key;
    struct scram_key server_key;
};

const char *mechanism_name(enum mechanism mechanism);
bool mechanism_find(struct slice name, enum mechanism *out);
struct scram_key mechanism_hash(enum mechanism mechanism, const struct scram_key *key);
struct scram_key mechanism_sign(enum mechanism mechanism, const struct scram_key *key, struct slice message);

/* The text that a client salts: for SHA-256 the password after SASLprep, for SHA-1 MongoDB's digest of it and the
 * user's name. *out is in the arena. */
MUST_USE bool password_prepare(enum mechanism mechanism, const char *user, const char *password, struct arena *arena,
                               const char **out, struct error *err);

/* With a new salt. */
struct credential credential_new(enum mechanism mechanism, const char *prepared, int32_t iterations);
/* Fills in the keys of a credential that has the rest, and returns the client's key. */
struct scram_key credential_derive(struct credential *credential, const char *prepared);
bool credential_set_salt(struct credential *credential, struct slice base64, struct arena *arena);

/* As MongoDB stores one: {iterationCount, salt, storedKey, serverKey}. Reading fails if it is absent or malformed. */
struct value credential_write(const struct credential *credential, struct arena *arena);
bool credential_read(struct value stored, enum mechanism mechanism, struct arena *arena, struct credential *out);

const char *base64_encode(struct slice bytes, struct arena *arena);
const char *scram_key_encode(enum mechanism mechanism, const struct scram_key *key, struct arena *arena);
bool scram_key_decode(enum mechanism mechanism, struct slice text, struct arena *arena, struct scram_key *out);
/* In constant time. */
bool scram_key_equal(const struct scram_key *a, const struct scram_key *b);
