#include "log/link/link.h"

#include <ctype.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/logger.h"
#include "doc/validate.h"
#include "store/directory.h"

enum {
    PORT_DEFAULT = 27017,
    WARNING_PERIOD_US = 60 * 1000 * 1000,
    MESSAGE_BYTES_MAX = 16 * MIB,
    /* After a partition, TCP would go on with ever longer pauses; a new connection is quicker. */
    UNACKNOWLEDGED_MAX_MS = 3000,
};

struct address {
    char name[HOST_SIZE]; /* Without the brackets of an IPv6 address. */
    long port;
};

static bool split_host(const char *host, struct address *out) {
    bool is_bracketed = host[0] == '[';
    const char *name = host + is_bracketed;
    size_t size = strspn(name, is_bracketed ? "0123456789abcdefABCDEF:."
                                            : "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_");
    if (size == 0 || size >= sizeof out->name || (is_bracketed && name[size] != ']')) {
        return false;
    }
    snprintf(out->name, sizeof out->name, "%.*s", (int)size, name);
    const char *rest = name + size + is_bracketed;
    char *end = NULL;
    out->port = *rest == ':' ? strtol(rest + 1, &end, 10) : PORT_DEFAULT;
    return (end != NULL ? *end : *rest) == '\0' && out->port > 0 && out->port <= UINT16_MAX;
}

static bool refuse_host(const char *host, struct error *err) {
    return error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG, "\"%s\" is not an address such as \"db1:27017\"", host);
}

bool link_normalise_host(const char *host, char out[HOST_SIZE], struct error *err) {
    struct address address;
    if (!split_host(host, &address) ||
        snprintf(out, HOST_SIZE, host[0] == '[' ? "[%s]:%ld" : "%s:%ld", address.name, address.port) >= HOST_SIZE) {
        return refuse_host(host, err);
    }
    for (char *at = out; *at != '\0'; at++) {
        *at = (char)tolower(*at);
    }
    return true;
}

void link_set_timeout(int socket, int timeout_ms) {
    struct timeval timeout = {.tv_sec = timeout_ms / 1000, .tv_usec = timeout_ms % 1000 * 1000};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
}

/* Returns the socket, or -1 with errno set. */
static int connect_to(const struct addrinfo *address) {
    const int on = 1;
    const int unacknowledged_ms = UNACKNOWLEDGED_MAX_MS;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        return -1;
    }
    link_set_timeout(fd, LINK_PROMPT_MS);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &unacknowledged_ms, sizeof unacknowledged_ms);
    if (connect(fd, address->ai_addr, address->ai_addrlen) != 0) {
        int cause = errno == EINPROGRESS ? ETIMEDOUT : errno;
        close(fd);
        errno = cause;
        return -1;
    }
    return fd;
}

static bool open_socket(const struct address *address, int *out, struct error *err) {
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", (uint16_t)address->port);
    struct addrinfo *found = NULL;
    int status = getaddrinfo(address->name, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status != 0) {
        return error_set(err, ERROR_HOST_UNREACHABLE, "cannot find the host: %s", gai_strerror(status));
    }
    *out = -1;
    for (const struct addrinfo *one = found; *out < 0 && one != NULL; one = one->ai_next) {
        *out = connect_to(one);
    }
    bool ok = *out >= 0 || error_set(err, ERROR_HOST_UNREACHABLE, "cannot connect: %m");
    freeaddrinfo(found);
    return ok;
}

static bool refuse_format(const char *format, struct error *err) {
    return error_set(err, ERROR_UNSUPPORTED_FORMAT,
                     "it has data format %s, unlike this member; stop the whole set, and start every member with the "
                     "newer Ebb, as CHANGELOG.md says",
                     format);
}

static bool check_welcome(const char *host, struct slice welcome, struct error *err) {
    static _Atomic int64_t next_warning_us;
    const char *format = link_text(welcome, "format");
    if (strcmp(format, DIRECTORY_VERSION) == 0) {
        return true;
    }
    refuse_format(*format != '\0' ? format : "1", err);
    int64_t due_us = next_warning_us;
    int64_t now_us = clock_steady_us();
    if (now_us >= due_us && atomic_compare_exchange_strong(&next_warning_us, &due_us, now_us + WARNING_PERIOD_US)) {
        logger_write(LOGGER_ERROR, "REPL", "cannot work with %s: %s", host, err->message);
    }
    return false;
}

bool link_dial(const struct link_guard *guard, const char *host, int *out, struct error *err) {
    struct address address;
    if (!split_host(host, &address)) {
        return refuse_host(host, err);
    }
    if (!open_socket(&address, out, err)) {
        return false;
    }
    struct arena arena = {0};
    struct slice welcome;
    bool ok = (guard == NULL || guard->secure(guard->context, address.name, out, err)) &&
              link_send(*out, slice_from_text(LINK_MAGIC), err) && link_receive(*out, &arena, &welcome, err) &&
              check_welcome(host, welcome, err);
    arena_free(&arena);
    if (!ok) {
        close(*out);
    }
    return ok;
}

static struct builder failure_message(const struct error *failure, struct arena *arena) {
    struct builder message = builder_document(arena);
    link_add_number(&message, "code", (uint64_t)failure->code);
    builder_add(&message, "errmsg", value_text(failure->message));
    return message;
}

bool link_welcome(int socket, struct error *err) {
    link_set_timeout(socket, LINK_PATIENT_MS);
    struct arena arena = {0};
    struct error refusal;
    refuse_format(DIRECTORY_VERSION, &refusal);
    struct builder welcome = failure_message(&refusal, &arena);
    builder_add(&welcome, "format", value_text(DIRECTORY_VERSION));
    bool ok = link_send(socket, builder_finish(&welcome), err);
    arena_free(&arena);
    return ok;
}

static bool fail_transfer(ssize_t result, struct error *err) {
    return error_set(err, ERROR_HOST_UNREACHABLE, "the connection failed: %s",
                     result == 0 ? "the other end closed it" : strerror(errno == EAGAIN ? ETIMEDOUT : errno));
}

bool link_send(int socket, struct slice document, struct error *err) {
    while (document.size > 0) {
        ssize_t sent = send(socket, document.data, document.size, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) {
            return fail_transfer(sent, err);
        }
        document = slice_after(document, sent < 0 ? 0 : (size_t)sent);
    }
    return true;
}

bool link_send_failure(int socket, const struct error *failure, struct error *err) {
    struct arena arena = {0};
    struct builder reply = failure_message(failure, &arena);
    bool ok = link_send(socket, builder_finish(&reply), err);
    arena_free(&arena);
    return ok;
}

static bool receive_exactly(int socket, uint8_t *bytes, size_t size, struct error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(socket, bytes + done, size - done, 0);
        if (got == 0 || (got < 0 && errno != EINTR)) {
            return fail_transfer(got, err);
        }
        done += got < 0 ? 0 : (size_t)got;
    }
    return true;
}

bool link_receive(int socket, struct arena *arena, struct slice *out, struct error *err) {
    uint8_t start[sizeof(uint32_t)];
    if (!receive_exactly(socket, start, sizeof start, err)) {
        return false;
    }
    size_t size = load_le32(start);
    if (size <= sizeof start || size > MESSAGE_BYTES_MAX) {
        return error_set(err, ERROR_PROTOCOL_ERROR, "the other end does not speak as a member of an Ebb replica set");
    }
    uint8_t *bytes = arena_alloc(arena, size);
    memcpy(bytes, start, sizeof start);
    *out = slice_of(bytes, size);
    return receive_exactly(socket, bytes + sizeof start, size - sizeof start, err) && document_validate(*out, err);
}

bool link_call(int socket, struct slice request, struct arena *arena, struct slice *reply, struct error *err) {
    if (!link_send(socket, request, err) || !link_receive(socket, arena, reply, err)) {
        return false;
    }
    int code = (int)link_number(*reply, "code");
    return code == 0 || error_set(err, code, "%s", link_text(*reply, "errmsg"));
}

uint64_t link_number(struct slice message, const char *name) {
    struct value value = document_get(message, name);
    return value.type == BSON_TYPE_INT64 ? (uint64_t)value.int64 : 0;
}

/* Inside a document, a string is followed by a NUL. */
const char *link_text(struct slice message, const char *name) {
    struct value value = document_get(message, name);
    return value.type == BSON_TYPE_UTF8 ? (const char *)value.bytes.data : "";
}

void link_add_number(struct builder *message, const char *name, uint64_t number) {
    builder_add(message, name, value_int64((int64_t)number));
}
