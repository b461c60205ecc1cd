#include "command/access/access.h"

#include <openssl/sha.h>

#include "command/access/accounts.h"
#include "command/access/login.h"
#include "command/core/client.h"

bool access_is_unauthenticated(const struct client *client) {
    return client->service->access.is_enforced && client->login->user == NULL;
}

bool access_may_link(const struct client *client) {
    return !client->service->access.is_enforced ||
           (authority_actions(client->login->authority, (struct resource){"", ""}) & ACTION_INTERNAL) != 0;
}

static bool may_use_localhost_exception(struct request *request) {
    struct service *service = request->service;
    return request->client->is_local && service->parameters.localhost_exception != 0 &&
           !service->access.has_had_users && accounts_have_no_user(request);
}

bool access_admit(struct request *request, struct error *err) {
    if (!request->service->access.is_enforced) {
        return true;
    }
    if (!login_refresh(request, err)) {
        return false;
    }
    if (request->client->login->user != NULL || request->rule->needs == ACTION_ANYONE) {
        return true;
    }
    request->has_localhost_exception = may_use_localhost_exception(request);
    return request->has_localhost_exception ||
           error_set(err, ERROR_UNAUTHORIZED, "command %s requires authentication", request->command->name);
}

enum action access_actions(const struct request *request, struct resource resource) {
    const struct login *login = request->client->login;
    if (!request->service->access.is_enforced) {
        return ~(enum action)0;
    }
    if (login->user != NULL) {
        return ACTION_ANYONE | ACTION_LOGIN | authority_actions(login->authority, resource);
    }
    return ACTION_ANYONE |
           (request->has_localhost_exception ? authority_actions(authority_of_localhost_exception, resource) : 0);
}

bool access_reaches(const struct request *request, const char *database) {
    return !request->service->access.is_enforced || authority_reaches(request->client->login->authority, database);
}

static bool refuse(const struct request *request, enum action missing, struct resource resource, struct error *err) {
    const char *user = request->client->login->user;
    const char *command = request->command->name;
    if (user == NULL) {
        return error_set(err, ERROR_UNAUTHORIZED,
                         "command %s requires authentication; there are no users yet, so create one in \"admin\"",
                         command);
    }
    const char *place = (missing & ACTIONS_ON_DATA) == 0 ? "the server"
                        : resource.database[0] == '\0'
                            ? "every database"
                            : arena_format(request->arena, "\"%s%s%s\"", resource.database,
                                           resource.collection[0] != '\0' ? "." : "", resource.collection);
    return error_set(err, ERROR_UNAUTHORIZED, "user \"%s\" is not authorized: %s needs the privilege %s on %s", user,
                     command, action_name(missing), place);
}

/* A permit is the actions, then the database and the collection, each with its NUL. */
bool access_require(struct request *request, enum action needs, struct resource resource, struct error *err) {
    enum action missing = needs & ~access_actions(request, resource);
    if (missing != 0) {
        return refuse(request, missing, resource, err);
    }
    if (!request->service->access.is_enforced) {
        return true;
    }
    request->permits.arena = request->arena;
    buffer_add(&request->permits, slice_of(&needs, sizeof needs));
    buffer_add(&request->permits, slice_of(resource.database, strlen(resource.database) + 1));
    buffer_add(&request->permits, slice_of(resource.collection, strlen(resource.collection) + 1));
    return true;
}

bool access_require_permits(struct request *request, struct slice permits, struct error *err) {
    while (permits.size > 0) {
        enum action needs;
        memcpy(&needs, permits.data, sizeof needs);
        const char *database = (const char *)permits.data + sizeof needs;
        const char *collection = database + strlen(database) + 1;
        if (!access_require(request, needs, (struct resource){database, collection}, err)) {
            return false;
        }
        permits = slice_after(permits, sizeof needs + strlen(database) + 1 + strlen(collection) + 1);
    }
    return true;
}

bool access_check(struct request *request, const void *args, struct error *err) {
    if (!request->service->access.is_enforced) {
        return true;
    }
    struct access_rule rule = *request->rule;
    if (rule.needs == 0) {
        return error_set(err, ERROR_UNAUTHORIZED, "no role allows %s", request->command->name);
    }
    struct resource resource = {request->database, request->collection != NULL ? request->collection : ""};
    return access_require(request, rule.needs, resource, err) && (rule.guard == NULL || rule.guard(request, args, err));
}

const char *access_owner(const struct request *request, enum action over_all) {
    bool is_over_all =
        !request->service->access.is_enforced || (access_actions(request, (struct resource){"", ""}) & over_all) != 0;
    return is_over_all ? NULL : request->op->status.user;
}

const uint8_t *access_stored_session_id(const struct request *request) {
    const char *user = request->op->status.user;
    if (user[0] == '\0') {
        return request->session_id;
    }
    struct buffer both = {.arena = request->arena};
    buffer_add(&both, slice_of(request->session_id, SESSION_ID_SIZE));
    buffer_add(&both, slice_from_text(user));
    return SHA256(both.data, both.size, arena_alloc(request->arena, SHA256_DIGEST_LENGTH));
}
