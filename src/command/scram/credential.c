#include "command/scram/credential.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <unicode/usprep.h>
#include <unicode/ustring.h>

#include "doc/builder.h"

enum { ERROR_PASSWORD_EMPTY = 50687, ERROR_PASSWORD_PROHIBITED = 50692 };

enum {
    BLOCK_NUMBER_SIZE = 4, /* With it, a salt is as long as a key, as in MongoDB. */
    EXPANSION_MAX = 18,    /* Unicode's bound on how many characters normalising makes of one. */
};

static const struct {
    const char *name;
    const EVP_MD *(*digest)(void);
} mechanisms[MECHANISM_COUNT] = {
    [MECHANISM_SHA_1] = {"SCRAM-SHA-1", EVP_sha1},
    [MECHANISM_SHA_256] = {"SCRAM-SHA-256", EVP_sha256},
};

const char *mechanism_name(enum mechanism mechanism) {
    return mechanisms[mechanism].name;
}

bool mechanism_find(struct slice name, enum mechanism *out) {
    for (*out = 0; *out < MECHANISM_COUNT; ++*out) {
        if (slice_is(name, mechanisms[*out].name)) {
            return true;
        }
    }
    return false;
}

/* Takes only what base64_encode() gives. OpenSSL passes over spaces and counts padding as data. Encoding the result
 * again catches both. */
static bool base64_decode(struct slice text, struct arena *arena, struct slice *out) {
    uint8_t *bytes = arena_alloc(arena, text.size);
    int size = text.size >= 4 ? EVP_DecodeBlock(bytes, text.data, (int)text.size) : 0;
    if (size < 3) {
        return false;
    }
    *out = slice_of(bytes, (size_t)size - (text.data[text.size - 1] == '=') - (text.data[text.size - 2] == '='));
    return slice_is(text, base64_encode(*out, arena));
}

static size_t mechanism_key_size(enum mechanism mechanism) {
    return (size_t)EVP_MD_get_size(mechanisms[mechanism].digest());
}

/* Here and below, OpenSSL fails only for lack of memory, which ends the process. */
struct scram_key mechanism_hash(enum mechanism mechanism, const struct scram_key *key) {
    struct scram_key hash = {0};
    int status =
        EVP_Digest(key->bytes, mechanism_key_size(mechanism), hash.bytes, NULL, mechanisms[mechanism].digest(), NULL);
    ASSERT(status == 1);
    return hash;
}

struct scram_key mechanism_sign(enum mechanism mechanism, const struct scram_key *key, struct slice message) {
    struct scram_key signature = {0};
    const uint8_t *result = HMAC(mechanisms[mechanism].digest(), key->bytes, (int)mechanism_key_size(mechanism),
                                 message.data, message.size, signature.bytes, NULL);
    ASSERT(result != NULL);
    return signature;
}

static const char *digest_password(const char *user, const char *password, struct arena *arena) {
    const char *text = arena_format(arena, "%s:mongo:%s", user, password);
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    int status = EVP_Digest(text, strlen(text), digest, &size, EVP_md5(), NULL);
    ASSERT(status == 1);
    struct buffer hex = {.arena = arena};
    for (unsigned i = 0; i < size; i++) {
        buffer_format(&hex, "%02x", digest[i]);
    }
    return arena_copy_text(arena, buffer_slice(&hex));
}

static bool normalize_password(const char *password, struct arena *arena, const char **out, struct error *err) {
    int32_t capacity = (int32_t)strlen(password) * EXPANSION_MAX + 1;
    UChar *given = ARENA_ARRAY(arena, UChar, capacity);
    UChar *normal = ARENA_ARRAY(arena, UChar, capacity);
    char *text = arena_zeroed(arena, (size_t)capacity * U8_MAX_LENGTH);
    UErrorCode status = U_ZERO_ERROR; /* After a failure, the later calls do nothing. */
    UStringPrepProfile *profile = usprep_openByType(USPREP_RFC4013_SASLPREP, &status);
    u_strFromUTF8(given, capacity, NULL, password, -1, &status);
    int32_t length = usprep_prepare(profile, given, -1, normal, capacity, USPREP_DEFAULT, NULL, &status);
    u_strToUTF8(text, capacity * U8_MAX_LENGTH, NULL, normal, length, &status);
    usprep_close(profile);
    *out = text;
    if (U_FAILURE(status)) {
        return error_set(err, ERROR_PASSWORD_PROHIBITED, "the password holds a character that SASLprep forbids");
    }
    return length > 0 || error_set(err, ERROR_PASSWORD_EMPTY, "a password must not be empty");
}

bool password_prepare(enum mechanism mechanism, const char *user, const char *password, struct arena *arena,
                      const char **out, struct error *err) {
    if (password[0] == '\0') {
        return error_set(err, ERROR_PASSWORD_EMPTY, "a password must not be empty");
    }
    if (strlen(password) > PASSWORD_SIZE_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "a password may have %d bytes", PASSWORD_SIZE_MAX);
    }
    if (mechanism == MECHANISM_SHA_256) {
        return normalize_password(password, arena, out, err);
    }
    *out = digest_password(user, password, arena);
    return true;
}

struct scram_key credential_derive(struct credential *credential, const char *prepared) {
    enum mechanism mechanism = credential->mechanism;
    struct scram_key salted = {0};
    int status = PKCS5_PBKDF2_HMAC(prepared, -1, credential->salt, (int)credential->salt_size, credential->iterations,
                                   mechanisms[mechanism].digest(), (int)mechanism_key_size(mechanism), salted.bytes);
    ASSERT(status == 1);
    struct scram_key client_key = mechanism_sign(mechanism, &salted, slice_from_text("Client Key"));
    credential->stored_key = mechanism_hash(mechanism, &client_key);
    credential->server_key = mechanism_sign(mechanism, &salted, slice_from_text("Server Key"));
    OPENSSL_cleanse(&salted, sizeof salted);
    return client_key;
}

struct credential credential_new(enum mechanism mechanism, const char *prepared, int32_t iterations) {
    struct credential credential = {.mechanism = mechanism,
                                    .iterations = iterations,
                                    .salt_size = mechanism_key_size(mechanism) - BLOCK_NUMBER_SIZE};
    arc4random_buf(credential.salt, credential.salt_size);
    credential_derive(&credential, prepared);
    return credential;
}

bool credential_set_salt(struct credential *credential, struct slice base64, struct arena *arena) {
    struct slice salt;
    if (!base64_decode(base64, arena, &salt) || salt.size == 0 || salt.size > SCRAM_SALT_SIZE_MAX) {
        return false;
    }
    memcpy(credential->salt, salt.data, salt.size);
    credential->salt_size = salt.size;
    return true;
}

struct value credential_write(const struct credential *credential, struct arena *arena) {
    enum mechanism mechanism = credential->mechanism;
    struct builder stored = builder_document(arena);
    builder_add(&stored, "iterationCount", value_int32(credential->iterations));
    builder_add(&stored, "salt", value_text(base64_encode(slice_of(credential->salt, credential->salt_size), arena)));
    builder_add(&stored, "storedKey", value_text(scram_key_encode(mechanism, &credential->stored_key, arena)));
    builder_add(&stored, "serverKey", value_text(scram_key_encode(mechanism, &credential->server_key, arena)));
    return builder_finish_value(&stored);
}

static struct slice text_field(struct slice document, const char *name) {
    struct value value = document_get(document, name);
    return value.type == BSON_TYPE_UTF8 ? value.bytes : slice_from_text("");
}

bool credential_read(struct value stored, enum mechanism mechanism, struct arena *arena, struct credential *out) {
    if (stored.type != BSON_TYPE_DOCUMENT) {
        return false;
    }
    struct value iterations = document_get(stored.bytes, "iterationCount");
    *out = (struct credential){.mechanism = mechanism,
                               .iterations = iterations.type == BSON_TYPE_INT32 ? iterations.int32 : 0};
    return out->iterations > 0 && credential_set_salt(out, text_field(stored.bytes, "salt"), arena) &&
           scram_key_decode(mechanism, text_field(stored.bytes, "storedKey"), arena, &out->stored_key) &&
           scram_key_decode(mechanism, text_field(stored.bytes, "serverKey"), arena, &out->server_key);
}

const char *base64_encode(struct slice bytes, struct arena *arena) {
    uint8_t *text = arena_alloc(arena, (bytes.size + 2) / 3 * 4 + 1);
    EVP_EncodeBlock(text, bytes.data, (int)bytes.size);
    return (const char *)text;
}

const char *scram_key_encode(enum mechanism mechanism, const struct scram_key *key, struct arena *arena) {
    return base64_encode(slice_of(key->bytes, mechanism_key_size(mechanism)), arena);
}

bool scram_key_decode(enum mechanism mechanism, struct slice text, struct arena *arena, struct scram_key *out) {
    struct slice bytes;
    if (!base64_decode(text, arena, &bytes) || bytes.size != mechanism_key_size(mechanism)) {
        return false;
    }
    *out = (struct scram_key){0};
    memcpy(out->bytes, bytes.data, bytes.size);
    return true;
}

bool scram_key_equal(const struct scram_key *a, const struct scram_key *b) {
    return CRYPTO_memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}
