/* Logging in with the certificate of a TLS connection (MONGODB-X509): the authenticate command. */
#include "base/logger.h"
#include "command/access/accounts.h"
#include "command/access/login.h"

struct authenticate_args {
    const char *mechanism;
    const char *user;
};

static const struct option_spec authenticate_options[] = {
    {"mechanism", OPTION_STRING, offsetof(struct authenticate_args, mechanism), .required = true},
    {"user", OPTION_STRING, offsetof(struct authenticate_args, user)},
    {"authenticate", OPTION_IGNORED}, /* These two are for its form inside the handshake. */
    {"db", OPTION_IGNORED},
    {0},
};

static bool log_in(struct request *request, struct slice database, const struct authenticate_args *args,
                   struct error *err) {
    const char *subject = request->client->subject;
    struct slice user;
    if (strcmp(args->mechanism, CERTIFICATE_MECHANISM) != 0) {
        return error_unsupported(err, ERROR_MECHANISM_UNAVAILABLE,
                                 "authenticate takes only the mechanism " CERTIFICATE_MECHANISM
                                 "; log in with a password through SCRAM-SHA-256");
    }
    if (!slice_is(database, EXTERNAL_DATABASE)) {
        return error_set(err, ERROR_AUTHENTICATION_FAILED, "a certificate's user belongs to " EXTERNAL_DATABASE);
    }
    if (subject == NULL) {
        return error_set(err, ERROR_AUTHENTICATION_FAILED, "it showed no certificate that --tlsCAFile vouches for");
    }
    if (args->user != NULL && strcmp(args->user, subject) != 0) {
        return error_set(err, ERROR_AUTHENTICATION_FAILED, "it asked to be another than its certificate's subject");
    }
    const char *id = account_id(request->arena, EXTERNAL_DATABASE, subject);
    return accounts_find(request, &users_kind, id, &user, err) &&
           (user.size > 0 || error_set(err, ERROR_AUTHENTICATION_FAILED, "there is no such user")) &&
           login_begin(request, id, user, CERTIFICATE_MECHANISM, err);
}

static void add_identity(struct request *request) {
    builder_add(&request->reply, "dbname", value_text(EXTERNAL_DATABASE));
    builder_add(&request->reply, "user", value_text(request->client->subject));
}

static bool authenticate_run(struct request *request, const void *args, struct error *err) {
    if (!log_in(request, slice_from_text(request->database), args, err)) {
        return login_fail(request->client, request->client->subject, err);
    }
    add_identity(request);
    return true;
}

void certificate_speculate(struct request *request, struct slice command) {
    struct value database = document_get(command, "db");
    struct authenticate_args args;
    struct error ignored;
    if (database.type == BSON_TYPE_UTF8 &&
        options_parse(authenticate_options, "authenticate", command, request->arena, &args, &ignored) &&
        log_in(request, database.bytes, &args, &ignored)) {
        builder_open_document(&request->reply, "speculativeAuthenticate");
        add_identity(request);
        builder_close(&request->reply);
    }
}

const struct command command_authenticate = {.name = "authenticate",
                                             .run = authenticate_run,
                                             .options = authenticate_options,
                                             .args_size = sizeof(struct authenticate_args),
                                             .flags = COMMAND_STABLE_API | COMMAND_UNPROFILED};
