/* Logging in and out: saslStart, saslContinue, logout, and their part of the handshake. */
#include "command/access/accounts.h"
#include "command/access/login.h"
#include "command/access/users.h"
#include "command/core/client.h"
#include "command/core/namespace.h"

struct conversation {
    struct arena arena; /* Holds this struct too. */
    struct scram scram;
    const char *database;
    const char *user; /* Its id, once the greeting has been read. */
    bool skips_empty_exchange;
    bool is_proved;
};

struct sasl_args {
    const char *mechanism;
    struct value payload;
    struct slice options;
    int64_t conversation_id;
};

void sasl_abandon(struct login *login) {
    if (login->conversation != NULL) {
        struct arena arena = login->conversation->arena;
        arena_free(&arena);
        login->conversation = NULL;
    }
}

/* *user is empty for a member. */
static bool find_credential(struct request *request, const char *id, enum mechanism mechanism, struct slice *user,
                            struct credential *out, struct error *err) {
    const struct access_settings *access = &request->service->access;
    *user = (struct slice){0};
    if (access->member_key != NULL && strcmp(id, MEMBER_DATABASE "." MEMBER_NAME) == 0 &&
        mechanism == access->member_credential.mechanism) {
        *out = access->member_credential;
        return true;
    }
    if (!accounts_find(request, &users_kind, id, user, err)) {
        return false;
    }
    if (user->size == 0) {
        return error_set(err, ERROR_AUTHENTICATION_FAILED, "there is no such user");
    }
    struct value stored = document_get(document_get(*user, "credentials").bytes, mechanism_name(mechanism));
    return credential_read(stored, mechanism, request->arena, out) ||
           error_set(err, ERROR_AUTHENTICATION_FAILED, "the user has no %s credential", mechanism_name(mechanism));
}

static bool read_payload(const struct sasl_args *args, struct slice *out, struct error *err) {
    if (args->payload.type != BSON_TYPE_BINARY) {
        return options_refuse_type("a login", "payload", "binary data", args->payload, err);
    }
    *out = value_binary_bytes(args->payload);
    return true;
}

static void add_step(struct request *request, bool is_done, const char *payload) {
    builder_add(&request->reply, "conversationId", value_int32(SASL_CONVERSATION_ID));
    builder_add(&request->reply, "done", value_bool(is_done));
    builder_add(&request->reply, "payload",
                value_binary(request->arena, BSON_SUBTYPE_BINARY, slice_from_text(payload)));
}

static bool begin_conversation(struct request *request, const char *database, const struct sasl_args *args,
                               const char **challenge, struct error *err) {
    enum mechanism mechanism;
    struct slice greeting = {0};
    sasl_abandon(request->client->login);
    if (!mechanism_find(slice_from_text(args->mechanism), &mechanism)) {
        return error_unsupported(err, ERROR_MECHANISM_UNAVAILABLE,
                                 "Ebb has no mechanism \"%s\"; use SCRAM-SHA-256 or SCRAM-SHA-1", args->mechanism);
    }
    struct arena arena = {0};
    struct conversation *talk = request->client->login->conversation = ARENA_NEW(&arena, struct conversation);
    talk->arena = arena;
    talk->scram.arena = &talk->arena;
    talk->database = arena_copy_text(&talk->arena, slice_from_text(database));
    talk->skips_empty_exchange = value_is_true(document_get(args->options, "skipEmptyExchange"));
    if (!read_payload(args, &greeting, err) || !scram_read_greeting(&talk->scram, greeting, err)) {
        return false;
    }
    talk->user = account_id(&talk->arena, database, talk->scram.user);
    struct slice user;
    struct credential credential;
    if (!find_credential(request, talk->user, mechanism, &user, &credential, err)) {
        return false;
    }
    *challenge = scram_challenge(&talk->scram, &credential, scram_new_nonce(request->arena));
    return true;
}

static bool fail_conversation(struct request *request, struct error *err) {
    struct login *login = request->client->login;
    login_fail(request->client, login->conversation != NULL ? login->conversation->user : NULL, err);
    sasl_abandon(login);
    return false;
}

static bool sasl_start_run(struct request *request, const void *args, struct error *err) {
    const char *challenge = NULL;
    if (!begin_conversation(request, request->database, args, &challenge, err)) {
        return fail_conversation(request, err);
    }
    add_step(request, false, challenge);
    return true;
}

static bool let_in(struct request *request, const struct conversation *talk, struct error *err) {
    struct slice user;
    struct credential credential;
    if (!find_credential(request, talk->user, talk->scram.credential.mechanism, &user, &credential, err)) {
        return false;
    }
    /* The password is checked again, or a login that was begun and left open could be finished with an old one. */
    if (!scram_key_equal(&credential.stored_key, &talk->scram.credential.stored_key)) {
        return error_set(err, ERROR_AUTHENTICATION_FAILED, "the password changed during the login");
    }
    return login_begin(request, talk->user, user, mechanism_name(credential.mechanism), err);
}

/* Older clients send one more, empty, message after their proof. */
static bool sasl_continue_run(struct request *request, const void *data, struct error *err) {
    const struct sasl_args *args = data;
    struct login *login = request->client->login;
    struct conversation *talk = login->conversation;
    if (talk == NULL || args->conversation_id != SASL_CONVERSATION_ID ||
        strcmp(talk->database, request->database) != 0) {
        return error_set(err, ERROR_PROTOCOL_ERROR, "saslContinue must follow a saslStart on the same database");
    }
    bool is_done = talk->is_proved || talk->skips_empty_exchange;
    const char *signature = "";
    struct slice proof = {0};
    if (!read_payload(args, &proof, err) || (!talk->is_proved && !scram_verify(&talk->scram, proof, &signature, err)) ||
        (is_done && !let_in(request, talk, err))) {
        return fail_conversation(request, err);
    }
    talk->is_proved = true;
    add_step(request, is_done, signature);
    if (is_done) {
        sasl_abandon(login);
    }
    return true;
}

static bool logout_run(struct request *request, UNUSED const void *args, UNUSED struct error *err) {
    const char *user = request->client->login->user;
    if (user != NULL && slice_is(namespace_database(user), request->database)) {
        login_end(request->client);
    }
    return true;
}

#define AT(field) offsetof(struct sasl_args, field)
static const struct option_spec sasl_start_options[] = {
    {"mechanism", OPTION_STRING, AT(mechanism), .required = true},
    {"payload", OPTION_VALUE, AT(payload), .required = true},
    {"options", OPTION_DOCUMENT, AT(options)},
    {"autoAuthorize", OPTION_IGNORED},
    {"saslStart", OPTION_IGNORED}, /* These two are for its form inside the handshake. */
    {"db", OPTION_IGNORED},
    {0},
};

static const struct option_spec sasl_continue_options[] = {
    {"conversationId", OPTION_INTEGER, AT(conversation_id), .required = true},
    {"payload", OPTION_VALUE, AT(payload), .required = true},
    {"mechanism", OPTION_IGNORED},
    {0},
};
#undef AT

static bool add_mechanisms(struct request *request, struct value id, struct error *err) {
    struct slice user;
    if (id.type != BSON_TYPE_UTF8) {
        return options_refuse_type("hello", "saslSupportedMechs", "a string", id, err);
    }
    if (memchr(id.bytes.data, '.', id.bytes.size) == NULL) {
        return error_set(err, ERROR_BAD_VALUE, "saslSupportedMechs must have the form database.user");
    }
    if (!accounts_find(request, &users_kind, arena_copy_text(request->arena, id.bytes), &user, err)) {
        return false;
    }
    if (user.size > 0) {
        builder_add(&request->reply, "saslSupportedMechs", user_mechanisms(request->arena, user));
    }
    return true;
}

/* A failure is not reported: the client starts again with saslStart, and learns of it then. */
static void speculate(struct request *request, struct slice start) {
    struct value database = document_get(start, "db");
    struct sasl_args args;
    const char *challenge = NULL;
    struct error ignored;
    if (database.type != BSON_TYPE_UTF8 || !namespace_check_database(database.bytes, &ignored) ||
        !options_parse(sasl_start_options, "saslStart", start, request->arena, &args, &ignored) ||
        !begin_conversation(request, arena_copy_text(request->arena, database.bytes), &args, &challenge, &ignored)) {
        sasl_abandon(request->client->login);
        return;
    }
    builder_open_document(&request->reply, "speculativeAuthenticate");
    add_step(request, false, challenge);
    builder_close(&request->reply);
}

bool sasl_add_to_hello(struct request *request, struct error *err) {
    struct value id = document_get(request->body, "saslSupportedMechs");
    struct value start = document_get(request->body, "speculativeAuthenticate");
    if (slice_is(value_first_field(start).name, "authenticate")) {
        certificate_speculate(request, start.bytes);
    } else if (start.type == BSON_TYPE_DOCUMENT) {
        speculate(request, start.bytes);
    }
    return value_is_missing(id) || add_mechanisms(request, id, err);
}

const struct command command_sasl_start = {.name = "saslStart",
                                           .run = sasl_start_run,
                                           .options = sasl_start_options,
                                           .args_size = sizeof(struct sasl_args),
                                           .flags = COMMAND_STABLE_API | COMMAND_SECRET | COMMAND_UNPROFILED};
const struct command command_sasl_continue = {.name = "saslContinue",
                                              .run = sasl_continue_run,
                                              .options = sasl_continue_options,
                                              .args_size = sizeof(struct sasl_args),
                                              .flags = COMMAND_STABLE_API | COMMAND_SECRET | COMMAND_UNPROFILED};
const struct command command_logout = {.name = "logout", .run = logout_run};
