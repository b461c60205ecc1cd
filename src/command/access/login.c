#include "command/access/login.h"

#include <poll.h>

#include "base/logger.h"
#include "base/memory.h"
#include "command/access/accounts.h"
#include "command/access/restrictions.h"

enum { FAILURE_DELAY_MS = 100 };

/* On failure the login is as it was. */
static bool adopt_document(struct request *request, struct slice document, struct error *err) {
    struct client *client = request->client;
    struct login *login = client->login;
    struct arena arena = {0};
    struct authority authority;
    bool ok = authority_of(request, document, &arena, &authority, err) &&
              ((restrictions_admit(document_get(document, "authenticationRestrictions").bytes, client) &&
                authority_admits(authority, client)) ||
               error_set(err, ERROR_AUTHENTICATION_FAILED, "authenticationRestrictions forbid these addresses"));
    if (!ok) {
        arena_free(&arena);
        return false;
    }
    arena_free(&login->arena);
    login->arena = arena;
    login->document = arena_copy(&login->arena, document);
    login->authority = authority;
    client->op.user_roles = authority_describe_variable(authority, &login->arena).bytes;
    return true;
}

bool login_begin(struct request *request, const char *id, struct slice document, const char *mechanism,
                 struct error *err) {
    struct client *client = request->client;
    struct login *login = client->login;
    if (!login_refresh(request, err)) {
        return false;
    }
    if (login->user != NULL && strcmp(login->user, id) != 0) {
        return error_set(err, ERROR_AUTHENTICATION_FAILED, "the connection belongs to another user");
    }
    if (document.size == 0) {
        login->authority = authority_of_member;
    } else if (!adopt_document(request, document, err)) {
        return false;
    }
    if (login->user == NULL) {
        login->user = memory_copy_text(id);
    }
    if (client->service->access.is_enforced) {
        operation_set_user(&client->op, login->user);
    }
    if (!client->service->parameters.is_quiet) {
        logger_write(LOGGER_INFO, "ACCESS", "%s logged in as \"%s\" with %s", client->name, id, mechanism);
    }
    return true;
}

bool login_fail(const struct client *client, const char *user, struct error *err) {
    if (err->code == ERROR_AUTHENTICATION_FAILED) {
        logger_write(LOGGER_WARNING, "ACCESS", "%s from %s failed to log in as \"%s\": %s", client->name,
                     client->address, user != NULL ? user : "", err->message);
        error_fill(err, ERROR_AUTHENTICATION_FAILED, "Authentication failed.");
        poll(NULL, 0, FAILURE_DELAY_MS);
    }
    return false;
}

void login_end(struct client *client) {
    struct login *login = client->login;
    operation_set_user(&client->op, "");
    client->op.user_roles = (struct slice){0};
    free(login->user);
    arena_free(&login->arena);
    *login = (struct login){.conversation = login->conversation};
}

bool login_refresh(struct request *request, struct error *err) {
    struct login *login = request->client->login;
    struct slice current;
    bool has_same_roles = false;
    if (login->document.size == 0) {
        return true;
    }
    if (!accounts_find(request, &users_kind, login->user, &current, err) ||
        !authority_check_current(request, login->authority, &has_same_roles, err)) {
        return false;
    }
    if (has_same_roles && slice_equal(current, login->document)) {
        return true;
    }
    /* A user made again under the same name is somebody else. */
    bool is_same = value_identical(document_get(current, "userId"), document_get(login->document, "userId"));
    if (is_same && adopt_document(request, current, err)) {
        return true;
    }
    if (is_same && err->code != ERROR_AUTHENTICATION_FAILED) {
        return false;
    }
    login_end(request->client);
    return true;
}
