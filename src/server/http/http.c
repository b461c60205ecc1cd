#include "server/http/http.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <unistd.h>

#include "base/logger.h"
#include "base/memory.h"
#include "server/http/site.h"
#include "server/http/visits.h"

enum { CONNECTIONS_MAX = 32, REQUEST_BYTES_MAX = 32 * KIB };

/* libmicrohttpd serves one socket with one daemon. */
struct endpoint {
    struct site *site;
    struct MHD_Daemon *daemon;
    bool is_loopback;
};

struct http {
    struct site *site;
    struct visits *visits;
    struct endpoint endpoints[LISTENER_SOCKETS_MAX];
    size_t endpoint_count;
};

/* Any site can make its own name lead to 127.0.0.1, and a browser would then let its scripts read the answers. Such a
 * request still carries that name. Any port will do, so that a tunnel works. */
static bool names_loopback(const char *host) {
    char name[ADDRESS_TEXT_SIZE];
    struct sockaddr_storage address = {.ss_family = AF_INET};
    snprintf(name, sizeof name, "%.*s", (int)strcspn(host, ":"), host);
    if (inet_pton(AF_INET, name, &((struct sockaddr_in *)&address)->sin_addr) == 1) {
        return address_is_loopback(&address);
    }
    return strcasecmp(name, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
           slice_starts_with(slice_from_text(host), slice_from_text("[::1]:"));
}

static struct site_answer route(const struct endpoint *endpoint, struct MHD_Connection *connection, const char *path,
                                const char *method) {
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    if (endpoint->is_loopback && host != NULL && !names_loopback(host)) {
        return site_say(MHD_HTTP_FORBIDDEN, "on loopback, the Host header must be localhost or a loopback address");
    }
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        return site_say(MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are allowed");
    }
    struct site_query query = {MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "span"),
                               MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "past")};
    return site_get(endpoint->site, path, query);
}

/* Answers as soon as the headers have come, so that no body is ever read. */
static enum MHD_Result answer_request(void *context, struct MHD_Connection *connection, const char *path,
                                      const char *method, UNUSED const char *version, UNUSED const char *upload,
                                      UNUSED size_t *upload_size, UNUSED void **state) {
    const struct endpoint *endpoint = context;
    struct site_answer answer = route(endpoint, connection, path, method);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(answer.body.size, answer.body.data, MHD_RESPMEM_MUST_COPY);
    buffer_free(&answer.body);
    if (response == NULL) {
        return MHD_NO;
    }
    const char *const headers[][2] = {
        {"Content-Type", answer.type},
        {"Content-Security-Policy", site_policy(endpoint->site)},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Cache-Control", "no-store"},
        {"Allow", "GET, HEAD"},
        {"Connection", "close"}, /* So the limit on a connection's time never cuts a later request short. */
    };
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(headers); i++) {
        ok = MHD_add_response_header(response, headers[i][0], headers[i][1]) == MHD_YES;
    }
    enum MHD_Result result = ok ? MHD_queue_response(connection, answer.status, response) : MHD_NO;
    MHD_destroy_response(response);
    return result;
}

static void note_connection(void *visits, struct MHD_Connection *connection, void **visit,
                            enum MHD_ConnectionNotificationCode event) {
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *visit =
            visit_begin(visits, MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    } else {
        visit_end(visits, *visit);
    }
}

static bool open_endpoint(struct http *http, int listening, const char *address_text, struct error *err) {
    struct endpoint *endpoint = &http->endpoints[http->endpoint_count];
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    /* A daemon closes its socket when it stops, but the listener must outlast a member's opening of a new copy. */
    int socket = -1;
    if (getsockname(listening, (struct sockaddr *)&address, &size) != 0 ||
        (socket = fcntl(listening, F_DUPFD_CLOEXEC, 0)) < 0) {
        return error_set(err, ERROR_SOCKET_EXCEPTION, "cannot serve HTTP on %s: %m", address_text);
    }
    *endpoint = (struct endpoint){.site = http->site, .is_loopback = address_is_loopback(&address)};
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, socket},
        {MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_BYTES_MAX},
        {MHD_OPTION_END},
    };
    endpoint->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0,
                                        NULL, NULL, answer_request, endpoint, MHD_OPTION_ARRAY, options,
                                        MHD_OPTION_NOTIFY_CONNECTION, note_connection, http->visits, MHD_OPTION_END);
    if (endpoint->daemon == NULL) {
        return error_set(err, ERROR_SOCKET_EXCEPTION, "cannot serve HTTP on %s: %m", address_text);
    }
    http->endpoint_count++;
    logger_write(LOGGER_INFO, "NETWORK", "status page at http://%s/", address_text);
    return true;
}

bool http_start(const struct listener *listener, struct service *service, struct http **out, struct error *err) {
    *out = NULL;
    if (listener->count == 0) {
        return true;
    }
    struct http *http = memory_zeroed(sizeof *http);
    http->site = site_new(service);
    bool ok = visits_start(&http->visits, err);
    for (size_t i = 0; ok && i < listener->count; i++) {
        ok = open_endpoint(http, listener->sockets[i], listener->addresses[i], err);
    }
    if (!ok) {
        http_stop(http);
        return false;
    }
    *out = http;
    return true;
}

void http_stop(struct http *http) {
    if (http == NULL) {
        return;
    }
    for (size_t i = 0; i < http->endpoint_count; i++) {
        MHD_stop_daemon(http->endpoints[i].daemon);
    }
    visits_stop(http->visits);
    site_free(http->site);
    free(http);
}
