#include "server/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"

static const struct sockaddr_in *as_ipv4(const struct sockaddr_storage *address) {
    return (const struct sockaddr_in *)address;
}

static const struct sockaddr_in6 *as_ipv6(const struct sockaddr_storage *address) {
    return (const struct sockaddr_in6 *)address;
}

static int address_port(const struct sockaddr_storage *address) {
    return ntohs(address->ss_family == AF_INET6 ? as_ipv6(address)->sin6_port : as_ipv4(address)->sin_port);
}

static void address_set_port(struct sockaddr_storage *address, int port) {
    if (address->ss_family == AF_INET6) {
        ((struct sockaddr_in6 *)address)->sin6_port = htons((uint16_t)port);
    } else {
        ((struct sockaddr_in *)address)->sin_port = htons((uint16_t)port);
    }
}

void address_describe(const struct sockaddr_storage *address, char text[ADDRESS_TEXT_SIZE]) {
    char host[INET6_ADDRSTRLEN] = "";
    if (address->ss_family == AF_INET6) {
        inet_ntop(AF_INET6, &as_ipv6(address)->sin6_addr, host, sizeof host);
        snprintf(text, ADDRESS_TEXT_SIZE, "[%s]:%d", host, address_port(address));
    } else {
        inet_ntop(AF_INET, &as_ipv4(address)->sin_addr, host, sizeof host);
        snprintf(text, ADDRESS_TEXT_SIZE, "%s:%d", host, address_port(address));
    }
}

bool address_is_loopback(const struct sockaddr_storage *address) {
    if (address->ss_family == AF_INET6) {
        return IN6_IS_ADDR_LOOPBACK(&as_ipv6(address)->sin6_addr);
    }
    return ntohl(as_ipv4(address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

struct ip_address address_ip(const struct sockaddr_storage *address) {
    bool is_ipv6 = address->ss_family == AF_INET6;
    struct ip_address ip = {.size = is_ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr)};
    memcpy(ip.bytes, is_ipv6 ? (const void *)&as_ipv6(address)->sin6_addr : &as_ipv4(address)->sin_addr, ip.size);
    return ip;
}

static bool is_listening_on(const struct listener *listener, const char *text) {
    for (size_t i = 0; i < listener->count; i++) {
        if (strcmp(listener->addresses[i], text) == 0) {
            return true;
        }
    }
    return false;
}

/* Returns the socket, or -1 with errno set. *address gets the port that the system chose. */
static int open_socket(struct sockaddr_storage *address, socklen_t size) {
    const int on = 1;
    int fd = socket(address->ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        return -1;
    }
    /* Without the first, a restart would have to wait out the old connections. Without the second, "::" would
     * take the IPv4 port as well. */
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        (address->ss_family == AF_INET6 && setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on) != 0) ||
        bind(fd, (struct sockaddr *)address, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)address, &size) != 0) {
        int cause = errno;
        close(fd);
        errno = cause;
        return -1;
    }
    return fd;
}

/* `is_optional` passes over an address of a kind that this machine lacks. */
static bool listen_on_address(struct listener *listener, const struct listener_options *options,
                              const struct addrinfo *found, bool is_optional, struct error *err) {
    struct sockaddr_storage address = {0};
    char text[ADDRESS_TEXT_SIZE];
    memcpy(&address, found->ai_addr, found->ai_addrlen);
    address_set_port(&address, listener->port);
    address_describe(&address, text);
    if (is_listening_on(listener, text)) {
        return true;
    }
    if (options->is_loopback_only && !address_is_loopback(&address)) {
        return error_set(err, ERROR_BAD_VALUE,
                         "listening on %s would let in anyone who can reach it; add --auth, or --noauth if that is "
                         "meant (in a configuration file, security.authorization: enabled or disabled)",
                         text);
    }
    if (listener->count == LISTENER_SOCKETS_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "cannot listen on more than %d addresses", LISTENER_SOCKETS_MAX);
    }
    int fd = open_socket(&address, found->ai_addrlen);
    if (fd < 0 && errno == EADDRINUSE) {
        return error_set(err, ERROR_SOCKET_EXCEPTION,
                         "cannot listen on %s: the port is already in use; stop what holds it, or choose another "
                         "with %s",
                         text, options->port_flag);
    }
    if (fd < 0) {
        return (is_optional && (errno == EADDRNOTAVAIL || errno == EAFNOSUPPORT)) ||
               error_set(err, ERROR_SOCKET_EXCEPTION, "cannot listen on %s: %m", text);
    }
    listener->port = address_port(&address);
    address_describe(&address, listener->addresses[listener->count]);
    listener->sockets[listener->count++] = fd;
    return true;
}

static bool listen_on_host(struct listener *listener, const struct listener_options *options, const char *host,
                           struct error *err) {
    /* For no name at all, getaddrinfo() gives the wildcard address of each family. */
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE};
    struct addrinfo *found = NULL;
    int status = getaddrinfo(strcmp(host, "*") == 0 ? NULL : host, "0", &hints, &found);
    if (status != 0) {
        return error_set(err, ERROR_SOCKET_EXCEPTION, "cannot listen on \"%s\": %s", host, gai_strerror(status));
    }
    bool ok = true;
    for (const struct addrinfo *one = found; ok && one != NULL; one = one->ai_next) {
        /* "localhost" names ::1 even where IPv6 is off. */
        ok = listen_on_address(listener, options, one, one->ai_family == AF_INET6 && found->ai_next != NULL, err);
    }
    freeaddrinfo(found);
    return ok;
}

bool listener_open(struct listener_options options, struct listener *out, struct error *err) {
    *out = (struct listener){.port = options.port};
    char *list = memory_copy_text(options.hosts);
    char *rest = NULL;
    bool ok = true;
    for (char *host = strtok_r(list, ", ", &rest); ok && host != NULL; host = strtok_r(NULL, ", ", &rest)) {
        ok = listen_on_host(out, &options, host, err);
    }
    free(list);
    ok = ok &&
         (out->count > 0 || error_set(err, ERROR_BAD_VALUE, "\"%s\" names no address to listen on", options.hosts));
    if (!ok) {
        listener_close(out);
    }
    return ok;
}

void listener_close(struct listener *listener) {
    while (listener->count > 0) {
        close(listener->sockets[--listener->count]);
    }
}
