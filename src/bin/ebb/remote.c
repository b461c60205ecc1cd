#include "bin/ebb/remote.h"

#include <mongoc/mongoc.h>
#include <unistd.h>

#include "base/memory.h"
#include "bin/ebb/primary_call.h"
#include "doc/validate.h"

enum { CONNECT_TIMEOUT_MS = 5000 };

struct remote {
    struct arena arena;
    mongoc_uri_t *uri;
    mongoc_client_t *client;
    const char *name;
    uint32_t pinned; /* libmongoc's id of a server, or 0. */
    bool leaves_former_primary;
    struct primary_call call; /* The latest, if that is set. */
};

static int open_count;                /* libmongoc cannot be set up again once it has been cleaned up. */
static _Thread_local char cause[256]; /* libmongoc tells why it cannot read a certificate only in its log. */

static void note_cause(mongoc_log_level_t level, UNUSED const char *domain, const char *message, UNUSED void *context) {
    if (level <= MONGOC_LOG_LEVEL_CRITICAL && cause[0] == '\0') {
        snprintf(cause, sizeof cause, "; %s", message);
    }
}

/* With a bare '/' or '@' in a password, a part of it would be taken for a host, looked up and shown. */
static bool has_stray_at_sign(const char *text) {
    const char *hosts = strstr(text, "://") + strlen("://");
    const char *rest = hosts + strcspn(hosts, "@/?");
    rest += rest[0] == '@';
    return rest[strcspn(rest, "@?")] == '@';
}

static bool read_address(struct remote *remote, const char *address, struct error *err) {
    const char *text = strstr(address, "://") != NULL ? address : arena_format(&remote->arena, "mongodb://%s", address);
    bson_error_t failure = {0};
    remote->uri = has_stray_at_sign(text) ? NULL : mongoc_uri_new_with_error(text, &failure);
    if (remote->uri != NULL) {
        return true;
    }
    /* libmongoc's messages quote the parts that they complain of. */
    bool may_hold_password = strchr(text, '@') != NULL || strcasestr(text, "password") != NULL;
    return error_set(err, ERROR_USAGE, "cannot read the connection string: %s",
                     may_hold_password ? "check its options, and write any of : / ? @ % in a password as %XX"
                                       : failure.message);
}

static bool find_password(mongoc_uri_t *uri, const char *variable, const char *prompt, struct error *err) {
    const char *mechanism = mongoc_uri_get_auth_mechanism(uri);
    bool uses_certificate = mechanism != NULL && strcasecmp(mechanism, "MONGODB-X509") == 0;
    if (mongoc_uri_get_username(uri) == NULL || mongoc_uri_get_password(uri) != NULL || uses_certificate) {
        return true;
    }
    const char *password = getenv(variable);
    if (password == NULL && isatty(STDIN_FILENO)) {
        password = getpass(prompt);
    }
    return (password != NULL && mongoc_uri_set_password(uri, password)) ||
           error_set(err, ERROR_USAGE, "the user needs a password, in UTF-8; set %s", variable);
}

static const char *list_hosts(const mongoc_uri_t *uri, struct arena *arena) {
    const char *names = mongoc_uri_get_srv_hostname(uri);
    for (const mongoc_host_list_t *host = mongoc_uri_get_hosts(uri); host != NULL; host = host->next) {
        names = names == NULL ? host->host_and_port : arena_format(arena, "%s,%s", names, host->host_and_port);
    }
    return names;
}

static void set_default(mongoc_uri_t *uri, const char *option, int32_t value) {
    if (!mongoc_uri_has_option(uri, option)) {
        mongoc_uri_set_option_as_int32(uri, option, value);
    }
}

static void take_client(struct remote *remote, mongoc_client_t *client) {
    remote->client = client;
    mongoc_client_set_error_api(client, MONGOC_ERROR_API_VERSION_2);
}

static bool make_client(struct remote *remote, int32_t patience_ms, struct error *err) {
    bson_error_t failure;
    set_default(remote->uri, MONGOC_URI_CONNECTTIMEOUTMS, CONNECT_TIMEOUT_MS);
    /* To libmongoc, 0 is five minutes. */
    set_default(remote->uri, MONGOC_URI_SOCKETTIMEOUTMS, patience_ms > 0 ? patience_ms : INT32_MAX);
    remote->name = list_hosts(remote->uri, &remote->arena);
    if (mongoc_uri_get_appname(remote->uri) == NULL) {
        mongoc_uri_set_appname(remote->uri, "ebb");
    }
    mongoc_client_t *client = mongoc_client_new_from_uri_with_error(remote->uri, &failure);
    if (client == NULL) {
        return error_set(err, ERROR_SOCKET_EXCEPTION, "cannot reach %s: %s", remote->name, failure.message);
    }
    take_client(remote, client);
    return true;
}

bool remote_open(char *address, int32_t patience_ms, struct remote **out, struct error *err) {
    return remote_open_other(address, "EBB_PASSWORD", "Password: ", patience_ms, out, err);
}

bool remote_open_other(char *address, const char *variable, const char *prompt, int32_t patience_ms,
                       struct remote **out, struct error *err) {
    struct remote *remote = memory_zeroed(sizeof *remote);
    open_count++;
    mongoc_init();
    mongoc_log_set_handler(note_cause, NULL);
    bool ok = read_address(remote, address != NULL ? address : "127.0.0.1", err);
    if (address != NULL) {
        memset(address, 'x', strlen(address));
    }
    if (!ok || !find_password(remote->uri, variable, prompt, err) || !make_client(remote, patience_ms, err)) {
        remote_close(remote);
        remote = NULL;
    }
    *out = remote;
    return remote != NULL;
}

bool remote_clone(const struct remote *original, struct remote **out, struct error *err) {
    *out = memory_zeroed(sizeof **out);
    open_count++;
    (*out)->uri = mongoc_uri_copy(original->uri);
    (*out)->leaves_former_primary = original->leaves_former_primary;
    if (!make_client(*out, 0, err)) {
        remote_close(*out);
        *out = NULL;
    }
    return *out != NULL;
}

void remote_close(struct remote *remote) {
    if (remote == NULL) {
        return;
    }
    if (remote->leaves_former_primary && remote->client != NULL) {
        mongoc_client_reset(remote->client); /* Or it would end its sessions on a primary that may be hanging. */
    }
    mongoc_client_destroy(remote->client);
    mongoc_uri_destroy(remote->uri);
    if (--open_count == 0 && !primary_call_any_given_up()) {
        mongoc_cleanup();
    }
    arena_free(&remote->arena);
    free(remote);
}

const char *remote_name(const struct remote *remote) {
    return remote->name;
}

const char *remote_database(const struct remote *remote) {
    return mongoc_uri_get_database(remote->uri);
}

static bool explain_failure(const struct remote *remote, const bson_error_t *failure, struct error *err) {
    if (failure->domain == MONGOC_ERROR_SERVER || failure->domain == MONGOC_ERROR_WRITE_CONCERN) {
        return error_set(err, (int)failure->code, "%s", failure->message);
    }
    if (failure->domain == MONGOC_ERROR_CLIENT && failure->code == MONGOC_ERROR_CLIENT_AUTHENTICATE) {
        return error_set(err, ERROR_AUTHENTICATION_FAILED, "cannot log in to %s: %s", remote->name, failure->message);
    }
    /* What comes before the bracket is advice on libmongoc's own settings. */
    const char *causes = failure->domain == MONGOC_ERROR_SERVER_SELECTION ? strchr(failure->message, '[') : NULL;
    return error_set(err, ERROR_SOCKET_EXCEPTION, "cannot reach %s: %s%s", remote->name,
                     causes != NULL ? causes : failure->message, cause);
}

bool remote_prefers_primary(const struct remote *remote) {
    return mongoc_read_prefs_get_mode(mongoc_uri_get_read_prefs_t(remote->uri)) == MONGOC_READ_PRIMARY;
}

static bool pin(struct remote *remote, const mongoc_read_prefs_t *preference, struct error *err) {
    bson_error_t failure;
    cause[0] = '\0';
    mongoc_server_description_t *server =
        mongoc_client_select_server(remote->client, preference == NULL, preference, &failure);
    if (server == NULL) {
        return explain_failure(remote, &failure, err);
    }
    remote->pinned = mongoc_server_description_id(server);
    mongoc_server_description_destroy(server);
    return true;
}

bool remote_pin(struct remote *remote, struct error *err) {
    return pin(remote, mongoc_uri_get_read_prefs_t(remote->uri), err);
}

bool remote_pin_primary(struct remote *remote, int32_t patience_ms, struct error *err) {
    bson_error_t failure;
    mongoc_uri_t *uri = mongoc_uri_copy(remote->uri);
    if (mongoc_uri_get_option_as_int32(uri, MONGOC_URI_SOCKETTIMEOUTMS, 0) == INT32_MAX) {
        mongoc_uri_set_option_as_int32(uri, MONGOC_URI_SOCKETTIMEOUTMS, patience_ms);
    }
    mongoc_client_t *client = mongoc_client_new_from_uri_with_error(uri, &failure);
    mongoc_uri_destroy(uri);
    if (client == NULL) {
        return explain_failure(remote, &failure, err);
    }
    mongoc_client_destroy(remote->client);
    take_client(remote, client);
    remote->pinned = 0;
    return pin(remote, NULL, err);
}

void remote_leave_former_primaries(struct remote *remote) {
    remote->leaves_former_primary = true;
}

static bool run_on_primary(struct remote *remote, const char *database, const bson_t *body, struct arena *arena,
                           struct slice *reply, struct error *err) {
    struct primary_call *call = &remote->call;
    call->client = remote->client;
    *reply = document_empty();
    if (!primary_call_run(call, remote->uri, database, body, err)) {
        if (call->client != remote->client) {
            take_client(remote, call->client);
        }
        return false;
    }
    *reply = arena_copy(arena, slice_of(bson_get_data(call->answer), call->answer->len));
    bson_destroy(call->answer);
    return call->is_ok ? document_validate(*reply, err) : explain_failure(remote, &call->failure, err);
}

bool remote_run(struct remote *remote, const char *database, struct slice command, struct arena *arena,
                struct slice *reply, struct error *err) {
    bson_t body;
    bson_t answer;
    bson_error_t failure;
    bool is_bson = bson_init_static(&body, command.data, command.size);
    ASSERT(is_bson);
    cause[0] = '\0';
    if (remote->leaves_former_primary) {
        return run_on_primary(remote, database, &body, arena, reply, err);
    }
    const mongoc_read_prefs_t *preference = mongoc_uri_get_read_prefs_t(remote->uri);
    bool ok = remote->pinned != 0
                  ? mongoc_client_command_simple_with_server_id(remote->client, database, &body, preference,
                                                                remote->pinned, &answer, &failure)
                  : mongoc_client_command_simple(remote->client, database, &body, preference, &answer, &failure);
    *reply = arena_copy(arena, slice_of(bson_get_data(&answer), answer.len));
    bson_destroy(&answer);
    return ok ? document_validate(*reply, err) : explain_failure(remote, &failure, err);
}
