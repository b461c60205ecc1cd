#include "command/access/login.h"

#include "base/memory.h"
#include "command/access/users.h"
#include "command/core/client.h"

static bool adopt_document(struct login *login, struct slice document, struct error *err) {
    arena_free(&login->arena);
    login->document = arena_copy(&login->arena, document);
    return grants_parse(document_get(login->document, "roles").bytes, "", &login->arena, &login->grants, err);
}

bool login_begin(struct client *client, const char *id, struct slice document, struct error *err) {
    struct login *login = client->login;
    login_end(client);
    if (document.size == 0) {
        login->grants = grants_of_member;
    } else if (!adopt_document(login, document, err)) {
        login_end(client);
        return false;
    }
    login->user = memory_copy_text(id);
    if (client->service->access.is_enforced) {
        operation_set_user(&client->op, login->user);
    }
    return true;
}

void login_end(struct client *client) {
    struct login *login = client->login;
    operation_set_user(&client->op, "");
    free(login->user);
    arena_free(&login->arena);
    *login = (struct login){.conversation = login->conversation};
}

bool login_refresh(struct request *request, struct error *err) {
    struct login *login = request->client->login;
    struct slice current;
    if (login->document.size == 0) {
        return true;
    }
    if (!users_find(request, login->user, &current, err)) {
        return false;
    }
    if (slice_equal(current, login->document)) {
        return true;
    }
    /* A user made again under the same name is somebody else. */
    bool is_same = value_identical(document_get(current, "userId"), document_get(login->document, "userId"));
    if (!is_same || !adopt_document(login, current, err)) {
        login_end(request->client);
    }
    return true;
}
