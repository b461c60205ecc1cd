#include "command/scram/scram.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/text.h"

enum { NONCE_SIZE = 24, ITERATIONS_MIN = 4096 };

static bool fail(struct error *err, const char *cause) {
    return error_set(err, ERROR_AUTHENTICATION_FAILED, "%s", cause);
}

static bool check_message(struct slice message, struct error *err) {
    return (message.size > 0 && message.size <= SCRAM_MESSAGE_MAX && text_is_valid(message) &&
            !text_has_nul(message)) ||
           fail(err, "a SCRAM message is empty, too long or not text");
}

/* Takes what comes before the next comma, and the comma. */
static struct slice take_part(struct slice *rest) {
    const uint8_t *comma = memchr(rest->data, ',', rest->size);
    struct slice part = slice_of(rest->data, comma != NULL ? (size_t)(comma - rest->data) : rest->size);
    *rest = slice_after(*rest, part.size + (comma != NULL));
    return part;
}

/* `prefix` is a letter and an equals sign. */
static bool take_attribute(struct slice *rest, const char *prefix, struct slice *out) {
    struct slice part = take_part(rest);
    if (part.size <= strlen(prefix) || !slice_starts_with(part, slice_from_text(prefix))) {
        return false;
    }
    *out = slice_after(part, strlen(prefix));
    return true;
}

static bool unescape_name(struct slice escaped, struct arena *arena, const char **out) {
    struct buffer name = {.arena = arena};
    while (escaped.size > 0) {
        uint8_t byte = escaped.data[0];
        bool is_escape = byte == '=';
        if (slice_starts_with(escaped, slice_from_text("=2C"))) {
            byte = ',';
        } else if (is_escape && !slice_starts_with(escaped, slice_from_text("=3D"))) {
            return false;
        }
        buffer_add_byte(&name, byte);
        escaped = slice_after(escaped, is_escape ? strlen("=2C") : 1);
    }
    *out = arena_copy_text(arena, buffer_slice(&name));
    return true;
}

static void add_to_history(struct scram *scram, struct slice message) {
    scram->history = arena_format(scram->arena, "%s,%.*s", scram->history, SLICE_ARGS(message));
}

/* XORs with the client's signature. That turns the client's key into the proof, and the proof back into the key. */
static struct scram_key mask_key(const struct scram *scram, const struct scram_key *key) {
    const struct credential *credential = &scram->credential;
    struct scram_key masked =
        mechanism_sign(credential->mechanism, &credential->stored_key, slice_from_text(scram->history));
    for (size_t i = 0; i < sizeof masked.bytes; i++) {
        masked.bytes[i] ^= key->bytes[i];
    }
    return masked;
}

static struct scram_key server_signature(const struct scram *scram) {
    return mechanism_sign(scram->credential.mechanism, &scram->credential.server_key, slice_from_text(scram->history));
}

const char *scram_new_nonce(struct arena *arena) {
    uint8_t bytes[NONCE_SIZE];
    arc4random_buf(bytes, sizeof bytes);
    return base64_encode(slice_of(bytes, sizeof bytes), arena);
}

bool scram_read_greeting(struct scram *scram, struct slice greeting, struct error *err) {
    if (!check_message(greeting, err)) {
        return false;
    }
    struct slice rest = greeting;
    struct slice binding = take_part(&rest);
    struct slice acting_as = take_part(&rest);
    struct slice name;
    struct slice nonce;
    scram->header = arena_copy_text(scram->arena, slice_of(greeting.data, greeting.size - rest.size));
    scram->history = arena_copy_text(scram->arena, rest);
    if (!slice_is(binding, "n") && !slice_is(binding, "y")) {
        return fail(err, "the greeting is malformed, or asks for channel binding");
    }
    if (!take_attribute(&rest, "n=", &name) || !take_attribute(&rest, "r=", &nonce) ||
        !unescape_name(name, scram->arena, &scram->user)) {
        return fail(err, "the greeting is malformed");
    }
    scram->nonce = arena_copy_text(scram->arena, nonce);
    return acting_as.size == 0 || (take_attribute(&acting_as, "a=", &acting_as) && slice_equal(acting_as, name)) ||
           fail(err, "the greeting asks to act as another user");
}

const char *scram_challenge(struct scram *scram, const struct credential *credential, const char *nonce) {
    scram->credential = *credential;
    scram->nonce = arena_format(scram->arena, "%s%s", scram->nonce, nonce);
    const char *salt = base64_encode(slice_of(credential->salt, credential->salt_size), scram->arena);
    const char *challenge =
        arena_format(scram->arena, "r=%s,s=%s,i=%" PRId32, scram->nonce, salt, credential->iterations);
    add_to_history(scram, slice_from_text(challenge));
    return challenge;
}

bool scram_verify(struct scram *scram, struct slice proof, const char **signature, struct error *err) {
    enum mechanism mechanism = scram->credential.mechanism;
    if (!check_message(proof, err)) {
        return false;
    }
    const uint8_t *comma = memrchr(proof.data, ',', proof.size);
    struct slice signed_part = slice_of(proof.data, comma != NULL ? (size_t)(comma - proof.data) : 0);
    struct slice last = slice_after(proof, signed_part.size + 1);
    struct slice rest = signed_part;
    struct slice header;
    struct slice nonce;
    struct scram_key masked;
    if (!take_attribute(&rest, "c=", &header) || !take_attribute(&rest, "r=", &nonce) ||
        !take_attribute(&last, "p=", &last) || !scram_key_decode(mechanism, last, scram->arena, &masked)) {
        return fail(err, "the proof is malformed");
    }
    if (!slice_is(header, base64_encode(slice_from_text(scram->header), scram->arena)) ||
        !slice_is(nonce, scram->nonce)) {
        return fail(err, "the proof belongs to another conversation");
    }
    add_to_history(scram, signed_part);
    struct scram_key client_key = mask_key(scram, &masked);
    struct scram_key stored_key = mechanism_hash(mechanism, &client_key);
    if (!scram_key_equal(&stored_key, &scram->credential.stored_key)) {
        return fail(err, "the password is wrong");
    }
    struct scram_key ours = server_signature(scram);
    *signature = arena_format(scram->arena, "v=%s", scram_key_encode(mechanism, &ours, scram->arena));
    return true;
}

const char *scram_greet(struct scram *scram, enum mechanism mechanism, const char *user, const char *nonce) {
    scram->credential.mechanism = mechanism;
    scram->user = user;
    scram->nonce = nonce;
    scram->header = "n,,";
    scram->history = arena_format(scram->arena, "n=%s,r=%s", user, nonce);
    return arena_format(scram->arena, "%s%s", scram->header, scram->history);
}

bool scram_prove(struct scram *scram, const char *prepared, struct slice challenge, const char **proof,
                 struct error *err) {
    struct credential *credential = &scram->credential;
    struct slice rest = challenge;
    struct slice nonce;
    struct slice salt;
    struct slice count;
    if (!check_message(challenge, err)) {
        return false;
    }
    if (!take_attribute(&rest, "r=", &nonce) || !take_attribute(&rest, "s=", &salt) ||
        !take_attribute(&rest, "i=", &count) || !slice_starts_with(nonce, slice_from_text(scram->nonce)) ||
        !credential_set_salt(credential, salt, scram->arena)) {
        return fail(err, "the challenge is malformed");
    }
    /* Too few would make the proof cheap to guess from, and too many would hold this thread. */
    int64_t iterations = strtoll(arena_copy_text(scram->arena, count), NULL, 10);
    if (iterations < ITERATIONS_MIN || iterations > SCRAM_ITERATIONS_MAX) {
        return fail(err, "the challenge asks for too few or too many iterations");
    }
    credential->iterations = (int32_t)iterations;
    struct scram_key client_key = credential_derive(credential, prepared);
    const char *signed_part = arena_format(
        scram->arena, "c=%s,r=%.*s", base64_encode(slice_from_text(scram->header), scram->arena), SLICE_ARGS(nonce));
    add_to_history(scram, challenge);
    add_to_history(scram, slice_from_text(signed_part));
    struct scram_key masked = mask_key(scram, &client_key);
    *proof = arena_format(scram->arena, "%s,p=%s", signed_part,
                          scram_key_encode(credential->mechanism, &masked, scram->arena));
    return true;
}

bool scram_confirm(const struct scram *scram, struct slice signature, struct error *err) {
    struct scram_key expected = server_signature(scram);
    struct scram_key given;
    struct slice text;
    return check_message(signature, err) &&
           ((take_attribute(&signature, "v=", &text) &&
             scram_key_decode(scram->credential.mechanism, text, scram->arena, &given) &&
             scram_key_equal(&given, &expected)) ||
            fail(err, "the server does not know the password"));
}
