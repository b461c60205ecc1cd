/* server/listener.h: the sockets that clients connect to. */
#pragma once

#include <sys/socket.h>

#include "command/core/client.h"

enum { LISTENER_SOCKETS_MAX = 16, ADDRESS_TEXT_SIZE = 64 };

struct listener_options {
    const char *hosts;     /* Names, or IPv4 or IPv6 addresses, with commas between; "*" is every address. */
    int port;              /* 0 picks a free one. */
    const char *port_flag; /* For messages. */
    bool is_loopback_only; /* Any other address is refused before it is bound. */
};

struct listener {
    int sockets[LISTENER_SOCKETS_MAX]; /* They do not block. */
    char addresses[LISTENER_SOCKETS_MAX][ADDRESS_TEXT_SIZE];
    size_t count;
    int port; /* The same for all. */
};

/* On success the caller must call listener_close(). */
MUST_USE bool listener_open(struct listener_options options, struct listener *out, struct error *err);
void listener_close(struct listener *listener); /* Accepts a zeroed or closed listener. */

/* "127.0.0.1:27017" or "[::1]:27017". */
void address_describe(const struct sockaddr_storage *address, char text[ADDRESS_TEXT_SIZE]);
bool address_is_loopback(const struct sockaddr_storage *address);
struct ip_address address_ip(const struct sockaddr_storage *address);
